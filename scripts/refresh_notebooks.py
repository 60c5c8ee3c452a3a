"""Execute the lessons and store normalized outputs, which nbval and `mwkit check` compare."""

import argparse
import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from nbformat import NotebookNode

from mwkit.lab.contents_manager import WIDGET_VIEW_MIME_TYPE
from tests.support.environment import isolate_process

LESSON_DIRECTORY = Path(__file__).resolve().parents[1] / "notebooks"
# Fixed, because a kernel would add its own Python version.
NOTEBOOK_METADATA = {
    "kernelspec": {"display_name": "Python 3 (ipykernel)", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}
# Cell metadata that JupyterLab stores for one user's session.
SESSION_METADATA_KEYS = ("collapsed", "execution", "scrolled", "trusted")


def refresh_notebook(path: Path) -> None:
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(
        notebook,
        kernel_name="python3",
        resources={"metadata": {"path": path.parent}},
        timeout=120,
        record_timing=False,
        store_widget_state=False,
    ).execute()
    notebook.metadata = nbformat.from_dict(NOTEBOOK_METADATA)
    for cell in notebook.cells:
        for key in SESSION_METADATA_KEYS:
            cell.metadata.pop(key, None)
        if cell.cell_type == "code":
            cell.outputs = normalize_outputs(cell.outputs)
    nbformat.write(notebook, path)


def normalize_outputs(outputs: list[NotebookNode]) -> list[NotebookNode]:
    """Remove widget views, which need a kernel, and merge consecutive stream outputs."""
    # nbclient's coalesce_streams would also move text across the timelines between two outputs.
    normalized: list[NotebookNode] = []
    for output in outputs:
        output.get("data", {}).pop(WIDGET_VIEW_MIME_TYPE, None)
        if output.get("data") == {}:  # The live view of a slow run has no text.
            continue
        if output.output_type == "error":
            # A traceback holds this machine's paths, and nbval compares only the name and message.
            output.traceback = [f"{output.ename}: {output.evalue}"]
        if (
            output.output_type == "stream"
            and normalized
            and normalized[-1].get("name") == output.name
        ):
            normalized[-1].text += output.text
        else:
            normalized.append(output)
    return normalized


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="default: every lesson")
    exit_status = 0
    with tempfile.TemporaryDirectory() as state_directory:
        isolate_process(Path(state_directory))
        for path in parser.parse_args().files or sorted(LESSON_DIRECTORY.glob("*.ipynb")):
            try:
                refresh_notebook(path)
            except (CellExecutionError, OSError) as error:
                print(f"{path} is unchanged: {error}", file=sys.stderr)
                exit_status = 1
            else:
                print(f"Refreshed {path}")
    return exit_status


if __name__ == "__main__":
    sys.exit(main())
