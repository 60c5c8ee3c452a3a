"""The steps of node hooks, wrap hooks and `handler` calls."""

from operator import add, iadd
from typing import Annotated, NotRequired

import pytest
from langchain.agents.middleware import (
    AgentMiddleware,
    AgentState,
    ExtendedModelResponse,
    ModelResponse,
    after_model,
    before_agent,
    before_model,
    hook_config,
    wrap_model_call,
    wrap_tool_call,
)
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, SystemMessage
from langchain_core.runnables import RunnableLambda
from langgraph.types import Command

import mwkit
from mwkit.trace import (
    get_jump,
    get_state_changes,
)
from tests.instrumentation.support import (
    HOOKS_WITH_TOOL,
    INPUT,
    NoOpMiddleware,
    build_agent,
    call,
    call_echo_once,
    get_hooks,
    get_steps,
    get_texts,
    record_run,
    summarize_changes,
    summarize_diff,
    sync_and_async,
)


class State(AgentState):
    count: NotRequired[int]
    log: NotRequired[Annotated[list, add]]
    profile: NotRequired[dict]


@sync_and_async
def test_records_all_hooks_the_model_and_the_tool(is_async):
    run = record_run(
        build_agent(NoOpMiddleware(), replies=[call_echo_once], name="helper"), is_async=is_async
    )
    trace = run.trace
    assert get_hooks(run) == HOOKS_WITH_TOOL
    assert [step.depth for step in run.steps] == [
        hook in ("model", "tool") for hook in HOOKS_WITH_TOOL
    ]
    assert {step.name for step in run.steps} == {"NoOpMiddleware", "scripted", "echo"}
    assert (trace.name, trace.is_async, trace.outcome) == ("helper", is_async, "answered")
    assert (trace.model, trace.tools, trace.streams) == ("scripted", ["echo"], [])
    assert [len(get_texts(run, step.state)) for step in get_steps(run, "before_model")] == [1, 3]
    assert get_texts(run, trace.final) == ["hi", "", "hi", "done"]
    starts = [step.start for step in run.steps]
    assert starts == sorted(starts)
    assert all(0 <= step.duration <= trace.duration for step in run.steps)
    assert all(step.usage["total_tokens"] > 0 for step in get_steps(run, "model"))


@sync_and_async
def test_reply_name_set_by_langchain_is_not_attributed_to_a_wrap_hook(is_async):
    run = record_run(build_agent(NoOpMiddleware(), name="helper"), is_async=is_async)
    [wrap] = get_steps(run, "wrap_model_call")
    assert wrap.result == wrap.calls[0].result
    assert run.trace.store.get_messages(wrap.result)[0].extra["name"] == "helper"


def test_node_hook_records_its_update_and_the_resulting_state():
    @before_agent(state_schema=State)
    def update_state(state, runtime):
        one, two = state["messages"]
        messages = [HumanMessage("ONE", id=one.id), RemoveMessage(two.id), HumanMessage("three")]
        return {"messages": messages, "count": 1, "log": ["b"], "undeclared": True}

    run = record_run(build_agent(update_state), {"messages": ["one", "two"], "log": ["a"]})
    step = run.steps[0]
    assert run.trace.store.get_fields(step.result) == {"count": 1, "log": ["b"], "undeclared": True}
    assert summarize_changes(get_state_changes(run.trace, step)) == [
        ("removed", "two"),
        ("replaced", "ONE"),
        ("added", "three"),
        ("changed", "log", ["a", "b"]),
        ("set", "count", 1),
    ]
    assert "undeclared" not in run.trace.keys
    assert (run.trace.keys["log"], run.trace.keys["count"]) == (True, False)


@pytest.mark.parametrize("message", ["again", {"role": "user", "content": "again"}])
def test_equal_messages_of_one_update_do_not_share_an_id(message):
    run = record_run(
        build_agent(before_agent(lambda *_: {"messages": [message, message]}, name="twice"))
    )
    hook = run.steps[0]
    assert [message.id for message in run.trace.store.get_messages(hook.result)] == [None, None]
    added = [change.after for change in get_state_changes(run.trace, hook)]
    assert [message.content for message in added] == ["again", "again"]
    assert len({message.id for message in added} - {None}) == 2


