import asyncio
import contextvars
import sys
import threading
from typing import Any, NotRequired

import pytest
from langchain.agents.middleware import AgentState, after_model, before_agent, wrap_model_call
from langgraph.errors import GraphRecursionError

import mwkit
from mwkit import chat_model
from mwkit.harness.agent_harness import AgentHarness
from mwkit.middlewares import ModelRetry, ToolRetry
from mwkit.tools import get_weather


def create_harness(*stack, **options):
    arguments = {"model": chat_model(), "tools": [get_weather], "middleware": stack}
    return AgentHarness(arguments, **options)


@pytest.mark.parametrize("is_async", [False, True])
def test_prints_and_events_are_captured_and_runs_are_private(capsys, is_async):
    @before_agent
    def report(state, runtime):
        print("warning", file=sys.stderr)
        thread = threading.Thread(target=print, args=["from a thread"])
        thread.start()
        thread.join()
        runtime.stream_writer("event")

    with mwkit.watch() as runs:
        result = create_harness(report, is_async=is_async).ask("Hello")
    assert result.output.stdout.getvalue() == "from a thread\n"
    assert result.output.combined.getvalue() == "warning\nfrom a thread\n"
    assert (result.events, len(result.state["messages"])) == (["event"], 2)
    assert (tuple(capsys.readouterr()), runs) == (("", ""), [])


def test_async_call_works_inside_a_running_loop():
    async def run_cell():
        return create_harness(is_async=True).ask("Hello").run

    run = asyncio.run(run_cell())
    assert (run.trace.is_async, run.outcome) == (True, "answered")


def test_unserializable_state_survives_between_questions():
    class LockState(AgentState):
        lock: NotRequired[Any]

    @before_agent(state_schema=LockState)
    def create_lock(state, runtime):
        return None if "lock" in state else {"lock": threading.Lock()}

    harness = create_harness(create_lock)
    assert harness.ask("Hello").state["lock"] is harness.ask("Hello").state["lock"]


def test_infinite_jump_stops_at_the_recursion_limit():
    @after_model(can_jump_to=["model"])
    def jump_back(state, runtime):
        return {"jump_to": "model"}

    result = create_harness(jump_back).ask("Hello")
    assert (type(result.error), len(result.run.steps)) == (GraphRecursionError, 75)


@pytest.mark.parametrize("is_async", [False, True])
def test_infinite_retry_is_aborted(is_async):
    harness = create_harness(ModelRetry(attempts=10**9, delay=0), is_async=is_async)
    with mwkit.inject_fault("model always times out"):
        assert "after 50 failed calls" in str(harness.ask("Hello").error)


def test_infinite_loop_around_handler_is_aborted():
    @wrap_model_call
    def call_forever(request, handler):
        while True:
            handler(request)

    assert "after 200 calls in one step" in str(create_harness(call_forever).ask("Hello").error)


def test_call_limit_applies_to_each_step_separately(monkeypatch):
    monkeypatch.setattr("mwkit.harness.limits.MAX_CALLS_PER_STEP", 1)
    assert create_harness().ask("Weather in Paris, then Tokyo").error is None


def test_infinite_tool_retry_is_aborted():
    harness = create_harness(ToolRetry(attempts=10**9, delay=0))
    with mwkit.inject_fault("tool always fails"):
        assert "after 50 failed calls" in str(harness.ask("Weather in Paris?").error)


def test_concurrent_context_keeps_its_own_output(capsys):
    @before_agent
    def print_elsewhere(state, runtime):
        contextvars.Context().run(print, "another cell")

    assert create_harness(print_elsewhere).ask("Hello").output.combined.getvalue() == ""
    assert capsys.readouterr().out == "another cell\n"
