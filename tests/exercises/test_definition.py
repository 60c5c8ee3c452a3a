"""An instructor can define and verify an exercise."""

import pytest
from langchain.agents.middleware import after_agent

import mwkit
from mwkit.exercises import ScenarioHarness

pytestmark = pytest.mark.usefixtures("isolate_exercises")

STARTER = """
    from langchain.agents.middleware import before_agent

    @before_agent
    def greet(state, runtime):
        pass
"""
ARGUMENTS = {
    "task": "Print hi.",
    "starter": STARTER,
    "hints": [],
    "solution": {"pass": "print('hi')"},
}


def create_exercise(name="say-hi", **overrides):
    exercise = mwkit.Exercise(name, **ARGUMENTS | overrides)

    @exercise.scenario("It prints hi")
    def check_output(harness):
        harness.expect("lines printed", harness.ask("Hello").printed, ["hi"])

    return exercise


@pytest.mark.parametrize("ending", ["", "    greet", "    stack = [greet]", "    [\n    greet]"])
def test_last_statement_of_the_source_is_the_answer(ending):
    exercise = create_exercise(solution=STARTER.replace("pass", "print('hi')") + ending)

    exercise.verify()

    assert mwkit.exercise("say-hi").check(exercise.create_solution())


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"starter": STARTER.replace("pass", "print('hi')  # pass")}, "starter of 'say-hi' passes"),
        ({"solution": STARTER}, "solution of 'say-hi' fails"),
    ],
)
def test_verify_rejects_a_passing_starter_or_failing_solution(overrides, message):
    with pytest.raises(AssertionError, match=message):
        create_exercise(**overrides).verify()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"name": "count-once"}, "The course has an exercise"),
        ({"name": 'a"); print("b'}, "name must be"),
        ({"hints": "One hint"}, "hints must be a list"),
        ({"starter": print}, "source code as a str"),
        ({"starter": "class A: pass"}, "must end with the middleware"),
        ({"solution": {"missing": ""}}, "Cannot replace 'missing'"),
    ],
)
def test_invalid_argument_is_rejected(overrides, message):
    with pytest.raises((TypeError, ValueError), match=message):
        create_exercise(**overrides)


def test_goal_rejects_a_missing_last_step():
    solution = STARTER.replace("before_agent", "after_agent")
    exercise = mwkit.Exercise("goal", **ARGUMENTS | {"solution": solution})
    exercise.scenario("It matches")(lambda harness: harness.expect_goal("Hello"))

    summary = exercise.check([]).summary

    assert "Expected: 'after_agent greet'\nHappened: 'the end of the run'" in summary


def test_request_is_not_changed_by_a_later_edit_in_place():
    @after_agent
    def erase_question(state, runtime):
        state["messages"][0].content = ""

    assert ScenarioHarness([erase_question]).ask("Hello").was_sent_to_model("Hello")


def test_exercise_without_scenarios_cannot_be_checked():
    with pytest.raises(ValueError, match="has no scenario"):
        mwkit.Exercise("empty", **ARGUMENTS).check([])


def test_printed_solution_imports_the_defining_module_and_passes(capsys):
    create_exercise().solution()
    code, _, check = capsys.readouterr().out.strip().rpartition("\n")
    namespace = {}

    exec(code, namespace)

    assert f"import {__name__}\n" in code
    assert eval(check, namespace)
