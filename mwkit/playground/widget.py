"""`mwkit.Playground`, the widget. Each action in the browser calls one public method."""

import json
import sys
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from uuid import uuid4

import traitlets

from mwkit.api import RunSource
from mwkit.playground import panel
from mwkit.playground.controller import PlaygroundController
from mwkit.playground.history import HistoryEntry
from mwkit.playground.initial_session import create_initial_session
from mwkit.playground.source_expressions import SourceExpressions
from mwkit.run import get_raw_trace
from mwkit.trace import SECRET_LABEL, walk_steps
from mwkit.views import bundle
from mwkit.views.formatting import escape_control_characters
from mwkit.views.payload import serialize_views
from mwkit.views.widgets import TextFallbackWidget

_STATIC_DIRECTORY = Path(__file__).parent / "static"
_PROGRESS_INTERVAL_SECONDS = 0.4
_DECISIONS = frozenset({"approve", "edit", "reject", "respond"})
_ACTIONS = _DECISIONS.union(
    {"toggle", "move", "configure", "add", "remove", "load_scenario", "inject", "use_async"},
    {"ask", "follow_up", "ask_again", "reset", "run", "show_run", "show_pane"},
)


class Playground(PlaygroundController, TextFallbackWidget):
    """Toggle, reorder and break a middleware stack, and see how a real agent's run changes.

    `subject` is None (a few demos), a list of middleware, or an agent. With a real model or your
    own tools, only `run()` starts a run; `safe_tools=True` declares that yours have no effects.
    With `replay`, a recording supplies the questions and answers every model and tool call.
    """

    _esm = bundle.build_script(_STATIC_DIRECTORY / "playground.js")
    _css = bundle.build_styles(_STATIC_DIRECTORY / "playground.css")

    _widget_id = traitlets.Unicode().tag(sync=True)
    _choices = traitlets.Dict(panel.CHOICES).tag(sync=True)
    _panel = traitlets.Dict().tag(sync=True)
    _run = traitlets.Bytes().tag(sync=True)
    _comparison = traitlets.Bytes().tag(sync=True)

    def __init__(
        self,
        subject: Any = None,
        *,
        question: str | None = None,
        fault: str | None = None,
        scenario: str | None = None,
        model: Any = None,
        tools: Sequence[Any] | None = None,
        system_prompt: Any = None,
        context: Any = None,
        config: Mapping[str, Any] | None = None,
        safe_tools: bool = False,
        replay: RunSource | None = None,
    ) -> None:
        options = {"model": model, "tools": tools, "system_prompt": system_prompt}
        options |= {"context": context, "config": config, "replay": replay}
        options = {name: value for name, value in options.items() if value is not None}
        expressions = SourceExpressions()
        expressions.record_call(sys._getframe(1), {"subject": subject, **options})
        session = create_initial_session(subject, options, expressions, safe_tools=safe_tools)
        PlaygroundController.__init__(self, session, expressions)
        self._serialized_entry: HistoryEntry | None = None
        self._pane: str | None = None
        self._acknowledgement: dict[str, Any] = {}
        widget_id = uuid4().hex  # The browser needs it to find its model after a slow load.
        TextFallbackWidget.__init__(self, model_id=widget_id, _widget_id=widget_id)
        self.on_msg(self._handle_actions)
        with self.batch():
            if scenario is not None:
                self.load_scenario(scenario)
            if question is not None:
                self.ask(question)
            if fault is not None:
                self.inject(fault)

    def show_pane(self, pane: str | None) -> None:
        """Open the "comparison" or the "code" pane, or close it with None."""
        if pane not in ("comparison", "code", None):
            raise ValueError(f"There is no pane {pane!r}. Choose 'comparison', 'code' or None.")
        with self.batch():
            self._pane = pane

    def __str__(self) -> str:
        sections = [self._session.sanitize_text(panel.format_config(self._session))]
        if self._session.waiting_count:
            sections.append(f"Not run yet, as it uses {self.cost}: press Run, or call run().")
        sections += map(str, filter(None, (self.problem, self.comparison_note, self.latest)))
        return escape_control_characters("\n\n".join(sections))

    def _handle_actions(self, _widget: object, message: dict[str, Any], _buffers: object) -> None:
        """Apply the actions of one message, and then run once."""
        with self.batch():
            errors: list[dict[str, Any]] = []
            self._acknowledgement = {"messageId": message["id"], "errors": errors}
            for name, args, options in message["actions"]:
                try:
                    if name != "run" or not errors:
                        self._apply_action(name, args, options)
                except Exception as error:  # A kernel does not display a handler's exception.
                    field = " ".join([*args, *options]) if name == "configure" else None
                    text = self._session.sanitize_text(str(error))
                    errors.append({"message": text, "field": field})

    def _apply_action(self, name: str, args: list[Any], options: dict[str, Any]) -> None:
        if name not in _ACTIONS:
            raise ValueError(f"There is no action {name!r}.")
        if label := SECRET_LABEL.search(json.dumps([args, options])):
            raise ValueError(f"{label[0]} stands for a hidden value. Type the whole value instead.")
        if name in _DECISIONS and options.pop("pause_id") != panel.get_pause_id(self._session):
            raise ValueError("That request is no longer pending, so the decision was not applied.")
        if name == "edit":
            args = [*map(json.loads, args)]
        if name in ("ask", "follow_up") and not args:  # The field shows a redacted question.
            args = [self._session.turns[-1].question]
        getattr(self, name)(*args, **options)

    def _execute(self, *, is_requested: bool) -> None:
        finished = threading.Event()
        reporter = threading.Thread(target=self._report_progress, args=(finished,), daemon=True)
        reporter.start()
        try:
            super()._execute(is_requested=is_requested)
        finally:
            finished.set()
            reporter.join()

    def _report_progress(self, finished: threading.Event) -> None:
        while not finished.wait(_PROGRESS_INTERVAL_SECONDS):
            run = self._session.harness and self._session.harness.result.run
            # `run.steps` would redact the whole unfinished trace on each report.
            steps = [step for _, step in walk_steps(get_raw_trace(run))] if run else []
            progress = f"step {len(steps)}, {steps[-1].name} ({steps[-1].hook})" if steps else ""
            self.send({"progress": self._session.sanitize_text(progress)})

    def _finish_batch(self) -> None:
        try:
            super()._finish_batch()
        finally:
            self._sync_traits()

    def _sync_traits(self) -> None:
        entry, comparison = self._displayed_entry, self.comparison
        with self.hold_sync():
            if entry is not self._serialized_entry:
                self._serialized_entry = entry
                self._run = serialize_views([entry.run.view]) if entry else b""
            is_comparing = self._pane == "comparison"
            self._comparison = comparison.serialize() if comparison and is_comparing else b""
            self._panel = self._serialize_panel()

    def _serialize_panel(self) -> dict[str, Any]:
        entry, history = self._displayed_entry, self._history.entries
        comparison, sanitize = self.comparison, self._session.sanitize_text
        runs = [entry.run] if entry else []
        runs += [comparison.before] if comparison else []
        return {
            **self._acknowledgement,
            **panel.serialize_session(self._session, self.replies),
            "revision": self._panel.get("revision", 0) + 1,
            "problem": self.problem,
            "pending": [*map(panel.serialize_request, self.pending)],
            "runLabels": [sanitize(item.label) for item in history],
            "runIndex": history.index(entry) if entry else -1,
            "isEarlierRun": bool(entry and entry.run is not self.latest),
            "printed": entry.printed if entry else self.printed,
            "results": [sanitize(panel.describe_result(run)) for run in runs],
            "headline": comparison and comparison.headline,
            "comparisonNote": sanitize(self.comparison_note or ""),
            "pane": self._pane,
            "code": self.code() if self._pane == "code" else "",
        }
