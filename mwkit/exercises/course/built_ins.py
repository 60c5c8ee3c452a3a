"""Lesson 7: the built-ins."""

from mwkit.exercises.course.steps import ask, define_exercise, expect_goal, follow_up
from mwkit.models import call

_LOOKUPS = [call("lookup_order", order_id=order_id) for order_id in ("A100", "A200", "A300")]
_FORECASTS = [call("get_weather", city=city) for city in ("Paris", "Tokyo")]
define_exercise(
    "weather-budget",
    hints=[
        "`ToolCallLimitMiddleware` can limit one tool, by `tool_name`.",
        "`run_limit` starts again with each question. `thread_limit` lasts for the conversation.",
    ],
    solution={
        "import mwkit": (
            "from langchain.agents.middleware import ToolCallLimitMiddleware\n\nimport mwkit"
        ),
        "[]  # Your middleware here.": (
            '[ToolCallLimitMiddleware(tool_name="get_weather", run_limit=2)]'
        ),
    },
    scenarios={
        "Of three cities, two are looked up, and the model answers": [
            ask("Weather in Paris, Tokyo and London?", tool_run_count=2, model_calls=2)
        ],
        "The next question has a new budget": [
            ask("Weather in Paris and Tokyo?"),
            follow_up(
                "Weather in London, then in Rome, then in Oslo",
                tool_runs=["get_weather(London)", "get_weather(Rome)"],
            ),
        ],
        "Other tools are free, before and after the budget is spent": [
            ask("Plan my day", script=[_LOOKUPS, _FORECASTS, _LOOKUPS], tool_run_count=8)
        ],
    },
)

_FAILURES = [ConnectionError("no route")]
define_exercise(
    "retry-then-report",
    hints=[
        "`report` turns an exception into a message. Can a layer outside it still see a failure?",
        "The layer that should see the exception first goes last in the list.",
    ],
    solution={"[again, limit, report]": "[limit, report, again]"},
    scenarios={
        "The run matches the goal": [expect_goal("Weather in Paris?", tool_failures=_FAILURES * 6)],
        "After a single failure, the second attempt is used": [
            expect_goal("Where is order A100?", tool_failures=_FAILURES)
        ],
    },
)

_ADDRESSES = ("ada@example.com", "bo.li@mail.example.org")
_HIDDEN = dict.fromkeys(_ADDRESSES, False)
_EMAILS = [call("send_email", to=address, body="Hi") for address in _ADDRESSES]
define_exercise(
    "hide-addresses",
    hints=[
        'The strategy "block" raises an error. "redact" replaces the text and goes on.',
        "By default only the user's messages are searched. See `apply_to_tool_results`.",
    ],
    solution={'"block"': '"redact", apply_to_tool_results=True'},
    scenarios={
        "An address in a question is hidden": [
            ask("Repeat: write to ada@example.com today", sent=_HIDDEN | {"write to": True}),
            follow_up(f"Repeat: copy {' and '.join(_ADDRESSES)} in", sent=_HIDDEN | {"copy": True}),
        ],
        "An address in a tool's result is hidden": [
            ask("Greet them both", script=[_EMAILS], sent=_HIDDEN | {'Sent "Hi"': True})
        ],
    },
)

define_exercise(
    "rehearse-refunds",
    hints=[
        "Unless it is told which tools to emulate, the emulator takes them all.",
        "Its `tools` option is a list of names.",
    ],
    solution={
        "rehearsal = LLMToolEmulator(": (
            'tools = ["refund", "send_email"]\nrehearsal = LLMToolEmulator(tools=tools, '
        )
    },
    scenarios={
        "The other tools really run": [
            ask("Where is order A100?", tool_runs=["lookup_order(A100)"]),
            ask("Weather in Paris?", tool_runs=["get_weather(Paris)"]),
            ask("Calculate 6 * 7", tool_runs=["calculate(6 * 7)"]),
        ],
        "Refunds and emails are only acted out": [
            ask("Refund $30 on order A100", tool_runs=[], tool_results=["Done."]),
            ask("Email ada@example.com saying hello", tool_runs=[], tool_results=["Done."]),
        ],
    },
)
