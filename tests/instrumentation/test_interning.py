"""The sharing of messages and values between runs."""

import gc
import weakref

from langchain.agents.middleware import after_model
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.memory import InMemorySaver

from mwkit.run import get_raw_trace
from tests.instrumentation.support import (
    INPUT,
    THREAD_CONFIG,
    State,
    build_agent,
    call_echo_once,
    record_run,
)


def get_final_messages(run):
    trace = get_raw_trace(run)
    return trace.store.get_messages(trace.final)


def test_turns_of_a_conversation_share_messages_and_values():
    agent = build_agent(replies=[call_echo_once], checkpointer=InMemorySaver(), state_schema=State)
    first = record_run(agent, {**INPUT, "value": ["a table"]}, THREAD_CONFIG)
    second = record_run(agent, "again", THREAD_CONFIG)
    earlier, later = get_final_messages(first), get_final_messages(second)
    assert list(map(id, earlier)) == list(map(id, later[:4]))
    traces = map(get_raw_trace, (first, second))
    first_value, second_value = (trace.store.get_field(trace.final, "value") for trace in traces)
    assert first_value is second_value == ["a table"]


def test_sub_agent_shares_the_history_that_it_receives():
    sub_agent = build_agent()

    @after_model
    def review(state, runtime):
        sub_agent.invoke({"messages": state["messages"]})

    run = record_run(build_agent(review))
    [inner] = get_raw_trace(run).steps[-1].inner
    received = inner.store.get_messages(inner.steps[0].state)
    assert list(map(id, received)) == list(map(id, get_final_messages(run)))


def test_messages_are_freed_with_the_last_run_that_has_them():
    agent = build_agent(checkpointer=InMemorySaver())
    runs = [record_run(agent, "to be freed", THREAD_CONFIG) for _ in range(2)]
    message_ref = weakref.ref(get_final_messages(runs[0])[0])
    runs.clear()
    gc.collect()
    assert message_ref() is None


def test_modifying_a_recorded_message_does_not_affect_later_recordings():
    def record_blocks():
        return get_final_messages(record_run(build_agent(), [HumanMessage(["text"], id="1")]))[0]

    first = record_blocks()
    first.content.append("modified")
    assert record_blocks().content == ["text"]
