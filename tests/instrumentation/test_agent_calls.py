"""The outcome, the arguments and the limits of a recording."""

import asyncio
import gc
import signal
import threading
import weakref
from types import SimpleNamespace

import pytest
from blockbuster import blockbuster_ctx
from langchain.agents.middleware import AgentMiddleware, before_agent, wrap_model_call
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import (
    ToolMessage,
)
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphRecursionError
from langgraph.types import Command, interrupt

import mwkit
from mwkit.instrumentation import recorder
from mwkit.instrumentation.requests import RequestSerializer
from mwkit.trace import (
    Note,
    NoteKind,
)
from tests.instrumentation.support import (
    HOOKS_WITH_TOOL,
    HOOKS_WITHOUT_TOOL,
    INPUT,
    THREAD_CONFIG,
    NoOpMiddleware,
    State,
    build_agent,
    call,
    get_hooks,
    get_steps,
    get_texts,
    record_run,
)


def test_exception_propagates_unchanged_and_is_recorded():
    error = ValueError("no")

    @tool
    def fail() -> str:
        """Fail."""
        raise error

    with pytest.raises(ValueError) as caught, mwkit.watch() as runs:
        build_agent(NoOpMiddleware(), replies=[call("fail")], tools=[fail]).invoke(INPUT)
    assert caught.value is error
    assert error.__context__ is None
    assert (runs[0].outcome, get_hooks(runs[0])) == ("failed", HOOKS_WITH_TOOL[:7])
    assert [step.raised.message for step in runs[0].steps[-2:]] == ["no", "no"]


def test_recursion_error_keeps_the_state_after_the_last_step():
    with pytest.raises(GraphRecursionError), mwkit.watch() as runs:
        build_agent(replies=[call("echo", text="x")]).invoke(INPUT, {"recursion_limit": 4})
    assert get_texts(runs[0], runs[0].steps[-1].after) == ["hi", "", "x", "", "x"]


def test_keyboard_interrupt_cancels_the_run():
    def send_sigint(messages):
        signal.raise_signal(signal.SIGINT)

    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt), mwkit.watch() as runs:
        build_agent(NoOpMiddleware(), replies=[send_sigint]).invoke(INPUT)
    signal.signal(signal.SIGINT, previous_handler)
    assert (runs[0].outcome, get_hooks(runs[0])) == ("cancelled", HOOKS_WITHOUT_TOOL[:4])
    assert runs[0].steps[-1].raised.kind == "cancel"


def test_task_cancellation_ends_the_open_steps():
    async def main():
        @tool
        async def wait_forever() -> str:
            """Never return."""
            task.cancel()
            await asyncio.Event().wait()

        task = asyncio.create_task(
            build_agent(
                NoOpMiddleware(), replies=[call("wait_forever")], tools=[wait_forever]
            ).ainvoke(INPUT)
        )
        await task

    with pytest.raises(asyncio.CancelledError), mwkit.watch() as runs:
        asyncio.run(main())
    assert runs[0].outcome == "cancelled"
    assert [step.raised.kind for step in runs[0].steps[-2:]] == ["cancel", "cancel"]


def test_stream_is_recorded_if_created_or_first_read_in_the_block():
    agent = build_agent(NoOpMiddleware())
    outer_stream = agent.stream(INPUT)
    with mwkit.watch() as runs:
        inner_stream = agent.stream(INPUT)
        list(outer_stream)
    next(inner_stream)
    assert [run.outcome for run in runs] == ["answered", "unfinished"]
    list(inner_stream)
    assert [get_hooks(run) for run in runs] == [HOOKS_WITHOUT_TOOL] * 2


def test_abandoned_stream_is_unfinished():
    with mwkit.watch() as runs:
        next(build_agent(NoOpMiddleware()).stream(INPUT))
        build_agent().invoke(INPUT)
    assert [(run.outcome, get_hooks(run)) for run in runs] == [
        ("unfinished", ["before_agent"]),
        ("answered", ["model"]),
    ]
    assert runs[0].trace.duration is not None


@pytest.mark.parametrize("is_retained", [False, True])
def test_abandoned_async_stream_closes_without_logging(is_retained, caplog):
    streams = []

    async def main():
        streams.append(
            build_agent(NoOpMiddleware(), checkpointer=InMemorySaver()).astream(
                INPUT, THREAD_CONFIG
            )
        )
        await anext(streams[0])
        if not is_retained:
            streams.clear()
            gc.collect()
            await asyncio.sleep(0.05)

    with mwkit.watch() as runs:
        asyncio.run(main())
    assert (runs[0].outcome, caplog.records) == ("unfinished", [])
    assert runs[0].trace.duration is not None


@pytest.mark.parametrize("limit", range(3, 9))
def test_run_continues_past_the_step_limit(monkeypatch, limit):
    monkeypatch.setattr(recorder, "MAX_STEPS", limit)
    run = record_run(
        build_agent(NoOpMiddleware(), replies=[*[call("echo", text="x")] * 10, "done"])
    )
    assert (len(run.steps), run.reply) == (limit, "done")
    assert len(run.trace.store.snapshots) < 15
    assert run.trace.notes == [Note(NoteKind.STEP_LIMIT, str(limit))]


