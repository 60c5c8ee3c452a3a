"""Saving of each run as it ends, before the agent call returns."""

import os
import sys
import threading
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

from mwkit.instrumentation.blocking_io import call_off_event_loop
from mwkit.trace import Trace
from mwkit.trace.conversation_files import TraceAppender


class RunWriter:
    """Write traces to `output_directory`, and pass those that were not written to `on_failure`."""

    def __init__(self, output_directory: Path, on_failure: Callable[[Trace], None]) -> None:
        self._appender = call_off_event_loop(partial(_create_appender, output_directory))
        self._on_failure = on_failure
        self._queue: list[Trace] = []
        self._lock = threading.RLock()

    def write_trace(self, trace: Trace) -> None:
        """Write an ended trace. No error of the write reaches the agent's caller."""
        call_off_event_loop(partial(self._enqueue_and_write, trace))

    def _enqueue_and_write(self, trace: Trace) -> None:
        with self._lock:
            self._queue.append(trace)
            # The garbage collector can close an abandoned stream, and end its run, during a write.
            if len(self._queue) > 1:
                return
            try:
                for queued in self._queue:
                    self._append_trace(queued)
            finally:
                self._queue.clear()

    def _append_trace(self, trace: Trace) -> None:
        try:
            self._appender.append(trace)
        except Exception as error:
            self._on_failure(trace)
            message = f"mwkit could not save a run, and keeps it in memory: {error}"
            try:
                warnings.warn(message, stacklevel=1)
            except Warning:  # The "error" filter must not make the agent call fail.
                print(message, file=sys.stderr)


def _create_appender(directory: Path) -> TraceAppender:
    appender = TraceAppender(directory)
    if not os.access(directory.expanduser(), os.W_OK):
        raise PermissionError(f"Cannot save runs to {directory}: the directory is read-only.")
    return appender
