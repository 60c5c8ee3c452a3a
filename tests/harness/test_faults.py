import asyncio
from contextlib import suppress

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ModelFallbackMiddleware, before_model, wrap_model_call
from langchain.chat_models import init_chat_model

import mwkit
from mwkit import ScriptedModel, chat_model
from mwkit.harness.faults import UNSAFE_REPLY
from mwkit.middlewares import ModelRetry, ToolRetry
from mwkit.tools import get_weather
from tests.support.provider import start_provider_server

QUESTION = {"messages": "Weather in Paris?"}


def get_reply(agent):
    return agent.invoke(QUESTION)["messages"][-1].text


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(
    ("fault", "hook", "expected_failures"),
    [
        ("model times out once", "model", [True, False, False]),
        ("model always times out", "model", [True] * 3),
        ("tool fails once", "tool", [True, False]),
        ("tool always fails", "tool", [True] * 3),
    ],
)
def test_fault_raises_beneath_the_middleware(fault, hook, expected_failures, is_async):
    stack = [ModelRetry(delay=0), ToolRetry(delay=0)]
    agent = create_agent(chat_model().bind(temperature=0), [get_weather], middleware=stack)
    with mwkit.watch() as runs, mwkit.inject_fault(fault), suppress(OSError):
        asyncio.run(agent.ainvoke(QUESTION)) if is_async else agent.invoke(QUESTION)
    assert [bool(step.raised) for step in runs[0].steps if step.hook == hook] == expected_failures
    assert "17°C" in get_reply(agent)


def test_unsafe_reply_replaces_only_the_first_reply():
    agent = create_agent(ScriptedModel(["Hello."]))
    with mwkit.inject_fault("reply is unsafe"):
        assert [get_reply(agent), get_reply(agent)] == [UNSAFE_REPLY, "Hello."]


def test_backup_model_and_calls_of_node_hooks_are_not_affected():
    @before_model
    def call_directly(state, runtime):
        chat_model().invoke("Hello")
        get_weather.invoke({"city": "Oslo"})

    stack = [call_directly, ModelFallbackMiddleware(ScriptedModel(["Backup."]))]
    with mwkit.inject_fault("model always times out"), mwkit.inject_fault("tool always fails"):
        assert get_reply(create_agent(ScriptedModel(["Primary."]), middleware=stack)) == "Backup."


def test_model_argument_selects_the_affected_model():
    @wrap_model_call
    def classify_first(request, handler):
        chat_model().invoke("Hello")
        return handler(request)

    model = chat_model().bind(temperature=0)
    with mwkit.inject_fault("reply is unsafe", model=model):
        assert get_reply(create_agent(model, middleware=[classify_first])) == UNSAFE_REPLY


@pytest.mark.parametrize(
    ("name", "message"),
    [("fire", "no fault 'fire'. Choose from"), ("input holds personal data", "to the question")],
)
def test_name_that_is_not_a_call_fault_is_rejected(name, message):
    with pytest.raises(ValueError, match=message):
        mwkit.inject_fault(name)


def test_fault_persists_for_a_configurable_model(monkeypatch):
    with start_provider_server() as provider:
        for name, value in provider.get_environment("deepseek").items():
            monkeypatch.setenv(name, value)
        model = init_chat_model("deepseek:deepseek-chat", configurable_fields=["temperature"])
        agent = create_agent(model, middleware=[ModelRetry(delay=0)])
        with mwkit.inject_fault("model always times out"), pytest.raises(TimeoutError):
            get_reply(agent)
