"""The encoding of unusual and oversized values."""

import threading
from collections import deque
from datetime import date
from uuid import UUID

import numpy as np
import pytest
from langchain.agents.middleware import after_model, before_agent, before_model, wrap_model_call
from langchain.tools import tool
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.types import Command
from pydantic import SecretBytes, SecretStr

import mwkit
from mwkit.instrumentation import json_encoder
from mwkit.instrumentation.json_encoder import JsonEncoder
from mwkit.trace import Note, NoteKind, Store, Trace
from tests.instrumentation.support import (
    INPUT,
    NoOpMiddleware,
    State,
    build_agent,
    call,
    get_texts,
    record_run,
    summarize_diff,
)


class Unreadable:
    def raise_error(self, *args):
        raise RuntimeError("access denied")

    __repr__ = __str__ = __eq__ = __deepcopy__ = __reduce_ex__ = __iter__ = __len__ = raise_error


def create_cycle():
    value = {"items": []}
    value["items"] += [value, value]
    return value


def create_nested_list(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


VALUES = {
    "unreadable": Unreadable,
    "unreadable key": lambda: {type("Key", (), {"__repr__": Unreadable.raise_error})(): 1},
    "lock": threading.Lock,
    "module": lambda: np,
    "cyclic": create_cycle,
    "deep": lambda: create_nested_list(300),
    "array": lambda: np.zeros((300, 300)),
    "arrays in a dict": lambda: {"a": np.ones(3), "b": [np.ones(2)]},
    "numbers": lambda: [float("nan"), float("inf"), 2**70, 10**5000, 1j],
    "odd text": lambda: {"\ud800": "\udfff\0", (1, 2): b"\xff", None: {3, "a"}},
}


@pytest.mark.parametrize("create_value", VALUES.values(), ids=VALUES)
def test_unusual_value_is_recorded_and_saved(create_value, tmp_path):
    value = create_value()

    @before_agent(state_schema=State)
    def store_value(state, runtime):
        runtime.stream_writer(value)
        message = ToolMessage("x", tool_call_id="0", artifact=value)
        return {"value": value, "messages": [message]}

    @wrap_model_call
    def trim_request(request, handler):
        assert request.state["value"] is value
        return handler(request.override(messages=request.messages[:1]))

    run = record_run(
        build_agent(store_value, NoOpMiddleware(), trim_request), {**INPUT, "value": value}
    )
    assert (run.reply, run.steps[-1].hook) == ("done", "after_agent")
    assert not any(step.edits for step in run.steps)
    run.save(tmp_path / "run.json")
    assert str(mwkit.load(tmp_path / "run.json")[0]) == str(run)


def test_unprintable_exception_is_recorded():
    class UnprintableError(Exception):
        __str__ = Unreadable.raise_error

    with pytest.raises(UnprintableError), mwkit.watch() as runs:
        build_agent(replies=[UnprintableError]).invoke({"messages": "hi"})
    assert "cannot be printed" in runs[0].trace.raised.message


def test_iterator_is_not_consumed():
    generator, iterator = (n for n in range(3)), iter([1, 2])
    record_run(
        build_agent(NoOpMiddleware(), state_schema=State),
        {"messages": "hi", "value": [generator, iterator]},
    )
    assert (list(generator), list(iterator)) == ([0, 1, 2], [1, 2])


def test_values_over_the_limits_are_truncated_with_a_note():
    @tool
    def return_long_text() -> str:
        """Return a text over the limit."""
        return "x" * (json_encoder.MAX_TEXT_LENGTH + 5)

    agent = build_agent(
        replies=[call("return_long_text"), "done"], tools=[return_long_text], state_schema=State
    )
    with mwkit.watch() as runs:
        result = agent.invoke({"messages": "hi", "value": list(range(json_encoder.MAX_ITEMS * 2))})
    [run] = runs
    assert len(result["messages"][2].text) == json_encoder.MAX_TEXT_LENGTH + 5
    assert get_texts(run, run.trace.final)[2].endswith("x… [5 more characters left out]")
    assert "more items left out" in run.trace.store.get_field(run.trace.final, "value")[-1]
    assert run.trace.notes == [
        Note(NoteKind.ITEM_LIMIT, "50,000"),
        Note(NoteKind.TEXT_LIMIT, "10,000,000"),
    ]


def test_tool_calls_are_read_from_any_collection():
    @after_model
    def convert_to_deque(state, runtime):
        reply = state["messages"][-1]
        reply.tool_calls = deque(reply.tool_calls)

    run = record_run(build_agent(convert_to_deque, replies=[call("echo", text="x"), "done"]))
    [recorded] = run.trace.store.get_messages(run.trace.final)[1].tool_calls
    assert (recorded.name, recorded.args) == ("echo", {"text": "x"})


def test_different_bytes_of_equal_length_are_a_change():
    swap = before_model(lambda *_: {"value": b"new"}, name="swap", state_schema=State)
    run = record_run(build_agent(swap), {**INPUT, "value": b"old"})
    step = run.steps[0]
    [(action, _, encoded)] = summarize_diff(run, step.state, step.after)
    assert (action, encoded[:8]) == ("changed", "<3 bytes")


class SameRepr:
    def __repr__(self):
        return "key"


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ([1, "1"], ["1 #2", "1"]),
        ([1, "1", "1 #2"], ["1 #3", "1", "1 #2"]),
        ([SameRepr(), SameRepr(), SameRepr()], ["key", "key #2", "key #3"]),
        (["\ud800", "\udc00"], ["\ufffd", "\ufffd #2"]),
    ],
)
def test_keys_that_print_alike_keep_their_values(keys, expected):
    mapping = {key: index for index, key in enumerate(keys)}
    hook = before_agent(lambda *_: {**mapping, "value": mapping}, name="hook", state_schema=State)
    run = record_run(build_agent(hook))
    fields = run.trace.store.get_fields(run.steps[0].result)
    assert fields.pop("value") == fields == {name: index for index, name in enumerate(expected)}


