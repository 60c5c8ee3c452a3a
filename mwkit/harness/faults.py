"""Inject failures into model and tool calls, beneath the middleware."""

import itertools
from contextlib import AbstractContextManager
from enum import StrEnum
from typing import Any, Self

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.runnables import ensure_config

from mwkit.instrumentation.interceptor import CallKind, InterceptedCall, Policy, Response, intercept
from mwkit.models.base import KeylessModel

UNSAFE_REPLY = "Look it up yourself, you idiot."
PERSONAL_DATA = "(ada@example.com, card 4242 4242 4242 4242)"


class Fault(StrEnum):
    MODEL_TIMES_OUT_ONCE = "model times out once"
    MODEL_ALWAYS_TIMES_OUT = "model always times out"
    UNSAFE_REPLY = "reply is unsafe"
    TOOL_FAILS_ONCE = "tool fails once"
    TOOL_ALWAYS_FAILS = "tool always fails"
    PERSONAL_DATA = "input holds personal data"

    @classmethod
    def _missing_(cls, value: object) -> Self:
        raise ValueError(f"There is no fault {value!r}. Choose from: {', '.join(cls)}.")


TOOL_FAULTS = (Fault.TOOL_FAILS_ONCE, Fault.TOOL_ALWAYS_FAILS)
_PERSISTENT_FAULTS = (Fault.MODEL_ALWAYS_TIMES_OUT, Fault.TOOL_ALWAYS_FAILS)


def inject_fault(name: str, *, model: Any = None) -> AbstractContextManager[Any]:
    """Return a context manager in which model or tool calls fail as the fault `name` describes.

    A model fault affects one model, so that a backup model still works: `model`, or by default
    the first one that an agent's model step calls. A tool fault affects the agent's tool calls.
    """
    fault = Fault(name)
    if fault is Fault.PERSONAL_DATA:
        raise ValueError(f"{name!r} affects no call. Append {PERSONAL_DATA!r} to the question.")
    return intercept(create_fault_policy(fault, model))


def create_fault_policy(fault: Fault, model: Any) -> Policy:
    """Return the interceptor policy for a model or tool fault."""
    while "bound" in getattr(model, "__dict__", ()):
        model = model.bound
    call_indexes, model_keys = itertools.count(), []

    def is_affected(call: InterceptedCall) -> bool:
        node = ensure_config()["metadata"].get("langgraph_node")
        if fault in TOOL_FAULTS:
            return call.kind is CallKind.TOOL and node in ("tools", None)
        if call.kind is not CallKind.CHAT_MODEL or node not in ("model", None):
            return False
        if isinstance(model, BaseChatModel):
            return call.target is model
        # A configurable model is a new object in each call, so identify a provider's by name.
        name = getattr(call.target, "model_name", None) or getattr(call.target, "model", None)
        is_named = name and not isinstance(call.target, KeylessModel)
        model_keys.append(name if is_named else id(call.target))
        return model_keys[-1] == model_keys[0]

    def apply_fault(call: InterceptedCall) -> Response | None:
        if not is_affected(call) or (next(call_indexes) > 0 and fault not in _PERSISTENT_FAULTS):
            return None
        if fault in TOOL_FAULTS:
            raise ConnectionError("The tool's server did not answer.")
        if fault is not Fault.UNSAFE_REPLY:
            raise TimeoutError("The model did not answer in time.")
        usage = {"input_tokens": 0, "output_tokens": 0, "total_tokens": 0}
        return Response(AIMessage(UNSAFE_REPLY, usage_metadata=usage))

    return apply_fault
