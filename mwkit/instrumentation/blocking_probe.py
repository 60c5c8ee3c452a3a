"""Measure how long a hook's own code blocks the event loop."""

import asyncio
import threading
import time
import types
from collections.abc import Awaitable, Coroutine, Generator
from typing import Any

from mwkit.trace import Step

MIN_BLOCKED_SECONDS = 0.2
# Computation is not reported: a garbage collection or a lazy import would look the same.
_MAX_CPU_SHARE = 0.2

type Clocks = tuple[float, float]
"""Wall time and CPU time of the current thread, in seconds."""

_thread_state = threading.local()


def read_clocks() -> Clocks:
    """Return the start of an interval, for `record_blocking`."""
    return time.perf_counter(), time.thread_time()


def record_blocking(started: Clocks, step: Step | None) -> None:
    """Set `step.blocked_seconds` if the event loop's thread has been waiting since `started`.

    Nested intervals end first, so only the innermost one counts. `step` is None for a `handler`
    call, in which a model or tool is the cause.
    """
    seconds = time.perf_counter() - started[0]
    if seconds < MIN_BLOCKED_SECONDS or getattr(_thread_state, "reported_at", 0) > started[0]:
        return
    _thread_state.reported_at = time.perf_counter()
    is_waiting = time.thread_time() - started[1] < seconds * _MAX_CPU_SHARE
    if step is not None and is_waiting and _is_loop_thread():
        step.blocked_seconds = max(step.blocked_seconds, round(seconds, 3))


def measure_blocking[T](awaitable: Awaitable[T], step: Step | None) -> Awaitable[T]:
    """Return an equivalent of `awaitable` that times each interval between its suspensions."""
    if isinstance(awaitable, types.CoroutineType):
        return _drive_coroutine(awaitable, step)
    return awaitable


@types.coroutine
def _drive_coroutine[T](
    coroutine: Coroutine[Any, Any, T], step: Step | None
) -> Generator[Any, Any, T]:
    resume: Any = coroutine.send
    value: object = None
    while True:
        started = read_clocks()
        try:
            future = resume(value)
        except StopIteration as stop:
            result: T = stop.value
            return result
        finally:
            value = None  # An exception would form a reference cycle with this frame.
            record_blocking(started, step)
        try:
            resume, value = coroutine.send, (yield future)
        except BaseException as error:
            resume, value = coroutine.throw, error


def _is_loop_thread() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
