"""Lesson 1: the lifecycle."""

from mwkit.exercises.course.steps import ask, define_exercise, follow_up
from mwkit.exercises.scenario import ScenarioHarness


def _check_parallel_calls(harness: ScenarioHarness) -> None:
    output = harness.ask("Weather in Paris and Tokyo, then calculate 6 * 7").output
    # Parallel threads can interleave their words, so compare the words and count the lines.
    expected = ["calculate", *["calling"] * 3, "get_weather", "get_weather"]
    harness.expect("the words printed, sorted", sorted(output.split()), expected)
    harness.expect("the number of lines", len(output.splitlines()), 3)


define_exercise(
    "count-once",
    hints=[
        "The function's body is right. How often does `after_model` run?",
        "Two hooks run once for each question. One of them sees the finished conversation.",
    ],
    solution={"after_model": "after_agent"},
    scenarios={
        "A greeting prints one line": [ask("Hello", printed=["2 messages"])],
        "A question that needs a tool prints one line": [
            ask("What's the weather in Paris?", printed=["4 messages"])
        ],
        "So do longer runs, and later questions": [
            ask("Weather in Paris and Tokyo?", printed=["5 messages"]),
            follow_up("Weather in Rome, then in London", printed=["11 messages"]),
        ],
    },
)

define_exercise(
    "announce-tools",
    hints=[
        'In `after_model`, the model\'s reply is `state["messages"][-1]`.',
        "The reply's `.tool_calls` is a list, and is empty if the model answered directly.",
        'Loop over it. Each call is a dict, and `call["name"]` is the name of the tool.',
    ],
    solution={
        "pass  # Your code here.": (
            'for call in state["messages"][-1].tool_calls:\n        print("calling", call["name"])'
        )
    },
    scenarios={
        "One tool call is announced": [
            ask("What's the weather in Paris?", printed=["calling get_weather"])
        ],
        "A greeting prints nothing": [ask("Hello", printed=[])],
        "Each call is announced on its own line, whatever the tool": [_check_parallel_calls],
    },
)
