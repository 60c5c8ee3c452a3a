"""Notebook output for the result of a check or a prediction."""

import html
from pathlib import Path

import traitlets

from mwkit.views.widgets import VIEW_MIME_TYPE, TextFallbackWidget

_PASS_COLOR, _FAIL_COLOR = "#2e9e5b", "#e07b00"  # Visible in light and dark themes.


class StatusWidget(TextFallbackWidget):
    """Escaped markup that scrolls into view when the user has just run its cell."""

    _esm = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
    markup = traitlets.Unicode().tag(sync=True)


def create_status_bundle(text: str, is_success: bool) -> dict[str, object]:
    """Return a MIME bundle that shows `text` with a green or orange border."""
    style = (
        f"border-left: 4px solid {_PASS_COLOR if is_success else _FAIL_COLOR}; "
        "margin: 0 0 8px; padding: 4px 12px; white-space: pre-wrap; word-break: break-word"
    )
    markup = f'<pre style="{style}">{html.escape(text)}</pre>'
    view = StatusWidget(markup=markup)._repr_mimebundle_()[VIEW_MIME_TYPE]
    return {"text/plain": text, "text/html": markup, VIEW_MIME_TYPE: view}
