"""Declare a course exercise as a table: each scenario's title, and its steps."""

import copy
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from mwkit.exercises.definition import Exercise, Scenario
from mwkit.exercises.scenario import ObservedRun, ScenarioHarness
from mwkit.lab.course_index import LESSON_EXERCISES

# By keyword: the label that a mismatch shows, and the function that reads the actual value.
_MEASURES: dict[str, tuple[str, Callable[[ObservedRun], object]]] = {
    "error": ("the error", lambda run: run.error),
    "events": ("events", lambda run: run.events),
    "model_calls": ("calls of the model", lambda run: len(run.requests)),
    "paused": ("whether the run paused", lambda run: run.paused),
    "printed": ("lines printed", lambda run: run.printed),
    "questions": ("the user's messages", lambda run: run.get_texts("human")),
    "reply": ("the reply", lambda run: run.reply),
    "sorted_printed": ("lines printed", lambda run: sorted(run.printed)),
    "statuses": ("the status of each result that the model got", lambda run: run.statuses),
    "tool_results": ("tool results", lambda run: run.get_texts("tool")),
    "tool_run_count": ("the number of tools run", lambda run: len(run.tool_runs)),
    "tool_runs": ("tools run", lambda run: run.tool_runs),
    "tools_used": ('result["tools_used"]', lambda run: run.state.get("tools_used")),
}


class Step:
    """A deferred call of `method(harness, *args)`.

    A keyword in `_MEASURES` gives an expected value of the run, and `sent` says for each text
    whether a model request must contain it. Any other keyword is passed to `method`.
    """

    def __init__(self, method: Callable[..., Any], *args: Any, **keywords: Any) -> None:
        self._sent: dict[str, bool] = keywords.pop("sent", {})
        self._expected = {name: keywords.pop(name) for name in [*keywords] if name in _MEASURES}
        self._method, self._args, self._options = method, args, keywords

    def __call__(self, harness: ScenarioHarness) -> None:
        # Copy the options: a scripted exception would keep the traceback of every check.
        run = self._method(harness, *self._args, **copy.deepcopy(self._options))
        for name, expected in self._expected.items():
            label, measure = _MEASURES[name]
            harness.expect(label, measure(run), expected)
        for text, expected in self._sent.items():
            harness.expect(f"whether the model saw {text!r}", run.was_sent_to_model(text), expected)


ask = partial(Step, ScenarioHarness.ask)
follow_up = partial(Step, ScenarioHarness.follow_up)
expect_pause = partial(Step, ScenarioHarness.expect_pause)
approve = partial(Step, ScenarioHarness.approve)
reject = partial(Step, ScenarioHarness.reject)
respond = partial(Step, ScenarioHarness.respond)
expect_goal = partial(Step, ScenarioHarness.expect_goal)


def define_exercise(
    name: str, *, scenarios: Mapping[str, Sequence[Scenario]], **arguments: Any
) -> Exercise:
    """Register the exercise `name` with `arguments`, and the task and starter in its lesson."""
    _, task, starter = LESSON_EXERCISES[name]
    exercise = Exercise(name, task=task, starter=starter, **arguments)
    exercise.scenarios = {title: partial(_run_steps, steps) for title, steps in scenarios.items()}
    return exercise


def _run_steps(steps: Sequence[Scenario], harness: ScenarioHarness) -> None:
    for step in steps:
        step(harness)
