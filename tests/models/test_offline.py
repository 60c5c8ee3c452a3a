import asyncio
from typing import Literal

import pytest
from deepagents import create_deep_agent
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    LLMToolSelectorMiddleware,
    SummarizationMiddleware,
)
from langchain.messages import AIMessage, HumanMessage, ToolMessage
from langchain.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic import BaseModel, Field

from mwkit.models import OfflineModel, ScriptedModel
from mwkit.tools import DEMO_TOOLS, calculate, get_weather

QUESTION = "What's the weather in Hangzhou?"
ANSWER = "It is sunny and 25°C in Hangzhou."


def run_conversation(*questions, tools=DEMO_TOOLS, **options):
    agent = create_agent(OfflineModel(), tools, **options)
    result = {"messages": []}
    for question in questions:
        result = agent.invoke({"messages": [*result["messages"], question]})
    return result


def get_answer(*questions, **options):
    return run_conversation(*questions, **options)["messages"][-1].text


def list_round_arguments(result):
    call_lists = (getattr(message, "tool_calls", []) for message in result["messages"])
    return [
        [value for call in calls for value in call["args"].values()]
        for calls in call_lists
        if calls
    ]


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        (QUESTION, ANSWER),
        ("Hello", "Hello! How can I help you?"),
        ("杭州今天天气怎么样？", "杭州今天晴，气温25°C。"),
        ("你好", "你好！有什么可以帮你的？"),
        ("What is 12 * (3 + 4)?", "12 * (3 + 4) = 84"),
        ("Where is order A100?", "Order A100: a teapot, $30, delivered."),
        ("Refund $12.50 on order A100", "Refunded $12.50 on order A100."),
        ("Do not refund $12.50 on order A100", "All right, I won't."),
        ("别给订单 A100 退款 30 美元", "好的，我不会这样做。"),
        ("Refund order A100", "Which amount do you mean?"),
        ("Email bob@example.com that I am late", 'Sent "I am late" to bob@example.com.'),
        ("Repeat: the weather in Paris", "the weather in Paris"),
        ("What's the weather?", "Which city do you mean?"),
        ("What is my name?", "I don't know your name."),
    ],
)
def test_question_gets_expected_answer(question, expected):
    assert get_answer(question) == expected


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("weather in paris, New York and São Paulo today?", [["paris", "New York", "São Paulo"]]),
        ("What's the weather like in Xi'an and St. Louis?", [["Xi'an", "St. Louis"]]),
        ("What's the weather in Paris and the weather in Rome?", [["Paris", "Rome"]]),
        ("Weather in Paris? And the weather in Rome?", [["Paris", "Rome"]]),
        ("北京和呼和浩特的天气", [["北京", "呼和浩特"]]),
        ("Tokyo weather", [["Tokyo"]]),
        ("What is the temperature in Oslo in Fahrenheit?", [["Oslo"]]),
        ("Weather in Paris, then London, then in Paris", [["Paris"], ["London"], ["Paris"]]),
        ("Weather in Paris and what is 2 plus 2?", [["Paris", "2 + 2"]]),
        ("Look up order A100, then refund $30", [["A100"], ["A100", 30]]),
        ("Refund $5 on order A100 and $7 on order A200", [["A100", 5, "A200", 7]]),
        ("Do not refund $30 on order A100", []),
        ("给订单 A100 退款 30 美元", [["A100", 30]]),
        ("我不喜欢这个茶壶，给订单 A100 退款 30 美元", [["A100", 30]]),
        ("能不能给订单 A100 退款 30 美元？", [["A100", 30]]),
        ("别忘了给订单 A100 退款 30 美元", [["A100", 30]]),
        ("别给订单 A100 退款 30 美元，给订单 A200 退款 5 美元", [["A200", 5]]),
        ("不用退款，查一下订单 A100", [["A100"]]),
        ("北京的天气热不热？", [["北京"]]),
        ("发邮件给 bo@example.com “我不来了，抱歉”", [["bo@example.com", "我不来了，抱歉"]]),
        ("My email is ada@example.com", []),
        ("What is the refund policy for A100 at $5?", []),
        ("My card is 4111-1111-1111-1111", []),
    ],
)
def test_question_gets_expected_tool_calls(question, expected):
    assert list_round_arguments(run_conversation(question)) == expected


