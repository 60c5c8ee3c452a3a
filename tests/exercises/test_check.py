"""The messages of a check for correct, incorrect and invalid answers."""

import asyncio
from contextlib import suppress

import pytest
from langchain.agents.middleware import (
    AgentMiddleware,
    after_agent,
    after_model,
    before_model,
    wrap_model_call,
)

import mwkit
from mwkit.exercises import EXERCISES

count_once = mwkit.exercise("count-once")


@after_model
def print_every_round(state, runtime):
    print(len(state["messages"]), "messages")


def test_failure_shows_expected_value_actual_value_and_timeline():
    result = count_once.check(print_every_round)

    assert not result
    assert result.summary.splitlines()[:8] == [
        "✗ Not yet: count-once",
        "  ✓ A greeting prints one line",
        "  ✗ A question that needs a tool prints one line",
        "  · So do longer runs, and later questions (not tried yet)",
        "",
        "Checked:  lines printed",
        "Expected: ['4 messages']",
        "Happened: ['2 messages', '4 messages']",
    ]
    assert [step.name for step in result.run.steps].count("print_every_round") == 2
    assert str(result.run) in str(result)


def test_pass_is_truthy_and_lists_no_failure():
    result = count_once.check(count_once.create_solution())

    assert result
    assert str(result).startswith("✓ Passed: count-once")
    assert "✗" not in result.summary


class Middleware(AgentMiddleware):
    pass


class NoBase:
    def before_model(self, state, runtime):
        pass


class Decorated(AgentMiddleware):
    @before_model(can_jump_to=["end"])
    def before_model(self, state, runtime):
        pass


class Unnamed(AgentMiddleware):
    def name(self):
        return "mine"


def plain_function(state, runtime):
    pass


@pytest.mark.parametrize(
    ("answer", "advice"),
    [
        (Middleware, "Give an instance of it: Middleware(...)"),
        (NoBase(), "class NoBase(AgentMiddleware)"),
        (Decorated(), "Take it off"),
        (Unnamed(), "Put @property above it"),
        (plain_function, "plain_function is a plain function"),
        ([print_every_round, plain_function], "plain_function is a plain function"),
        (None, "you gave None"),
        ("print_every_round", "type str"),
    ],
)
def test_invalid_answer_is_explained(answer, advice):
    result = count_once.check(answer)

    assert not result
    assert advice in str(result)


def test_exception_names_its_hook_and_line():
    @wrap_model_call
    def pass_through(request, handler):
        return handler(request)

    @wrap_model_call
    def read_missing_key(request, handler):
        return handler(request.state["mesages"])

    summary = count_once.check([pass_through, read_missing_key]).summary

    assert "read_missing_key.wrap_model_call raised KeyError: 'mesages'" in summary
    assert 'At:       return handler(request.state["mesages"])' in summary


def test_infinite_jump_loop_is_stopped_and_explained():
    @after_model(can_jump_to=["model"])
    def jump_to_model(state, runtime):
        return {"jump_to": "model"}

    result = count_once.check(jump_to_model)

    assert "round and round" in result.summary
    assert [finding.code for finding in result.run.findings] == ["jump-loop"]


def test_missing_wrap_return_is_explained_by_a_finding():
    @wrap_model_call
    def omit_return(request, handler):
        handler(request)

    assert "bad-wrap-return" in str(count_once.check(omit_return))


def test_failure_lists_the_earlier_questions():
    cache_key = mwkit.exercise("cache-key")

    lines = cache_key.check(cache_key.starter_source.evaluate()).summary.splitlines()

    assert [line for line in lines if line.startswith("Asked:")] == [
        f'Asked:    "Hello", then "My name is {name}.", then "Thanks", then "Who am I?"'
        for name in ("Ada", "Bo")
    ]


def test_printed_output_is_shown_after_an_exception():
    @after_model
    def print_then_raise(state, runtime):
        print("keys:", *state)
        return state["mesages"]

    assert "Printed:  ['keys: messages']" in count_once.check(print_then_raise).summary


