"""Render an executed lesson as a self-contained HTML page with playable timelines."""

import re
from collections.abc import Iterator
from html import escape
from pathlib import Path

from nbconvert.filters import markdown2html
from nbformat import NotebookNode

from mwkit.lab.contents_manager import WIDGET_VIEW_MIME_TYPE


def render_page(title: str, notebook: NotebookNode, runs_directory: Path) -> str:
    """Return the page. `runs_directory` holds the files that `export_extension` wrote."""
    head = Path(__file__).with_name("export_head.html").read_text(encoding="utf-8")
    parts = [head, f"<title>{escape(title)}</title>"]
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            markdown = re.sub(r"\]\((\w+)\.ipynb\)", r"](\1.html)", cell.source)
            # Lessons escape "$" for MathJax, which this page does not load.
            parts.append(markdown2html(markdown.replace("\\\\$", "$")))
        elif cell.cell_type == "code":
            parts.append(f'<pre class="source">{escape(cell.source)}</pre>')
            runs_path = runs_directory / f"{cell.execution_count}.html"
            # Collapsed, so that learners can predict the result first.
            if outputs := "".join(_render_outputs(cell, runs_path)):
                parts.append(f"<details><summary>Result</summary>{outputs}</details>")
    return "\n".join(parts)


def get_output_text(output: NotebookNode) -> str:
    if output.output_type == "error":
        return f"{output.ename}: {output.evalue}"
    return str(output.get("text") or output.get("data", {}).get("text/plain", ""))


def _render_outputs(cell: NotebookNode, runs_path: Path) -> Iterator[str]:
    text = ""
    for output in cell.outputs:
        data = output.get("data", {})
        is_timeline = output.output_type == "display_data" and WIDGET_VIEW_MIME_TYPE in data
        if "image/png" in data:
            yield f'<img alt="A plot of the run" src="data:image/png;base64,{data["image/png"]}">'
        elif not (is_timeline and runs_path.exists()):
            text += get_output_text(output)
    if text:
        yield f"<pre>{escape(text)}</pre>"
    if runs_path.exists():
        page = escape(runs_path.read_text(encoding="utf-8"))
        yield f'<iframe title="Timeline" onload="fitToContent(this)" srcdoc="{page}"></iframe>'