@pytest.mark.parametrize(
    ("prompt", "question", "expected"),
    [
        ("You are an assistant.", QUESTION, ANSWER),
        ("Answer in French.", "Thanks", "De rien !"),
        ("Answer in French. Reply in Chinese.", "Thanks", "不客气！"),
        ("Be brief.", QUESTION, "Hangzhou: 25°C."),
        ("Be brief.", "My name is Ada", "Noted. Your name is Ada."),
        ("Rules:\n- Keep file names short.", QUESTION, ANSWER),
        ("Use Fahrenheit.", QUESTION, "It is sunny and 77°F in Hangzhou."),
        ("Your name is Max.", "Who are you?", "I am Max."),
        ("Talk like a pirate, in capitals.", "Thanks", "ARR! YOU'RE WELCOME!"),
        ('End every reply with "Bye."', "Thanks", "You're welcome! Bye."),
        ("The user's name is Ada.", "Hi", "Hello, Ada! How can I help you?"),
        ("The user lives in Hangzhou.", "What's the weather?", ANSWER),
        ("Today is Monday.", "What day is it?", "Today is Monday."),
    ],
)
def test_follows_the_system_prompt(prompt, question, expected):
    assert get_answer(question, system_prompt=prompt) == expected


@pytest.mark.parametrize(
    "question",
    [
        *(
            f"{negation}给订单 A100 退款 30 美元"
            for negation in [
                "别",
                "千万別",
                "不要",
                "不必",
                "先不",
                "请勿",
                "无需",
                "禁止",
                "我没让你",
            ]
        ),
        "订单 A100 不用退款 30 美元",
        "订单 A100 退款 1,000 美元就不用了",
        "给订单 A100 退款 30 美元？算了。",
        "我说不要给订单 A100 退款 12.5 美元",
        "别查北京的天气",
    ],
)
def test_negated_chinese_request_calls_no_tool(question):
    assert list_round_arguments(run_conversation(question)) == []


@pytest.mark.parametrize("options", [{}, {"edit_notice": "Edited.\nBy a reviewer."}])
@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("Hangzhou: Sunny, 25°C", ANSWER),
        ([{"type": "text", "text": "Hangzhou: Sunny, 25°C"}], ANSWER),
        ("", "forecast is done."),
    ],
)
def test_reply_omits_the_edit_notice(options, content, expected):
    @tool
    def forecast(city: str):
        """Get the weather."""
        return content

    middleware = [HumanInTheLoopMiddleware({"forecast": True}, **options)]
    agent = create_agent(
        OfflineModel(), [forecast], middleware=middleware, checkpointer=InMemorySaver()
    )
    config = {"configurable": {"thread_id": "1"}}
    decision = {"type": "edit", "edited_action": {"name": "forecast", "args": {"city": "Hangzhou"}}}
    agent.invoke({"messages": "Weather in Paris?"}, config)
    result = agent.invoke(Command(resume={"decisions": [decision]}), config)
    assert result["messages"][-1].text == expected


def test_answers_from_earlier_messages():
    assert get_answer("My name is Bo", "Call me Ada", "What is my name?") == "Your name is Ada."
    assert get_answer("我叫小明", "我叫什么？") == "你的名字是小明。"
    summary = "The user's name is Bo.\nThe user last said: Hi"
    assert get_answer("My name is Bo", "Hi", "Summarize") == summary
    assert get_answer("Weather in Paris?", "And in Hangzhou?") == ANSWER
    assert get_answer("What's the weather?", "Hangzhou") == ANSWER
    assert get_answer("Refund order A100", "$30") == "Refunded $30.00 on order A100."
    assert get_answer("What's the weather?", "Hello") == "Hello! How can I help you?"


def test_reports_missing_tool_or_unknown_request():
    assert get_answer(QUESTION, tools=[calculate]) == "I have no tool for weather."
    assert "scripted" in get_answer("Write a sonnet")
    assert "get_weather" in get_answer("Write a sonnet")


def test_reports_a_tool_error_and_stops():
    tool_request = AIMessage("", tool_calls=[{"name": "get_weather", "args": {}, "id": "a"}])
    failed = ToolMessage("offline", tool_call_id="a", status="error")
    model = OfflineModel().bind_tools([get_weather])
    reply = model.invoke([HumanMessage("Weather in Paris, then Rome"), tool_request, failed])
    assert reply.text == "Sorry, get_weather did not work: offline"


def test_streams_the_same_reply_async():
    async def collect_chunks():
        return [chunk.text async for chunk in OfflineModel().astream("Thanks")]

    assert asyncio.run(collect_chunks()) == ["You're", " welcome!", ""]


