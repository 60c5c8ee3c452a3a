import pytest
from deepagents import create_deep_agent
from deepagents.backends import FilesystemBackend
from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ShellToolMiddleware,
    before_agent,
    dynamic_prompt,
    wrap_model_call,
)
from langchain.messages import AIMessage, HumanMessage
from langchain.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_config
from langgraph.types import Command

import mwkit
from mwkit import Playground, ScriptedModel, chat_model
from mwkit.middlewares import ArgRewrite, Logging, ToolRetry

cities = []


@tool
def get_weather(city: str) -> str:
    """Get the weather in a city."""
    cities.append(city)
    return f"{city}: Sunny, 20°C"


def record_runs(agent, *inputs, **options):
    with mwkit.watch() as runs:
        for value in inputs:
            agent.invoke({"messages": value} if isinstance(value, str) else value, **options)
    cities.clear()
    return runs


def get_origins(run):
    return [step.origin for step in run.steps if step.hook in ("model", "tool")]


def test_changes_rerun_at_once_and_are_compared_with_the_recording(tmp_path):
    agent = create_agent(chat_model(), [get_weather], middleware=[Logging(), ToolRetry()])
    record_runs(agent, "Weather in Oslo?").save(tmp_path / "run.json")
    playground = Playground(agent, replay=tmp_path / "run.json")
    recorded = playground.comparison.before
    assert playground.comparison.differences == []
    playground.toggle("Logging")
    playground.inject("tool fails once")
    assert playground.comparison.before is recorded
    assert get_origins(playground.latest) == ["replayed", None, "replayed", "replayed"]
    assert (playground.latest.reply, cities) == (recorded.reply, [])


def test_miss_goes_live_only_on_request_and_until_the_next_change():
    agent = create_agent(chat_model(), [get_weather], middleware=[ArgRewrite()])
    playground = Playground(agent, replay=record_runs(agent, "Weather in Peking?"))
    playground.toggle("ArgRewrite")
    assert "lacks this call of the tool" in playground.problem
    assert get_origins(playground.run(on_miss="reuse"))[1] == "stale"
    playground.run(on_miss="live")
    assert (playground._panel["miss"]["isTool"], cities) == (True, [])
    playground.run(on_miss="live", live_tools=True)
    playground.use_async()
    assert (playground.latest.outcome, cities) == ("failed", ["Peking"])


def test_conversation_with_context_and_a_pause_is_replayed_and_copied_as_code():
    @dynamic_prompt
    def describe_user(request):
        return f"{request.runtime.context['name']} {get_config()['configurable']['thread_id']}"

    stack = [describe_user, HumanInTheLoopMiddleware({"get_weather": True})]
    agent = create_agent(
        chat_model(), [get_weather], middleware=stack, checkpointer=InMemorySaver()
    )
    approval = Command(resume={"decisions": [{"type": "approve"}]})
    options = {"config": {"configurable": {"thread_id": "t7"}}, "context": {"name": "Ada"}}
    runs = record_runs(agent, "Hello", "Weather in Oslo?", approval, **options)
    playground = Playground(agent, replay=runs)
    playground.approve()
    assert playground.replies == [runs[0].reply, runs[2].reply]
    assert playground.comparison.before is runs[2]
    with mwkit.watch() as copied_runs:
        exec(playground.code(), {**globals(), **locals()})
    assert (str(copied_runs[-1]), cities) == (str(playground.latest), [])
    with pytest.raises(ValueError, match="starts with a resumed run"):
        Playground(agent, replay=runs[2])


def test_recording_may_exceed_the_default_round_limit():
    model = ScriptedModel([*[ScriptedModel.call("get_weather", city="Oslo")] * 30, "Done."])
    agent = create_agent(model, [get_weather])
    assert Playground(agent, replay=record_runs(agent, "Hello")).latest.reply == "Done."


def test_file_backend_waits_for_run(tmp_path):
    agent = create_deep_agent(chat_model())
    runs = record_runs(agent, "Hello")
    assert Playground(agent, replay=runs).latest.reply == runs[0].reply
    agent = create_deep_agent(chat_model(), backend=FilesystemBackend(tmp_path, virtual_mode=True))
    playground = Playground(agent, replay=runs)
    assert (playground.latest, playground.cost) == (None, "a shell or a file backend")


def test_shell_middleware_waits_for_run():
    runs = record_runs(create_agent(chat_model()), "Hello")
    assert Playground([ShellToolMiddleware()], replay=runs).cost == "a shell or a file backend"


def test_miss_that_a_hook_catches_is_reported():
    @wrap_model_call
    def catch_everything(request, handler):
        try:
            return handler(request.override(messages=[HumanMessage("Changed")]))
        except BaseException:
            return AIMessage("Caught.")

    agent = create_agent(chat_model())
    playground = Playground(agent, replay=record_runs(agent, "Hello"))
    playground.add(catch_everything)
    assert "lacks this call of the model" in playground.problem


def test_live_replay_waits_for_run_and_is_copied_as_code():
    agent = create_agent(chat_model(), [get_weather])
    playground = Playground(agent, replay=record_runs(agent, "Hello"))
    playground.run(on_miss="live", live_tools=True)
    playground.follow_up("Thanks")
    assert (playground.latest, playground.cost) == (None, "your own tools")
    assert 'on_miss="live"' in playground.code()


def test_separate_conversations_are_replayed_separately():
    agent = create_agent(chat_model())
    runs = record_runs(agent, "My name is Ada.", "What is my name?")
    assert Playground(agent, replay=runs).replies == [run.reply for run in runs]


def test_recorded_history_is_kept_for_the_same_question_and_under_a_fault():
    agent = create_agent(chat_model())
    history = [("user", "My name is Ada."), ("ai", "Hi."), ("user", "What is my name?")]
    playground = Playground(agent, replay=record_runs(agent, {"messages": history}))
    playground.ask("What is my name?")
    assert playground.latest.reply == "Your name is Ada."
    playground.inject("input holds personal data")
    first, _, question = playground.latest.steps[0].messages
    assert (first.text, "ada@example.com" in question.text) == ("My name is Ada.", True)


def test_passed_context_replaces_the_recorded_one():
    @before_agent
    def print_name(state, runtime):
        print(runtime.context["name"])

    agent = create_agent(chat_model(), middleware=[print_name])
    runs = record_runs(agent, "Hello", context={"name": "Ada"})
    assert Playground(agent, replay=runs, context={"name": "Bo"}).printed == "Bo\n"
