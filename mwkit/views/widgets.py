"""The Jupyter widgets. Importing this module loads anywidget."""

from collections.abc import Sequence
from typing import Any

import anywidget
import traitlets

from mwkit.views import bundle
from mwkit.views.payload import serialize_views
from mwkit.views.text import render_text
from mwkit.views.view import View

VIEW_MIME_TYPE = "application/vnd.jupyter.widget-view+json"


class TextFallbackWidget(anywidget.AnyWidget):
    """A widget whose `text/plain` is its whole `str()`, for GitHub, terminals and nbval."""

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        view = {"version_major": 2, "version_minor": 1, "model_id": self.model_id}
        return {"text/plain": str(self), VIEW_MIME_TYPE: view}

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"


class ComparisonWidget(TextFallbackWidget):
    _esm = bundle.build_script(bundle.STATIC_DIRECTORY / "comparison_widget.js")
    _css = bundle.build_styles()
    _data = traitlets.Bytes().tag(sync=True)
    _text = traitlets.Unicode()

    def __str__(self) -> str:
        return self._text


class TimelineWidget(TextFallbackWidget):
    _esm = bundle.build_script(bundle.STATIC_DIRECTORY / "timeline_widget.js")
    _css = bundle.build_styles()
    _runs = traitlets.Bytes().tag(sync=True)
    _live = traitlets.Bool(False).tag(sync=True)
    index = traitlets.Int(0).tag(sync=True)
    """The index of the selected run."""
    step = traitlets.Int(0).tag(sync=True)
    """The current step, as an index into `run.steps`."""

    def __init__(self, views: Sequence[View], *, live: bool = False) -> None:
        self._views = views
        super().__init__(_runs=serialize_views(views), _live=live)

    def show_views(self, views: Sequence[View], *, live: bool = False) -> None:
        """Replace the displayed views. If `live` is true, select the newest step."""
        self._views = views
        with self.hold_sync():
            self._runs, self._live = serialize_views(views), live

    @traitlets.validate("step")
    def _clamp_step(self, proposal: Any) -> int:
        # Clamp instead of raising, so that a linked slider can have a wider range.
        steps = self._views[min(self.index, len(self._views) - 1)].steps
        return max(0, min(int(proposal.value), len(steps) - 1))

    @traitlets.validate("index")
    def _clamp_index(self, proposal: Any) -> int:
        return max(0, min(int(proposal.value), len(self._views) - 1))

    def __str__(self) -> str:
        return "\n\n".join(map(render_text, self._views))
