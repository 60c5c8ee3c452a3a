import datetime
import enum
import json
import sys
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from pathlib import PurePosixPath
from types import SimpleNamespace
from typing import Annotated, NotRequired
from uuid import uuid4

import pytest
from deepagents import create_deep_agent
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain.agents import AgentState, create_agent
from langchain.agents import middleware as lc
from langchain.tools import ToolRuntime, tool
from langchain_core.decisions import BaseDecisionModel, ClassifierResponse, Noul
from langchain_core.language_models import FakeListLLM
from langchain_core.messages import AIMessage, RemoveMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import ParentCommand
from langgraph.graph import MessagesState, StateGraph
from langgraph.types import Command, interrupt
from pydantic import BaseModel

import mwkit
from mwkit.middlewares import DEMOS
from mwkit.models import ScriptedModel, call
from tests.replaying.support import (
    CALL_STYLES,
    AgentFactory,
    assert_no_difference,
    get_origins,
    record_run,
    reload_runs,
)

THREAD = {"configurable": {"thread_id": "1"}}


@pytest.mark.parametrize(
    ("record_style", "replay_style"),
    [("invoke", "astream"), ("stream", "ainvoke"), ("ainvoke", "stream"), ("astream", "invoke")],
)
def test_replay_serves_every_call(record_style, replay_style, recorded_agents, agents, tmp_path):
    [recorded] = reload_runs(
        record_run(recorded_agents.create_agent(), style=record_style), tmp_path
    )
    with mwkit.replay(tmp_path / "recording.json") as runs:
        CALL_STYLES[replay_style](agents.create_agent(script=[]), recorded.input)
    assert (runs[0].reply, agents.real_call_count) == ("Paid.", 0)
    assert get_origins(runs[0]) == ["replayed"] * 3
    assert_no_difference(recorded, runs[0])


def test_identical_parallel_and_repeated_calls_keep_their_own_results(recorded_agents, agents):
    script = [[call("pay", amount=1)] * 6, call("pay", amount=1), "Done."]
    with mwkit.watch() as recorded:
        expected = recorded_agents.create_agent(script=script).invoke({"messages": "Pay"})
    with mwkit.replay(recorded):
        actual = agents.create_agent().invoke({"messages": "Pay"})
    assert [m.text for m in actual["messages"]] == [m.text for m in expected["messages"]]


class RateLimitError(ConnectionError):
    def __init__(self, *, status_code):
        super().__init__()
        self.status_code = status_code

    def __str__(self):
        return f"status {self._get_code()}"

    def _get_code(self):
        return self.status_code


def test_exception_keeps_its_class_and_attributes(recorded_agents, agents, tmp_path):
    def create_retry():
        return lc.ModelRetryMiddleware(retry_on=lambda e: e.status_code == 429, initial_delay=0)

    script = [RateLimitError(status_code=429), RateLimitError(status_code=401)]
    recorded = reload_runs(
        record_run(recorded_agents.create_agent(create_retry(), script=script)), tmp_path
    )
    with mwkit.replay(recorded) as runs, pytest.raises(RateLimitError, match="status 401"):
        agents.create_agent(create_retry()).invoke({"messages": "Pay 5"})
    assert_no_difference(recorded[0], runs[0])


def test_exception_of_an_unimported_class_keeps_its_name_and_bases(
    recorded_agents, agents, tmp_path
):
    reload_runs(
        record_run(recorded_agents.create_agent(script=[RateLimitError(status_code=1)])), tmp_path
    )
    path = tmp_path / "recording.json"
    path.write_text(path.read_text().replace(f"{__name__}.RateLimitError", "this.RateLimitError"))
    with mwkit.replay(path), pytest.raises(ConnectionError, match="status 1") as raised:
        agents.create_agent().invoke({"messages": "Pay 5"})
    assert (raised.type.__name__, raised.value.status_code) == ("RateLimitError", 1)
    assert "this" not in sys.modules


class Receipt(BaseModel):
    total: Decimal


def test_structured_output_is_parsed_again(recorded_agents, agents):
    script = [call("Receipt", total=5)]
    recorded = record_run(recorded_agents.create_agent(script=script, response_format=Receipt))
    with mwkit.replay(recorded):
        result = agents.create_agent(response_format=Receipt).invoke(recorded.input)
    assert result["structured_response"] == Receipt(total=5)


class Tier(enum.Enum):
    GOLD = 1


