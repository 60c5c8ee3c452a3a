"""Stop runs that would not terminate."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import ensure_config

from mwkit.instrumentation import Middleware, compat, get_hook_names
from mwkit.instrumentation.interceptor import InterceptedCall
from mwkit.trace import NODE_HOOKS

MAX_ROUNDS = 25
MAX_FAILED_CALLS = 50
MAX_CALLS_PER_STEP = 200


class RunAborted(BaseException):
    """Stops a run. It is not an `Exception`, so retry and fallback middleware do not catch it."""


def get_recursion_limit(stack: Iterable[Middleware]) -> int:
    """Return the number of graph steps in `MAX_ROUNDS` rounds of an agent with `stack`."""
    hook_count = sum(hook in NODE_HOOKS for layer in stack for hook in get_hook_names(layer))
    return MAX_ROUNDS * (hook_count + 2)  # The model and the tools are nodes too.


class CallLimiter(BaseCallbackHandler):
    """Abort a loop around `handler`, which stays in one graph step and so has no recursion limit.

    Use the instance as a callback handler, and `check_call` as an interceptor policy.
    """

    run_inline = ignore_chain = True

    def __init__(self) -> None:
        self._failure_count = 0
        self._call_counts: Counter[str | None] = Counter()

    def check_call(self, call: InterceptedCall) -> None:
        if self._failure_count >= MAX_FAILED_CALLS:
            raise RunAborted(
                f"Stopped after {MAX_FAILED_CALLS} failed calls: a retry never gives up."
            )
        step_id = compat.get_task_namespace(ensure_config()["metadata"])
        self._call_counts[step_id] += 1
        if self._call_counts[step_id] > MAX_CALLS_PER_STEP:
            raise RunAborted(
                f"Stopped after {MAX_CALLS_PER_STEP} calls in one step: a loop never ends."
            )

    def on_llm_error(self, error: BaseException, **kwargs: Any) -> None:
        self._failure_count += 1

    on_tool_error = on_llm_error
