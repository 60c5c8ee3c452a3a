"""The detection of in-place edits."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest
from langchain.agents.middleware import after_model, before_agent, wrap_tool_call
from langchain.tools import tool
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from pydantic import BaseModel

from mwkit.instrumentation.fingerprint import compute_fingerprint, matches_fingerprint
from mwkit.instrumentation.json_encoder import JsonEncoder
from mwkit.trace import get_state_changes
from tests.instrumentation.support import (
    NoOpMiddleware,
    State,
    build_agent,
    call,
    get_steps,
    record_run,
)


class Mutable:
    def __init__(self):
        self.items = []


@dataclass(slots=True)
class Slotted:
    items: list


class ExtensibleModel(BaseModel, extra="allow"):
    pass


class LargePrivateState:
    def __init__(self):
        self._vectors = [[0.5] * 1536 for _ in range(40)]
        self.items = []


class CustomRepr(LargePrivateState):
    def __repr__(self):
        return f"Printed({self.items})"


def create_cycle():
    value = {"parents": [], "items": []}
    value["parents"] += [value, value]
    return [value]


class SlottedWithRepr:
    __slots__ = ("items", "unset")

    def __init__(self):
        self.items = []

    def __repr__(self):
        return repr(self.items)


@pytest.mark.parametrize(
    ("create_value", "edit"),
    [
        (Mutable, lambda value: value.items.append(1)),
        (lambda: Slotted([]), lambda value: value.items.append(1)),
        (lambda: ([],), lambda value: value[0].append(1)),
        (set, lambda value: value.add(1)),
        (ExtensibleModel, lambda value: setattr(value, "tier", "gold")),
        (LargePrivateState, lambda value: value.items.append(1)),
        (lambda: [CustomRepr(), Mutable()], lambda value: value[1].items.append(1)),
        (CustomRepr, lambda value: value.items.append(1)),
        (lambda: np.zeros(3), lambda value: value.fill(1)),
        (lambda: bytearray(b"a"), lambda value: value.reverse() or value.append(1)),
        (SlottedWithRepr, lambda value: value.items.append(1)),
        (lambda: {1: "a"}, lambda value: value.update({True: value.pop(1)})),
        (lambda: [(n, "row") for n in range(50)], lambda rows: rows.__setitem__(7, (7.0, "row"))),
        (lambda: [(n, []) for n in range(50)], lambda rows: rows[49][1].append(1)),
        (create_cycle, lambda value: value[0]["items"].append(1)),
        (lambda: list(range(50)), lambda numbers: numbers.append(50)),
    ],
)
def test_edit_inside_an_object_is_detected(create_value, edit):
    editor = after_model(lambda state, runtime: edit(state["value"]), name="editor")
    run = record_run(
        build_agent(editor, state_schema=State), {"messages": "hi", "value": create_value()}
    )
    [(before, after)] = run.steps[-1].edits
    old, new = (run.trace.store.get_field(state, "value") for state in (before, after))
    assert repr(old) != repr(new)


@pytest.mark.parametrize("custom_fields", [{}, {"seen": False}])
def test_edit_of_a_custom_message_field_is_detected(custom_fields):
    mark = after_model(lambda state, _: setattr(state["messages"][0], "seen", True), name="mark")
    run = record_run(build_agent(mark), [HumanMessage("hi", **custom_fields), *"abcd"])
    [edit] = run.steps[-1].edits
    assert [run.trace.store.get_messages(state)[0].extra for state in edit] == [
        custom_fields,
        {"seen": True},
    ]


def test_repr_is_not_called_for_each_hook_and_getattr_never():
    accesses = []

    class Lazy:
        def __getattr__(self, name):
            accesses.append(name)

    class Cache(LargePrivateState):
        def __repr__(self):
            accesses.append("repr")
            return f"Cache(age={len(accesses)})"

    run = record_run(
        build_agent(NoOpMiddleware(), state_schema=State),
        {"messages": "hi", "value": [Lazy(), Cache()]},
    )
    assert (accesses, run.findings) == (["repr", "repr"], [])  # For the arguments and the state.


EQUAL_NUMBERS = [1, True, 1.0, 1]


@tool
def format_value(value: Any) -> str:
    """Return the repr of the value."""
    return repr(value)


def test_tool_arguments_keep_the_type_of_equal_numbers():
    replies = [*(call("format_value", value=number) for number in EQUAL_NUMBERS), "done"]
    run = record_run(build_agent(NoOpMiddleware(), replies=replies, tools=[format_value]))
    for hook in ("wrap_tool_call", "tool"):
        sent = [
            run.trace.store.get_field(step.request, "args")["value"]
            for step in get_steps(run, hook)
        ]
        assert repr(sent) == repr(EQUAL_NUMBERS)


@pytest.mark.parametrize(
    "wrap_number",
    [
        lambda number, _: number,
        lambda number, extra_items: [number, 2, 3, 4, *extra_items],
        lambda number, extra_items: {"a": number, "b": 2, "c": 3, "d": 4, "e": extra_items},
        lambda number, _: Slotted([number]),
    ],
    ids=["bare", "growing list", "growing dict", "object"],
)
def test_change_of_only_a_numbers_type_is_recorded(wrap_number):
    values = [wrap_number(number, [0] * size) for size, number in enumerate(EQUAL_NUMBERS)]
    stack = [
        before_agent(state_schema=State, name=f"set{n}")(lambda *_, v=value: {"value": v})
        for n, value in enumerate(values)
    ]
    run = record_run(build_agent(*stack))
    actual = [
        change.after for step in run.steps[:4] for change in get_state_changes(run.trace, step)
    ]
    assert repr(actual) == repr([JsonEncoder(run.trace).encode(value) for value in values])


def test_in_place_coercion_of_a_tool_argument_is_detected():
    @wrap_tool_call
    def coerce_argument(request, handler):
        request.tool_call["args"]["value"] = float(request.tool_call["args"]["value"])
        return handler(request)

    agent = build_agent(
        coerce_argument, replies=[call("format_value", value=1), "done"], tools=[format_value]
    )
    run = record_run(agent, ["hi"] * 5)
    [step] = get_steps(run, "wrap_tool_call")
    [edit] = step.edits
    arguments = [run.trace.store.get_messages(state)[-1].tool_calls[0].args for state in edit]
    assert repr(arguments) == "[{'value': 1}, {'value': 1.0}]"
    assert step.edited_request


TOOL_CALL_EDITS = {
    "argument": lambda calls, _: calls[1]["args"].update(city="Rome"),
    "argument name": lambda calls, _: calls[1]["args"].update(to=calls[1]["args"].pop("city")),
    "id": lambda calls, _: calls[0].pop("id"),
    "order": lambda calls, _: calls.reverse(),
    "moved to another message": lambda calls, other_calls: other_calls.append(calls.pop()),
}


@pytest.mark.parametrize("edit", TOOL_CALL_EDITS.values(), ids=TOOL_CALL_EDITS)
def test_edit_of_an_earlier_tool_call_is_detected(edit):
    calls = [{"name": "weather", "args": {"city": "Oslo"}, "id": call_id} for call_id in "abcd"]
    results = [ToolMessage("Sunny", tool_call_id=call_id) for call_id in "abcd"]
    first, second = AIMessage("", tool_calls=calls[:2]), AIMessage("", tool_calls=calls[2:])
    history = [first, *results[:2], second, *results[2:]]

    @after_model
    def apply_edit(state, runtime):
        edit(state["messages"][0].tool_calls, state["messages"][3].tool_calls)

    run = record_run(build_agent(NoOpMiddleware(), apply_edit), history)
    assert [step.name for step in run.steps if step.edits] == ["apply_edit"]


def test_object_of_another_class_with_equal_fields_does_not_match():
    assert not matches_fingerprint(compute_fingerprint(Slotted([])), Mutable())


def test_equal_copy_of_a_shared_list_matches():
    shared = [1]
    assert matches_fingerprint(compute_fingerprint([shared, shared]), [shared, [1]])
