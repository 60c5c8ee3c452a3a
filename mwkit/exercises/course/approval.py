"""Lesson 8: human approval."""

from typing import Any

from langchain.agents.middleware import AgentMiddleware, ToolCallRequest
from langgraph.types import interrupt

from mwkit.exercises.course.steps import (
    approve,
    ask,
    define_exercise,
    expect_pause,
    reject,
    respond,
)
from mwkit.exercises.scenario import ScenarioHarness


class AskAPerson(AgentMiddleware):
    def wrap_tool_call(self, request: ToolCallRequest, handler: Any) -> Any:
        interrupt("May I?")
        return handler(request)


def _check_other_answers(harness: ScenarioHarness) -> None:
    for answer in ("no", "maybe", "yesterday"):
        harness.expect_pause("Refund $450 on order A200")
        harness.expect("tools run", harness.respond(answer).tool_runs, [])


define_exercise(
    "approve-emails",
    hints=[
        "The keys of the dict are the names of the tools to stop at.",
        'In place of True, give `{"allowed_decisions": ["approve", "reject"], "when": ...}`.',
        '`when` is a function of a request. The address is `request.tool_call["args"]["to"]`.',
    ],
    solution={
        "email_approval = ": (
            "\ndef is_external(request):\n"
            '    return not request.tool_call["args"]["to"].endswith("@example.com")\n\n\n'
            'review = {"allowed_decisions": ["approve", "reject"], "when": is_external}\n'
            "email_approval = "
        ),
        '"refund": True': '"send_email": review',
    },
    scenarios={
        "An outside email waits, and is sent once approved": [
            expect_pause("Email bo@example.org saying hi"),
            approve(tool_runs=["send_email(bo@example.org, hi)"]),
        ],
        "A rejected email is not sent": [
            expect_pause("Email cy@example.net saying hi"),
            reject(tool_runs=[]),
        ],
        "An address that only looks like an inside one waits too": [
            expect_pause("Email cy@example.com.test saying hi"),
            expect_pause("Email cy@mail.example.com saying hi"),
        ],
        "Inside emails and other tools do not wait": [
            ask("Email ada@example.com saying hi", paused=False, tool_run_count=1),
            ask("Refund $5 on order A300", paused=False, tool_run_count=1),
        ],
    },
)

define_exercise(
    "ask-first",
    hints=[
        "On resuming, the hook starts again from its first line.",
        "Nothing with an effect may come before `interrupt`. Which line has an effect?",
    ],
    solution={"    result = handler(request)\n": "", "return result": "return handler(request)"},
    scenarios={
        'A refund waits, and is paid once after "yes"': [
            expect_pause("Refund $30 on order A100"),
            respond("yes", tool_runs=["refund(A100, 30)"]),
        ],
        "It is not paid after any other answer": [_check_other_answers],
        "Other tools do not wait": [
            ask("Where is order A100?", paused=False, tool_run_count=1),
            ask("Email bo@example.org saying hi", paused=False, tool_run_count=1),
        ],
    },
)

define_exercise(
    "let-it-pause",
    hints=[
        "`interrupt` pauses the run by raising an exception.",
        "LangGraph's signals share a base class: `from langgraph.errors import GraphBubbleUp`.",
        "Add `except GraphBubbleUp: raise` above the other `except`.",
    ],
    solution={
        "import ToolMessage": ("import ToolMessage\nfrom langgraph.errors import GraphBubbleUp"),
        "except Exception": "except GraphBubbleUp:\n        raise\n    except Exception",
    },
    scenarios={
        "A pause from an inner layer gets out": [
            ask("Refund $30 on order A100", inside=[AskAPerson()], paused=True),
            respond("yes", tool_runs=["refund(A100, 30)"], statuses=["success"]),
        ],
        "Any real failure is still reported to the model": [
            ask("Weather in Paris?", tool_failures=[error], error=None, statuses=["error"])
            for error in (ConnectionError("no route"), KeyError("city"), RuntimeError("broken"))
        ],
    },
)
