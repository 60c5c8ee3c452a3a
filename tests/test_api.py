"""Which `watch` block receives which run, and what the block prints."""

import asyncio
import concurrent.futures
import threading
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context, ContextVar, copy_context

import pytest
from langchain.agents.middleware import wrap_model_call

import mwkit
from mwkit import instrumentation
from mwkit.instrumentation import thread_inheritance
from tests.instrumentation.support import build_agent

AGENT = build_agent()


def invoke_agent(question):
    AGENT.invoke({"messages": question})


def get_questions(runs):
    assert all([step.hook for step in run.steps] == ["model"] for run in runs)
    return [run.trace.store.get_messages(run.trace.final)[0].text for run in runs]


def run_thread(target, *args, **options):
    thread = threading.Thread(target=target, args=args, **options)
    thread.start()
    thread.join()


def test_nested_blocks_receive_inner_runs_unless_private():
    invoke_agent("before")
    with mwkit.watch() as outer:
        invoke_agent("a")
        with mwkit.watch() as inner:
            invoke_agent("b")
        with mwkit.watch(private=True) as private:
            invoke_agent("c")
        invoke_agent("d")
    invoke_agent("after")
    assert list(map(get_questions, (outer, inner, private))) == [["a", "b", "d"], ["b"], ["c"]]


@pytest.mark.parametrize("private", [False, True])
def test_blocks_can_exit_in_the_order_that_they_were_entered(private):
    first_block, second_block = mwkit.watch(private=private), mwkit.watch()
    with mwkit.watch() as outer:
        first, second = first_block.__enter__(), second_block.__enter__()
        invoke_agent("both")
        first_block.__exit__(None, None, None)
        invoke_agent("second")
        second_block.__exit__(None, None, None)
        invoke_agent("neither")
    assert (get_questions(first), get_questions(second)) == (["both"], ["both", "second"])
    assert get_questions(outer) == ["both"] * (not private) + ["second", "neither"]


def test_blocks_in_concurrent_threads_are_isolated():
    barrier = threading.Barrier(3, timeout=10)

    def record_question(question):
        with mwkit.watch() as runs:
            barrier.wait()
            invoke_agent(question)
            barrier.wait()
        return get_questions(runs)

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(record_question, "abc")) == [["a"], ["b"], ["c"]]


def test_blocks_in_concurrent_tasks_are_isolated():
    async def record_question(question):
        with mwkit.watch() as runs:
            await AGENT.ainvoke({"messages": question})
        return get_questions(runs)

    async def main():
        return await asyncio.gather(*map(record_question, "abc"))

    assert asyncio.run(main()) == [["a"], ["b"], ["c"]]


def test_threads_and_pool_tasks_belong_to_the_block_that_started_them():
    with ThreadPoolExecutor(1) as pool:
        with mwkit.watch() as first:
            run_thread(invoke_agent, "thread")
            pool.submit(invoke_agent, question="new worker").result()
        pool.submit(invoke_agent, "unwatched").result()
        with mwkit.watch() as second:
            pool.submit(invoke_agent, "old worker").result()
    assert get_questions(first) == ["thread", "new worker"]
    assert get_questions(second) == ["old worker"]


def test_explicit_thread_context_selects_its_own_block():
    with mwkit.watch() as outer:
        context = copy_context()
        with mwkit.watch(private=True) as inner:
            run_thread(invoke_agent, "copied", context=context)
            run_thread(invoke_agent, "empty", context=Context())
    assert (get_questions(outer), get_questions(inner)) == (["copied"], ["empty"])


def test_pool_worker_that_inherits_its_context_does_not_retain_a_block(monkeypatch):
    class InheritingThread(threading.Thread):  # As under `-X thread_inherit_context=1`.
        def __init__(self, **options):
            super().__init__(**options, context=copy_context())

    monkeypatch.setattr(threading, "Thread", InheritingThread)
    with ThreadPoolExecutor(1) as pool, mwkit.watch() as runs:
        pool.submit(invoke_agent, "inside").result()
        Context().run(pool.submit, invoke_agent, "outside").result()
    assert get_questions(runs) == ["inside"]


def test_interpreter_pool_works_in_a_block():
    with mwkit.watch(), concurrent.futures.InterpreterPoolExecutor(1) as pool:
        assert pool.submit(pow, 2, 5).result() == 32


def test_pool_tasks_inherit_only_registered_variables(monkeypatch):
    registered, other = (ContextVar(name, default=None) for name in ("registered", "other"))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()  # Start the worker before the variables are set.
        monkeypatch.setattr(thread_inheritance, "_defaults", {})
        thread_inheritance.register_inherited_variable(registered)
        thread_inheritance.patch_threads()
        registered.set(1)
        other.set(2)
        assert pool.submit(lambda: (registered.get(), other.get())).result() == (1, None)


def test_global_subscriber_receives_each_public_run_at_its_start():
    received = []
    unsubscribe = instrumentation.subscribe_globally(
        lambda trace: received.append((len(trace.steps), trace.tools))
    )
    try:
        invoke_agent("public")
        with mwkit.watch(private=True):
            invoke_agent("private")
    finally:
        unsubscribe()
    invoke_agent("unsubscribed")
    assert received == [(0, ["echo"])]


def test_failed_run_prints_findings_without_control_characters(capsys):
    no_return = wrap_model_call(lambda request, handler: None, name="name\x1b[2J\u202e")
    with pytest.raises(AttributeError), mwkit.watch():
        build_agent(no_return).invoke({"messages": "hi"})
    output = capsys.readouterr().err
    assert "bad-wrap-return" in output
    assert "[2J" in output
    assert not set("\x1b\u202e") & set(output)


def test_empty_result_explains_that_streams_are_lazy():
    with mwkit.watch() as runs:
        AGENT.stream({"messages": "never read"})
    assert runs == []
    assert "only when it is read" in repr(runs)
