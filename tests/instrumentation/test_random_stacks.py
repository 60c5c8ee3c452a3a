"""The oracle is the same stack on LangChain's own `create_agent`, without a recorder."""

import asyncio
import inspect
from itertools import groupby, pairwise

from hypothesis import given, settings
from hypothesis import strategies as st
from langchain import agents
from langchain_core.messages import BaseMessage

import mwkit
from mwkit.trace import NODE_HOOKS, get_jump
from tests.instrumentation.random_stacks import Stack, plans

MODES = ["values", "updates", "custom", "messages"]


def normalize(value):
    """Return `value` without the random message ids."""
    if isinstance(value, BaseMessage):
        return value.type, value.content
    if isinstance(value, dict):
        return {key: normalize(item) for key, item in value.items()}
    return list(map(normalize, value)) if isinstance(value, list | tuple) else value


def run_agent(stack, method):
    """Return the outputs and the exception that the caller receives from `method`."""
    agent, outputs = stack.agent, []
    arguments = {"messages": "hi"}, {"recursion_limit": 60}

    def add_chunk(mode, chunk):
        # The stream's messages are live objects, which a hook may be editing by now.
        outputs.append((mode, chunk if mode == "custom" else len(chunk)))

    async def read():
        async for chunk in agent.astream(*arguments, stream_mode=MODES):
            add_chunk(*chunk)

    try:
        if method == "invoke":
            outputs.append(normalize(agent.invoke(*arguments)))
        elif method == "ainvoke":
            outputs.append(normalize(asyncio.run(agent.ainvoke(*arguments))))
        elif method == "astream":
            asyncio.run(read())
        else:
            for chunk in agent.stream(*arguments, stream_mode=MODES):
                add_chunk(*chunk)
    except Exception as error:
        return sorted(outputs, key=lambda chunk: chunk[0]), (type(error), str(error))
    return sorted(outputs, key=lambda chunk: chunk[0]) if "stream" in method else outputs, None


def sort_log(log):
    """Sort the entries of parallel calls by position, as a trace does."""
    groups = groupby(log, key=lambda entry: entry[0] is None)
    return [entry for _, part in groups for entry in sorted(part, key=lambda e: e[0] or "")]


def create_log_entry(store, step):
    if step.hook in NODE_HOOKS:
        messages = [message.content for message in store.get_messages(step.state)]
        return None, step.hook, step.name, (messages, store.get_field(step.state, "notes") or [])
    if args := store.get_field(step.request, "args"):
        return args["job"], step.hook, step.name, args["how"]
    messages = [message.content for message in store.get_messages(step.request)]
    return None, step.hook, step.name, messages


def check_jumps(trace):
    """Assert that each jump that `get_jump` derives matches the step that ran next."""

    def list_steps(*hooks):
        pairs = [(h, layer.name) for h in hooks for layer in trace.stack if h in layer.hooks]
        return pairs[::-1] if hooks[0].startswith("after") else pairs

    round_steps = [
        *list_steps("before_model", "wrap_model_call"),
        ("model", "Model"),
        *list_steps("after_model"),
    ]
    route = [*list_steps("before_agent"), *round_steps]
    ending = [*list_steps("after_agent"), None]
    tools = [*list_steps("wrap_tool_call"), ("tool", "work")]
    jump_targets = {"model": round_steps[0], "tools": tools[0], "end": ending[0]}
    executed = [(step.hook, step.name) for step in trace.steps]
    if trace.outcome == "answered":
        executed.append(None)
    for step, (current, next_step) in zip(trace.steps, pairwise(executed), strict=False):
        if (jump := get_jump(trace, step)) is None:
            continue
        path = ending[:-1] if step.hook == "after_agent" else route
        remaining = path[path.index(current) + 1 :]
        messages = trace.store.get_messages(step.after)
        if not jump.taken:
            assert jump.skipped == []
            by_default = [None] if step.hook == "after_agent" else jump_targets.values()
            assert next_step in (remaining[:1] or by_default)
            continue
        assert next_step == jump_targets[jump.target]
        if step.hook == "before_agent" and jump.target == "model":
            remaining = remaining[: remaining.index(round_steps[0])]
        assert jump.skipped[: len(remaining)] == remaining
        if skipped_tools := jump.skipped[len(remaining) :]:
            assert set(skipped_tools) == set(tools)
            assert [message for message in messages if message.role == "ai"][-1].tool_calls


@settings(max_examples=100, derandomize=True, database=None, deadline=None)
@given(plans, st.sampled_from(["invoke", "ainvoke", "stream", "astream"]))
def test_recording_is_complete_and_does_not_change_the_run(tmp_path_factory, plan, method):
    plain, watched = Stack(plan, inspect.unwrap(agents.create_agent)), Stack(plan)
    expected = run_agent(plain, method)
    with mwkit.watch() as runs:
        assert run_agent(watched, method) == expected
    assert sort_log(watched.log) == sort_log(plain.log)
    assert [vars(m) for m in watched.middleware] == [vars(m) for m in plain.middleware]
    assert watched.agent.builder.edges == plain.agent.builder.edges
    assert list(watched.agent.nodes) == list(plain.agent.nodes)

    [run] = runs
    trace, store = run.trace, run.trace.store
    assert trace.notes == []
    assert trace.outcome == ("failed" if expected[1] else "answered")
    # An unknown tool is answered by LangChain, so it logs nothing.
    logged_steps = [step for step in run.steps if plan.has_tool or step.hook != "tool"]
    assert sort_log(create_log_entry(store, step) for step in logged_steps) == sort_log(plain.log)
    for step, next_step in pairwise(trace.steps):
        assert step.tick == next_step.tick or step.after == next_step.state
    for step in run.steps:
        action = plan.layers[int(step.name[1])][step.hook][0] if step.hook in NODE_HOOKS else None
        if action:
            assert (bool(step.edits), bool(step.events)) == (action == "edit", action == "write")
    if "invoke" in method and not expected[1]:
        final = [(message.role, message.content) for message in store.get_messages(trace.final)]
        assert final == expected[0][0]["messages"]
    check_jumps(trace)

    path = tmp_path_factory.getbasetemp() / "random.json"
    run.save(path)
    assert mwkit.load(path) == runs
    assert str(run).startswith("Run ")
