"""Lesson 5: wrapping tools."""

from mwkit.exercises.course.steps import ask, define_exercise
from mwkit.exercises.scenario import ScenarioHarness
from mwkit.models import call


def _check_no_mutation(harness: ScenarioHarness) -> None:
    messages = harness.ask("Weather in LDN?").state["messages"]
    arguments = [tool_call["args"] for tool_call in getattr(messages[1], "tool_calls", [])]
    harness.expect("the arguments in the model's message", arguments, [{"city": "LDN"}])


def _check_uncached_tools(harness: ScenarioHarness) -> None:
    calls = [
        call("calculate", expression="6 * 7"),
        call("lookup_order", order_id="A100"),
        call("refund", order_id="A100", amount=5),
        call("send_email", to="bo@example.com", body="Hi"),
    ]
    for question in ("Do all four", "Do them again"):
        names = [text.partition("(")[0] for text in harness.ask(question, script=[calls]).tool_runs]
        harness.expect("tools run", names, [tool_call["name"] for tool_call in calls])


_FORECASTS = [call("get_weather", city=city) for city in ("HZB", "LDN", "Paris")]
_TRIP_SCRIPT = [_FORECASTS, call("lookup_order", order_id="LDN")]
_TRIP_RUNS = ["get_weather(HZB)", "get_weather(London)", "get_weather(Paris)", "lookup_order(LDN)"]
define_exercise(
    "expand-nicknames",
    hints=[
        '`request.tool_call` is a dict with "name", "args" and "id". Not every tool has a city.',
        "Build a new call, and pass on `request.override(tool_call=...)`.",
        'The new call is `{**call, "args": {"city": full_name}}`.',
    ],
    solution={
        "return handler(request)": (
            "call = request.tool_call\n"
            '    if call["name"] == "get_weather" and call["args"]["city"] in NICKNAMES:\n'
            '        args = {"city": NICKNAMES[call["args"]["city"]]}\n'
            '        request = request.override(tool_call={**call, "args": args})\n'
            "    return handler(request)"
        )
    },
    scenarios={
        "A nickname is expanded": [ask("Weather in HZ?", tool_runs=["get_weather(Hangzhou)"])],
        "Other cities and other tools are left alone": [
            ask("Plan my trip", script=_TRIP_SCRIPT, tool_runs=_TRIP_RUNS)
        ],
        "The conversation still shows what the model asked for": [_check_no_mutation],
    },
)

_REFUNDS = [call("refund", order_id="A200", amount=amount) for amount in (100, 450, 30)]
define_exercise(
    "cap-refunds",
    hints=[
        'Look at `request.tool_call["name"]` first, and then at its `["args"]["amount"]`.',
        "To block a call, return without calling `handler`.",
        'Return `ToolMessage("Too much.", tool_call_id=request.tool_call["id"], status="error")`.',
    ],
    solution={
        "import wrap_tool_call": (
            "import wrap_tool_call\nfrom langchain.messages import ToolMessage"
        ),
        "return handler(request)": (
            "call = request.tool_call\n"
            '    if call["name"] == "refund" and call["args"]["amount"] > 100:\n'
            '        return ToolMessage("Too much.", tool_call_id=call["id"], status="error")\n'
            "    return handler(request)"
        ),
    },
    scenarios={
        "A large refund is blocked, and the model is told": [
            ask("Refund $450 on order A200", tool_runs=[], statuses=["error"]),
            ask("Refund $100.01 on order A100", tool_runs=[], statuses=["error"]),
        ],
        "A refund of up to $100 is paid, even beside a large one": [
            ask(
                "Refund these three",
                script=[_REFUNDS],
                tool_runs=["refund(A200, 100)", "refund(A200, 30)"],
            )
        ],
        "Other tools still work": [
            ask("Where is order A200?", tool_runs=["lookup_order(A200)"]),
            ask("Calculate 200 * 7", tool_runs=["calculate(200 * 7)"]),
        ],
    },
)

define_exercise(
    "stale-id",
    hints=[
        "A `ToolMessage` carries the id of the call that it answers. Which id has a saved one?",
        'Save the content alone, and build a new `ToolMessage` with `tool_call_id=call["id"]`.',
        "For any other tool, `return handler(request)` before you look in the cache.",
    ],
    solution={
        "import AgentMiddleware": (
            "import AgentMiddleware\nfrom langchain.messages import ToolMessage"
        ),
        'key = (call["name"], str(call["args"]))': (
            'if call["name"] != "get_weather":\n'
            "            return handler(request)\n"
            '        key = str(call["args"])'
        ),
        "= handler(request)": "= handler(request).content",
        "return self.saved[key]": (
            'return ToolMessage(self.saved[key], tool_call_id=call["id"], name=call["name"])'
        ),
    },
    scenarios={
        "A city asked for again is answered from the cache": [
            ask("Weather in Paris?"),
            ask("Is it raining in Paris?", tool_runs=[], reply="It is cloudy and 17°C in Paris."),
        ],
        "Another city gets its own weather": [
            ask("Weather in Tokyo?", reply="It is sunny and 21°C in Tokyo.")
        ],
        "The cache also works twice in one conversation": [
            ask("Weather in London, then in Rome, then in London", statuses=["success"] * 3)
        ],
        "A refund is paid each time, and no other tool is cached": [_check_uncached_tools],
    },
)
