"""The `mwkit` command.

A subcommand is a function that adds its arguments to a parser, parses them and returns the exit
status. Its docstring is its help text. It imports Jupyter or LangChain only after parsing.
"""

import sys
from argparse import ArgumentParser
from collections.abc import Callable, Sequence
from io import TextIOWrapper
from pkgutil import resolve_name

COMMANDS = {
    "lab": ("lessons:run_lab", "open the lessons in JupyterLab"),
    "check": ("lessons:run_check", "run the lessons to see that they work here"),
    "report": ("report:run_report", "print a class's exercise results"),
    "trace": ("trace:run_trace", "run a script unchanged and print its agent runs"),
    "show": ("saved_runs:run_show", "print saved runs"),
    "diff": ("saved_runs:run_diff", "compare saved runs"),
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run the subcommand that `argv` names, and return its exit status."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    parser = ArgumentParser("mwkit")
    parser.description = "See, toggle and learn LangChain agent middleware."
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, (_, summary) in COMMANDS.items():
        # `trace` forwards a --help that follows the script, and `lab` forwards unknown options.
        subparsers.add_parser(name, help=summary, add_help=name != "trace", allow_abbrev=False)
    parser.parse_args(arguments[:1])
    name = arguments.pop(0)
    if name != "trace":  # It shares the process with the user's script.
        _configure_process()
    run_command: Callable[..., int] = resolve_name(f"mwkit.cli.{COMMANDS[name][0]}")
    parser = subparsers.choices[name]
    parser.description = run_command.__doc__
    try:
        return run_command(parser, arguments)
    except (OSError, RuntimeError, ValueError) as error:  # RuntimeError: an unknown ~user
        from mwkit.cli.output import STDERR, print_text  # noqa: PLC0415

        print_text(f"{parser.prog}: error: {error}", STDERR)
        parser.exit(2)


def _configure_process() -> None:
    # Before Python 3.15, redirected output uses the locale's encoding, which may lack characters.
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Disable an optional import of jsonschema. It takes 1 s, for a format that Jupyter never uses.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
