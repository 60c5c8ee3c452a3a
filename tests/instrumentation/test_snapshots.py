"""The exactness and the size of snapshots."""

from collections import deque
from copy import deepcopy
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain.agents.middleware import after_model, wrap_model_call
from langchain_core.messages import HumanMessage, convert_to_openai_messages

import mwkit
from mwkit.instrumentation.json_encoder import JsonEncoder
from mwkit.instrumentation.serializers import serialize_state
from mwkit.instrumentation.snapshots import SnapshotWriter
from mwkit.replaying.values import restore_snapshot
from mwkit.trace import Store, Trace, diff_snapshots
from tests.instrumentation.support import NoOpMiddleware, State, build_agent, call, get_steps

LINE = "Something happened in this round, and here is a line about it. "


def create_request_hook(change):
    def wrap(request, handler):
        return handler(request.override(messages=change(request.messages)))

    return wrap_model_call(wrap)


def create_update_hook(update):
    return after_model(lambda state, runtime: update(state, len(state["messages"])), name="update")


MIDDLEWARES = {
    "no-op": NoOpMiddleware(),
    "trimmed request": create_request_hook(lambda messages: messages[:1] + messages[1:][-10:]),
    "changing first message": create_request_hook(
        lambda messages: [HumanMessage(str(len(messages))), *messages]
    ),
    "copied request": create_request_hook(
        lambda messages: [m.model_copy(deep=True) for m in messages]
    ),
    "redacted request": create_request_hook(
        lambda messages: [
            m.model_copy(update={"content": "…"}) if m.type == "tool" else m for m in messages
        ]
    ),
    "request as dicts": create_request_hook(convert_to_openai_messages),
    "replaced first message": create_update_hook(
        lambda state, n: {"messages": [HumanMessage(str(n), id=state["messages"][0].id)]}
    ),
    "log with a reducer": create_update_hook(lambda state, n: {"log": [f"{n} {LINE}"]}),
    "log rebuilt": create_update_hook(lambda s, n: {"value": [*s.get("value", []), f"{n} {LINE}"]}),
    "growing dict": create_update_hook(
        lambda state, n: {"value": {**state.get("value", {}), str(n): LINE}}
    ),
    "log inside a dict": create_update_hook(
        lambda s, n: {"value": {"n": n, "log": [*s.get("value", {}).get("log", []), f"{n} {LINE}"]}}
    ),
    "growing text": create_update_hook(lambda state, n: {"value": state.get("value", "") + LINE}),
}


@pytest.mark.parametrize("middleware", MIDDLEWARES.values(), ids=MIDDLEWARES)
def test_saved_size_is_linear_in_the_round_count(middleware, tmp_path):
    def measure_bytes(rounds):
        script = [*(call("echo", text=f"{n:03}") for n in range(rounds)), "done"]
        agent = build_agent(middleware, replies=script, state_schema=State)
        with mwkit.watch() as runs:
            result = agent.invoke({"messages": "hi"})
        [run] = runs
        for key in ("value", "log"):
            assert run.trace.store.get_field(run.trace.final, key) == result.get(key)
        assert len(get_steps(run, "model")) == rounds + 1
        run.save(path := tmp_path / f"{rounds}.json")
        return path.stat().st_size

    small, medium, large = measure_bytes(8), measure_bytes(18), measure_bytes(28)
    assert large - medium < 1.06 * (medium - small)


def share_deque(state, index, word):
    state["files"][str(index)] = state["files"]["a"] = deque([word])


def append_to_shared_deque(state, index, word):
    if state["files"]["a"]:
        state["files"]["a"].append(word)


