"""The commands `mwkit lab` and `mwkit check`."""

from argparse import ArgumentParser
from pathlib import Path


def run_lab(parser: ArgumentParser, arguments: list[str]) -> int:
    """Copy the lessons to DIR (default: ./mwkit-lessons) and open them in JupyterLab.

    Your edits are never overwritten; delete a lesson to get a fresh copy. Other options, such as
    --port 9000 or --no-browser, go to JupyterLab.
    """
    parser.usage = "%(prog)s [DIR] [--lessons SOURCE] [--copy-only] [JupyterLab options]"
    parser.add_argument("--lessons", type=parse_path, metavar="SOURCE", help="add your own lessons")
    parser.add_argument("--copy-only", action="store_true", help="copy the lessons, then stop")
    options, directories = parser.parse_known_args(arguments)

    from mwkit.lab import lessons, precompile  # noqa: PLC0415

    if not options.copy_only:  # A Hub runs --copy-only at every login: do not import JupyterLab.
        precompile.compile_in_background()
        from mwkit.lab import server  # noqa: PLC0415

        directories, jupyter_options = server.split_arguments(directories)
    elif unsupported := [argument for argument in directories if argument.startswith("-")]:
        parser.error(f"--copy-only does not start JupyterLab, so it takes no {unsupported[0]}")
    if len(directories) > 1:
        parser.error(f"expected one directory, got {len(directories)}: {', '.join(directories)}")
    name = directories[0] if directories else lessons.DEFAULT_DIRECTORY_NAME
    directory = parse_path(name).resolve()
    sources = filter(None, [lessons.SOURCE_DIRECTORY, options.lessons])
    notices = lessons.sync_lessons(directory, *sources)
    print(*notices, f"Your lessons are in {directory}", sep="\n", flush=True)
    if not options.copy_only:
        server.run_server(directory, jupyter_options, options.lessons)
    return 0


def run_check(parser: ArgumentParser, arguments: list[str]) -> int:
    """Run the original lessons with the offline model, and report any failure.

    Your own copies are not modified. With --lessons, the lessons' exercises are verified too.
    """
    parser.add_argument("names", nargs="*", metavar="LESSON", help="number or name (default: all)")
    parser.add_argument("--lessons", type=parse_path, metavar="SOURCE", help="check your lessons")
    parser.add_argument("--export", type=parse_path, metavar="DIR", help="also write offline pages")
    options = parser.parse_intermixed_args(arguments)

    from mwkit.lab.check import check_lessons, select_lessons  # noqa: PLC0415

    lessons = select_lessons(options.names, options.lessons)
    if options.export:
        options.export.mkdir(parents=True, exist_ok=True)
    return 0 if check_lessons(lessons, options.export, options.lessons) else 1


def parse_path(text: str) -> Path:
    return Path(text).expanduser()
