"""Lesson 10: your own agent."""

from mwkit.exercises.course.steps import (
    approve,
    ask,
    define_exercise,
    expect_pause,
    follow_up,
    reject,
)
from mwkit.exercises.scenario import ScenarioHarness
from mwkit.models import call


def _check_card_numbers(harness: ScenarioHarness) -> None:
    harness.ask("Hello")
    for card in ("4111 1111 1111 1111", "5555555555554444", "4012-8888-8888-1881"):
        for send_question in (harness.follow_up, harness.ask):
            run = send_question(f"I paid with {card}, yes, {card}. Where is order A100?")
            harness.expect(
                "whether the model saw the card number", run.was_sent_to_model(card), False
            )
            harness.expect("tools run", run.tool_runs, ["lookup_order(A100)"])


def _check_model_timeouts(harness: ScenarioHarness) -> None:
    for earlier_replies in ([], [call("lookup_order", order_id="A100")]):
        run = harness.ask("Hello", script=[*earlier_replies, TimeoutError("slow")])
        harness.expect("the error", run.error, None)
        assert harness.last_run
        successes = [not step.raised for step in harness.last_run.steps if step.hook == "model"]
        harness.expect("whether a model wrote the reply", any(successes[-1:]), True)


def _check_tool_retries(harness: ScenarioHarness) -> None:
    for error in (TimeoutError("slow"), ConnectionError("no route"), RuntimeError("broken")):
        run = harness.ask("Where is order A300?", tool_failures=[error])
        harness.expect("tools run", run.tool_runs, ["lookup_order(A300)"] * 2)
        harness.expect("whether the model got the order", run.was_sent_to_model("a notebook"), True)
        run = harness.ask("Refund $5 on order A300", tool_failures=[error])
        harness.expect("tools run", run.tool_runs, ["refund(A300, 5)"])


define_exercise(
    "three-bugs",
    hints=[
        "`spent` needs a schema: set `state_schema` on the class.",
        "Assigning to `state` changes nothing. Return the new count.",
        'A method declares its jumps with `@hook_config(can_jump_to=["end"])`.',
    ],
    solution={
        "from langchain.agents": "from typing import NotRequired\n\nfrom langchain.agents",
        "import AgentMiddleware": "import AgentMiddleware, AgentState, hook_config",
        "class Budget(AgentMiddleware):": (
            "class BudgetState(AgentState):\n"
            "    spent: NotRequired[int]\n\n\n"
            "class Budget(AgentMiddleware):\n"
            "    state_schema = BudgetState\n"
        ),
        "def before_model": '@hook_config(can_jump_to=["end"])\n    def before_model',
        'state["spent"] = ': 'return {"spent": ',
        "+ 1\n        return None": "+ 1}",
    },
    scenarios={
        "A long job is stopped after two model calls": [
            ask("Weather in Paris, then in Tokyo", model_calls=2, reply="Out of budget.")
        ],
        "Short jobs are finished, each on its own budget": [
            ask("Weather in Paris?", reply="It is cloudy and 17°C in Paris."),
            follow_up("And Tokyo?", reply="It is sunny and 21°C in Tokyo."),
        ],
    },
)

_LOOKUPS = [call("lookup_order", order_id=order_id) for order_id in ("A800", "A900")]
define_exercise(
    "support-agent",
    hints=[
        'Rule 1 is `PIIMiddleware("credit_card")`, and rule 5 is `ModelCallLimitMiddleware`.',
        'Rule 2 is `HumanInTheLoopMiddleware`, with a "when" function for `refund`.',
        "Rules 3 and 4 are the two retry built-ins. `ToolRetryMiddleware` has a `tools` option.",
    ],
    solution={
        "import mwkit\n": (
            "from langchain.agents import middleware as built_ins\n\n"
            "import mwkit\n\n\n"
            "def is_large_refund(request):\n"
            '    return request.tool_call["args"]["amount"] > 100\n\n\n'
            'rule = {"allowed_decisions": ["approve", "reject"], "when": is_large_refund}'
        ),
        "# Add one layer at a time, and run the cell after each.": (
            'built_ins.PIIMiddleware("credit_card"),\n'
            "    built_ins.ModelCallLimitMiddleware(run_limit=5),\n"
            '    built_ins.HumanInTheLoopMiddleware({"refund": rule}),\n'
            "    built_ins.ModelRetryMiddleware(initial_delay=0),\n"
            '    built_ins.ToolRetryMiddleware(tools=["lookup_order"], initial_delay=0),'
        ),
    },
    scenarios={
        "1. A card number is hidden, and the question is still answered": [_check_card_numbers],
        "2. A large refund waits for a decision, and a small one does not": [
            expect_pause("Refund $450 on order A200"),
            approve(tool_runs=["refund(A200, 450)"]),
            expect_pause("Refund $100.01 on order A100"),
            reject(tool_runs=[]),
            ask("Refund $100 on order A200", tool_runs=["refund(A200, 100)"]),
        ],
        "3. After one timeout of the model, a model still answers": [_check_model_timeouts],
        "4. A lookup is tried again, and a refund is not": [_check_tool_retries],
        "5. A model that keeps calling tools is stopped": [
            ask("Find my order", script=[_LOOKUPS] * 12, model_calls=5),
            follow_up("Try again", model_calls=5),
        ],
    },
)