MUTATIONS = {
    "append": lambda state, _, word: state["messages"].append(HumanMessage(word, id=word)),
    "append equal content": lambda state, *_: state["messages"].append(HumanMessage("same")),
    "insert": lambda state, i, word: state["messages"].insert(i, HumanMessage(word, id=word)),
    "repeat": lambda state, i, _: state["messages"].append(state["messages"][i]),
    "remove": lambda state, i, _: i and state["messages"].pop(i),
    "edit": lambda state, i, word: setattr(state["messages"][i], "content", word),
    "revert": lambda state, i, _: setattr(state["messages"][i], "content", "same"),
    "reverse": lambda state, *_: state["messages"].reverse(),
    "copy": lambda state, *_: state.update(deepcopy(state)),
    "append to log": lambda state, _, word: state["log"].append({"text": word}),
    "edit log": lambda state, _, word: state["log"][0].update(text=word),
    "trim log": lambda state, *_: state.update(log=state["log"][1:] or state["log"]),
    "append number": lambda state, i, _: state["numbers"].append(i),
    "edit number": lambda state, i, _: state["numbers"].__setitem__(i % 15, -i),
    "set file": lambda state, i, word: state["files"].update({str(i): word}),
    "delete file": lambda state, i, _: state["files"].pop(str(i), None),
    "share": share_deque,
    "edit shared": append_to_shared_deque,
    "extend text": lambda state, _, word: state.update(text=state["text"] + word * 50),
    "append to nested log": lambda state, _, word: state["stats"]["inner"]["log"].append(word),
    "replace nested log": lambda state, i, word: state["stats"].update(inner={"log": [word] * i}),
    "set nested text": lambda state, *_: state["stats"].update(text=state["text"]),
    "nothing": lambda *_: None,
}


@settings(max_examples=100, derandomize=True, database=None, deadline=None)
@given(
    st.lists(st.tuples(st.sampled_from([*MUTATIONS]), st.integers(0, 9)), min_size=8, max_size=40)
)
def test_every_snapshot_reads_back_as_captured(mutations):
    store = Store()
    writer = SnapshotWriter(JsonEncoder(Trace("id", 0, store)))
    state = {
        "messages": [HumanMessage(letter, id=letter) for letter in "abcd"],
        "log": [{"text": letter} for letter in "abcdefghijkl"],
        "numbers": list(range(15)),
        "files": dict.fromkeys("0123abcdefghij", ""),
        "text": "",
        "stats": {"inner": {"log": list("abcd")}},
    }
    snapshot, captures = None, []
    for count, (name, index) in enumerate(mutations):
        MUTATIONS[name](state, index % len(state["messages"]), f"word{count}")
        writer.generation += 1
        snapshot = writer.capture(state, serialize_state, snapshot)
        messages = [(message.id, message.content) for message in state["messages"]]
        entries = {k: list(v) if type(v) is deque else v for k, v in state["files"].items()}
        captures.append((snapshot.ref, deepcopy({**state, "messages": messages, "files": entries})))
    for ref, expected in reversed(captures):
        messages = [(message.id, message.content) for message in store.get_messages(ref)]
        assert {**store.get_fields(ref), "messages": messages} == expected
    for (before, old_state), (after, new_state) in pairwise(captures):
        assert bool(diff_snapshots(store, before, after)) == (old_state != new_state)


def test_key_inserted_before_the_others_keeps_its_position():
    writer = SnapshotWriter(JsonEncoder(trace := Trace("id", 0, Store())))
    before = writer.capture({"files": dict.fromkeys("bcde")}, serialize_state)
    after = writer.capture({"files": dict.fromkeys("abcde")}, serialize_state, before)
    assert list(trace.store.get_field(after.ref, "files")) == list("abcde")


@pytest.mark.parametrize(
    ("before", "added", "keys"),
    [([(1,), "text"], [(2,)], [0, 2]), ({"a": (1,), "b": (1,)}, {"b": 1, "c": (2,)}, ["c", "a"])],
    ids=["list", "dict"],
)
def test_growing_value_is_encoded_once_and_keeps_its_types(before, added, keys, monkeypatch):
    encoder = JsonEncoder(trace := Trace("id", 0, Store()))
    writer, encode, encoded_values = SnapshotWriter(encoder), encoder.encode, []
    base = writer.capture({"log": before}, serialize_state)
    monkeypatch.setattr(encoder, "encode", lambda v: encoded_values.append(v) or encode(v))

    after = before + added if isinstance(before, list) else before | added
    ref = writer.capture_typed(serialize_state({"log": after}), base).ref

    assert encoded_values == [added]
    assert restore_snapshot(trace.store, ref) == {"log": after}
    assert [path[-1] for path in trace.store.get_value(trace.store.snapshots[ref].types)] == keys