@dataclass(frozen=True)
class Account:
    tier: Tier
    opened: datetime.datetime
    receipts: dict[int, tuple[Receipt, ...]]
    tags: set[str]


ACCOUNT = Account(
    Tier.GOLD,
    datetime.datetime(2026, 1, 2, tzinfo=datetime.UTC),
    {7: (Receipt(total="1.50"),)},
    {"a"},
)


class AccountState(AgentState):
    account: NotRequired[object]
    log: Annotated[list, lambda old, new: old + new]


@pytest.mark.parametrize("as_list", [False, True])
def test_command_restores_typed_state_and_this_runs_ids(as_list, recorded_agents, agents, tmp_path):
    @tool
    def pay(amount: int, runtime: ToolRuntime) -> Command:
        """Pay."""
        runtime.stream_writer({"paid": amount})
        removal = RemoveMessage(runtime.state["messages"][0].id)
        result = ToolMessage("ok", artifact=ACCOUNT, tool_call_id=runtime.tool_call_id)
        command = Command(update={"account": ACCOUNT, "log": [1], "messages": [removal, result]})
        return [command, Command(update={"log": [2]})] if as_list else command

    options = {"tools": [pay], "state_schema": AccountState}
    recorded = reload_runs(
        record_run(recorded_agents.create_agent(**options), ["Hi", "Pay"]), tmp_path
    )
    with mwkit.replay(recorded) as runs:
        stream = agents.create_agent(**options).stream(
            {"messages": ["Hi", "Pay"]}, stream_mode=["custom", "values"]
        )
        parts = list(stream)
    state = parts[-1][1]
    assert ("custom", {"paid": 5}) in parts
    assert (state["account"], state["log"]) == (ACCOUNT, [1, 2] if as_list else [1])
    assert (state["messages"][0].text, state["messages"][2].artifact) == ("Pay", ACCOUNT)
    assert_no_difference(recorded[0], runs[0])


def create_returning_tool(artifact):
    @tool(response_format="content_and_artifact")
    def pay(amount: int) -> tuple:
        """Pay."""
        return "ok", artifact

    return pay


@pytest.mark.parametrize(
    "artifact",
    [
        SimpleNamespace(total=2**70, rate=float("inf")),
        {"text": 1, 2: frozenset([3])},
        [uuid4(), PurePosixPath("/a"), datetime.timezone(datetime.timedelta(hours=8))],
    ],
    ids=["numbers", "keys", "constructor_calls"],
)
def test_artifact_keeps_its_types(artifact, recorded_agents, agents):
    recorded = record_run(recorded_agents.create_agent(tools=[create_returning_tool(artifact)]))
    with mwkit.replay(recorded):
        state = agents.create_agent(tools=[create_returning_tool(None)]).invoke(recorded.input)
    assert state["messages"][2].artifact == artifact


class Connection:
    def __init__(self):
        self.host = "db"

    def __del__(self):
        pass


@pytest.mark.parametrize(
    ("artifact", "cause"),
    [
        ({"pdf": b"%PDF"}, "message.artifact.pdf is a builtins.bytes"),
        (Connection(), "artifact is a .*Connection"),
        (list(range(50_001)), "cut at a size limit"),
    ],
    ids=["bytes", "finalizer", "limit"],
)
def test_result_that_cannot_be_restored_is_an_error(artifact, cause, recorded_agents, agents):
    tools = [create_returning_tool(artifact)]
    recorded = record_run(recorded_agents.create_agent(tools=tools))
    with pytest.raises(mwkit.ReplayMissError, match=cause), mwkit.replay(recorded):
        agents.create_agent(tools=tools).invoke(recorded.input)


def test_cancelled_call_is_an_error(recorded_agents, agents):
    with mwkit.watch() as recorded, pytest.raises(KeyboardInterrupt):
        recorded_agents.create_agent(script=[KeyboardInterrupt()]).invoke({"messages": "Pay"})
    with pytest.raises(mwkit.ReplayMissError, match="was cancelled"), mwkit.replay(recorded):
        agents.create_agent().invoke({"messages": "Pay"})


