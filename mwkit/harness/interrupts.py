"""Turn a paused run's interrupts into approval requests, and decisions into resume values."""

import traceback
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from langchain_core.callbacks import BaseCallbackHandler
from langgraph.errors import GraphInterrupt
from langgraph.types import Interrupt

from mwkit.harness.object_graph import get_referenced_globals, is_library_module, walk_references

type DecisionType = Literal["approve", "edit", "reject", "respond"]


@dataclass
class ApprovalRequest:
    """A tool call, a hook's own `interrupt(value)` or a breakpoint that needs a decision."""

    title: str
    allowed: list[DecisionType]
    args: dict[str, Any] | None = None
    """The arguments of a tool call, or None for any other request."""
    decision: dict[str, Any] | None = field(default=None, repr=False)
    """In the format of `HumanInTheLoopMiddleware`, or None until the request is decided."""

    def create_decision(self, decision_type: DecisionType, detail: Any) -> dict[str, Any]:
        """Return a decision. `detail` is a message, a response, or the changed arguments."""
        if decision_type not in self.allowed:
            allowed = ", ".join(self.allowed)
            raise ValueError(f"{self.title} allows {allowed}, but not {decision_type}.")
        if decision_type != "edit":
            return {"type": decision_type} | ({} if detail is None else {"message": detail})
        if not isinstance(detail, dict):
            raise TypeError(f"args must be a dict of changes, not {type(detail).__name__}.")
        action = {"name": self.title, "args": (self.args or {}) | detail}
        return {"type": "edit", "edited_action": action}


class Pause:
    """The approval requests of a paused run. `decision_ids` is from `ResumeFormatDetector`."""

    def __init__(self, interrupts: Sequence[Interrupt], decision_ids: Collection[str]) -> None:
        self._groups = [(interrupt, _create_requests(interrupt.value)) for interrupt in interrupts]
        self._decision_ids = decision_ids
        requests = [request for _, group in self._groups for request in group]
        # `interrupt_before` and `interrupt_after` pause without an interrupt.
        self.requests = requests or [ApprovalRequest("A breakpoint", ["approve"])]

    def decide(
        self, decision_type: DecisionType, detail: Any = None, index: int | None = None
    ) -> None:
        """Decide the request at `index`, or every undecided one. An error decides none."""
        undecided = [request for request in self.requests if not request.decision]
        requests = undecided if index is None else [self.requests[index]]
        decisions = [request.create_decision(decision_type, detail) for request in requests]
        for request, decision in zip(requests, decisions, strict=True):
            request.decision = decision

    def get_resume_values(self) -> dict[str, Any]:
        """Return the resume value for each interrupt id."""
        values: dict[str, Any] = {}
        for interrupt, requests in self._groups:
            decisions: list[Any] = [request.decision for request in requests]
            is_tool_call, first = requests[0].args is not None, decisions[0]
            if is_tool_call and "action_requests" not in interrupt.value:
                values[interrupt.id] = first
            elif not is_tool_call and first["type"] == "respond":
                values[interrupt.id] = first.get("message")
            elif is_tool_call or interrupt.id in self._decision_ids:
                values[interrupt.id] = {"decisions": decisions}
            else:
                values[interrupt.id] = first["type"] == "approve"
        return values


def _create_requests(value: Any) -> list[ApprovalRequest]:
    match value:
        case {"action_requests": actions, "review_configs": configs}:
            allowed = {config["action_name"]: config["allowed_decisions"] for config in configs}
            return [ApprovalRequest(a["name"], allowed[a["name"]], a["args"]) for a in actions]
        case {"type": "tool_approval", "name": name, "args": args}:
            return [ApprovalRequest(name, ["approve", "edit", "reject"], args)]
    return [ApprovalRequest(str(value), ["approve", "reject", "respond"])]


class ResumeFormatDetector(BaseCallbackHandler):
    """Collect the ids of interrupts whose caller reads `HumanInTheLoopMiddleware`'s format.

    An interrupt's value does not declare the type of its answer, so the caller's code is the only
    evidence: it reads that format if it contains the format's keys and a decision type.
    """

    run_inline = True

    def __init__(self) -> None:
        self.decision_ids: set[str] = set()

    def on_chain_error(self, error: BaseException, **kwargs: Any) -> None:
        if isinstance(error, GraphInterrupt) and error.args:
            values = walk_references(_get_callers(error))
            strings = {value for value in values if isinstance(value, str)}
            if {"decisions", "type"} <= strings and {"approve", "reject"} & strings:
                self.decision_ids.update(interrupt.id for interrupt in error.args[0])


def _get_callers(error: GraphInterrupt) -> list[Any]:
    """Return the code that called `interrupt()`, up to its hook, and the values that it names."""
    *frames, _ = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    callers: list[Any] = []
    for frame in reversed(frames):
        if callers and is_library_module(frame.f_globals.get("__name__")):
            break
        code = frame.f_code
        callers += [code, *get_referenced_globals(code, frame.f_globals)]
        callers += [frame.f_locals.get(name) for name in ("self", *code.co_freevars)]
    return callers
