"""The attribution of calls and changes to steps."""

import asyncio
import copy
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Annotated, NotRequired

import pytest
from deepagents import create_deep_agent
from langchain import agents
from langchain.agents.middleware import (
    AgentMiddleware,
    AgentState,
    PIIMiddleware,
    after_agent,
    before_agent,
    before_model,
    wrap_model_call,
    wrap_tool_call,
)
from langchain.tools import ToolRuntime, tool
from langchain_core.callbacks import CallbackManager
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import (
    AIMessage,
    HumanMessage,
    ToolMessage,
)
from langgraph.cache.memory import InMemoryCache
from langgraph.channels import EphemeralValue
from langgraph.constants import END, START
from langgraph.graph.message import push_message
from langgraph.types import CachePolicy, Command, interrupt

import mwkit
from mwkit.trace import (
    Note,
    NoteKind,
    find_returned_call,
    get_response_changes,
    get_state_changes,
)
from tests.instrumentation.support import (
    INPUT,
    NoOpMiddleware,
    build_agent,
    call,
    call_echo_once,
    get_steps,
    get_texts,
    record_run,
    summarize_changes,
    sync_and_async,
)


@sync_and_async
def test_model_is_nested_in_the_innermost_hook_when_an_outer_hook_reuses_callbacks(is_async):
    pii = PIIMiddleware("email", apply_to_output=True, apply_to_tool_results=True)
    run = record_run(
        build_agent(pii, NoOpMiddleware(), replies=[call_echo_once]), is_async=is_async
    )
    inner = [
        step.calls[0].steps for step in run.steps if step.name == "NoOpMiddleware" and step.calls
    ]
    assert [[step.hook for step in inner_steps] for inner_steps in inner] == [
        ["model"],
        ["tool"],
        ["model"],
    ]


def test_batched_model_calls_are_siblings():
    @before_model
    def generate_twice(state, runtime):
        mwkit.ScriptedModel(["a", "b"]).generate([state["messages"]] * 2)

    assert [step.hook for step in record_run(build_agent(generate_twice)).steps[0].inner] == [
        "model",
        "model",
    ]


def test_changes_of_a_parallel_node_are_not_attributed_to_a_hook():
    @tool
    def goto_model(runtime: ToolRuntime) -> Command:
        """Jump to the model."""
        question = runtime.state["messages"][0]
        messages = [question, ToolMessage("ok", tool_call_id=runtime.tool_call_id)]
        return Command(update={"messages": messages}, goto="model")

    @before_model
    def add_reminder(state, runtime):
        return {"messages": [HumanMessage("remember")]} if len(state["messages"]) == 3 else None

    run = record_run(
        build_agent(add_reminder, replies=[call("goto_model"), "done", "done"], tools=[goto_model])
    )
    hook = get_steps(run, "before_model")[1]
    assert hook.tick == get_steps(run, "model")[1].tick
    assert summarize_changes(get_state_changes(run.trace, hook)) == [("added", "remember")]


def test_expired_ephemeral_key_is_not_attributed_to_a_hook():
    class EphemeralState(AgentState):
        flag: NotRequired[Annotated[int, EphemeralValue]]

    flag = before_agent(lambda *_: {"flag": 1}, name="flag", state_schema=EphemeralState)
    run = record_run(build_agent(flag, before_model(lambda *_: None, name="no_op")))
    assert [summarize_changes(get_state_changes(run.trace, step)) for step in run.steps[:2]] == [
        [("set", "flag", 1)],
        [],
    ]


@pytest.mark.parametrize(
    ("source", "target", "is_between"),
    [
        ("no_op.before_agent", "model", True),
        ("last.after_agent", END, True),
        (START, "no_op.before_agent", False),
    ],
    ids=["in the middle", "at the end", "beside a hook"],
)
def test_node_added_to_the_graph_produces_a_note(source, target, is_between):
    no_op, last = (
        before_agent(lambda *_: None, name="no_op"),
        after_agent(lambda *_: None, name="last"),
    )
    builder = build_agent(no_op, last).builder
    builder.add_node("extra", lambda _: {"messages": [HumanMessage("extra")]})
    builder.add_edge(source, "extra")
    if is_between:
        builder.edges.remove((source, target))
        builder.add_edge("extra", target)
    run = record_run(builder.compile())
    assert [get_state_changes(run.trace, hook) for hook in (run.steps[0], run.steps[-1])] == [
        [],
        [],
    ]
    assert run.trace.notes == [Note(NoteKind.UNRECORDED_NODES, "extra")]


