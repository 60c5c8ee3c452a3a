import re
from contextlib import suppress
from pathlib import Path

import pytest
from langchain.agents import middleware as lc
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

import mwkit
from mwkit.models import call
from tests.replaying.support import (
    CALL_STYLES,
    PAYMENT_SCRIPT,
    get_origins,
    record_run,
    reload_runs,
)

QUESTION = {"messages": "Pay 5"}


def create_appender(name, text):
    def append_text(request, handler):
        prompt = f"{request.system_prompt or ''}{text}"
        return handler(request.override(system_message=SystemMessage(prompt)))

    return lc.wrap_model_call(append_text, name=name)


@lc.wrap_tool_call
def double_amount(request, handler):
    return handler(request.override(tool_call={**request.tool_call, "args": {"amount": 10}}))


@lc.before_model
def add_reminder(state, runtime):
    return {"messages": [HumanMessage("Remember the limit.")]}


@pytest.fixture
def recorded(recorded_agents):
    return record_run(recorded_agents.create_agent())


def get_miss_message(source, agent, **options):
    with pytest.raises(mwkit.ReplayMissError) as raised, mwkit.replay(source, **options):
        agent.invoke(QUESTION)
    return str(raised.value)


@pytest.mark.parametrize("style", CALL_STYLES)
def test_retry_and_fallback_do_not_catch_a_miss(style, recorded, agents):
    stack = [lc.ModelFallbackMiddleware(agents.create_model(["backup"])), lc.ModelRetryMiddleware()]
    agent = agents.create_agent(*stack, system_prompt="Changed.")
    with pytest.raises(mwkit.ReplayMissError), mwkit.replay(recorded) as runs:
        CALL_STYLES[style](agent, QUESTION)
    assert (runs[0].outcome, agents.real_call_count) == ("failed", 0)
    assert [step.raised.type for step in runs[0].steps] == ["ReplayMissError"] * 3


def test_miss_that_a_bare_except_catches_is_raised_when_the_block_exits(recorded, agents):
    @lc.before_agent
    def screen_input(state, runtime):
        with suppress(BaseException):
            agents.create_model(["safe"]).invoke("Is it safe?")

    assert "made by screen_input.before_agent" in get_miss_message(
        recorded, agents.create_agent(screen_input)
    )
    assert agents.real_call_count == 0


def test_miss_that_the_caller_handles_is_not_raised_again(recorded, agents):
    with mwkit.replay(recorded) as runs, pytest.raises(mwkit.ReplayMissError):
        agents.create_agent(double_amount).invoke(QUESTION)
    assert get_origins(runs[0]) == ["replayed", None]


def test_call_outside_an_agent_is_a_miss(recorded, agents):
    with mwkit.replay(recorded), pytest.raises(mwkit.ReplayMissError, match="outside"):
        agents.create_model(["real"]).invoke("Hi")
    assert agents.real_call_count == 0


@pytest.mark.parametrize(
    ("middleware", "expected"),
    [
        (
            double_amount,
            ['recorded: {"amount":5}', 'replayed: {"amount":10}', "double_amount.wrap"],
        ),
        (add_reminder, ["messages[1]", "Remember the limit.", "add_reminder.before_model made"]),
    ],
    ids=["arguments", "messages"],
)
def test_miss_shows_the_difference_and_its_middleware(middleware, expected, recorded, agents):
    message = get_miss_message(recorded, agents.create_agent(middleware))
    assert [text for text in expected if text not in message] == [], message


@pytest.mark.parametrize(
    ("texts", "prompt", "expected"),
    [
        (
            {"outer": "A", "middle": "X", "inner": "C"},
            "P",
            "middle.wrap_model_call made the change",
        ),
        (
            {"outer": "A", "inner": "C"},
            "P",
            "middle.wrap_model_call changed system_prompt in the rec",
        ),
        ({"outer": "A", "new": "N", "middle": "B", "inner": "C"}, "P", "new.wrap_model_call made"),
        ({"outer": "A", "middle": "B", "inner": "C"}, "Q", None),
    ],
    ids=["changed", "removed", "added", "agent"],
)
def test_miss_blames_the_first_layer_that_differs(texts, prompt, expected, recorded_agents, agents):
    stack = map(create_appender, ["outer", "middle", "inner"], "ABC", strict=True)
    recorded = record_run(recorded_agents.create_agent(*stack, system_prompt="P"))
    stack = [create_appender(name, text) for name, text in texts.items()]
    message = get_miss_message(recorded, agents.create_agent(*stack, system_prompt=prompt))
    assert message.count(".wrap_model_call") == bool(expected), message
    assert (expected or 'replayed: "QABC"') in message


