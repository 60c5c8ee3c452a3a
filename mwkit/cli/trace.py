"""The `mwkit trace` command."""

import os
from argparse import ArgumentParser
from pathlib import Path

from mwkit.cli.script_runner import call_before_termination, get_exit_status, run_program
from mwkit.cli.trace_session import TraceSession


def run_trace(parser: ArgumentParser, arguments: list[str]) -> int:
    """Run a Python script or module unchanged, and print the timeline of each agent run.

    --out saves the runs at the end as a .json or .html file, or each as it ends in DIRECTORY/.
    Everything after -- goes to the script, even --out.
    """
    parser.usage = "%(prog)s (SCRIPT | -m MODULE) [ARGS] [--out PATH] [--replay FILE] [-- ARGS]"
    parser.add_argument("--out", metavar="PATH", help="save the runs")
    parser.add_argument("--replay", metavar="FILE", help="answer model and tool calls from FILE")
    parser.add_argument(
        "--on-miss",
        choices=("raise", "reuse", "live"),
        help="how --replay handles a call that FILE lacks (default: raise)",
    )
    separator_index = arguments.index("--") if "--" in arguments else len(arguments)
    options, command = parser.parse_known_args(arguments[:separator_index])
    command += arguments[separator_index + 1 :]
    match command:
        case ["-h" | "--help", *_] | ["-m", "-h" | "--help", *_]:
            parser.print_help()
            return 0
        case [] | ["-m"]:
            parser.error("MODULE is required" if command else "SCRIPT is required")
        case [script, *_] if script != "-m":
            if Path(script).is_dir() or not os.access(script, os.R_OK):
                raise ValueError(f"SCRIPT must be a readable file, not {script}.")
    if options.on_miss and options.replay is None:
        parser.error("--on-miss requires --replay")

    # The paths are absolute, because the script can change the working directory.
    output_path, replay_source = _resolve_path(options.out), _resolve_path(options.replay)
    if output_path and output_path == replay_source:
        raise ValueError("--out must differ from --replay, to keep the recording unchanged.")
    if output_path:
        _prepare_output(output_path, is_directory=options.out.endswith(("/", os.sep)))
    session = TraceSession(output_path, replay_source, options.on_miss or "raise")
    if not session.output_directory:
        call_before_termination(session.report_runs)
    status = run_program(command) or get_exit_status(session.raise_swallowed_miss)
    is_saved = session.report_runs()
    return status or int(not is_saved)


def _resolve_path(path: str | None) -> Path | None:
    return None if path is None else Path(path).expanduser().resolve()


def _prepare_output(path: Path, *, is_directory: bool) -> None:
    """Create `path` if `is_directory`. Raise `ValueError` if runs could not be saved there."""
    if is_directory or (path.is_dir() and not path.suffix):
        path.mkdir(parents=True, exist_ok=True)
    elif path.suffix.lower() not in (".json", ".html"):
        raise ValueError(f"--out takes a .json or .html file or DIRECTORY/, not {path.name}.")
    elif path.is_dir():
        raise ValueError(f"--out takes a file, and {path} is a directory.")
    elif not path.parent.is_dir():
        raise ValueError(f"cannot save to {path}: its directory does not exist.")
    directory = path if path.is_dir() else path.parent
    if not all(os.access(part, os.W_OK) for part in (path, directory) if part.exists()):
        raise ValueError(f"cannot save to {path}: the file or its directory is read-only.")
