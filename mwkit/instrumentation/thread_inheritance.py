"""The propagation of mwkit's context variables to threads.

Copying the whole context instead would change what LangChain does in those threads.
"""

import concurrent.futures
import threading
from contextvars import Context, ContextVar
from functools import partial
from typing import Any

from mwkit.instrumentation.monkeypatch import Function, patch_method

type _Values = dict[ContextVar[Any], object]

current_scope: ContextVar[Any] = ContextVar("mwkit_scope", default=None)
"""The `Scope` that receives new steps."""

_defaults: _Values = {current_scope: None}


def register_inherited_variable(variable: ContextVar[Any]) -> None:
    """Propagate `variable` to new threads and pool tasks. Its default value must be falsy."""
    _defaults[variable] = Context().run(variable.get)


def patch_threads() -> None:
    """Make threads and thread pool tasks inherit the registered variables from their creator."""
    patch_method(threading.Thread, "start", _start_thread)
    patch_method(concurrent.futures.ThreadPoolExecutor, "submit", _submit_task)


def _start_thread(start: Function, thread: Any) -> None:
    if values := _get_values():
        thread.run = partial(_run_thread, values, thread, thread.run)
    start(thread)


def _run_thread(values: _Values, thread: threading.Thread, run: Function) -> None:
    vars(thread).pop("run", None)  # Break the reference cycle, which would retain `values`.
    _call_with_values(values | _get_values(), run)  # `Thread(context=...)` takes precedence.


def _submit_task(submit: Function, pool: Any, task: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not (values := _get_values()):
        return submit(pool, task, *args, **kwargs)
    # This subclass pickles its tasks for another interpreter.
    if not isinstance(pool, getattr(concurrent.futures, "InterpreterPoolExecutor", ())):
        task = partial(_call_with_values, values, task)
    # A worker that this call starts also serves other callers, so it inherits nothing.
    return _call_with_values({}, submit, pool, task, *args, **kwargs)


def _get_values() -> _Values:
    """Return the registered variables that are set, without a Python loop: each task calls it."""
    variables = list(filter(ContextVar.get, _defaults))
    return dict(zip(variables, map(ContextVar.get, variables), strict=True))


def _call_with_values(values: _Values, function: Function, /, *args: Any, **kwargs: Any) -> Any:
    values = _defaults | values
    tokens = list(map(ContextVar.set, values, values.values(), strict=True))
    try:
        return function(*args, **kwargs)
    finally:
        for token in tokens:
            token.var.reset(token)
