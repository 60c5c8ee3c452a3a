"""`watch(output_directory=...)`."""

import asyncio
import gc
import signal
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
from blockbuster import blockbuster_ctx
from langgraph.checkpoint.memory import InMemorySaver

import mwkit
from mwkit.trace import Trace
from mwkit.trace.conversation_files import TraceAppender
from tests.instrumentation.support import INPUT, THREAD_CONFIG, build_agent, run_python


@pytest.fixture
def agent():
    return build_agent(replies=[lambda messages: "done"] * 50)


def load_questions(directory):
    return sorted(run.input["messages"][0].text for run in mwkit.load(directory))


def count_traces():
    gc.collect()
    return sum(type(value) is Trace for value in gc.get_objects())


def test_runs_of_threads_are_saved_as_they_end_and_not_retained(agent, tmp_path):
    questions, trace_count = [f"question {index:02}" for index in range(20)], count_traces()
    with mwkit.watch(output_directory=tmp_path / "new") as runs, ThreadPoolExecutor(4) as pool:
        list(pool.map(agent.invoke, [{"messages": [("user", text)]} for text in questions]))
        assert count_traces() <= trace_count
        assert load_questions(tmp_path / "new") == questions
    assert not runs


def test_conversation_shares_a_redacted_file_and_a_later_block_adds_another(tmp_path):
    key = "sk-" + "a1B2c3D4" * 6
    agent = build_agent(replies=["done"] * 4, checkpointer=InMemorySaver())
    for _ in range(2):
        with mwkit.watch(output_directory=tmp_path):
            agent.invoke({"messages": f"My key is {key}"}, THREAD_CONFIG)
            agent.invoke(INPUT, THREAD_CONFIG)
    assert [len(mwkit.load(path)) for path in tmp_path.iterdir()] == [2, 2]
    assert not any(key.encode() in path.read_bytes() for path in tmp_path.iterdir())


def test_failed_write_warns_and_retains_the_run(agent, tmp_path, capsys):
    with mwkit.watch(output_directory=tmp_path / "removed") as runs:
        (tmp_path / "removed").rmdir()
        with pytest.warns(UserWarning, match="could not save a run.*removed"):
            agent.invoke(INPUT)
        with warnings.catch_warnings(action="error"):
            agent.invoke(INPUT)
    assert [run.reply for run in runs] == ["done", "done"]
    assert "could not save a run" in capsys.readouterr().err


def test_event_loop_makes_no_blocking_call(agent, tmp_path):
    async def invoke_concurrently():
        with mwkit.watch(output_directory=tmp_path / "new") as runs:
            await asyncio.gather(*(agent.ainvoke(INPUT) for _ in range(3)))
        return runs

    asyncio.run(invoke_concurrently())  # The first call imports modules.
    with blockbuster_ctx():
        assert not asyncio.run(invoke_concurrently())
    assert [run.outcome for run in mwkit.load(tmp_path / "new")] == ["answered"] * 6


def test_stream_that_is_finalized_during_a_write_is_saved(agent, tmp_path, monkeypatch):
    append = TraceAppender.append
    active_writes = []

    def close_stream_and_append(appender, trace):
        assert not active_writes  # The appender's lock is not reentrant.
        active_writes.append(trace)
        stream.close()
        append(appender, active_writes.pop())

    monkeypatch.setattr(TraceAppender, "append", close_stream_and_append)
    with mwkit.watch(output_directory=tmp_path):
        next(stream := agent.stream(INPUT))
        agent.invoke(INPUT)
    assert [run.outcome for run in mwkit.load(tmp_path)] == ["unfinished", "answered"]


def test_kill_loses_no_finished_run(tmp_path):
    code = """
import asyncio, signal, mwkit
from langchain.agents import create_agent

async def invoke_and_kill():
    await agent.ainvoke({"messages": "Hello"})
    signal.raise_signal(signal.SIGKILL)

agent = create_agent(mwkit.ScriptedModel(["first", "second"]))
with mwkit.watch(output_directory="runs"):
    agent.invoke({"messages": "Hello"})
    asyncio.run(invoke_and_kill())
"""
    assert run_python("-c", code, cwd=tmp_path).returncode == -signal.SIGKILL
    assert [run.outcome for run in mwkit.load(tmp_path / "runs")] == ["answered"] * 2
