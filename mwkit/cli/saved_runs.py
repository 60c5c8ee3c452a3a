"""The commands `mwkit show` and `mwkit diff`."""

import warnings
from argparse import ArgumentParser

from mwkit.api import compare
from mwkit.cli.output import STDERR, print_text
from mwkit.run import Runs, load, redact_together
from mwkit.views.summary import get_title


def run_show(parser: ArgumentParser, arguments: list[str]) -> int:
    """Print the timeline and findings of each saved run."""
    parser.add_argument("path", metavar="FILE", help="a saved file or a directory")
    parser.add_argument("--changes-only", action="store_true", help="leave out idle hooks")
    parser.add_argument("--blame", metavar="TEXT", help="list the steps that added or removed TEXT")
    parser.add_argument("--profile", action="store_true", help="list each middleware's cost")
    options = parser.parse_args(arguments)
    if options.blame == "":
        parser.error("argument --blame: TEXT must not be empty")
    sections = []
    for run in redact_together(_load_runs(options.path)):
        tables = [str(run.blame(options.blame))] if options.blame else []
        tables += [str(run.profile())] if options.profile else []
        if tables and not options.changes_only:
            sections.append(f"Run {get_title(run.trace)}\n" + "\n\n".join(tables))
        else:
            sections += [run.format(changes_only=options.changes_only), *tables]
    print_text("\n\n".join(sections))
    return 0


def run_diff(parser: ArgumentParser, arguments: list[str]) -> int:
    """Compare saved runs, paired in order.

    The exit status is 0 if they are the same, 1 if they differ, and 2 for invalid input.
    """
    parser.add_argument("before", metavar="A", help="a saved file or a directory")
    parser.add_argument("after", metavar="B", help="another")
    options = parser.parse_args(arguments)
    before, after = _load_runs(options.before), _load_runs(options.after)
    has_difference = len(before) != len(after)
    for number, comparison in enumerate(map(compare, before, after, strict=False), 1):
        has_difference |= bool(comparison.differences)
        prefix = f"Run {number}: " if max(len(before), len(after)) > 1 else ""
        print_text(f"{prefix}{comparison}")
    if len(before) != len(after):
        print_text(f"The number of runs differs: {len(before):,} in A, {len(after):,} in B.")
    return int(has_difference)


def _load_runs(path: str) -> Runs:
    with warnings.catch_warnings(record=True, action="always") as load_warnings:
        runs = load(path)
    for warning in load_warnings:
        print_text(f"mwkit: {warning.message}", STDERR)
    if not runs:
        raise ValueError(f"{path} holds no runs.")
    return runs