def test_edit_past_the_step_limit_is_not_attributed_to_the_outer_hook(monkeypatch):
    @wrap_model_call
    def outer(request, handler):
        return handler(request)

    @wrap_model_call
    def inner(request, handler):
        request.messages[0].content = "edited"
        return handler(request)

    monkeypatch.setattr(recorder, "MAX_STEPS", 1)
    assert [(step.name, step.edits) for step in record_run(build_agent(outer, inner)).steps] == [
        ("outer", [])
    ]


def test_recorder_error_becomes_a_note_and_the_run_continues(monkeypatch):
    monkeypatch.setattr(RequestSerializer, "serialize", None)
    with mwkit.watch() as runs:
        assert (
            build_agent(NoOpMiddleware()).invoke({"messages": "hi"})["messages"][-1].text == "done"
        )
    assert (get_hooks(runs[0]), runs[0].outcome) == (HOOKS_WITHOUT_TOOL[:2], "answered")
    assert runs[0].trace.has_note(NoteKind.RECORDING_FAILED)


def test_user_objects_are_freed_without_garbage_collection():
    class UserObject:
        pass

    @tool
    def run_thread() -> str:
        """Run a thread."""
        thread = threading.Thread(target=int)
        thread.start()
        return str(thread.join())

    agent = build_agent(
        NoOpMiddleware(),
        replies=[call("run_thread"), "done"],
        tools=[run_thread],
        state_schema=State,
    )
    live_objects = weakref.WeakSet()

    def invoke():
        live_objects.update(objects := [UserObject(), UserObject()])
        agent.invoke({**INPUT, "value": objects[0]}, context=objects[1])
        del objects
        return len(live_objects)

    gc.disable()
    try:
        unwatched = invoke()
        live_objects.clear()
        with mwkit.watch():
            assert invoke() == unwatched == 0
    finally:
        gc.enable()


def test_arguments_are_recorded_without_callbacks():
    config = {"tags": ["test"], "callbacks": [], **THREAD_CONFIG}
    agent = build_agent(state_schema=State)
    run = record_run(agent, {**INPUT, "value": 1}, config, context={"user": "ann"})
    assert get_texts(run, run.trace.arguments) == ["hi"]
    assert run.trace.store.get_fields(run.trace.arguments) == {
        "input": {},
        "input.value": 1,
        "config": {"tags": ["test"], **THREAD_CONFIG},
        "context": {"user": "ann"},
    }


def test_input_value_is_stored_once():
    run = record_run(build_agent(state_schema=State), {**INPUT, "value": ["a table"]})
    assert repr(run.trace.store.values).count("a table") == 1
    assert run.input["value"] == ["a table"]


def test_exception_records_its_classes_and_attributes():
    error = TimeoutError("slow")
    error.code = "busy"
    error.response = SimpleNamespace(status_code=429, headers={"Retry-After": "2", "Server": "x"})
    with pytest.raises(TimeoutError), mwkit.watch() as runs:
        build_agent(replies=[error]).invoke(INPUT)
    raised = runs[0].steps[0].raised
    assert raised.classes == ["builtins.TimeoutError", "builtins.OSError", "builtins.Exception"]
    assert raised.attributes == {
        "code": "busy",
        "response": {"status_code": 429, "headers": {"Retry-After": "2"}},
        "args": ["slow"],
    }


def test_recording_does_not_block_the_event_loop():
    @tool
    async def update_state(runtime: ToolRuntime) -> Command:
        """Return a command, so that the source of this tool is recorded."""
        return Command(update={"messages": [ToolMessage("ok", tool_call_id=runtime.tool_call_id)]})

    replies = [call("update_state"), "done"]
    agent = build_agent(
        NoOpMiddleware(), replies=replies, tools=[update_state], checkpointer=InMemorySaver()
    )
    with blockbuster_ctx():
        run = record_run(agent, "hi", THREAD_CONFIG, is_async=True)
    [step] = get_steps(run, "tool")
    assert "def update_state" in run.trace.store.sources[step.source].text


def test_pause_names_each_parallel_interrupt():
    @tool
    def confirm(question: str) -> str:
        """Pause the run."""
        return interrupt(question)

    calls = [call("confirm", question=question) for question in ("Pay?", "Ship?")]
    agent = build_agent(replies=[calls], tools=[confirm], checkpointer=InMemorySaver())
    assert record_run(agent, "hi", THREAD_CONFIG).trace.raised.message == "Pay?; Ship?"


def test_key_that_a_middleware_fetches_during_the_run_is_masked():
    class Login(AgentMiddleware):
        def before_agent(self, state, runtime):
            self.api_key = "-".join(["blue", "otter", "17"])

    assert (
        record_run(build_agent(Login(), replies=["Use blue-otter-17."])).reply == "Use [secret 1]."
    )


def test_separately_watched_sub_agent_masks_the_keys_of_its_parent():
    inner_runs = []

    @before_agent
    def call_sub_agent(state, runtime):
        with mwkit.watch() as runs:
            build_agent(replies=["Use blue-otter-17."]).invoke(INPUT)
        inner_runs.extend(runs)

    record_run(build_agent(call_sub_agent), {"messages": "DB_PASSWORD=blue-otter-17"})
    assert inner_runs[0].reply == "Use [secret 1]."
