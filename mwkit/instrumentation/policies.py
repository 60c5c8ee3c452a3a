"""The types that the interceptor shares with its policies.

Replay, the playground's guard and fault injection are policies. A policy receives each model or
tool call, and returns None to let it run, returns a `Response` in its place, or raises.
"""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from enum import StrEnum
from typing import Any
from uuid import UUID

from mwkit.instrumentation.thread_inheritance import register_inherited_variable


class CallKind(StrEnum):
    CHAT_MODEL = "chat_model"
    LLM = "llm"
    DECISION_MODEL = "decision_model"
    TOKEN_COUNT = "token_count"
    TOOL = "tool"


@dataclass(frozen=True)
class InterceptedCall:
    kind: CallKind
    target: Any
    """The model or tool, without any binding."""
    args: tuple[Any, ...]
    """The provider method's positional arguments: for a model, its messages or prompts first."""
    kwargs: dict[str, Any]
    run_id: UUID | None = None
    """The id that the recorder's callbacks received for this call, if it is known."""
    tool_call_id: str | None = None


@dataclass(frozen=True)
class Response:
    """A result to return instead of calling the target.

    `value` is an `AIMessage` for a chat model, one text per prompt for an LLM, a
    `ClassifierResponse`, a token count, or a tool's content, `ToolMessage` or `Command`.
    """

    value: Any


type Policy = Callable[[InterceptedCall], Response | None]

global_policies: list[Policy] = []
current_policies: ContextVar[tuple[Policy, ...]] = ContextVar("mwkit_policies", default=())
register_inherited_variable(current_policies)


def get_policies() -> tuple[Policy, ...]:
    return (*current_policies.get(), *global_policies)


def get_response(call: InterceptedCall) -> Response | None:
    """Return the response of the first policy that has one."""
    return next(filter(None, (policy(call) for policy in get_policies())), None)