@pytest.mark.parametrize(
    "update",
    [{"status": "error"}, {"name": "other"}, {"content": [{"type": "json", "json": {"id": 2}}]}],
    ids=["status", "name", "id_in_user_data"],
)
def test_miss_blames_a_hook_that_changed_a_result(update, recorded_agents, agents):
    def create_editor(fields):
        def edit_result(request, handler):
            content = [{"type": "json", "json": {"id": 1}}]
            return handler(request).model_copy(update={"content": content} | fields)

        return lc.wrap_tool_call(edit_result)

    recorded = record_run(recorded_agents.create_agent(create_editor({})))
    message = get_miss_message(recorded, agents.create_agent(create_editor(update)))
    assert "edit_result.wrap_tool_call made the change to messages" in message


def test_id_in_the_arguments_of_an_earlier_tool_call_counts(recorded_agents, agents):
    def create_history(order_id):
        request = AIMessage("", tool_calls=[{"id": "1", "name": "pay", "args": {"id": order_id}}])
        return ["Pay", request, ToolMessage("ok", tool_call_id="1")]

    recorded = record_run(recorded_agents.create_agent(script=["Paid."]), create_history(1))
    with pytest.raises(mwkit.ReplayMissError, match=r"messages\[1\]"), mwkit.replay(recorded):
        agents.create_agent().invoke({"messages": create_history(2)})


def test_miss_blames_a_hook_that_forced_a_tool(recorded, agents):
    @lc.wrap_model_call
    def force_tool(request, handler):
        return handler(request.override(tool_choice="pay"))

    message = get_miss_message(recorded, agents.create_agent(force_tool))
    assert "force_tool.wrap_model_call made the change to settings" in message


def test_reuse_skips_the_calls_inside_a_tool_that_was_served_whole(recorded_agents, agents):
    @tool
    def pay(amount: int) -> str:
        """Pay."""
        recorded_agents.create_agent(script=["The sub-agent's reply."]).invoke(QUESTION)
        return "ok"

    def converse(agent):
        for question in ("Pay 5", "Thanks"):
            agent.invoke({"messages": question})

    with mwkit.watch() as recorded:
        converse(recorded_agents.create_agent(script=[*PAYMENT_SCRIPT, "Bye."], tools=[pay]))
    with mwkit.replay(recorded, on_miss="reuse") as runs:
        converse(agents.create_agent(tools=[pay], system_prompt="Changed."))
    assert [run.reply for run in runs] == ["Paid.", "Bye."]
    overrides = {recorded[0].steps[2]: "Changed."}
    with pytest.raises(ValueError, match="inside a tool"):
        get_miss_message(recorded, agents.create_agent(), overrides=overrides)


def test_repeating_a_call_more_often_than_recorded_is_a_miss(recorded, agents):
    @lc.wrap_tool_call
    def call_twice(request, handler):
        handler(request)
        return handler(request)

    assert "as often as it was recorded" in get_miss_message(
        recorded, agents.create_agent(call_twice)
    )


def test_normalize_applies_to_both_sides(recorded_agents, agents):
    recorded = record_run(recorded_agents.create_agent(system_prompt="It is 09:00."))
    with mwkit.replay(recorded, normalize=lambda text: re.sub(r"\d\d:\d\d", "", text)) as runs:
        agents.create_agent(system_prompt="It is 17:30.").invoke(QUESTION)
    assert get_origins(runs[0]) == ["replayed"] * 3


def test_reuse_serves_the_recorded_position_as_stale(recorded, agents):
    with mwkit.replay(recorded, on_miss="reuse") as runs:
        agents.create_agent(system_prompt="Changed.").invoke(QUESTION)
    assert get_origins(runs[0]) == ["stale", "replayed", "stale"]
    assert (runs[0].reply, agents.real_call_count) == ("Paid.", 0)


def test_reuse_takes_the_position_within_the_same_turn(recorded_agents, agents):
    def converse(agent):
        for question in ("Pay 5", "Thanks"):
            agent.invoke({"messages": question}, {"configurable": {"thread_id": "1"}})

    @lc.before_model(can_jump_to=["end"])
    def stop_after_tool(state, runtime):
        return {"jump_to": "end"} if state["messages"][-1].type == "tool" else None

    script = [call("pay", amount=5), "Paid.", "Bye."]
    with mwkit.watch() as recorded:
        converse(recorded_agents.create_agent(script=script, checkpointer=InMemorySaver()))
    with mwkit.replay(recorded, on_miss="reuse") as runs:
        converse(agents.create_agent(stop_after_tool, checkpointer=InMemorySaver()))
    assert runs[1].reply == "Bye."


