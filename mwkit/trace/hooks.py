"""The middleware hooks, and the order in which LangChain runs them."""

from collections.abc import Sequence
from typing import Literal, get_args

type Hook = Literal[
    "before_agent",
    "before_model",
    "wrap_model_call",
    "after_model",
    "wrap_tool_call",
    "after_agent",
]
type StepKind = Hook | Literal["model", "tool"]

HOOKS: tuple[Hook, ...] = get_args(Hook.__value__)
"""Every hook, in the order in which a run first reaches them."""
WRAP_HOOKS: tuple[Hook, ...] = ("wrap_model_call", "wrap_tool_call")
NODE_HOOKS: tuple[Hook, ...] = tuple(hook for hook in HOOKS if hook not in WRAP_HOOKS)
MODEL_NODE_STEPS: tuple[StepKind, ...] = ("model", "wrap_model_call")
REVERSED_HOOKS: tuple[Hook, ...] = ("after_model", "after_agent")
"""The hooks that run from the last middleware of the stack to the first."""


def sort_by_execution[T](hook: StepKind, stack: Sequence[T]) -> list[T]:
    """Return the items of `stack`, given in declaration order, in the order that `hook` runs."""
    return list(reversed(stack) if hook in REVERSED_HOOKS else stack)
