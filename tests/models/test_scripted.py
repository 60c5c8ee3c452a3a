import asyncio
import copy
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain.agents import create_agent
from langchain.agents.structured_output import ToolStrategy
from langchain.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.callbacks import BaseCallbackHandler
from pydantic import BaseModel

from mwkit.models import (
    InvalidHistoryError,
    OfflineModel,
    ScriptedModel,
    ScriptExhaustedError,
    call,
)
from mwkit.tools import get_weather

WEATHER_CALL = call("get_weather", city="Paris")
TOOL_REQUEST = AIMessage("", tool_calls=[{**WEATHER_CALL, "id": "a"}])
RESULT = ToolMessage("Sunny", tool_call_id="a")
GREETING = HumanMessage("Hi")
parametrize_models = pytest.mark.parametrize(
    "create_model", [OfflineModel, lambda **kw: ScriptedModel([WEATHER_CALL], **kw)]
)


def test_returns_each_entry_type_until_exhausted():
    model = ScriptedModel(
        ["one", AIMessage("two"), TimeoutError("slow"), KeyError, lambda m: m[-1].text * 2]
    )
    assert [model.invoke("x").text, asyncio.run(model.ainvoke("x")).text] == ["one", "two"]
    with pytest.raises(TimeoutError, match="slow"):
        model.invoke("x")
    with pytest.raises(KeyError):
        model.invoke("x")
    assert model.invoke("ab").text == "abab"
    with pytest.raises(ScriptExhaustedError, match=r"call 6, and len\(replies\) is 5"):
        model.invoke("x")


@pytest.mark.parametrize("script", ["hello", WEATHER_CALL, [42], [[]], [["text"]], [GREETING]])
def test_invalid_script_fails_in_the_constructor(script):
    with pytest.raises(TypeError):
        ScriptedModel(script)


def test_calls_tools_and_records_requests():
    model = ScriptedModel([WEATHER_CALL, [WEATHER_CALL, WEATHER_CALL], "Done"])
    agent = create_agent(model, [get_weather], system_prompt="Be kind.")
    messages = agent.invoke({"messages": "Go"})["messages"]
    assert len({m.tool_call_id for m in messages if m.type == "tool"}) == 3
    assert [len(request.messages) for request in model.requests] == [2, 4, 7]
    assert model.requests[0].tool_names == ["get_weather"]
    assert model.requests[0].system_prompt == "Be kind."
    messages[0].content = "edited later"
    assert model.requests[0].messages[1].text == "Go"


def test_repeated_entry_is_a_new_message():
    entry = AIMessage("same", id=None)
    model = ScriptedModel([entry], repeat=True)
    assert model.invoke("x").id != model.invoke("x").id
    assert entry.id is None
    assert copy.deepcopy(model).invoke("x").text == "same"


def test_concurrent_calls_get_distinct_entries():
    entries = [str(number) for number in range(50)]
    model = ScriptedModel(entries)
    with ThreadPoolExecutor(8) as pool:
        assert sorted((reply.text for reply in pool.map(model.invoke, entries)), key=int) == entries


@pytest.mark.parametrize("content", [" Two  words\n你好 ", "", [{"type": "text", "text": "Hi"}]])
def test_merged_chunks_equal_the_reply(content):
    model = ScriptedModel(
        [AIMessage(content, tool_calls=[WEATHER_CALL, WEATHER_CALL])], repeat=True
    )
    invoked = model.invoke("x")
    first, *rest = model.stream("x")
    streamed = sum(rest, first)
    for field in ("content", "tool_calls", "usage_metadata"):
        assert getattr(streamed, field) == getattr(invoked, field)
    assert [chunk["index"] for chunk in streamed.tool_call_chunks] == [0, 1]


def test_scripted_usage_is_not_replaced_by_an_estimate():
    usage = {"input_tokens": 700, "output_tokens": 300, "total_tokens": 1000}
    assert (
        ScriptedModel([AIMessage("Hi", usage_metadata=usage)]).invoke("x").usage_metadata == usage
    )


def test_schema_call_gives_structured_response():
    class Person(BaseModel):
        name: str

    agent = create_agent(
        ScriptedModel([call("Person", name="Ada")]), response_format=ToolStrategy(Person)
    )
    assert agent.invoke({"messages": "Who?"})["structured_response"] == Person(name="Ada")


@parametrize_models
@pytest.mark.parametrize(
    "history",
    [
        [GREETING, TOOL_REQUEST],
        [GREETING, TOOL_REQUEST, GREETING],
        [GREETING, RESULT],
        [GREETING, TOOL_REQUEST, RESULT, RESULT],
        [TOOL_REQUEST, GREETING, RESULT],
    ],
)
def test_rejects_unpaired_calls_and_results(create_model, history):
    with pytest.raises(InvalidHistoryError):
        create_model().invoke(history)


@parametrize_models
def test_callbacks_receive_model_name_and_tools(create_model):
    callback_arguments = {}

    class CallbackRecorder(BaseCallbackHandler):
        def on_chat_model_start(self, serialized, messages, **details):
            callback_arguments.update(details)

    reply = (
        create_model(model_name="backup")
        .bind_tools([get_weather])
        .invoke("Hi", {"callbacks": [CallbackRecorder()]})
    )
    assert callback_arguments["metadata"]["ls_model_name"] == "scripted-backup"
    assert callback_arguments["invocation_params"]["tools"][0]["function"]["name"] == "get_weather"
    assert reply.usage_metadata["total_tokens"] > 0


@parametrize_models
def test_call_ids_are_derived_from_the_conversation(create_model):
    def get_call_id(*earlier):
        model = create_model().bind_tools([get_weather])
        return model.invoke([*earlier, "Weather in Paris?"]).tool_calls[0]["id"]

    assert get_call_id() == get_call_id()
    assert get_call_id("Hi") != get_call_id("Hello")


def test_repeated_entry_is_appended_in_a_streamed_run():
    agent = create_agent(ScriptedModel([AIMessage("same")], repeat=True))
    messages = []
    for _ in range(2):
        *_, (_, state) = agent.stream(
            {"messages": [*messages, "Hi"]}, stream_mode=["messages", "values"]
        )
        messages = state["messages"]
    assert [message.text for message in messages] == ["Hi", "same", "Hi", "same"]