def test_secret_is_masked_in_printed_output_and_in_an_exception():
    key = "sk-proj-" + "a1B2c3D4" * 5

    @after_model
    def print_and_raise_key(state, runtime):
        print(key)
        raise ValueError(key)

    summary = count_once.check(print_and_raise_key).summary

    assert "Printed:" in summary and "raised ValueError" in summary
    assert key not in summary


def test_expected_ending_includes_the_scripted_error():
    @wrap_model_call
    def suppress_timeouts(request, handler):
        for _ in range(3):
            with suppress(TimeoutError):
                return handler(request)
        return None

    summary = mwkit.exercise("retry-model").check(suppress_timeouts).summary

    assert "✗ The third timeout gets out" in summary
    assert "or with the staged TimeoutError" in summary


def test_printed_output_is_captured_and_truncated(capsys):
    @before_model
    def print_many_lines(state, runtime):
        print("blah\n" * 5000)

    result = count_once.check(print_many_lines)

    assert capsys.readouterr().out == ""
    assert len(str(result)) < 1500


def test_enclosing_watch_records_no_check():
    with mwkit.watch() as runs:
        assert count_once.check(print_every_round).run
    assert runs == []


def test_async_scenario_runs_inside_an_event_loop():
    both_ways = mwkit.exercise("both-ways")

    async def run_cell():
        return both_ways.check(both_ways.create_solution())

    assert asyncio.run(run_cell())


def test_notebook_output_is_escaped_summary_then_timeline(monkeypatch):
    @after_agent
    def print_markup(state, runtime):
        print("<img src=x>")

    outputs = []
    monkeypatch.setattr("mwkit.exercises.result.display", lambda *data, raw: outputs.extend(data))
    result = count_once.check(print_markup)

    result._ipython_display_()

    box, timeline = outputs
    assert "&lt;img src=x&gt;" in box["text/html"]
    assert timeline["text/plain"] == str(result.run)


def test_each_call_prints_one_more_hint_and_no_solution(capsys, monkeypatch):
    monkeypatch.setattr(count_once, "_shown_hint_count", 0)
    first, second = count_once.hints

    mwkit.exercise("count-once").hint()
    printed = capsys.readouterr().out
    assert first in printed and second not in printed

    for _ in range(3):
        mwkit.exercise("count-once").hint()
        printed = capsys.readouterr().out
        assert second in printed and "def report_size" not in printed


@pytest.mark.parametrize(("method", "passes"), [("solution", True), ("starter", False)])
def test_printed_cell_runs_in_an_empty_namespace(method, passes, capsys):
    getattr(count_once, method)()
    code, _, check = capsys.readouterr().out.strip().rpartition("\n")
    namespace = {}

    exec(code, namespace)

    assert bool(eval(check, namespace)) is passes


def test_goal_prints_the_timeline_of_the_solution(capsys):
    mwkit.exercise("retry-then-report").goal()
    assert capsys.readouterr().out.count("raised ConnectionError") == 3


def test_unknown_name_error_suggests_a_name_or_lists_all():
    with pytest.raises(ValueError, match="Did you mean 'count-once'"):
        mwkit.exercise("count_once")
    with pytest.raises(ValueError, match="There are: ") as raised:
        mwkit.exercise("?")
    # Other tests register exercises of their own.
    assert [name for name in EXERCISES if name not in str(raised.value)] == []


@pytest.mark.parametrize(
    ("name", "edits", "expected"),
    [
        ("retry-model", {"range(2)": "range(1)"}, "your middleware let out the TimeoutError"),
        ("retry-model", {"for _ in range(2)": "while True"}, "Happened: 7"),
        ("cap-refunds", {'=call["id"]': '="1"'}, "your middleware gave the model a request"),
    ],
)
def test_failure_is_attributed_to_the_answer(name, edits, expected):
    exercise = mwkit.exercise(name)

    assert (
        expected in exercise.check(exercise.solution_source.apply_edits(edits).evaluate()).summary
    )
