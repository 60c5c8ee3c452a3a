"""The recording of `stream_writer` events."""

import weakref

from langchain.agents.middleware import before_model
from langchain.tools import ToolRuntime, tool
from langgraph.config import get_stream_writer

import mwkit
from tests.instrumentation.support import build_agent, call, record_run, sync_and_async


@sync_and_async
def test_stream_writer_events_are_recorded_under_invoke(is_async):
    @before_model
    def write_count(state, runtime):
        event = {"count": len(state["messages"])}
        runtime.stream_writer(event)
        event["count"] = "edited later"

    @tool
    def write_events(runtime: ToolRuntime) -> str:
        """Write twice."""
        runtime.stream_writer("one")
        get_stream_writer()("two")
        return "ok"

    agent = build_agent(
        write_count, replies=[[call("write_events")] * 2, "done"], tools=[write_events]
    )
    assert [step.events for step in record_run(agent, is_async=is_async).steps] == [
        [{"count": 1}],
        [],
        ["one", "two"],
        ["one", "two"],
        [{"count": 4}],
        [],
    ]


def test_forwarded_model_tokens_are_events_of_the_hook():
    @before_model
    def forward_tokens(state, runtime):
        for chunk in mwkit.ScriptedModel(["Hangzhou weather"]).stream("hi"):
            runtime.stream_writer({"token": chunk.text})

    events = record_run(build_agent(forward_tokens)).steps[0].events
    assert "".join(event["token"] for event in events) == "Hangzhou weather"


def test_stream_writer_supports_attributes_and_weak_references():
    @before_model
    def write(state, runtime):
        runtime.stream_writer.mark = "is_retained"
        weakref.ref(runtime.stream_writer)()(runtime.stream_writer.mark)

    assert record_run(build_agent(write)).steps[0].events == ["is_retained"]


def test_event_of_a_sub_agent_is_recorded_once():
    inner = build_agent(before_model(lambda _, runtime: runtime.stream_writer(1), name="write"))
    outer = build_agent(before_model(lambda state, _: inner.invoke(state) and None, name="call"))
    with mwkit.watch() as runs:
        chunks = list(outer.stream({"messages": "hi"}, stream_mode="custom", subgraphs=True))
    assert [event for _, event in chunks] == [1]
    assert [step.events for step in runs[0].steps] == [[], [1], [], []]
