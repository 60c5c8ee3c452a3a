"""Lesson 6: order."""

from mwkit.exercises.course.steps import define_exercise, expect_goal

define_exercise(
    "read-the-timeline",
    hints=[
        "Before-hooks run in list order. Which two have a `before_agent`?",
        "After-hooks run in reverse: the one that runs last is listed first.",
        "Of two wrap hooks, the outer one is listed first.",
    ],
    solution={
        "ArgRewrite(), Formatting(), Statistics()": "InputCleanup(), Statistics(), Formatting()",
        "InputCleanup(), ToolRetry()": "ToolRetry(), ArgRewrite()",
    },
    scenarios={
        "The run matches the goal": [expect_goal("What's the weather in Paris?")],
        "It also matches when the tool fails once": [
            expect_goal("Weather in Tokyo?", tool_failures=[TimeoutError("slow")])
        ],
    },
)

define_exercise(
    "retry-then-fall-back",
    hints=[
        "Whatever is listed after a retry runs again on each attempt.",
        "An error travels outwards, so the layer that is listed last gets to handle it first.",
    ],
    solution={"[ModelRetry(attempts=2)": "[Logging()", "Logging()]": "ModelRetry(attempts=2)]"},
    scenarios={
        "The run matches the goal": [expect_goal("Hello", script=[TimeoutError("down")] * 6)],
        "After a single timeout, there is no apology": [
            expect_goal("Weather in Paris?", script=[TimeoutError("slow")])
        ],
    },
)