def test_state_changes_of_the_last_superstep_are_recorded():
    @after_model(state_schema=State)
    def set_count(state, runtime):
        return {"count": 2}

    run = record_run(build_agent(set_count), {"messages": "hi", "count": 1})
    assert [summarize_changes(get_state_changes(run.trace, step)) for step in run.steps] == [
        [("added", "done")],
        [("changed", "count", 2)],
    ]


EDITS = {
    "content": lambda state: setattr(state["messages"][0], "content", "HI"),
    "empty dict": lambda state: state["messages"][0].additional_kwargs.update(seen=1),
    "argument": lambda state: state["messages"][1].tool_calls[0]["args"].update(text="x"),
    "renamed key": lambda s: (a := s["messages"][1].tool_calls[0]["args"]).update(b=a.pop("text")),
    "emptied list": lambda state: state["messages"][1].tool_calls.clear(),
    "appended": lambda state: state["messages"].append(HumanMessage("more")),
    "reordered": lambda state: state["messages"].reverse(),
    "new key": lambda state: state.update(count=5),
    "nested value": lambda state: state["profile"]["tags"].append("new"),
}


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_in_place_edit_is_attributed_to_its_hook_and_keeps_earlier_snapshots(edit):
    class Editor(AgentMiddleware):
        state_schema = State

        def after_agent(self, state, runtime):
            edit(state)

    agent_input = {"messages": "hi", "profile": {"tags": []}}
    run = record_run(build_agent(Editor(), NoOpMiddleware(), replies=[call_echo_once]), agent_input)
    assert [step.name for step in run.steps if step.edits] == ["Editor"]
    [(before, after)] = run.steps[-1].edits
    assert before == run.steps[-1].state != after
    store = run.trace.store
    assert get_texts(run, before) == ["hi", "", "hi", "done"]
    assert store.get_messages(before)[1].tool_calls[0].args == {"text": "hi"}
    assert store.get_field(before, "profile") == {"tags": []}


def test_edit_of_an_equal_message_copy_is_detected():
    @before_agent
    def copy_message(state, runtime):
        return {"messages": [state["messages"][0].model_copy(deep=True)]}

    @before_model
    def edit(state, runtime):
        state["messages"][0].additional_kwargs["seen"] = True

    assert [bool(step.edits) for step in record_run(build_agent(copy_message, edit)).steps] == [
        False,
        True,
        False,
    ]


def test_edit_by_an_inner_layer_or_tool_is_not_attributed_to_the_outer_layer():
    @wrap_model_call
    def inner(request, handler):
        request.messages[0].content += "!"
        return handler(request)

    @tool
    def edit_question(runtime: ToolRuntime) -> str:
        """Edit the question."""
        runtime.state["messages"][0].content += "?"
        return "ok"

    run = record_run(
        build_agent(
            NoOpMiddleware(), inner, replies=[call("edit_question"), "done"], tools=[edit_question]
        )
    )
    assert {step.name for step in run.steps if step.edits} == {"inner"}
    assert [get_texts(run, step.request)[0] for step in get_steps(run, "model")] == ["hi!", "hi!?!"]


def test_records_a_jump_and_the_declared_stack():
    class Guard(AgentMiddleware):
        @hook_config(can_jump_to=["end"])
        def before_model(self, state, runtime):
            return {"jump_to": "end"}

    run = record_run(build_agent(Guard(), NoOpMiddleware()))
    guard, no_op = run.trace.stack
    assert guard.hooks["before_model"].can_jump_to == ["end"]
    assert guard.classes == [f"{__name__}.Guard"]
    assert no_op.hooks["before_model"].async_ is None
    assert no_op.hooks["wrap_tool_call"].async_ is not None
    assert get_jump(run.trace, run.steps[1]) == (
        "end",
        True,
        [
            ("before_model", "NoOpMiddleware"),
            ("wrap_model_call", "NoOpMiddleware"),
            ("model", "scripted"),
            ("after_model", "NoOpMiddleware"),
        ],
    )


