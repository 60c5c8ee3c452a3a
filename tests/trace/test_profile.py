"""`run.profile`: own time, added tokens and model calls."""

import asyncio

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    after_model,
    before_agent,
    wrap_model_call,
    wrap_tool_call,
)
from langchain.messages import HumanMessage

import mwkit
from mwkit.models import call
from mwkit.tools import get_weather
from tests.support import samples
from tests.support.large_stack import record_large_stack

TWO_ROUNDS = [call("get_weather", city="Oslo"), "Done."]


def get_column(run, name):
    return {row.name: getattr(row, name) for row in run.profile() if row.agent is None}


def record_script(middleware, replies, **options):
    return samples.record_run(middleware, model=mwkit.ScriptedModel(replies), **options)


def test_prompt_tokens_count_once_for_each_request_that_a_model_received():
    stack = [samples.create_prompt_hook("x" * 440), samples.Retry(), samples.Logging()]
    run = record_script(stack, [TimeoutError(), *TWO_ROUNDS], system_prompt="y" * 40)
    assert get_column(run, "added_tokens") == {"persona": 300, "Retry": 0, "Logging": 0}
    assert get_column(run, "model_calls") == {"persona": 0, "Retry": 1, "Logging": 0}


def test_history_edits_count_in_every_later_request_and_trimming_is_negative():
    @before_agent
    def inject(state, runtime):
        return {"messages": [HumanMessage("x" * 400)]}

    @wrap_tool_call
    def pad(request, handler):
        result = handler(request)
        return result.model_copy(update={"content": result.text + "x" * 80})

    @wrap_model_call
    def trim(request, handler):
        return handler(request.override(messages=request.messages[1:]))

    run = record_script([inject, pad, trim], TWO_ROUNDS, question="q" * 40)
    assert get_column(run, "added_tokens") == {"inject": 200, "pad": 20, "trim": -20}


def test_each_extra_model_call_is_attributed_to_one_middleware():
    helper = mwkit.ScriptedModel(["Fine."], repeat=True, custom_get_token_ids=list)

    @wrap_model_call
    def ask_twice(request, handler):
        handler(request)
        return handler(request)

    @wrap_model_call
    def consult(request, handler):
        helper.invoke("Is this fine?")
        helper.get_num_tokens_from_messages(request.messages)
        return handler(request)

    @after_model(can_jump_to=["model"])
    def insist(state, runtime):
        return {"jump_to": "model"} if state["messages"][-1].text == "No." else None

    replies = [TimeoutError(), "No.", "No.", "Yes.", "Yes."]
    run = record_script([insist, ask_twice, consult, samples.Retry()], replies)
    assert get_column(run, "model_calls") == {"insist": 1, "ask_twice": 2, "consult": 4, "Retry": 1}


def test_hooks_own_model_call_adds_no_tokens_for_the_layers_around_it():
    @wrap_model_call
    def consult(request, handler):
        mwkit.ScriptedModel(["Fine."]).invoke("Is this fine?")
        return handler(request)

    run = record_script([samples.create_prompt_hook("x" * 400), consult], ["Done."])
    assert get_column(run, "added_tokens") == {"persona": 100, "consult": 0}


def test_jump_causes_no_call_if_the_run_would_have_continued():
    @after_model(can_jump_to=["model"])
    def skip_tools(state, runtime):
        return {"jump_to": "model"} if state["messages"][-1].tool_calls else None

    run = record_script([skip_tools], TWO_ROUNDS)
    assert get_column(run, "model_calls") == {"skip_tools": 0}


def test_supplied_tools_time_is_not_the_middlewares_own():
    supplier = type("Supplier", (AgentMiddleware,), {"tools": [get_weather]})()
    run = record_script([supplier], TWO_ROUNDS, tools=[])
    assert get_column(run, "self_seconds") == {"Supplier": 0}


def test_own_time_excludes_overlapping_handler_calls_and_sums_parallel_hooks():
    @wrap_model_call
    async def race(request, handler):
        return (await asyncio.gather(handler(request), handler(request)))[0]

    @wrap_model_call
    async def delay(request, handler):
        await asyncio.sleep(0.01)
        return await handler(request)

    @wrap_tool_call
    async def time_tool(request, handler):
        return await handler(request)

    calls = [call("get_weather", city=city) for city in ("Oslo", "Lima")]
    model = mwkit.ScriptedModel([calls, calls, "Done.", "Done."])
    agent = create_agent(model, [get_weather], middleware=[race, delay, time_tool])
    with mwkit.watch(private=True) as runs:
        asyncio.run(agent.ainvoke({"messages": "Hi"}))
    expected = dict.fromkeys(["race", "delay", "time_tool"], 0)
    for step in runs[0].steps:
        if step.calls:
            waited = max(c.end for c in step.calls) - min(c.start for c in step.calls)
            expected[step.name] += step.duration - waited
    assert get_column(runs[0], "self_seconds") == pytest.approx(expected)


def test_supplied_tools_and_their_sub_agents_count_for_the_supplier():
    run = record_large_stack()
    calls = {name: count for name, count in get_column(run, "model_calls").items() if count}
    assert calls == {"SubAgentMiddleware": 2, "ModelRetryMiddleware": 1}
    assert get_column(run, "added_tokens")["FilesystemMiddleware"] > 1_000
    agents = [row.agent for row in run.profile() if row.name == "FilesystemMiddleware"]
    assert agents == [None, "general-purpose"]


def test_profile_displays_as_a_table_and_a_plot():
    profile = record_script([samples.create_prompt_hook("x" * 4_000)], ["Done."]).profile()
    assert repr(profile).splitlines()[1].split()[-2:] == ["+1,000", "0"]
    assert ">+1,000</td>" in profile._repr_html_()
    assert [bar.get_width() for bar in profile.plot().axes[1].patches] == [1_000]
    assert repr(record_script([], ["Done."]).profile()) == "This run has no middleware."