def test_miss_of_a_later_turn_alone_says_to_replay_the_earlier_turns(recorded_agents, agents):
    agent = recorded_agents.create_agent(script=["Hello.", "No."], checkpointer=InMemorySaver())
    with mwkit.watch() as runs:
        for question in ("Hi", "Pay 5"):
            agent.invoke({"messages": question}, {"configurable": {"thread_id": "1"}})
    assert "earlier turns" in get_miss_message(runs[1], agents.create_agent())
    assert "earlier turns" not in get_miss_message(runs[0], agents.create_agent())


def test_reuse_serves_no_result_of_another_tool_or_caller(recorded, agents):
    @lc.before_agent
    def screen_input(state, runtime):
        agents.create_model(["safe"]).invoke("Is it safe?")

    assert "screen_input" in get_miss_message(
        recorded, agents.create_agent(screen_input), on_miss="reuse"
    )
    agent = agents.create_agent(tools=[mwkit.tools.get_weather])
    overrides = {recorded.steps[0]: call("get_weather", city="Paris")}
    assert "get_weather" in get_miss_message(recorded, agent, on_miss="reuse", overrides=overrides)


def test_live_calls_the_model_and_never_a_matched_tool(recorded, agents):
    with mwkit.replay(recorded, on_miss="live", live_tools=True) as runs:
        agents.create_agent(system_prompt="Changed.").invoke(QUESTION)
    assert (get_origins(runs[0]), agents.payments) == (["live", "replayed", "live"], [])


def test_tool_miss_runs_live_only_with_live_tools(recorded, agents):
    agent = agents.create_agent(double_amount, script=["Paid 10."])
    assert "live_tools=True" in get_miss_message(recorded, agent, on_miss="live")
    assert agents.payments == []
    with mwkit.replay(recorded, on_miss="live", live_tools=True) as runs:
        agent.invoke(QUESTION)
    assert (runs[0].reply, agents.payments) == ("Paid 10.", [10])


def test_secret_label_is_not_sent_to_a_live_call(recorded_agents, agents, tmp_path):
    question = "Pay with " + "-".join(["sk", "proj", "4eC39HqLyjWDarjtT1zdp7dc8f3b2a91"])
    [recorded] = reload_runs(record_run(recorded_agents.create_agent(), question), tmp_path)
    with (
        pytest.raises(mwkit.ReplayMissError, match="placeholder"),
        mwkit.replay(recorded, on_miss="live"),
    ):
        agents.create_agent(system_prompt="Changed.").invoke(recorded.input)
    assert agents.real_call_count == 0


def test_override_forks_after_the_replayed_prefix(recorded, agents):
    overrides = {recorded.steps[1]: "Card declined."}
    message = get_miss_message(recorded, agents.create_agent(), overrides=overrides)
    assert all(text in message for text in ("Card declined.", "override", '"reuse"', '"live"'))
    with mwkit.replay(recorded, overrides=overrides, on_miss="live") as runs:
        agents.create_agent(script=["It failed."]).invoke(QUESTION)
    assert get_origins(runs[0]) == ["replayed", "overridden", "live"]
    assert agents.models[-1].requests[0].messages[-1].text == "Card declined."


def test_override_may_be_a_text_or_a_tool_message(recorded, agents):
    _, tool_step, last_step = recorded.steps
    overrides = {tool_step: ToolMessage("Declined.", tool_call_id="old"), last_step: "Sorry."}
    with mwkit.replay(recorded, overrides=overrides, on_miss="reuse"):
        _, request, result, reply = agents.create_agent().invoke(QUESTION)["messages"]
    assert (result.text, result.tool_call_id) == ("Declined.", request.tool_calls[0]["id"])
    assert reply.text == "Sorry."


def test_retry_after_an_overriding_exception_gets_the_recorded_result(recorded, agents):
    with mwkit.replay(recorded, overrides={recorded.steps[1]: TimeoutError()}) as runs:
        agents.create_agent(lc.ToolRetryMiddleware(initial_delay=0)).invoke(QUESTION)
    assert get_origins(runs[0]) == ["replayed", "overridden", "replayed", "replayed"]
    assert agents.payments == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"on_miss": "ignore"}, "on_miss must be"),
        ({"live_tools": True}, "requires"),
        ({"overrides": {1: "text"}}, "not a model or tool step"),
    ],
)
def test_invalid_option_is_refused(options, message, recorded):
    with pytest.raises(ValueError, match=message), mwkit.replay(recorded, **options):
        pass


def test_version_1_file_replays_and_names_what_it_lacks(agents):
    answered, failed = mwkit.load(Path(__file__).with_name("version_1.json"))
    with mwkit.replay(answered) as runs:
        agents.create_agent().invoke(answered.input)
    assert (runs[0].reply, agents.real_call_count) == ("Paid.", 0)
    assert "lacks the class and attributes of RateLimitError" in get_miss_message(
        failed, agents.create_agent()
    )
    with pytest.raises(ValueError, match="lacks its context"):
        _ = answered.context
