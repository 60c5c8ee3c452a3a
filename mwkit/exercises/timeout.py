"""Abort a scenario that exceeds its timeout or is interrupted, in every thread that it uses.

A Python thread cannot be killed. So while an aborted scenario is still running, `sys.monitoring`
reports each jump instruction, and the callback raises in the learner's loops.
"""

import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import ContextVar, copy_context
from types import CodeType

from mwkit.exercises.mismatch import MismatchError
from mwkit.harness.limits import RunAborted
from mwkit.harness.object_graph import is_library_module
from mwkit.instrumentation.thread_inheritance import register_inherited_variable

_MONITORING_TOOL_ID = 4  # Debuggers, coverage tools and profilers use 0, 1 and 2.
_EXIT_TIMEOUT_SECONDS = 2
_POLL_SECONDS = 0.1

_current_future: ContextVar[Future[None] | None] = ContextVar("mwkit_scenario", default=None)
register_inherited_variable(_current_future)
_abort_reasons: dict[Future[None], str] = {}
_lock = threading.Lock()


def run_with_timeout(function: Callable[[], None], timeout_seconds: float) -> None:
    """Call `function` in a worker thread. Raise MismatchError if it exceeds `timeout_seconds`."""
    future: Future[None] = Future()

    def run_worker() -> None:
        _current_future.set(future)
        try:
            function()
        except BaseException as error:
            future.set_exception(error)
        else:
            future.set_result(None)

    worker = threading.Thread(
        target=run_worker, name="mwkit-check", context=copy_context(), daemon=True
    )
    reason = f"your middleware was still running after {timeout_seconds:g} seconds"
    try:
        worker.start()
        # On Windows, a single long wait would not receive KeyboardInterrupt.
        for _ in range(round(timeout_seconds / _POLL_SECONDS)):
            worker.join(_POLL_SECONDS)
    finally:
        if timed_out := worker.is_alive():
            _set_abort_reason(future, f"{reason}. Does its loop ever end?")
            future.add_done_callback(lambda _: _set_abort_reason(future, None))
            worker.join(_EXIT_TIMEOUT_SECONDS)
    if timed_out and not (future.done() and future.exception()):
        raise MismatchError("how the run ends", "without delay", reason)
    future.result()


def _set_abort_reason(future: Future[None], reason: str | None) -> None:
    """Start aborting the loops of `future`'s scenario, or stop if `reason` is None."""
    monitoring, jump_event = sys.monitoring, sys.monitoring.events.JUMP
    with _lock:
        if not _abort_reasons:
            monitoring.use_tool_id(_MONITORING_TOOL_ID, "mwkit")
            monitoring.register_callback(_MONITORING_TOOL_ID, jump_event, _abort_loop)
            monitoring.set_events(_MONITORING_TOOL_ID, jump_event)
        if reason:
            _abort_reasons[future] = reason
        else:
            del _abort_reasons[future]
        if not _abort_reasons:
            monitoring.free_tool_id(_MONITORING_TOOL_ID)


def _abort_loop(code: CodeType, offset: int, destination_offset: int) -> object:
    # Library code must be able to clean up, and only a backward jump repeats a loop.
    module_name = sys._getframe(1).f_globals.get("__name__")
    if is_library_module(module_name) or destination_offset > offset:
        return sys.monitoring.DISABLE
    if (future := _current_future.get()) and (reason := _abort_reasons.get(future)):
        raise RunAborted(reason)
    return None