def test_limit_note_does_not_narrow_the_state_changes_of_a_hook():
    updates = [Command(update={"messages": ["a"]}), {"messages": ["b"]}]
    run = record_run(build_agent(before_agent(lambda *_: updates, name="both")))
    run.trace.notes.append(Note(NoteKind.TEXT_LIMIT, "10,000,000"))
    assert summarize_changes(get_state_changes(run.trace, run.trace.steps[0])) == [
        ("added", "a"),
        ("added", "b"),
    ]


def test_cached_run_has_a_note_instead_of_steps():
    agent = build_agent(cache=InMemoryCache())
    assert record_run(agent).trace.notes == []
    agent.cache_policy = CachePolicy(key_func=lambda _: "same")
    record_run(agent)
    with pytest.warns(UserWarning, match="model, tools"):
        run = record_run(agent)
    assert run.steps == []
    assert run.trace.notes == [Note(NoteKind.UNRECORDED_NODES, "model, tools")]


def test_direct_state_write_is_attributed_to_its_step():
    @before_agent
    def push(state, runtime):
        push_message(HumanMessage("pushed", id="1"))

    script = [call("write_file", file_path="/a.txt", content="one"), "done"]
    run = record_run(
        create_deep_agent(mwkit.ScriptedModel(script), middleware=[push, NoOpMiddleware()])
    )
    hook, tool_step = (step for step in run.steps if step.writes)
    assert (hook.name, summarize_changes(get_state_changes(run.trace, hook))) == (
        "push",
        [("added", "pushed")],
    )
    assert (tool_step.hook, tool_step.name) == ("tool", "write_file")
    assert list(run.trace.store.get_field(tool_step.writes[0], "files")) == ["/a.txt"]


def test_hook_that_times_out_has_no_response_changes():
    released = threading.Event()

    @tool
    def wait_for_release() -> str:
        """Wait."""
        released.wait(10)
        return "late"

    @wrap_tool_call
    def time_out(request, handler):
        futures.append(pool.submit(handler, request))
        while not futures[0].running() or not runs[0].trace.steps[-1].calls:
            pass
        return ToolMessage("timed out", tool_call_id=request.tool_call["id"])

    def release_tool(messages):
        released.set()
        return futures[0].result().text

    futures = []
    with ThreadPoolExecutor() as pool, mwkit.watch() as runs:
        build_agent(
            time_out, replies=[call("wait_for_release"), release_tool], tools=[wait_for_release]
        ).invoke(INPUT)
    [step] = get_steps(runs[0], "wrap_tool_call")
    assert step.calls[0].result is not None
    assert get_response_changes(runs[0].trace.store, step) == []


def test_direct_model_call_is_an_inner_step_of_the_wrap_hook():
    direct = wrap_model_call(lambda request, _: request.model.invoke("hi"), name="direct")
    hook, model = record_run(build_agent(direct)).steps
    assert (hook.calls, hook.inner) == ([], [model])


def test_agent_started_by_a_thread_after_its_tool_ended_is_a_separate_run():
    background_agent, tool_ended = build_agent(name="helper"), threading.Event()

    @tool
    def start() -> str:
        """Start some work in the background."""
        thread.start()
        return "started"

    def join(messages):
        tool_ended.set()
        thread.join()
        return "done"

    thread = threading.Thread(target=lambda: tool_ended.wait(10) and background_agent.invoke(INPUT))
    with mwkit.watch() as runs:
        build_agent(NoOpMiddleware(), replies=[call("start"), join], tools=[start]).invoke(INPUT)
    assert [run.trace.name for run in runs] == ["", "helper"]


def test_write_by_a_tool_that_a_hook_calls_is_a_state_change_of_the_hook():
    @tool
    def push() -> None:
        """Add a message."""
        push_message(HumanMessage("pushed", id="1"))

    run = record_run(build_agent(before_agent(lambda *_: push.invoke({}), name="hook")))
    assert summarize_changes(get_state_changes(run.trace, run.trace.steps[0])) == [
        ("added", "pushed")
    ]


