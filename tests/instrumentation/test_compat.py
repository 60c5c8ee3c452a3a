"""Contract tests: each fails if LangChain or LangGraph changes an internal that compat reads."""

import asyncio
import dataclasses
import inspect
from contextlib import suppress
from functools import partial

import pytest
from langchain.agents.middleware import (
    AgentMiddleware,
    ToolRetryMiddleware,
    before_model,
    dynamic_prompt,
    hook_config,
    wrap_tool_call,
)
from langchain.chat_models import BaseChatModel, init_chat_model
from langchain_core.callbacks import BaseCallbackHandler, CallbackManager
from langchain_core.messages import AIMessage
from langgraph.cache.memory import InMemoryCache
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphInterrupt
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.message import push_message
from langgraph.pregel import Pregel
from langgraph.types import CachePolicy, Command, interrupt

import mwkit
from mwkit.instrumentation import compat
from mwkit.instrumentation.thread_inheritance import current_scope
from tests.instrumentation.support import INPUT, THREAD_CONFIG, State, build_agent, call, echo


def build_graph(node, **options):
    return (
        StateGraph(MessagesState)
        .add_node("model", node)
        .add_edge(START, "model")
        .compile(**options)
    )


def evaluate_in_node(function):
    """Return the result of calling `function` in a `before_model` hook."""
    results = []
    build_agent(before_model(lambda *_: results.append(function()), name="probe")).invoke(INPUT)
    return results[0]


def test_builder_is_shared_by_configured_copies():
    agent = build_agent()
    assert (
        compat.get_builder(agent.with_config(tags=["a"])) is compat.get_builder(agent) is not None
    )


def test_agent_graph_is_distinguished_from_another_graph_with_a_model_node():
    assert compat.is_agent_graph(build_agent())
    assert not compat.is_agent_graph(build_graph(lambda state: None))


def test_graph_executes_the_wrapped_node_functions():
    agent, calls = build_agent(), []

    def wrap(label, function):
        return lambda *args, **kwargs: calls.append(label) or function(*args, **kwargs)

    for is_async in (False, True):
        compat.wrap_node_function(agent, "model", is_async, partial(wrap, is_async))
    agent.invoke(INPUT)
    asyncio.run(agent.ainvoke(INPUT))
    assert calls == [False, True]


def test_node_is_cached_only_with_both_a_cache_and_a_policy():
    agent = build_agent(cache=InMemoryCache())
    assert compat.list_unrecorded_nodes(agent) == []
    agent.nodes["model"].cache_policy = CachePolicy()
    assert compat.list_unrecorded_nodes(agent) == ["model"]


def test_tool_registry():
    assert compat.get_tools_by_name(build_agent()) == {"echo": echo}
    assert compat.get_tools_by_name(build_agent(tools=[])) == {}


def test_reducer_flags():
    agent = build_agent(state_schema=State)
    reduced_keys = {
        key for key, has_reducer in compat.get_reducer_flags(agent).items() if has_reducer
    }
    assert reduced_keys == {"messages", "log"}


@pytest.mark.parametrize("breakpoints", [[], ["model"], ["tools"]])
def test_scheduled_node_is_detected_after_the_run(breakpoints):
    tasks = []
    probe = before_model(lambda *_: tasks.append(compat.get_node_task()), name="probe")
    agent = build_agent(probe, replies=[call("echo", text="a"), "done"])
    agent.invoke(INPUT, interrupt_before=breakpoints)
    assert tasks[-1].has_scheduled_nodes(agent) == bool(breakpoints)


def test_invoke_is_detected_as_the_caller_of_stream(monkeypatch):
    flags = []

    def stream(*args, **kwargs):
        flags.append(compat.is_called_by_invoke())
        return iter(())

    graph = build_graph(lambda state: None)
    monkeypatch.setattr(graph, "stream", stream)
    Pregel.invoke(graph, INPUT)
    graph.stream(INPUT)
    assert flags == [True, False]
    assert not evaluate_in_node(compat.is_called_by_invoke)


@pytest.mark.parametrize("targets", ["end", ["end"], ("end",)])
def test_jump_targets_are_a_list(targets):
    class AsyncJump(AgentMiddleware):
        @hook_config(can_jump_to=targets)
        async def abefore_model(self, state, runtime):
            pass

    assert compat.get_jump_targets(AsyncJump(), "before_model") == ["end"]
    assert compat.get_jump_targets(AsyncJump(), "after_model") == []


def test_tool_filter():
    assert compat.get_tool_filter(ToolRetryMiddleware(tools=[echo, "other"])) == ["echo", "other"]
    assert compat.get_tool_filter(ToolRetryMiddleware()) == []