@pytest.mark.parametrize("is_raised", [False, True])
def test_handoff_to_the_parent_graph_is_repeated(is_raised, recorded_agents, agents):
    @tool
    def pay(amount: int) -> Command:
        """Pay."""
        command = Command(goto="billing", graph=Command.PARENT)
        if is_raised:
            raise ParentCommand(command)
        return command

    def run_graph(factory):
        graph = StateGraph(MessagesState).add_node("agent", factory.create_agent(tools=[pay]))
        graph.add_node("billing", lambda _: {"messages": "Billed."}).set_entry_point("agent")
        return graph.compile().invoke({"messages": "Pay 5"})["messages"][-1].text

    with mwkit.watch() as recorded:
        run_graph(recorded_agents)
    with mwkit.replay(recorded):
        assert (run_graph(agents), agents.real_call_count) == ("Billed.", 0)


def test_arguments_are_ready_to_pass_to_invoke(recorded_agents, tmp_path):
    agent = recorded_agents.create_agent(state_schema=AccountState, context_schema=Account)
    config = {"tags": ["nightly"], "configurable": {"user": "ada"}}
    with mwkit.watch() as runs:
        agent.invoke({"messages": "Pay 5", "account": ACCOUNT}, config, context=ACCOUNT)
    [run] = reload_runs(runs, tmp_path)
    assert [message.text for message in run.input["messages"]] == ["Pay 5"]
    assert (run.input["account"], run.config, run.context) == (ACCOUNT, config, ACCOUNT)

    path = tmp_path / "recording.json"
    path.write_text(path.read_text().replace(f"{__name__}.Tier", "billing.Tier"))
    [run] = mwkit.load(path)
    assert run.config == config
    with pytest.raises(ValueError, match=r"context.tier is a billing.Tier.*not imported"):
        _ = run.context


def test_calls_that_hooks_make_are_served(tmp_path):
    real_calls = []

    class Judge(BaseDecisionModel):
        _provider = "test"

        def _classify(self, state, questions):
            real_calls.append("judge")
            return ClassifierResponse(
                model="judge", answers={"safe": {"type": "noul", "noul": 0.25}}
            )

    class CountingModel(ScriptedModel):
        def get_num_tokens_from_messages(self, messages, tools=None):
            real_calls.append("count")
            return 42

    @tool
    def look_up(key: str) -> dict:
        """Look up a key."""
        real_calls.append("tool")
        return {"value": (1, 2)}

    def run_agent(text):
        @lc.after_agent
        def review(state, runtime):
            request = {"state": "x", "questions": {"safe": Noul(instructions="Is it safe?")}}
            values = [
                Judge(model="judge").invoke(request).nouls["safe"].noul,
                CountingModel([]).get_num_tokens_from_messages(state["messages"]),
                look_up.run({"key": "a"}),
                FakeListLLM(responses=[text]).invoke("Summarize"),
                "".join(chunk.text for chunk in ScriptedModel([text]).stream("Rate")),
            ]
            return {"messages": [AIMessage(repr(values))]}

        create_agent(ScriptedModel([text]), middleware=[review]).invoke({"messages": "Hi"})

    with mwkit.watch() as recorded:
        run_agent("real")
    with mwkit.replay(reload_runs(recorded, tmp_path)) as runs:
        run_agent("not served")
    assert runs[0].reply == "[0.25, 42, {'value': (1, 2)}, 'real', 'real']"
    assert real_calls == ["judge", "count", "tool"]


def test_deep_agent_matches_and_keeps_its_files(recorded_agents, agents, tmp_path):
    script = [
        call("write_file", file_path="/notes.txt", content="hello"),
        call("task", description="Research", subagent_type="general-purpose"),
        "The sub-agent's report.",
        "Done.",
    ]
    question = "one line of a log\n" * 15_000  # It is offloaded to a file with a random name.
    recorded = reload_runs(
        record_run(create_deep_agent(recorded_agents.create_model(script)), question), tmp_path
    )
    with mwkit.replay(recorded) as runs:
        state = create_deep_agent(agents.create_model([])).invoke(recorded[0].input)
    assert state["files"]["/notes.txt"]["content"] == "hello"
    assert (runs[0].reply, agents.real_call_count) == ("Done.", 0)
    assert [step.name for step in runs[0].steps if step.hook == "tool"] == ["write_file", "task"]


def test_conversation_with_an_approval_replays_from_its_arguments(
    recorded_agents, agents, tmp_path
):
    def create(factory):
        approval = lc.HumanInTheLoopMiddleware({"pay": True})
        script = [call("pay", amount=5), "Paid.", "Bye."]
        return factory.create_agent(approval, script=script, checkpointer=InMemorySaver())

    agent = create(recorded_agents)
    with mwkit.watch() as recorded:
        agent.invoke({"messages": "Pay 5"}, THREAD)
        agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), THREAD)
        agent.invoke({"messages": "Thanks"}, THREAD)
    recorded, agent = reload_runs(recorded, tmp_path), create(agents)
    with mwkit.replay(recorded) as runs:
        for run in recorded:
            agent.invoke(run.input, run.config, context=run.context)
    assert ([run.reply for run in runs], agents.real_call_count) == ([None, "Paid.", "Bye."], 0)


