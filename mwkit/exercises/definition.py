"""`Exercise`: a task, its starter, hints and solution, and the scenarios that check an answer."""

import functools
import re
import textwrap
from collections.abc import Callable, Mapping, Sequence
from difflib import get_close_matches
from typing import Any

from mwkit.exercises.mismatch import MismatchError, validate_stack
from mwkit.exercises.result import CheckResult
from mwkit.exercises.scenario import ScenarioHarness
from mwkit.exercises.source import AnswerSource
from mwkit.exercises.timeout import run_with_timeout
from mwkit.instrumentation import Middleware
from mwkit.lab.course_index import LESSON_EXERCISES
from mwkit.lab.progress import record_check
from mwkit.progress_file import NAME_PATTERN

type Scenario = Callable[[ScenarioHarness], None]

SCENARIO_TIMEOUT_SECONDS = 10.0
_exercises: dict[str, Exercise] = {}


def get_exercise(name: str) -> Exercise:
    """Return the exercise `name`, which has `.check(middleware)`, `.hint()` and `.solution()`."""
    if name in _exercises:
        return _exercises[name]
    matches = get_close_matches(str(name), _exercises, n=1)
    names = ", ".join(sorted(_exercises))
    advice = f"Did you mean {matches[0]!r}?" if matches else f"There are: {names}."
    raise ValueError(
        f"There is no exercise {name!r}. {advice} "
        "For an instructor's exercise, first import the module that defines it."
    )


def verify_custom_exercises() -> list[str]:
    """Verify each exercise that is not part of the course, and return their names."""
    names = [name for name in _exercises if name not in LESSON_EXERCISES]
    for name in names:
        _exercises[name].verify()
    return names


class Exercise:
    """An exercise, which `mwkit.exercise(name)` returns once it has been created.

    `starter` and `solution` are source code that ends with the middleware to check. `solution`
    can also be a dict of text replacements that turn `starter` into a correct answer.
    """

    def __init__(
        self,
        name: str,
        *,
        task: str,
        starter: str,
        hints: Sequence[str],
        solution: str | Mapping[str, str],
    ) -> None:
        if not re.match(NAME_PATTERN, name):
            raise ValueError(f"name must be 1 to 100 letters, digits, spaces or ._-, not {name!r}.")
        if name in _exercises and name in LESSON_EXERCISES:
            raise ValueError(f"The course has an exercise named {name!r}. Choose another name.")
        if isinstance(hints, str):
            raise TypeError("hints must be a list of strings, not a str.")
        self.name = name
        self.task = textwrap.dedent(task).strip()
        self.hints = list(hints)
        self.starter_source = AnswerSource(starter)
        self.solution_source = (
            self.starter_source.apply_edits(solution)
            if isinstance(solution, Mapping)
            else AnswerSource(solution)
        )
        self.scenarios: dict[str, Scenario] = {}
        self.validate_answer: Callable[[object], list[Any]] = validate_stack
        self._shown_hint_count = 0
        _exercises[name] = self

    def scenario(self, title: str) -> Callable[[Scenario], Scenario]:
        """Register the decorated function of a `harness`. `title` states the rule it checks."""
        if not isinstance(title, str):
            raise TypeError('scenario requires a title: use @exercise.scenario("The rule").')

        def register(function: Scenario) -> Scenario:
            self.scenarios[title] = function
            return function

        return register

    def check(self, middleware: Middleware | Sequence[Middleware]) -> CheckResult:
        """Run the scenarios on a middleware or a list until one fails, and record the result."""
        result = self._run_scenarios(middleware)
        record_check(self.name, result.failed_scenario)
        return result

    def verify(self) -> None:
        """Raise AssertionError unless the starter fails and the solution passes."""
        if self._run_scenarios(self.starter_source.evaluate()):
            raise AssertionError(f"The starter of {self.name!r} passes every scenario.")
        if not (result := self._run_scenarios(self.create_solution())):
            raise AssertionError(f"The solution of {self.name!r} fails:\n{result}")

    def _run_scenarios(self, answer: object) -> CheckResult:
        if not self.scenarios:
            raise ValueError(f"{self.name!r} has no scenario. Add one with @exercise.scenario.")
        try:
            stack = self.validate_answer(answer)
        except MismatchError as mismatch:
            return CheckResult(self.name, [], "The answer is a middleware", [str(mismatch)])
        titles = list(self.scenarios)
        for title, scenario in self.scenarios.items():
            harness = ScenarioHarness(stack, self.create_solution)
            try:
                run_with_timeout(functools.partial(scenario, harness), SCENARIO_TIMEOUT_SECONDS)
            except MismatchError as mismatch:
                details = harness.describe_failure(mismatch)
                return CheckResult(self.name, titles, title, details, harness.last_run)
        return CheckResult(self.name, titles, run=harness.last_run)

    def hint(self) -> None:
        """Print one more hint than the previous call did."""
        self._shown_hint_count = min(self._shown_hint_count + 1, len(self.hints))
        for number, hint in enumerate(self.hints[: self._shown_hint_count], start=1):
            print(f"Hint {number} of {len(self.hints)}: {hint}")
        if self._shown_hint_count < len(self.hints):
            print("Run this again for the next hint.")
        else:
            print(f'For one way to do it: mwkit.exercise("{self.name}").solution()')

    def solution(self) -> None:
        """Print a correct answer as a notebook cell."""
        print(self._format_cell(self.solution_source))

    def starter(self) -> None:
        """Print the starter code as a notebook cell."""
        print(self._format_cell(self.starter_source))

    def goal(self) -> None:
        """Print the solution's timeline in the first scenario."""
        harness = ScenarioHarness(self.create_solution(), self.create_solution)
        next(iter(self.scenarios.values()))(harness)
        print(harness.last_run)  # The widget's lanes would reveal the order of the stack.

    def create_solution(self) -> list[Middleware]:
        return self.validate_answer(self.solution_source.evaluate())

    def _format_cell(self, source: AnswerSource) -> str:
        """Return `source` as a cell that runs in a new kernel."""
        if self.name in LESSON_EXERCISES:
            return source.text
        modules = {scenario.__module__ for scenario in self.scenarios.values()} - {"__main__"}
        imports = "".join(f"import {module}\n" for module in ["mwkit", *sorted(modules)])
        check = f'mwkit.exercise("{self.name}").check({source.expression})'
        return f"{imports}{source.code.rstrip()}\n\n{check}"

    def __repr__(self) -> str:
        return f"Exercise {self.name!r}\n\n{self.task}"