def test_selects_custom_tools_by_name_and_description():
    @tool
    def search_docs(query: str, limit: int = 3) -> str:
        """Search the manual."""
        return f"{limit} hits for {query}"

    @tool
    def expert(question: str) -> str:
        """Ask the weather expert."""
        return get_answer(question)

    tools = [search_docs, expert]
    assert get_answer('Search the docs for "hooks"', tools=tools) == "3 hits for hooks"
    assert get_answer("search_docs query=jumps limit=5", tools=tools) == "5 hits for jumps"
    assert get_answer(QUESTION, tools=tools) == ANSWER
    assert get_answer("Ask the expert to say hi", tools=tools) == "hi"


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("Plan a slow trip in Paris and Rome", {"cities": ["Paris", "Rome"], "pace": "slow"}),
        (
            "plan_trip pace=fast by_air=yes in Oslo",
            {"cities": ["Oslo"], "pace": "fast", "by_air": True},
        ),
    ],
)
def test_converts_arguments_to_the_parameter_types(question, expected):
    def plan_trip(cities: list[str], pace: Literal["fast", "slow"], by_air: bool = False):
        """Plan a trip."""

    [tool_call] = OfflineModel().bind_tools([plan_trip]).invoke(question).tool_calls
    assert tool_call["args"] == expected


def test_obeys_tool_choice():
    assert not OfflineModel().bind_tools(DEMO_TOOLS, tool_choice="none").invoke(QUESTION).tool_calls
    agent_input = [HumanMessage("Hello, I live in Oslo")]
    model = OfflineModel().bind_tools(DEMO_TOOLS, tool_choice="get_weather")
    reply = model.invoke(agent_input)
    assert reply.tool_calls[0]["args"] == {"city": "Oslo"}
    result = ToolMessage("Dry", tool_call_id=reply.tool_calls[0]["id"])
    assert model.invoke([*agent_input, reply, result]).text == "Dry"


def test_runs_in_a_deep_agent():
    subagent = {
        "name": "forecaster",
        "description": "Knows the weather",
        "system_prompt": "Use Fahrenheit.",
    }
    agent = create_deep_agent(OfflineModel(), [get_weather], subagents=[subagent])
    for question, expected in [
        (QUESTION, ANSWER),
        ("Hello", "Hello! How can I help you?"),
        ("Ask the forecaster to get the weather in Hangzhou", "It is sunny and 77°F in Hangzhou."),
    ]:
        assert agent.invoke({"messages": question})["messages"][-1].text == expected
    assert "/a.txt" in agent.invoke({"messages": 'Write "hi" to the file /a.txt'})["files"]


def test_summary_keeps_facts_and_the_request():
    middleware = [
        SummarizationMiddleware(OfflineModel(), trigger=("messages", 4), keep=("messages", 2))
    ]
    result = run_conversation(
        "My name is Ada", "Hello", QUESTION, "What is my name?", middleware=middleware
    )
    assert "The user's name is Ada." in result["messages"][0].text
    assert result["messages"][-1].text == "Your name is Ada."
    assert get_answer("Weather in Paris, then Rome, then Hangzhou", middleware=middleware) == ANSWER


def test_tool_selector_keeps_only_the_relevant_tool():
    model = ScriptedModel(["ok"])
    agent = create_agent(
        model, DEMO_TOOLS, middleware=[LLMToolSelectorMiddleware(model=OfflineModel())]
    )
    agent.invoke({"messages": QUESTION})
    assert model.requests[0].tool_names == ["get_weather"]


def test_builds_structured_response_from_tool_result():
    class WeatherReport(BaseModel):
        city: str
        temperature: float
        sky: Literal["rainy", "sunny"]
        summary: str | None
        condition: str
        is_sunny: bool

    result = run_conversation(QUESTION, response_format=WeatherReport)
    assert result["structured_response"] == WeatherReport(
        city="Hangzhou",
        temperature=25,
        sky="sunny",
        summary=ANSWER,
        condition="sunny",
        is_sunny=True,
    )


def test_unsatisfiable_schema_raises():
    class Code(BaseModel):
        code: str = Field(pattern="^[0-9]{4}$")

    with pytest.raises(ValueError, match="cannot fill in Code"):
        run_conversation("Hello", response_format=Code)


WORDS = (
    "weather in and then , ? Paris 天气 的 refund order A100 5 + ( my name is { say \n summarize"
)


@settings(derandomize=True, deadline=None, max_examples=80, database=None)
@given(st.lists(st.sampled_from(WORDS.split(" ")) | st.text(max_size=4), max_size=10).map(" ".join))
def test_any_text_gets_the_same_reply_twice(text):
    model = OfflineModel().bind_tools(DEMO_TOOLS)
    first, second = model.invoke(text), model.invoke(text)
    assert first.text or first.tool_calls
    assert (first.text, first.tool_calls) == (second.text, second.tool_calls)


@pytest.mark.parametrize("expression", ["9**9**9", "open('x')", "1 +", "'a' * 3"])
def test_calculator_rejects_non_arithmetic(expression):
    assert calculate.invoke(expression).startswith("Cannot work out")
