"""Run the examples and lessons of a released commit, unchanged, with the working tree's mwkit.

An exception is a failure. A changed output is printed as a diff, to check against the changelog.
"""

import argparse
import difflib
import io
import re
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

import nbformat
from nbclient.exceptions import CellExecutionError
from nbformat import NotebookNode

from scripts.refresh_notebooks import LESSON_DIRECTORY, refresh_notebook
from tests.support.environment import isolate_process
from tests.support.examples import find_examples
from tests.support.jupyter import write_notebook

RELEASED_COMMIT = "4b7cf6b"


def extract_documentation(commit: str, output_directory: Path) -> None:
    command = ["git", "archive", commit, "README.md", "docs", "notebooks"]
    archive = subprocess.check_output(command, cwd=LESSON_DIRECTORY.parent)
    with tarfile.open(fileobj=io.BytesIO(archive)) as contents:
        contents.extractall(output_directory)


def get_output_text(cell: NotebookNode) -> str:
    return "\n".join(
        output.get("text") or output.get("evalue") or output.get("data", {}).get("text/plain", "")
        for output in cell.outputs
    )


def read_outputs(path: Path) -> list[str]:
    cells = nbformat.read(path, as_version=4).cells
    return [get_output_text(cell) for cell in cells if cell.cell_type == "code"]


def iter_programs(directory: Path) -> Iterator[tuple[Path, list[str]]]:
    """Yield a notebook for each page and lesson, with the documented output of each code cell."""
    for page in sorted(directory.rglob("*.md")):
        if examples := find_examples(page):
            write_notebook(page.with_suffix(".ipynb"), *(code for code, _ in examples))
            yield page.with_suffix(".ipynb"), [output for _, output in examples]
    for lesson in sorted(directory.glob("notebooks/*.ipynb")):
        yield lesson, read_outputs(lesson)


def print_differences(expected_outputs: list[str], actual_outputs: list[str]) -> None:
    for expected, actual in zip(expected_outputs, actual_outputs, strict=True):
        lines = difflib.unified_diff(expected.splitlines(), actual.splitlines(), n=0)
        for line in lines if expected else ():
            if not re.match(r"(---|\+\+\+|@@) ", line):
                print("   ", line)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit", nargs="?", default=RELEASED_COMMIT)
    commit = parser.parse_args().commit
    failure_count = 0
    with tempfile.TemporaryDirectory() as directory:
        isolate_process(Path(directory))
        extract_documentation(commit, Path(directory, "release"))
        for path, expected_outputs in iter_programs(Path(directory, "release")):
            try:
                refresh_notebook(path)
            except CellExecutionError as error:
                failure_count += 1
                print(f"{path.stem} failed: {error}")
            else:
                print(f"{path.stem} ran")
                print_differences(expected_outputs, read_outputs(path))
    print(f"{failure_count} failed")
    return int(failure_count > 0)


if __name__ == "__main__":
    sys.exit(main())
