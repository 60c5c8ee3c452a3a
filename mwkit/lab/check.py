"""Execute the original lessons and compare their outputs with the stored ones."""

import copy
import os
import re
import tempfile
from itertools import zip_longest
from pathlib import Path

import nbformat
from jupyter_core.paths import jupyter_path
from nbclient import NotebookClient
from nbformat import NotebookNode

from mwkit.lab.export import get_output_text, render_page
from mwkit.lab.lessons import SOURCE_DIRECTORY, find_originals
from mwkit.lab.precompile import compile_in_background
from mwkit.trace.files import write_atomically

_PACKAGE_BY_EXTENSION = {
    "anywidget": "anywidget",
    "@jupyter-widgets/jupyterlab-manager": "jupyterlab-widgets",
}
# These override the shell and .env files, so that a check calls no provider and uploads no trace.
_OFFLINE_ENVIRONMENT = {"MWKIT_MODEL": "offline"} | dict.fromkeys(
    ["LANGSMITH_TRACING_V2", "LANGSMITH_TRACING", "LANGCHAIN_TRACING_V2", "LANGCHAIN_TRACING"],
    "false",
)
_CELL_TIMEOUT_SECONDS = 120
_VERIFICATION_SOURCE = """\
from IPython.display import Pretty
from mwkit.exercises.definition import verify_custom_exercises
Pretty(f"verified {', '.join(verify_custom_exercises()) or 'no exercise'}")
"""
BASH_PATH = Path("/bin/bash")


def select_lessons(names: list[str], custom_directory: Path | None = None) -> list[Path]:
    """Return the relative paths that `names` match, by default all. "7" matches 7a and 7b."""
    source_directory = custom_directory or SOURCE_DIRECTORY
    lessons = [path for path in find_originals(source_directory) if path.suffix == ".ipynb"]
    if not lessons:
        raise ValueError(f"{source_directory} contains no notebook")
    selected = set()
    for name in names:
        pattern = re.compile(rf"0*{re.escape(name)}([a-z]?_|(\.ipynb)?$)")
        if not (matches := [path for path in lessons if pattern.match(path.name)]):
            raise ValueError(
                f"no lesson has the number or name {name!r}. Available lessons: "
                f"{', '.join(path.stem for path in lessons)}. For your own, use --lessons SOURCE"
            )
        selected.update(matches)
    return sorted(selected) or lessons


def check_lessons(
    lessons: list[Path], export_directory: Path | None = None, custom_directory: Path | None = None
) -> bool:
    """Print a status line for each of `lessons`, and return whether every check passed."""
    os.environ.setdefault("JUPYTER_PREFER_ENV_PATH", "1")  # Select the kernel of `mwkit lab`.
    compile_in_background()
    passed = True
    for extension, package in _PACKAGE_BY_EXTENSION.items():
        if not any(Path(path, extension).is_dir() for path in jupyter_path("labextensions")):
            print(f"FAILED  JupyterLab cannot draw timelines. Reinstall {package}.")
            passed = False
    for lesson in lessons:
        lesson_passed, details = _run_lesson(lesson, export_directory, custom_directory)
        heading = f"{'ok' if lesson_passed else 'FAILED':8}{lesson.with_suffix('')}"
        print(f"{heading}: {details}" if details else heading, flush=True)
        passed = passed and lesson_passed
    if export_directory:
        print(f"The pages are in {export_directory.resolve()}")
    print("Ready." if passed else "Not ready: see FAILED above.")
    return passed


def is_output_comparable(cell: NotebookNode) -> bool:
    """Return False for a cell whose stored output needs bash, if bash is not installed."""
    return "requires-bash" not in cell.metadata.get("tags", []) or BASH_PATH.exists()


def _run_lesson(
    lesson: Path, export_directory: Path | None, custom_directory: Path | None
) -> tuple[bool, str]:
    """Execute `lesson` in a copy of the originals. Return whether it passed, and the details."""
    originals = find_originals(*filter(None, [SOURCE_DIRECTORY, custom_directory]))
    try:
        original = nbformat.read(originals[lesson], as_version=4)
    except (ValueError, AttributeError, nbformat.ValidationError) as error:
        return False, f"it is not a valid notebook: {error}"
    notebook = copy.deepcopy(original)
    if custom_directory:
        notebook.cells.append(nbformat.v4.new_code_cell(_VERIFICATION_SOURCE))
    client = NotebookClient(notebook, timeout=_CELL_TIMEOUT_SECONDS, allow_errors=True)
    if export_directory:
        client.extra_arguments = ["--ext=mwkit.lab.export_extension"]
    with tempfile.TemporaryDirectory() as root, tempfile.TemporaryFile() as log:
        for name, path in originals.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            path.copy(root / name)
        directory = root / lesson.parent
        try:
            if any(cell.cell_type == "code" for cell in notebook.cells):
                client.execute(cwd=directory, env=os.environ | _OFFLINE_ENVIRONMENT, stderr=log)
        except (OSError, RuntimeError, KeyError) as error:  # Timeout, crash or missing kernel
            log.seek(0)
            log_text = log.read().decode(errors="replace")
            return False, f"its kernel failed: {error}\n{log_text}".strip()
        verification = notebook.cells.pop().outputs[-1:] if custom_directory else []
        if export_directory:
            page_path = export_directory / lesson.with_suffix(".html")
            page_path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(page_path, render_page(lesson.stem, notebook, directory).encode())
    if mismatch := describe_first_mismatch(original, notebook):
        return False, mismatch
    has_error = any(output.output_type == "error" for output in verification)
    return not has_error, "".join(map(get_output_text, verification))


def describe_first_mismatch(original: NotebookNode, executed: NotebookNode) -> str | None:
    """Return how the first differing cell of `executed` differs from `original`, or None."""
    heading = ""
    for original_cell, cell in zip(original.cells, executed.cells, strict=True):
        if cell.cell_type != "code":
            heading = [heading, *re.findall(r"^#+ (.*)", cell.source, re.MULTILINE)][-1]
            continue
        errors = [output for output in cell.outputs if output.output_type == "error"]
        has_stored_result = original_cell.outputs or original_cell.execution_count is not None
        has_unexpected_error = errors and "raises-exception" not in cell.metadata.get("tags", [])
        if not has_stored_result and not has_unexpected_error:
            continue
        line_pairs = zip_longest(_get_output_lines(original_cell), _get_output_lines(cell))
        for expected, actual in line_pairs:
            if expected != actual and errors:
                return f'a cell under "{heading}" raised {get_output_text(errors[0])}'
            if expected != actual and is_output_comparable(cell):
                return f'a cell under "{heading}" shows {actual!r}, expected {expected!r}'
    return None


def _get_output_lines(cell: NotebookNode) -> list[str]:
    # Ignore stderr: a warning, such as matplotlib's about its font cache, is not a failure.
    outputs = (output for output in cell.outputs if output.get("name") != "stderr")
    return "".join(map(get_output_text, outputs)).splitlines()
