"""Lesson 2: decorators and classes."""

from mwkit.exercises.course.steps import ask, define_exercise, follow_up
from mwkit.models import call

_BOTH_ALERTS = ["alert: lawyer", "alert: refund"]
_EMAIL = call("send_email", to="bo@example.com", body="Your refund is on its way")
define_exercise(
    "two-of-a-kind",
    hints=[
        "Each middleware in a list needs its own `name`. By default that is the name of its class.",
        "Make `name` a `@property` that includes `self.word`. It cannot be assigned to.",
        "LangChain calls only methods with the exact name of a hook. Is `before_run` one?",
    ],
    solution={
        "def before_run": (
            "@property\n"
            "    def name(self):\n"
            '        return f"watch_{self.word}"\n\n'
            "    def before_agent"
        )
    },
    scenarios={
        "The agent can be built, and a greeting raises no alert": [ask("Hello", printed=[])],
        "Each word raises its own alert, in the question that holds it": [
            ask("I will call my lawyer", printed=["alert: lawyer"]),
            follow_up("Please refund $5 on order A300", printed=["alert: refund"]),
        ],
        "Both words raise both alerts": [
            ask("My lawyer says to refund $30 on order A100", sorted_printed=_BOTH_ALERTS)
        ],
        "A word that is only in a tool's result raises no alert": [
            ask("Tell Bo the news", script=[_EMAIL], printed=[])
        ],
    },
)

define_exercise(
    "count-rounds",
    hints=[
        "Add a hook that runs once a round, and count there.",
        "`__init__` runs once for the object, not once for each run. Which hook starts a run?",
    ],
    solution={
        "__init__(self)": "before_agent(self, state, runtime)",
        "def after_agent": (
            "def before_model(self, state, runtime):\n"
            "        self.rounds += 1\n\n"
            "    def after_agent"
        ),
    },
    scenarios={
        "A greeting takes one round": [ask("Hello", printed=["rounds: 1"])],
        "The next run counts from zero again": [ask("Weather in Paris?", printed=["rounds: 2"])],
        "Rounds are counted, not messages or tool calls": [
            ask("Weather in Paris, Tokyo and London?", printed=["rounds: 2"])
        ],
        "In a longer conversation, only the latest run is counted": [
            ask("Hello"),
            follow_up("Weather in Rome, then in London", printed=["rounds: 3"]),
        ],
    },
)