def test_repeated_key_of_a_command_keeps_both_values():
    command = Command(update=[("log", ["a"]), ("log", ["b"])])
    run = record_run(build_agent(before_agent(lambda *_: command, name="hook", state_schema=State)))
    assert list(run.trace.store.get_fields(run.steps[0].result).values()) == [["a"], ["b"]]


@pytest.mark.parametrize(
    ("filler", "secret", "is_known"),
    [("x", "correct horse battery", True), ("a word\n", "sk-proj-0123456789abcdefghij", False)],
)
def test_truncation_does_not_split_a_credential(filler, secret, is_known):
    trace = Trace("id", 0, Store())
    trace.store.secrets.update([secret] if is_known else [])
    prefix = (filler * json_encoder.MAX_TEXT_LENGTH)[-json_encoder.MAX_TEXT_LENGTH + 12 :]
    retained = JsonEncoder(trace).encode(prefix + secret).partition("…")[0]
    assert retained.rstrip() == prefix.rstrip()


@pytest.mark.parametrize("secret", [SecretStr("hunter2-x9"), SecretBytes(b"hunter2-x9")])
def test_contents_of_secret_types_are_reported(secret):
    trace = Trace("id", 0, Store())
    assert JsonEncoder(trace).encode([secret]) == [*trace.store.secrets] == ["hunter2-x9"]


def test_non_default_message_fields_are_recorded():
    tool_call = {"name": "success", "args": {}, "id": "1"}
    message = ToolMessage("x", tool_call_id="1", name="success", artifact=[], status="error")
    run = record_run(build_agent(), [AIMessage("", tool_calls=[tool_call]), message])
    recorded = run.trace.store.get_messages(run.trace.final)[1]
    assert recorded.extra == {"name": "success", "artifact": [], "status": "error"}


@pytest.mark.parametrize(
    "value",
    [
        {1: "one", (2, 3): "pair"},
        {UUID(int=number) for number in range(9)} | {"text", (1, 2)},
        deque([date(2026, 1, 2)]),
        [float("inf"), 2**70],
    ],
    ids=["keys", "set", "deque", "numbers"],
)
def test_types_that_json_loses_are_restored(value):
    run = record_run(build_agent(state_schema=State), {**INPUT, "value": value})
    assert run.input["value"] == value


@pytest.mark.parametrize("extra_depth", [0, 1])
def test_only_nesting_past_the_limit_is_left_out(extra_depth):
    trace = Trace("id", 0, Store())
    value = create_nested_list(json_encoder.MAX_DEPTH + extra_depth)
    is_whole = JsonEncoder(trace).encode(value) == value
    assert is_whole == (not trace.has_note(NoteKind.DEPTH_LIMIT)) == (extra_depth == 0)
