"""Lesson 11: replay."""

import functools
import tempfile
from pathlib import Path
from typing import Any

from mwkit.api import replay, watch
from mwkit.exercises.course.steps import Step, ask, define_exercise
from mwkit.exercises.mismatch import MismatchError
from mwkit.exercises.scenario import ScenarioHarness
from mwkit.exercises.source import AnswerSource
from mwkit.instrumentation.interceptor import InterceptedCall, intercept
from mwkit.models import call
from mwkit.replaying.errors import ReplayMissError

_QUESTION = "Where is order A200?"
_REPLY = "Your bicycle is on its way. Its tracking number is TRK2045550187"
_PRIVATE_REPLY = "TRK9990001112 for 4111111111111111 bo@example.com 204-555-0187 2045550187"


@functools.cache
def _record_incident() -> tempfile.TemporaryDirectory[str]:
    harness = ScenarioHarness(lost_number.starter_source.evaluate())
    harness.ask(_QUESTION, script=[call("lookup_order", order_id="A200"), _REPLY])
    assert harness.last_run
    directory = tempfile.TemporaryDirectory(prefix="mwkit-")  # Deleted when the process exits.
    harness.last_run.save(Path(directory.name, "incident.json"))
    return directory


def get_incident_path() -> Path:
    """Return a saved run of the starter of `lost-number`. It is recorded on the first call."""
    return Path(_record_incident().name, "incident.json")


def _replay_incident(harness: ScenarioHarness) -> None:
    with replay(get_incident_path()):
        harness.expect("the reply", harness.ask(_QUESTION).reply, _REPLY)


def _validate_test(answer: object) -> list[Any]:
    if not callable(answer):
        raise MismatchError("what you handed in", "a function", type(answer).__name__)
    return [answer]


def _reject_live_call(intercepted_call: InterceptedCall) -> None:
    raise MismatchError("calls of a model or tool", "none: all are replayed", "a real call")


def _expect_test_result(harness: ScenarioHarness, source: AnswerSource, expected: str) -> None:
    test: Any = harness.stack[0]
    actual = "it passes"
    try:
        with watch(private=True) as runs, intercept(_reject_live_call):
            test(source.evaluate())
    except AssertionError:
        actual = "it fails"
    except MismatchError:
        raise
    except (Exception, ReplayMissError) as error:
        actual = f"it raises {type(error).__name__}: {error}"
    harness.last_run = runs[-1] if runs else None
    harness.expect("your test", actual, expected)
    harness.expect("whether your test ran the agent", bool(runs), True)


lost_number = define_exercise(
    "lost-number",
    hints=[
        "In the incident, click the model's last step. What did the model itself write?",
        "One `after_model` step is filled in, because it changed the reply. Which rule is its own?",
        'A phone number has no letters. You can also exclude a word that `.startswith("TRK")`.',
    ],
    solution={"== 10": '== 10 and not word.startswith("TRK")'},
    scenarios={
        "In a replay of the incident, the customer gets the model's whole reply": [
            _replay_incident
        ],
        "Another tracking number gets through, and private details stay hidden": [
            ask("Hello", script=[_PRIVATE_REPLY], reply=f"TRK9990001112 for{' [hidden]' * 4}")
        ],
    },
)

_TRUNCATING_SOURCE = lost_number.starter_source.apply_edits({'"[hidden]"': "word[:5]"})
keep_the_fix = define_exercise(
    "keep-the-fix",
    hints=[
        "Call `agent.invoke(incident.input)` inside `with mwkit.replay(incident) as runs:`.",
        "`runs[0].reply` is what the customer would get now. Assert that the number is in it.",
    ],
    solution={
        "print(agent.name, incident.input)  # Now replay the incident, and assert on the reply.": (
            "with mwkit.replay(incident) as runs:\n"
            "        agent.invoke(incident.input)\n"
            '    assert "TRK2045550187" in runs[0].reply'
        )
    },
    scenarios={
        "The test fails for the stack that caused the incident": [
            Step(_expect_test_result, lost_number.starter_source, "it fails")
        ],
        "It passes for a stack that is fixed": [
            Step(_expect_test_result, lost_number.solution_source, "it passes")
        ],
        "It fails when the number is lost in another way": [
            Step(_expect_test_result, _TRUNCATING_SOURCE, "it fails")
        ],
    },
)
keep_the_fix.validate_answer = _validate_test