def test_wrap_hook_records_request_and_response_changes():
    other = mwkit.ScriptedModel(["quiet"], model_name="other")

    @wrap_model_call(state_schema=State)
    def rewrite_request(request, handler):
        changed = request.override(
            model=other,
            system_message=SystemMessage("Be brief."),
            messages=[HumanMessage("hello")],
            tools=[],
            model_settings={"max_tokens": 5},
        )
        reply = AIMessage(handler(changed).result[0].text.upper())
        return ExtendedModelResponse(ModelResponse([reply]), Command(update={"count": 1}))

    run = record_run(build_agent(NoOpMiddleware(), rewrite_request, system_prompt="Be kind."))
    outer, step = get_steps(run, "wrap_model_call")
    [attempt] = step.calls
    assert summarize_diff(run, step.request, attempt.request) == [
        ("removed", "hi"),
        ("added", "hello"),
        ("changed", "model", "scripted-other"),
        ("changed", "system_prompt", "Be brief."),
        ("changed", "tools", []),
        ("set", "settings", {"max_tokens": 5}),
    ]
    assert summarize_diff(run, attempt.result, step.result) == [
        ("replaced", "QUIET"),
        ("set", "count", 1),
    ]
    assert summarize_diff(run, outer.request, outer.calls[0].request) == []
    assert summarize_diff(run, outer.calls[0].result, outer.result) == []
    assert summarize_changes(get_state_changes(run.trace, outer)) == [
        ("added", "QUIET"),
        ("set", "count", 1),
    ]


def test_in_place_request_edit_is_distinguished_from_an_override():
    def add_note(messages):
        messages.insert(0, SystemMessage("note"))
        return messages

    @wrap_model_call
    def copy_request(request, handler):
        return handler(request.override(messages=add_note([*request.messages])))

    @wrap_model_call
    def edit_request(request, handler):
        return handler(request.override(messages=add_note(request.messages)))

    run = record_run(build_agent(NoOpMiddleware(), copy_request, edit_request))
    assert [step.edited_request for step in get_steps(run, "wrap_model_call")] == [
        False,
        False,
        True,
    ]
    assert [finding.code for finding in record_run(build_agent(edit_request)).findings] == [
        "in-place-edit"
    ]


def test_in_place_edits_of_tool_arguments_and_result_are_recorded():
    @wrap_tool_call
    def edit_call(request, handler):
        request.tool_call["args"]["text"] = "HI"
        result = handler(request)
        result.content += "!"
        return result

    run = record_run(build_agent(edit_call, replies=[call_echo_once]))
    [step], [tool_step] = get_steps(run, "wrap_tool_call"), get_steps(run, "tool")
    assert summarize_diff(run, step.request, step.calls[0].request) == [
        ("changed", "args", {"text": "HI"})
    ]
    assert (get_texts(run, tool_step.result), get_texts(run, step.result)) == (["HI"], ["HI!"])


def test_each_handler_call_records_its_line_and_exception():
    @wrap_model_call
    def retry(request, handler):
        try:
            return handler(request)
        except TimeoutError:
            return handler(request)

    @wrap_tool_call
    def reject_call(request, handler):
        raise PermissionError("not that")

    agent = build_agent(retry, reject_call, replies=[TimeoutError("slow"), call_echo_once])
    with pytest.raises(PermissionError), mwkit.watch(private=True) as runs:
        agent.invoke({"messages": "hi"})
    retried, _, _, rejected = runs[0].steps
    assert [attempt.raised and attempt.raised.message for attempt in retried.calls] == [
        "slow",
        None,
    ]
    source = runs[0].trace.store.sources[retried.source]
    assert source.text.startswith("@wrap_model_call\ndef retry(")
    assert (source.file, retried.raised) == ("test_spans.py", None)
    assert [attempt.line - source.line for attempt in retried.calls] == [3, 5]
    assert (rejected.calls, rejected.raised.type) == ([], "PermissionError")
    assert rejected.line == runs[0].trace.store.sources[rejected.source].line + 2


def test_in_place_edit_by_a_reducer_is_not_attributed_to_the_next_hook():
    class LogState(AgentState):
        log: NotRequired[Annotated[list, iadd]]

    append = before_agent(lambda *_: {"log": ["b"]}, name="append", state_schema=LogState)
    run = record_run(build_agent(append, NoOpMiddleware()), {**INPUT, "log": ["a"]})
    assert summarize_changes(get_state_changes(run.trace, run.steps[0])) == [
        ("changed", "log", ["a", "b"])
    ]
    assert not any(step.edits for step in run.steps)


