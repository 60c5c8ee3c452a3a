"""Format the playground's state, as data for the browser and as text."""

from typing import Any

from mwkit.harness.agent_harness import RunResult
from mwkit.harness.faults import Fault
from mwkit.harness.interrupts import ApprovalRequest
from mwkit.middlewares import DEMOS
from mwkit.playground.catalog import MENU, get_choices, get_editable_options
from mwkit.playground.config import StackEntry
from mwkit.playground.scenarios import SCENARIOS
from mwkit.playground.session import Session
from mwkit.replaying.errors import ReplayMissError
from mwkit.run import Run
from mwkit.trace import HOOKS, Ending, get_ending
from mwkit.views.formatting import escape_control_characters, format_value

CHOICES = {
    "hooks": HOOKS,
    "faults": [fault.value for fault in Fault],
    "scenarios": {name: f"{name}: {title}" for name, (title, _) in SCENARIOS.items()},
    "menu": {"Demos": [*MENU][: len(DEMOS)], "LangChain's own": [*MENU][len(DEMOS) :]},
}


def describe_result(run: Run) -> str:
    """Return the reply of `run`, or why it has none."""
    if run.outcome == "answered":
        is_structured = get_ending(run.trace) is Ending.STRUCTURED_RESPONSE
        result = "a structured response" if is_structured else "no reply"
        return run.reply or f"The run ended with {result}."
    if run.outcome != "failed" or not (raised := run.trace.raised):
        return f"The run is {run.outcome}."
    origin = "The run"
    if step := next((step for step in reversed(run.steps) if step.raised == raised), None):
        origin = f"{step.name}.{step.hook}" if step.hook in HOOKS else f"The {step.hook}"
    return f"{origin} failed with {raised.type}: " + raised.message.partition("\n")[0]


def get_pause_id(session: Session) -> str | None:
    result = session.last_result
    return result.run.trace.id if result.run and result.pause else None


def serialize_session(session: Session, replies: list[str | None]) -> dict[str, Any]:
    turns = [
        {
            "question": session.sanitize_text(turn.question),
            "fault": turn.fault,
            "isNewThread": turn.new_thread,
            "reply": reply and session.sanitize_text(reply),
        }
        for turn, reply in zip(session.turns, replies, strict=True)
    ]
    return {
        "entries": [_serialize_entry(entry, session) for entry in session.stack.values()],
        "turns": turns,
        "scenario": session.scenario,
        "isAsync": session.is_async,
        "cost": session.cost,
        "waitingCount": session.waiting_count,
        "isReplay": bool(session.recording),
        "miss": _serialize_miss(session.current_result),
        "pauseId": get_pause_id(session),
    }


def _serialize_miss(result: RunResult) -> dict[str, Any] | None:
    """Return the index of the step at which a replay missed, and whether it is a tool."""
    if not (isinstance(result.error, ReplayMissError) and result.run):
        return None
    for index, step in reversed([*enumerate(result.run.steps)]):
        if step.raised and step.raised.type == ReplayMissError.__name__:
            return {"step": index, "isTool": step.hook == "tool"}
    return {"step": 0, "isTool": False}


def _serialize_entry(entry: StackEntry, session: Session) -> dict[str, Any]:
    cls = entry.source.func if entry.is_from_menu else type(entry.source)
    options = [
        {
            "name": name,
            "value": value if isinstance(value, bool) else session.sanitize_text(str(value)),
            "choices": get_choices(entry, name),
        }
        for name, value in get_editable_options(entry).items()
    ]
    return {
        "name": entry.name,
        "description": session.sanitize_text((cls.__doc__ or "").strip().partition("\n")[0]),
        "enabled": entry.enabled,
        "hooks": entry.hooks,
        "options": options,
    }


def serialize_request(request: ApprovalRequest) -> dict[str, Any]:
    # Arguments are sent as text, because JavaScript would round a large integer.
    args = request.args and {
        name: (escape_control_characters(format_value(value)), not isinstance(value, str))
        for name, value in request.args.items()
    }
    return {
        "title": request.title,
        "allowed": request.allowed,
        "args": args,
        "decided": bool(request.decision),
    }


def format_config(session: Session) -> str:
    width = max(map(len, session.stack), default=0)
    lines = ["Playground" + " (async)" * session.is_async + " (replay)" * bool(session.recording)]
    for entry in session.stack.values():
        hooks = " ".join(hook if on else f"({hook} off)" for hook, on in entry.hooks.items())
        options = ", ".join(f"{k}={v!r}" for k, v in get_editable_options(entry).items())
        checkbox = "[x]" if entry.enabled else "[ ]"
        lines.append(f"  {checkbox} {entry.name:<{width}}  {hooks}  {options}".rstrip())
    if not session.stack:
        lines.append("  no middleware")
    for turn in session.turns:
        fault = f"  (fault: {turn.fault})" if turn.fault else ""
        lines.append(f"  {'again' if turn.new_thread else 'ask'}: {turn.question}{fault}")
    return "\n".join(lines)
