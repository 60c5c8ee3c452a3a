"""The `mwkit report` command."""

from argparse import ArgumentParser
from pathlib import Path

from mwkit.cli.output import print_text
from mwkit.lab.learners import read_learners
from mwkit.lab.report import ClassReport
from mwkit.trace.files import write_atomically

_FORMATTER_BY_SUFFIX = {".csv": ClassReport.format_csv, ".html": ClassReport.format_html}


def run_report(parser: ArgumentParser, arguments: list[str]) -> int:
    """Print a class's self-reported results: learners by exercises.

    DIRECTORY is a learner's lesson directory or home, a progress file, or a directory of them.
    """
    parser.add_argument("paths", nargs="+", type=Path, metavar="DIRECTORY")
    parser.add_argument("--out", type=Path, metavar="FILE", help="also write .csv or .html")
    options = parser.parse_intermixed_args(arguments)
    if options.out and options.out.suffix.lower() not in _FORMATTER_BY_SUFFIX:
        parser.error(f"--out must end in .csv or .html, got {options.out}")
    learners, errors = read_learners(path.expanduser() for path in options.paths)
    report = ClassReport(learners, errors)
    if not learners:
        parser.exit(1, "\n".join(["No progress file could be read.", *report.error_lines, ""]))
    if options.out:
        content = _FORMATTER_BY_SUFFIX[options.out.suffix.lower()](report)
        write_atomically(options.out.expanduser(), content.encode())
    print_text(report.format_text())
    return 0
