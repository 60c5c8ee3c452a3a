"""nbval compares every cell of the committed lessons, and they render without a kernel."""

import re
import subprocess
import sys

import nbformat
import pytest
from nbval.plugin import find_comment_markers, find_metadata_tags

from mwkit.lab.contents_manager import WIDGET_VIEW_MIME_TYPE
from scripts.refresh_notebooks import LESSON_DIRECTORY, refresh_notebook
from tests.support.jupyter import write_notebook

parametrize_lessons = pytest.mark.parametrize(
    "path", sorted(LESSON_DIRECTORY.glob("*.ipynb")), ids=lambda path: path.stem
)


def read_code_cells(path):
    return [cell for cell in nbformat.read(path, as_version=4).cells if cell.cell_type == "code"]


@parametrize_lessons
def test_every_code_cell_has_an_execution_count(path):
    # nbval passes a cell without one, whatever it prints.
    assert [cell.source for cell in read_code_cells(path) if cell.execution_count is None] == []


@parametrize_lessons
def test_no_cell_opts_out_of_the_comparison(path):
    for cell in read_code_cells(path):
        options = dict([*find_comment_markers(cell.source), *find_metadata_tags(cell.metadata)])
        assert options.get("check", True) and not options.get("skip"), cell.source


@parametrize_lessons
def test_no_widget_state_is_committed(path):
    assert "widgets" not in nbformat.read(path, as_version=4).metadata
    for cell in read_code_cells(path):
        assert not any(WIDGET_VIEW_MIME_TYPE in output.get("data", {}) for output in cell.outputs)


def test_refresh_stores_stable_outputs_that_nbval_compares(tmp_path):
    path = tmp_path / "lesson.ipynb"
    write_notebook(
        path,
        "import ipywidgets\n"
        "print('one', flush=True)\n"
        "print('two', flush=True)\n"
        "display(ipywidgets.IntSlider())\n"
        "print('three')",
    )
    refresh_notebook(path)
    first_content = path.read_bytes()
    refresh_notebook(path)

    assert path.read_bytes() == first_content
    assert "widgets" not in nbformat.read(path, as_version=4).metadata
    [cell] = read_code_cells(path)
    assert (cell.execution_count, cell.metadata) == (1, {})
    assert [output.get("text") or output.data for output in cell.outputs] == [
        "one\ntwo\n",
        {"text/plain": "IntSlider(value=0)"},
        "three\n",
    ]

    notebook = nbformat.read(path, as_version=4)
    notebook.cells[0].outputs[0].text = "two\none\n"
    nbformat.write(notebook, tmp_path / "swapped.ipynb")
    config_path = LESSON_DIRECTORY.parent / "pyproject.toml"
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "-c", config_path]
    output = subprocess.run([*command, "-rfp", tmp_path], capture_output=True, text=True).stdout
    assert "1 failed, 1 passed" in output
    assert "Cell outputs differ" in output
    assert re.search(r"FAILED .*swapped", output)
