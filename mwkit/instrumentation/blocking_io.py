"""File access from code that may be running on an event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from threading import Thread


def call_off_event_loop[T](function: Callable[[], T]) -> T:
    """Return `function()`. If this thread runs an event loop, call it in another thread and wait.

    Servers forbid file access on the loop's thread. Awaiting instead would reorder concurrent
    runs, and would let a timeout cancel a run that has already finished.
    """
    future = Future[T]()

    def set_result() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    with suppress(RuntimeError):  # There is no loop, or the interpreter is shutting down.
        asyncio.get_running_loop()
        # Not a pool: the garbage collector can end a run while `submit` holds its global lock.
        (thread := Thread(target=set_result)).start()
        thread.join()
    return future.result() if future.done() else function()
