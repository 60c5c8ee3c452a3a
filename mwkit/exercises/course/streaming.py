"""Lesson 9: async, streaming and sub-agents."""

from mwkit.exercises.course.steps import Step, ask, define_exercise
from mwkit.exercises.scenario import ScenarioHarness


def _check_hidden_tool(harness: ScenarioHarness, *, use_async: bool) -> None:
    run = harness.ask("Refund $30 on order A100", use_async=use_async)
    harness.expect("the reply", run.reply, "I have no tool for refunds.")
    tool_names = [sorted(request.tool_names) for request in run.requests]
    expected = ["calculate", "get_weather", "lookup_order", "send_email"]
    harness.expect("the tools shown in each model call", tool_names, [expected])


def _check_three_calls(harness: ScenarioHarness) -> None:
    events = harness.ask("Weather in Paris and Tokyo, then calculate 6 * 7").events
    harness.expect("the number of events", len(events), 6)
    harness.expect("the last event", events[-1], {"finished": "calculate"})


define_exercise(
    "both-ways",
    hints=[
        "Keep the method that is there, and add its async twin.",
        "The twin is `async def awrap_model_call`, and it must `await` its handler.",
    ],
    solution={
        "\n\nmwkit.exercise": (
            "\n    async def awrap_model_call(self, request, handler):\n"
            "        return await handler(self.without_refund(request))\n\n\n"
            "mwkit.exercise"
        )
    },
    scenarios={
        "Under invoke, only the refund tool is hidden": [Step(_check_hidden_tool, use_async=False)],
        "The same under ainvoke": [Step(_check_hidden_tool, use_async=True)],
    },
)

define_exercise(
    "progress-events",
    hints=[
        "As in lesson 1, `runtime.stream_writer(event)` writes an event.",
        "Write one event, keep the result of `handler`, write the other, then return the result.",
    ],
    solution={
        "return handler(request)": (
            'name = request.tool_call["name"]\n'
            '    request.runtime.stream_writer({"started": name})\n'
            "    result = handler(request)\n"
            '    request.runtime.stream_writer({"finished": name})\n'
            "    return result"
        )
    },
    scenarios={
        "A tool call gives two events": [
            ask(
                "Weather in Paris?",
                events=[{"started": "get_weather"}, {"finished": "get_weather"}],
                tool_runs=["get_weather(Paris)"],
            )
        ],
        "A tool that raises has started, but not finished": [
            ask(
                "Where is order A100?",
                tool_failures=[ConnectionError("no route")],
                events=[{"started": "lookup_order"}],
            )
        ],
        "Three calls give six events, and a greeting gives none": [
            _check_three_calls,
            ask("Hello", events=[]),
        ],
    },
)
