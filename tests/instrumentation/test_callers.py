"""Recording through each entry point of an agent, and of sub-agents and threads."""

import asyncio
import copy
import inspect
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain import agents
from langchain.agents.middleware import (
    AgentMiddleware,
    before_model,
    wrap_model_call,
    wrap_tool_call,
)
from langchain.agents.structured_output import ToolStrategy
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command
from pydantic import BaseModel

import mwkit
from tests.instrumentation.support import (
    HOOKS_WITH_TOOL,
    HOOKS_WITHOUT_TOOL,
    INPUT,
    NoOpMiddleware,
    build_agent,
    call,
    call_echo_once,
    get_hooks,
    get_steps,
    get_texts,
    record_run,
    sync_and_async,
)


async def collect_items(stream):
    return [item async for item in stream]


ENTRY_POINTS = {
    "batch": lambda agent: agent.batch([INPUT]),
    "abatch": lambda agent: asyncio.run(agent.abatch([INPUT])),
    "stream v2": lambda agent: list(agent.stream(INPUT, version="v2", subgraphs=True)),
    "astream": lambda agent: asyncio.run(collect_items(agent.astream(INPUT))),
    "astream_events": lambda agent: asyncio.run(collect_items(agent.astream_events(INPUT))),
    "keywords": lambda agent: list(agent.stream(input=INPUT, config=None)),
    "with_config": lambda agent: agent.with_config(tags=["x"]).invoke(INPUT),
    "in a chain": lambda agent: ((lambda text: {"messages": text}) | agent).invoke("hi"),
}


@pytest.mark.parametrize("call_agent", ENTRY_POINTS.values(), ids=ENTRY_POINTS)
def test_each_entry_point_records_one_run(call_agent):
    with mwkit.watch() as runs:
        call_agent(build_agent(NoOpMiddleware(), replies=[call_echo_once]))
    assert [(get_hooks(run), run.outcome) for run in runs] == [(HOOKS_WITH_TOOL, "answered")]


def test_astream_events_are_unchanged():
    def collect_events():
        events = asyncio.run(
            collect_items(
                build_agent(NoOpMiddleware(), replies=[call_echo_once]).astream_events(INPUT)
            )
        )
        return sorted((event["event"], event["name"]) for event in events)

    expected = collect_events()
    with mwkit.watch():
        assert collect_events() == expected


@sync_and_async
def test_batch_records_separate_runs(is_async):
    agent, inputs = (
        build_agent(NoOpMiddleware(), replies=[call_echo_once]),
        [{"messages": f"q{n}"} for n in range(6)],
    )
    with mwkit.watch() as runs:
        asyncio.run(agent.abatch(inputs)) if is_async else agent.batch(inputs)
    assert [get_hooks(run) for run in runs] == [HOOKS_WITH_TOOL] * 6
    assert sorted(get_texts(run, run.trace.final) for run in runs) == [
        [f"q{n}", "", f"q{n}", "done"] for n in range(6)
    ]


def test_parallel_calls_are_listed_by_position():
    finished = [threading.Event() for _ in range(4)]
    finished[3].set()

    @wrap_tool_call
    def reverse_completion(request, handler):
        position = int(request.tool_call["args"]["text"])
        assert finished[position + 1].wait(10)
        result = handler(request)
        finished[position].set()
        return result

    run = record_run(
        build_agent(reverse_completion, replies=[[call("echo", text=n) for n in "012"], "done"])
    )
    assert get_hooks(run) == ["model", *["wrap_tool_call", "tool"] * 3, "model"]
    tool_steps = get_steps(run, "tool")
    assert [get_texts(run, step.result) for step in tool_steps] == [["0"], ["1"], ["2"]]
    assert tool_steps[0].start > tool_steps[1].start > tool_steps[2].start


@sync_and_async
def test_sub_agents_nest_under_the_tool_that_called_them(is_async):
    inner = build_agent(NoOpMiddleware(), name="inner")

    @tool
    def call_sub_agent(text: str) -> str:
        """Call the sub-agent."""
        return inner.invoke({"messages": text})["messages"][-1].text

    calls = [call("call_sub_agent", text="a"), call("call_sub_agent", text="b")]
    run = record_run(
        build_agent(replies=[calls, "done"], tools=[call_sub_agent]), is_async=is_async
    )
    assert get_hooks(run) == [
        "model",
        "tool",
        *HOOKS_WITHOUT_TOOL,
        "tool",
        *HOOKS_WITHOUT_TOOL,
        "model",
    ]
    assert {step.depth for step in get_steps(run, "before_agent")} == {1}
    for step, text in zip(get_steps(run, "tool"), "ab", strict=True):
        [trace] = step.inner
        assert (trace.name, trace.store.get_messages(trace.final)[0].text) == ("inner", text)


