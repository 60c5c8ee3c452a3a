"""The immutable parts of a session: the entries of its stack, and its turns."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from mwkit.harness.faults import PERSONAL_DATA, Fault
from mwkit.models import ScriptedModel
from mwkit.run import Run


class DeferredCall(partial[Any]):
    """A call that each session evaluates again, and that generated code writes as text."""


def evaluate(value: Any) -> Any:
    """Return the result of a `DeferredCall`, or any other `value` unchanged."""
    if not isinstance(value, DeferredCall):
        return value
    return value(**{name: evaluate(argument) for name, argument in value.keywords.items()})


def rewind_script(model: ScriptedModel) -> ScriptedModel:
    return model.model_copy(update={"requests": []})


def defer_rewind(value: Any) -> Any:
    """Make a `ScriptedModel` restart its script in each session. Return other values unchanged."""
    return DeferredCall(rewind_script, value) if isinstance(value, ScriptedModel) else value


@dataclass(frozen=True)
class StackEntry:
    name: str
    source: Any
    """A `DeferredCall` for a middleware from the menu, or the user's own object."""
    hooks: Mapping[str, bool]
    """Whether each hook that the middleware defines is enabled."""
    enabled: bool = True

    @property
    def is_from_menu(self) -> bool:
        return isinstance(self.source, DeferredCall)

    @property
    def disabled_hooks(self) -> list[str]:
        return [hook for hook, is_enabled in self.hooks.items() if not is_enabled]


type Stack = Mapping[str, StackEntry]
"""The entries by name, outermost first."""


def append_entry(stack: Stack, entry: StackEntry) -> Stack:
    """Return `stack` with `entry`. A duplicate name gets a number, so that it can be addressed."""
    names = [entry.name, *(f"{entry.name} ({number})" for number in range(2, len(stack) + 2))]
    name = next(name for name in names if name not in stack)
    return {**stack, name: replace(entry, name=name)}


@dataclass(frozen=True)
class Turn:
    question: str
    fault: Fault | None = None
    new_thread: bool = False
    """Whether to start a new conversation. The middleware objects and their caches are kept."""
    recorded_runs: tuple[Run, ...] = ()
    """The runs that this turn replays: its question, then each resumption."""
    recorded_arguments: Mapping[str, Any] = field(default_factory=dict, compare=False)
    """The `input`, `config` and `context` of the recorded call, unless they are overridden."""

    @property
    def call_fault(self) -> Fault | None:
        """The fault to pass to `inject_fault`, if any."""
        return None if self.fault is Fault.PERSONAL_DATA else self.fault

    def get_input(self) -> dict[str, Any]:
        recorded = self.recorded_arguments["input"] if self.recorded_runs else None
        if self.fault is not Fault.PERSONAL_DATA:
            return recorded or {"messages": self.question}
        question, messages = f"{self.question} {PERSONAL_DATA}", (recorded or {}).get("messages")
        messages = [*messages[:-1], question] if isinstance(messages, list) else question
        return {**(recorded or {}), "messages": messages}
