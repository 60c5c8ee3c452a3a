"""The `Timeline` widget, and the extension that displays one under each cell with agent runs."""

import threading
import time
from collections import deque
from collections.abc import Iterable
from contextlib import ExitStack
from contextvars import copy_context
from typing import Any, NamedTuple

from IPython import display

from mwkit.run import Run, Runs, get_raw_trace, redact_together, validate_runs
from mwkit.trace import Trace
from mwkit.views.widgets import VIEW_MIME_TYPE, TimelineWidget

MAX_RUNS_PER_CELL = 50
MAX_WIDGETS = 50
MAX_FRAMES = 100_000
"""Above this limit or `MAX_WIDGETS`, the oldest timelines are replaced by text to free memory."""

_MIN_REFRESH_SECONDS = 0.4
_IDLE_FACTOR = 10
"""A live timeline waits this many times as long as it took to render."""


class Timeline(TimelineWidget):
    """The animated timeline of a run, or of several runs with a selector.

    Its `step` trait is the current index in `run.steps`, and can be linked to other widgets.
    """

    def __init__(self, runs: Run | Iterable[Run], *, step: int = 0) -> None:
        self.runs = validate_runs(runs)
        super().__init__([run.view for run in redact_together(self.runs)])
        self.step = step

    @property
    def run(self) -> Run:
        """Return the selected run."""
        return self.runs[self.index]


class _Output(NamedTuple):
    widget: TimelineWidget
    handle: Any
    frame_count: int


_outputs: deque[_Output] = deque()
_cleanup = ExitStack()


def _display_bundle(bundle: object) -> Any:
    return display.display(bundle, raw=True, display_id=True)  # type: ignore[no-untyped-call]


class _Cell:
    """The runs of one cell. In a notebook, a thread renders the latest while the cell executes."""

    def __init__(self, is_notebook: bool) -> None:
        self.runs: deque[Run] = deque(maxlen=MAX_RUNS_PER_CELL)
        self.run_count = 0
        self._closed = threading.Event()
        # Jupyter reads the cell that an output belongs to from a context variable.
        self._thread = threading.Thread(target=self._render, context=copy_context(), daemon=True)
        self._start_permit = threading.Semaphore(is_notebook)

    def add_run(self, run: Run) -> None:
        self.runs.append(run)
        self.run_count += 1
        if self._start_permit.acquire(blocking=False):
            self._thread.start()

    def close(self) -> None:
        self._closed.set()
        if self._thread.is_alive():
            self._thread.join()

    def _render(self) -> None:
        if self._closed.wait(_MIN_REFRESH_SECONDS):
            return
        widget = TimelineWidget([self.runs[-1].view], live=True)
        # Omit the text form, so that nbval and saved notebooks do not contain this output.
        handle = _display_bundle({VIEW_MIME_TYPE: widget._repr_mimebundle_()[VIEW_MIME_TYPE]})
        render_seconds, completed_run = 0.0, None
        while not self._closed.wait(max(_MIN_REFRESH_SECONDS, render_seconds * _IDLE_FACTOR)):
            start_time, run = time.perf_counter(), self.runs[-1]
            if run is not completed_run:
                completed_run = run if run.has_ended else None
                widget.show_views([run.view], live=True)
            render_seconds = time.perf_counter() - start_time
        handle.update({}, raw=True)
        widget.close()


class _Extension:
    def __init__(self, is_notebook: bool) -> None:
        self._is_notebook = is_notebook
        self._cell: _Cell | None = _Cell(is_notebook)
        self._unfinished_runs: list[Run] = []  # Streams that a later cell can finish.
        self._cell_depth = 0  # Cells nest, as when `%run` executes a notebook.

    def add_trace(self, trace: Trace) -> None:
        if cell := self._cell:  # None between cells, as in a widget's callback.
            cell.add_run(Run(trace))

    def pre_run_cell(self, _info: object) -> None:
        self._cell_depth += 1
        self._cell = self._cell or _Cell(self._is_notebook)

    def post_run_cell(self, result: Any) -> None:
        self.close_cell(getattr(result, "result", None))
        # IPython does not emit `pre_run_cell` for a blank cell.
        if self._cell_depth and (result is None or result.info.raw_cell.strip()):
            self._cell_depth -= 1
        if self._cell_depth:
            self._cell = _Cell(self._is_notebook)

    def close_cell(self, value: object = None) -> None:
        """Display the runs of the current cell, except those in its result `value`."""
        cell, self._cell = self._cell, None
        if cell is None:
            return
        cell.close()
        runs = [*(run for run in self._unfinished_runs if run.has_ended), *cell.runs]
        unfinished = [run for run in (*self._unfinished_runs, *cell.runs) if not run.has_ended]
        self._unfinished_runs = unfinished[-MAX_RUNS_PER_CELL:]
        displayed = value if isinstance(value, Runs) else [value] if isinstance(value, Run) else []
        displayed_ids = {get_raw_trace(run).id for run in displayed}
        if runs := [run for run in runs if get_raw_trace(run).id not in displayed_ids]:
            if cell.run_count > len(cell.runs):
                print(f"mwkit: showing the last {len(cell.runs)} of {cell.run_count:,} runs.")
            self._display_runs(runs)

    def _display_runs(self, runs: list[Run]) -> None:
        while len(_outputs) >= MAX_WIDGETS or sum(o.frame_count for o in _outputs) > MAX_FRAMES:
            oldest = _outputs.popleft()
            if self._is_notebook:
                oldest.handle.update({"text/plain": str(oldest.widget)}, raw=True)
            oldest.widget.close()
        views = [run.view for run in redact_together(runs)]
        widget = TimelineWidget(views)
        frame_count = sum(len(view.frames) for view in views)
        _outputs.append(_Output(widget, _display_bundle(widget._repr_mimebundle_()), frame_count))


def load_ipython_extension(shell: Any) -> None:
    from mwkit import instrumentation  # noqa: PLC0415 - `Timeline` does not need LangChain

    unload_ipython_extension(shell)
    extension = _Extension(is_notebook=hasattr(shell, "kernel"))
    _cleanup.callback(instrumentation.subscribe_globally(extension.add_trace))
    for listener in (extension.pre_run_cell, extension.post_run_cell):
        shell.events.register(listener.__name__, listener)
        _cleanup.callback(shell.events.unregister, listener.__name__, listener)
    _cleanup.callback(extension.close_cell)


def unload_ipython_extension(shell: Any) -> None:
    _cleanup.close()