def test_a_sub_agent_in_a_hook_nests_there_and_stays_a_subgraph():
    inner = build_agent()

    class SubAgentCaller(AgentMiddleware):
        def before_model(self, state, runtime):
            inner.invoke(INPUT)

    agent = build_agent(SubAgentCaller())
    plain = inspect.unwrap(agents.create_agent)(
        mwkit.ScriptedModel([]), middleware=[SubAgentCaller()]
    )
    assert list(agent.get_subgraphs()) == list(plain.get_subgraphs()) != []
    assert [len(step.inner) for step in record_run(agent).trace.steps] == [1, 0]


def test_handoff_to_the_parent_graph_is_not_a_failure():
    @tool
    def hand_off() -> Command:
        """Hand off to the parent graph."""
        return Command(goto="b", graph=Command.PARENT)

    builder = StateGraph(MessagesState).add_node(
        "a", build_agent(replies=[call("hand_off")], tools=[hand_off])
    )
    with mwkit.watch() as runs:
        builder.add_node("b", build_agent()).add_edge(START, "a").compile().invoke(INPUT)
    assert [run.outcome for run in runs] == ["answered", "answered"]
    assert runs[0].trace.raised.kind == "handoff"


@sync_and_async
def test_each_agent_node_of_a_graph_records_a_run(is_async):
    builder = StateGraph(MessagesState).add_sequence(
        [("a", build_agent(NoOpMiddleware())), ("b", build_agent())]
    )
    graph = builder.add_edge(START, "a").compile()
    with mwkit.watch() as runs:
        asyncio.run(graph.ainvoke(INPUT)) if is_async else graph.invoke(INPUT)
    assert [get_hooks(run) for run in runs] == [HOOKS_WITHOUT_TOOL, ["model"]]
    assert [name for name, _ in graph.get_subgraphs()] == ["a", "b"]


def test_direct_model_calls_are_separate_from_handler_calls():
    judge = mwkit.ScriptedModel(["one", "two", "three"])

    @wrap_model_call
    def call_judge(request, handler):
        judge.invoke("a")
        judge.invoke("b")
        response = handler(request)
        judge.invoke("c")
        return response

    run = record_run(build_agent(call_judge))
    assert [get_texts(run, step.result) for step in run.steps[0].inner] == [
        ["one"],
        ["two"],
        ["three"],
    ]
    assert [(s.depth, *get_texts(run, s.request)) for s in run.steps[1:]] == [
        (1, text) for text in ("a", "b", "hi", "c")
    ]


def test_structured_response_is_recorded():
    class City(BaseModel):
        name: str

    agent = build_agent(
        NoOpMiddleware(), replies=[call("City", name="Oslo")], response_format=ToolStrategy(City)
    )
    run = record_run(agent)
    [step], store = get_steps(run, "wrap_model_call"), run.trace.store
    assert run.trace.structured
    assert store.get_field(step.request, "response_format") == "ToolStrategy(City)"
    for snapshot in (step.result, run.trace.final):
        assert store.get_field(snapshot, "structured_response") == {
            "__class__": "City",
            "name": "Oslo",
        }


def test_handler_calls_in_threads_are_recorded():
    release = threading.Event()

    @wrap_model_call
    def apply_timeout(request, handler):
        with ThreadPoolExecutor() as pool:
            slow = pool.submit(handler, request)
            assert entered.wait(10)
            response = pool.submit(handler, request).result()
            release.set()
            slow.result()
        return response

    entered = threading.Event()
    replies = [lambda _: entered.set() or (release.wait(10) and "late"), "quick"]
    with mwkit.watch() as runs:
        chunks = list(
            build_agent(apply_timeout, NoOpMiddleware(), replies=replies).stream(
                INPUT, stream_mode="messages"
            )
        )
    step = get_steps(runs[0], "wrap_model_call")[0]
    assert [get_texts(runs[0], attempt.result) for attempt in step.calls] == [["late"], ["quick"]]
    assert [model.depth for model in get_steps(runs[0], "model")] == [2, 2]
    # The thread has no config, so its model call does not stream, with or without mwkit.
    assert [chunk.text for chunk, _ in chunks] == ["quick"]


def test_deep_copy_of_stream_writer_records_events():
    copy_writer = before_model(lambda _, runtime: copy.deepcopy(runtime.stream_writer)(1), name="c")
    assert record_run(build_agent(copy_writer)).steps[0].events == [1]