def test_in_place_edit_by_the_stream_consumer_is_not_attributed_to_a_hook():
    with mwkit.watch() as runs:
        for state in build_agent(NoOpMiddleware()).stream(INPUT, stream_mode="values"):
            state["messages"][0].content += "!"
    assert get_texts(runs[0], runs[0].steps[0].state) == ["hi!"]
    assert not any(step.edits for step in runs[0].steps)


def edit_first_message(messages):
    messages[0].content = "edited"


def test_in_place_edit_by_an_unrecorded_node_is_not_attributed_to_the_next_hook():
    builder = build_agent(NoOpMiddleware()).builder
    source, target = "NoOpMiddleware.before_agent", "NoOpMiddleware.before_model"
    builder.add_node("extra", lambda state: edit_first_message(state["messages"]))
    builder.edges.remove((source, target))
    run = record_run(builder.add_edge(source, "extra").add_edge("extra", target).compile())
    assert (get_texts(run, run.steps[1].state), run.steps[1].edits) == (["edited"], [])


def test_in_place_edit_by_an_unrecorded_model_is_not_attributed_to_the_wrap_hook():
    @wrap_model_call
    def use_runnable(request, handler):
        model = RunnableLambda(lambda messages: edit_first_message(messages) or AIMessage("done"))
        return handler(request.override(model=model, tools=[]))

    run = record_run(build_agent(use_runnable))
    assert (get_texts(run, run.trace.final), run.steps[0].edits) == (["edited", "done"], [])


def test_model_that_a_hook_calls_is_recorded_with_the_hooks_earlier_edit():
    @before_model
    def edit_and_call(state, runtime):
        edit_first_message(state["messages"])
        mwkit.ScriptedModel(["ok"]).invoke(state["messages"])

    run = record_run(build_agent(edit_and_call))
    assert get_texts(run, run.steps[0].inner[0].request) == ["edited"]


def test_in_place_edit_of_the_system_message_is_flagged():
    @wrap_model_call
    def edit_prompt(request, handler):
        edit_first_message([request.system_message])
        return handler(request)

    run = record_run(build_agent(NoOpMiddleware(), edit_prompt, system_prompt="Be kind."))
    assert [step.edited_prompt for step in get_steps(run, "wrap_model_call")] == [False, True]


@pytest.mark.parametrize(
    ("select", "expected"),
    [
        (lambda messages: {"messages": messages[-1:]}, True),
        (lambda messages: Command(update={"messages": messages[-1]}), True),
        (lambda messages: {"messages": [message.model_copy() for message in messages]}, False),
        (lambda messages: {"count": 1}, None),
    ],
    ids=["slice", "command", "copies", "no messages"],
)
def test_update_records_whether_it_reuses_message_objects(select, expected):
    hook = before_agent(lambda state, _: select(state["messages"]), name="hook", state_schema=State)
    run = record_run(build_agent(hook, NoOpMiddleware()))
    assert [step.reuses_messages for step in run.steps] == [expected, *[None] * 6]


@pytest.mark.parametrize(
    ("edit", "expected"), [("content", True), ("appended", False), ("reordered", False)]
)
def test_edit_of_a_message_is_distinguished_from_an_edit_of_the_list(edit, expected):
    hook = before_agent(lambda state, _: EDITS[edit](state), name="hook")
    step = record_run(build_agent(hook), ["one", "two"]).steps[0]
    assert (len(step.edits), step.edited_message) == (1, expected)


def test_handler_call_records_an_overridden_state_and_an_inner_edit_of_its_request():
    @wrap_model_call
    def outer(request, handler):
        return handler(request.override(state={**request.state, "count": 1}))

    @wrap_model_call
    def inner(request, handler):
        request.model_settings["seed"] = 7
        return handler(request)

    run = record_run(build_agent(outer, inner))
    [outer_call], [inner_call] = (step.calls for step in get_steps(run, "wrap_model_call"))
    assert run.trace.store.get_field(outer_call.state, "count") == 1
    assert run.trace.store.get_field(outer_call.left, "settings") == {"seed": 7}
    assert (inner_call.state, inner_call.left) == (None, None)