def test_hook_that_times_out_on_a_retry_has_no_returned_call():
    started, released = threading.Event(), threading.Event()

    def block_model(messages):
        started.set()
        released.wait(10)
        return "late"

    @wrap_model_call
    def time_out(request, handler):
        pool.submit(handler, request).exception()
        pool.submit(handler, request)
        started.wait(10)
        return AIMessage("sorry")

    with ThreadPoolExecutor() as pool:
        run = record_run(build_agent(time_out, replies=[ConnectionError(), block_model]))
        released.set()
    assert len(run.steps[0].calls) == 2
    assert find_returned_call(run.trace.store, run.steps[0]) is None


def test_tool_can_deep_copy_its_callbacks():
    @tool
    def copy_callbacks() -> str:
        """Copy the callbacks."""
        return type(copy.deepcopy(CallbackManager.configure())).__name__

    run = record_run(build_agent(replies=[call("copy_callbacks"), "done"], tools=[copy_callbacks]))
    assert get_texts(run, run.trace.final)[2] == "CallbackManager"


def test_call_of_an_unknown_tool_is_a_step():
    run = record_run(build_agent(NoOpMiddleware(), replies=[call("nope"), "done"]))
    [step] = get_steps(run, "tool")
    assert step.name == "nope"
    assert "not a valid tool" in get_texts(run, step.result)[0]


def test_model_step_records_the_stream_that_received_it():
    inner_model = mwkit.ScriptedModel(["aside"], repeat=True)

    @before_model
    def call_model(state, runtime):
        inner_model.invoke("leaks")
        inner_model.invoke("hidden", {"tags": ["nostream"]})

    async def read_events():
        return [event async for event in build_agent().astream_events({"messages": "hi"})]

    with mwkit.watch() as runs:
        list(build_agent(call_model).stream({"messages": "hi"}, stream_mode=["messages", "custom"]))
        list(build_agent().stream({"messages": "hi"}))
        asyncio.run(read_events())
    assert [run.trace.streams for run in runs[:2]] == [["messages", "custom"], ["updates"]]
    assert [[step.streamed for step in get_steps(run, "model")] for run in runs] == [
        ["messages", None, "messages"],
        [None],
        ["events"],
    ]


@pytest.mark.filterwarnings("ignore:.*(deprecated|beta|experimental)")
def test_internal_call_is_streamed_only_where_langchain_does_not_filter_it():
    internal = pytest.importorskip("langchain.agents.middleware.internal_call_transformer")

    class Screen(AgentMiddleware):
        transformers = (internal.InternalCallTransformer,)

        def before_agent(self, state, runtime):
            config = {"metadata": internal.internal_call_metadata()}
            mwkit.ScriptedModel(["inner"]).invoke("hi", config)

    agent = build_agent(Screen())
    with mwkit.watch() as runs:
        filtered = [str(m.text) for m in agent.stream_events(INPUT, version="v3").messages]
        unfiltered = [chunk.text for chunk, _ in agent.stream(INPUT, stream_mode="messages")]
    assert ("".join(filtered), "".join(unfiltered)) == ("done", "innerdone")
    assert [[step.streamed for step in get_steps(run, "model")] for run in runs] == [
        [None, "messages"],
        ["messages", "messages"],
    ]


def test_usage_includes_cached_and_reasoning_tokens():
    totals = {"input_tokens": 90, "output_tokens": 10, "total_tokens": 100}
    details = {
        "input_token_details": {"cache_read": 60, "cache_creation": 0},
        "output_token_details": {"reasoning": 7},
    }
    model = GenericFakeChatModel(messages=iter([AIMessage("ok", usage_metadata=totals | details)]))
    [step] = record_run(agents.create_agent(model)).steps
    assert step.usage == totals | {"cache_read_tokens": 60, "reasoning_tokens": 7}


@sync_and_async
def test_swallowed_interrupt_is_attributed_to_the_tool_that_called_it(is_async):
    @tool
    def confirm() -> str:
        """Catch the interrupt."""
        with suppress(Exception):
            interrupt("sure?")
        return "ok"

    agent = build_agent(NoOpMiddleware(), replies=[call("confirm"), "done"], tools=[confirm])
    run = record_run(agent, is_async=is_async)
    assert [step.hook for step in run.steps if step.interrupted] == ["tool"]