@pytest.mark.parametrize(
    ("decorator", "hook"), [(before_model, "before_model"), (dynamic_prompt, "wrap_model_call")]
)
def test_decorated_function(decorator, hook):
    def user_function(*args):
        pass

    method = getattr(type(decorator(user_function)), hook)
    assert compat.get_decorated_function(method) is user_function


def test_command_updates_of_a_dataclass():
    update = dataclasses.make_dataclass("Update", [("count", int)])(1)
    assert list(compat.get_command_updates(Command(update=update))) == [("count", 1)]


def test_configurable_model_name():
    model = init_chat_model("openai:example", configurable_fields="any")
    assert compat.get_configurable_model_name(model) == "openai:example"
    assert compat.get_configurable_model_name(mwkit.ScriptedModel([])) is None


def test_chat_models_have_the_methods_that_the_interceptor_replaces():
    for name in compat.CACHED_GENERATION_METHODS:
        assert "run_manager" in inspect.signature(getattr(BaseChatModel, name)).parameters
    source = inspect.getsource(inspect.getmodule(BaseChatModel))
    assert all(f'"{name}"' in source for name in compat.NATIVE_EVENT_METHODS)


def test_subgraph_inherits_configurable_context_checkpointer_and_resume_flag():
    agent, saver, received = (
        build_agent().with_config(configurable={"bound": 2}),
        InMemorySaver(),
        [],
    )

    def node(state):
        received.append(compat.get_call_config(agent, {"configurable": {"explicit": 3}}))
        interrupt("question")

    graph = build_graph(node, checkpointer=saver)
    graph.invoke(INPUT, THREAD_CONFIG, context={"user": "a"})
    graph.invoke(Command(resume="answer"), THREAD_CONFIG)
    user_values = received[0].values
    assert user_values.items() >= {"thread_id": "1", "bound": 2, "explicit": 3}.items()
    assert not any(key.startswith("__") for key in user_values)
    assert received[0].context == {"user": "a"}
    assert received[0].checkpointer is saver
    assert [config.is_resuming for config in received] == [False, True]


def test_node_task():
    def inspect_node():
        task = compat.get_node_task()
        texts = [message.text for message in task.read_state(build_agent())["messages"]]
        push_message(AIMessage("pushed", id="1"))
        return task.superstep, texts, [key for key, _ in task.writes], task.graph_namespace

    assert evaluate_in_node(inspect_node) == (1, ["hi"], ["messages"], "")


def test_direct_write_reaches_the_state():
    write = before_model(lambda *_: compat.write_state([("log", ["entry"])]), name="write")
    assert build_agent(write, state_schema=State).invoke(INPUT)["log"] == ["entry"]


def test_tool_call_index():
    indexes = {}

    @wrap_tool_call
    def probe(request, handler):
        indexes[request.tool_call["args"]["text"]] = compat.get_node_task().position
        return handler(request)

    build_agent(probe, replies=[[call("echo", text=text) for text in "ab"], "done"]).invoke(INPUT)
    assert indexes == {"a": 0, "b": 1}


def test_stream_writer_is_wrapped_for_one_node_only():
    events = []

    @before_model
    def replace_writer(state, runtime):
        compat.wrap_stream_writer(events.append, {})
        runtime.stream_writer("first")

    write_event = before_model(lambda _, runtime: runtime.stream_writer("second"), name="write")
    chunks = list(build_agent(replace_writer, write_event).stream(INPUT, stream_mode="custom"))
    assert (events, chunks) == (["first"], ["first", "second"])


def test_unanswered_interrupt():
    def catch_interrupt():
        before = compat.get_node_task().has_unanswered_interrupt()
        with suppress(GraphInterrupt):
            interrupt("question")
        return before, compat.get_node_task().has_unanswered_interrupt()

    assert evaluate_in_node(catch_interrupt) == (False, True)


def test_stream_kind():
    kinds = []

    class Probe(BaseCallbackHandler):
        run_inline = True

        def on_llm_new_token(self, token, *, run_id, **kwargs):
            kinds.append(compat.get_stream_kind(run_id, agent))

    async def consume_events():
        return [event async for event in agent.astream_events(INPUT, config)]

    agent, config = build_agent(), {"callbacks": [Probe()]}
    list(agent.stream(INPUT, config, stream_mode="messages"))
    asyncio.run(consume_events())
    assert list(dict.fromkeys(kinds)) == ["messages", "events"]


def test_registered_variable_adds_a_handler_that_children_do_not_inherit():
    with mwkit.watch():
        scope, manager = evaluate_in_node(
            lambda: (current_scope.get(), CallbackManager.configure())
        )
    assert (manager.handlers, manager.inheritable_handlers) == ([scope], [])