def test_tool_that_paused_pauses_again_and_requires_the_same_answer(recorded_agents, agents):
    @tool
    def pay(amount: int) -> str:
        """Pay."""
        return f"{interrupt({'confirm': amount})}, {interrupt('Sure?')}"

    def converse(factory, answer):
        agent = factory.create_agent(tools=[pay], checkpointer=InMemorySaver())
        inputs = [{"messages": "Pay 5"}, Command(resume=answer), Command(resume="sure")]
        results = [agent.invoke(value, THREAD) for value in inputs]
        return [result["__interrupt__"][0].value for result in results[:2]], results[2]["messages"][
            2
        ].text

    with mwkit.watch() as recorded:
        converse(recorded_agents, "yes")
    with mwkit.replay(recorded):
        assert converse(agents, "yes") == ([{"confirm": 5}, "Sure?"], "yes, sure")
    with (
        pytest.raises(mwkit.ReplayMissError, match="resumed with another value"),
        mwkit.replay(recorded),
    ):
        converse(agents, "no")


def test_ids_in_content_blocks_do_not_count(recorded_agents, agents):
    def create_history():
        call_id = uuid4().hex
        block = {"type": "tool_use", "id": call_id, "name": "pay", "input": {}}
        request = AIMessage([block], tool_calls=[{"id": call_id, "name": "pay", "args": {}}])
        return ["Pay", request, ToolMessage("ok", tool_call_id=call_id)]

    recorded = record_run(recorded_agents.create_agent(script=["Paid."]), create_history())
    with mwkit.replay(recorded) as runs:
        agents.create_agent().invoke({"messages": create_history()})
    assert get_origins(runs[0]) == ["replayed"]


API_KEY = "-".join(["sk", "proj", "4eC39HqLyjWDarjtT1zdp7dc8f3b2a91"])


@pytest.mark.parametrize("is_loaded", [False, True])
@pytest.mark.parametrize("uses_recorded_input", [False, True])
def test_request_with_a_secret_matches_its_masked_recording(
    is_loaded, uses_recorded_input, recorded_agents, agents, tmp_path
):
    question, options = f"Pay with {API_KEY}.", {"system_prompt": 'password = "open the door 42"'}
    recorded = record_run(recorded_agents.create_agent(**options), question)
    if is_loaded:
        [recorded] = reload_runs(recorded, tmp_path)
        assert API_KEY not in json.dumps((tmp_path / "recording.json").read_text())
    with mwkit.replay(recorded) as runs:
        agents.create_agent(**options).invoke(
            recorded.input if uses_recorded_input else {"messages": question}
        )
    assert runs[0].reply == "Paid."
    with pytest.raises(mwkit.ReplayMissError) as raised, mwkit.replay(recorded):
        agents.create_agent(**options).invoke({"messages": f"Pay with {API_KEY} twice."})
    assert "twice" in str(raised.value)
    assert API_KEY[:20] not in str(raised.value)


SCRIPT_ENTRIES = st.sampled_from(
    [
        call("pay", amount=1),
        [call("pay", amount=1), call("pay", amount=2)],
        call("pay"),
        call("absent"),
        TimeoutError("slow"),
    ]
)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    stack=st.lists(st.sampled_from(DEMOS), unique=True, max_size=6),
    script=st.lists(SCRIPT_ENTRIES, max_size=4),
    styles=st.tuples(*[st.sampled_from(list(CALL_STYLES))] * 2),
)
def test_unchanged_agent_replays_without_a_difference_or_a_real_call(stack, script, styles):
    recorded_agents, agents = AgentFactory(), AgentFactory()
    agent = recorded_agents.create_agent(*(demo() for demo in stack), script=[*script, "Done."])
    recorded = record_run(agent, style=styles[0])
    with mwkit.replay(recorded) as runs, suppress(TimeoutError):
        CALL_STYLES[styles[1]](agents.create_agent(*(demo() for demo in stack)), recorded.input)
    assert agents.real_call_count == 0
    assert_no_difference(recorded, runs[0])
