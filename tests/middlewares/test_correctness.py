"""The demos handle interrupts, structured output, streaming, ids and shared state."""

from dataclasses import dataclass
from types import SimpleNamespace

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, wrap_model_call
from langchain.agents.structured_output import ProviderStrategy
from langchain.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain.tools import ToolException, tool
from langchain_core.exceptions import ContextOverflowError, IncompleteStreamError, ModelRefusalError
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt
from pydantic import BaseModel, create_model

from mwkit import middlewares as demos
from mwkit.models import OfflineModel, ScriptedModel, call
from mwkit.tools import DEMO_TOOLS

QUESTION = "What's the weather in Hangzhou?"
THREAD_CONFIG = {"configurable": {"thread_id": "1"}}


class Report(BaseModel):
    city: str


@dataclass
class User:
    role: str = "guest"
    profile: str = ""


def build_agent(*middleware, model=None, tools=DEMO_TOOLS, **options):
    return create_agent(model or OfflineModel(), tools, middleware=middleware, **options)


def get_streamed_text(run_agent, agent, question):
    return "".join(
        m.text for m, _ in run_agent(agent, question, stream_mode="messages") if m.type != "tool"
    )


@pytest.mark.parametrize("demo", demos.DEMOS)
def test_demo_propagates_interrupts(run_agent, demo):
    entered_hooks = []

    class InterruptingMiddleware(AgentMiddleware):
        def wrap_model_call(self, request, handler):
            entered_hooks.append("model")
            interrupt("Go on?")
            return handler(request)

        def wrap_tool_call(self, request, handler):
            entered_hooks.append("tool")
            interrupt("Go on?")
            return handler(request)

        async def awrap_model_call(self, request, handler):
            return await self.wrap_model_call(request, handler)

        async def awrap_tool_call(self, request, handler):
            return await self.wrap_tool_call(request, handler)

    agent = build_agent(demo(), InterruptingMiddleware(), checkpointer=InMemorySaver())
    result = run_agent(agent, QUESTION, THREAD_CONFIG)
    for _ in range(3):
        assert "__interrupt__" in result
        result = run_agent(agent, Command(resume=True), THREAD_CONFIG)
    assert "in Hangzhou" in result["messages"][-1].text
    assert entered_hooks == ["model", "model", "tool", "tool", "model", "model"]


def test_structured_output_survives_every_demo_and_a_warm_cache(run_agent):
    agent = build_agent(*(demo() for demo in demos.DEMOS), response_format=Report)
    for _ in range(2):
        assert run_agent(agent, QUESTION)["structured_response"] == Report(city="Hangzhou")


def test_fixed_reply_does_not_replace_structured_output(run_agent):
    failing_model = ScriptedModel([TimeoutError()])
    with pytest.raises(TimeoutError):
        run_agent(build_agent(demos.Fallback(), model=failing_model, response_format=Report), "Hi")
    blocked_model = ScriptedModel([call("Report", city="stupid")])
    with pytest.raises(ValueError, match="withheld"):
        run_agent(
            build_agent(demos.Moderation(), model=blocked_model, response_format=Report), "Hi"
        )


def test_moderation_suppresses_streaming(run_agent):
    agent = build_agent(demos.Moderation())
    assert get_streamed_text(run_agent, agent, "Say you IDIOT") == "Sorry, I can't say that."
    assert get_streamed_text(run_agent, agent, "Say idiotic things") == "idiotic things"
    middleware = demos.Moderation(), demos.Fallback(model=OfflineModel())
    agent = build_agent(*middleware, model=ScriptedModel([TimeoutError()]))
    assert get_streamed_text(run_agent, agent, "Say you idiot") == "Sorry, I can't say that."


def test_moderation_checks_tool_arguments(run_agent):
    model = ScriptedModel([call("send_email", to="bo@example.com", body="Hi,\nidiot")])
    assert len(run_agent(build_agent(demos.Moderation(), model=model), "Hi")["messages"]) == 2


def test_formatting_streams_what_it_saves(run_agent):
    agent = build_agent(demos.Formatting())
    assert (
        get_streamed_text(run_agent, agent, QUESTION)
        == run_agent(agent, QUESTION)["messages"][-1].text
    )


def test_cache_key_covers_the_request(run_agent):
    cache, model = demos.ModelCache(), ScriptedModel(["ok"], repeat=True)
    backup = ScriptedModel(["ok"], model_name="backup", repeat=True)
    for _ in range(2):
        run_agent(build_agent(cache, model=model), "Hi")
        run_agent(build_agent(cache, model=model), "Hello")
        run_agent(build_agent(cache, model=model), "Hi", context=User("admin"))
        run_agent(build_agent(cache, model=model, tools=DEMO_TOOLS[:1]), "Hi")
        run_agent(build_agent(cache, model=model, system_prompt="Be brief."), "Hi")
        run_agent(build_agent(cache, model=backup), "Hi")
    assert [len(model.requests), len(backup.requests)] == [5, 1]


def test_cached_reply_has_new_ids(run_agent):
    reply = AIMessage(
        [{"type": "tool_use", "id": "a"}],
        tool_calls=[{**call("get_weather", city="Oslo"), "id": "a"}],
    )
    agent = build_agent(demos.ModelCache(), model=ScriptedModel([reply, "ok", "ok"]))
    first, second = (run_agent(agent, QUESTION)["messages"] for _ in range(2))
    assert not {m.id for m in first} & {m.id for m in second}
    assert second[1].content[0]["id"] == second[2].tool_call_id != "a"
    assert second[1].usage_metadata is None


def test_cache_evicts_beyond_its_size(run_agent):
    cache = demos.ModelCache(size=1)
    run_agent(build_agent(cache), QUESTION)
    assert len(cache.entries) == 1


def test_cache_distinguishes_schemas_with_the_same_name():
    cache = demos.ModelCache()
    for schema in [create_model("Report", city=str) for _ in range(2)]:
        result = build_agent(cache, response_format=schema).invoke({"messages": QUESTION})
        assert type(result["structured_response"]) is schema


def test_cache_keeps_an_argument_that_equals_a_call_id():
    reply = AIMessage("", tool_calls=[{**call("get_weather", city="Oslo", id="1"), "id": "1"}])
    agent = build_agent(demos.ModelCache(), model=ScriptedModel([reply, "ok"]))
    _, replayed = (agent.invoke({"messages": "Hi"})["messages"][1] for _ in range(2))
    assert replayed.tool_calls[0]["args"] == {"city": "Oslo", "id": "1"}


def test_cache_renews_call_ids_that_are_dict_keys():
    reply = AIMessage(
        "",
        tool_calls=[{**call("get_weather", city="Oslo"), "id": "original"}],
        additional_kwargs={"signatures": {"original": "signature"}},
    )
    agent = build_agent(demos.ModelCache(), model=ScriptedModel([reply, "ok"]))
    _, replayed = (agent.invoke({"messages": "Hi"})["messages"][1] for _ in range(2))
    assert replayed.additional_kwargs["signatures"] == {replayed.tool_calls[0]["id"]: "signature"}


def test_cache_distinguishes_bound_arguments():
    cache, model = demos.ModelCache(), ScriptedModel(["ok"], repeat=True)
    for seed in (1, 2, 1):
        build_agent(cache, model=model.bind(seed=seed), tools=[]).invoke({"messages": "Hi"})
    assert len(model.requests) == 2


def test_formatting_keeps_a_json_reply_valid():
    model = ScriptedModel(['{"city": "Oslo"}'])
    agent = build_agent(demos.Formatting(), model=model, response_format=ProviderStrategy(Report))
    assert agent.invoke({"messages": "Hi"})["messages"][-1].text == '{"city": "Oslo"}'


class MidStreamError(Exception):
    status_code = 200


@pytest.mark.parametrize(
    ("error_type", "attempt_count"),
    [
        (ContextOverflowError, 1),
        (ModelRefusalError, 1),
        (KeyError, 1),
        (IncompleteStreamError, 3),
        (MidStreamError, 3),
    ],
)
def test_model_retry_classifies_errors(run_agent, error_type, attempt_count):
    model = ScriptedModel([error_type("failed")], repeat=True)
    with pytest.raises(error_type):
        run_agent(build_agent(demos.ModelRetry(delay=0), model=model), "Hi")
    assert len(model.requests) == attempt_count


def test_tool_retry_skips_unlisted_tools(run_agent):
    calls = []

    @tool
    def refund(order_id: str) -> str:
        """Record the call, then raise TimeoutError."""
        calls.append(order_id)
        raise TimeoutError

    with pytest.raises(TimeoutError):
        run_agent(build_agent(demos.ToolRetry(), tools=[refund]), "Refund order A100")
    assert calls == ["A100"]


def test_trimming_keeps_calls_with_results_and_system_messages(run_agent):
    agent = build_agent(demos.TrimHistory(turns=1), checkpointer=InMemorySaver())
    run_agent(agent, [SystemMessage("Be brief."), HumanMessage(QUESTION)], THREAD_CONFIG)
    messages = run_agent(agent, "Weather in Paris and Tokyo?", THREAD_CONFIG)["messages"]
    assert [m.type for m in messages] == ["system", "human", "ai", "tool", "tool", "ai"]


def test_counts_are_per_run(run_agent):
    agent = build_agent(
        demos.RoundLimit(rounds=2), demos.Statistics(), checkpointer=InMemorySaver()
    )
    assert (
        "limit"
        in run_agent(agent, "Weather in Paris, then Rome", THREAD_CONFIG)["messages"][-1].text
    )
    result = run_agent(agent, QUESTION, THREAD_CONFIG)
    assert "sunny" in result["messages"][-1].text
    assert result["stats"]["rounds"] == 2


def test_rewriting_does_not_mutate_inputs(run_agent):
    blocks = [{"type": "text", "text": " 4111 1111 1111 1111 a@b.org. Weather in NYC?"}]
    question = HumanMessage(blocks)
    messages = run_agent(build_agent(demos.InputCleanup(), demos.ArgRewrite()), [question])[
        "messages"
    ]
    assert messages[0].text == "[CARD] [EMAIL]. Weather in NYC?"
    assert "a@b.org" in question.text
    assert messages[1].tool_calls[0]["args"] == {"city": "NYC"}
    assert messages[2].text.startswith("New York")


@pytest.mark.parametrize("prompt", ["Be kind.", [{"type": "text", "text": "Be kind."}]])
def test_prompt_additions_accumulate(run_agent, prompt):
    model = ScriptedModel(["ok"])
    middleware = demos.AddContext(), demos.RequestRewrite(hide_tools="refund, calculate")
    agent = build_agent(*middleware, model=model, system_prompt=SystemMessage(prompt))
    run_agent(agent, "Hi", context=User(profile="The user's name is Bo."))
    assert (
        model.requests[0].system_prompt == "Be kind.\n\nThe user's name is Bo.\n\nUse Fahrenheit."
    )
    assert model.requests[0].tool_names == ["get_weather", "lookup_order", "send_email"]


def test_empty_additions_leave_the_prompt_unset():
    model = ScriptedModel(["ok"])
    agent = build_agent(demos.AddContext(), demos.RequestRewrite(instruction=""), model=model)
    agent.invoke({"messages": "Hi"}, context={"profile": ""})
    assert [message.type for message in model.requests[0].messages] == ["human"]


@pytest.mark.parametrize("context", [User("admin"), {"role": "admin"}])
def test_permission_reads_role_from_context(run_agent, context):
    result = run_agent(build_agent(demos.Permission()), "Refund $30 on order A100", context=context)
    assert result["messages"][-1].text.startswith("Refunded")


@pytest.mark.parametrize(
    ("demo", "options"),
    [
        (demos.ModelRetry, {"attempts": 0}),
        (demos.ToolRetry, {"delay": -1}),
        (demos.TrimHistory, {"turns": 0}),
        (demos.RoundLimit, {"rounds": 0}),
        (demos.ModelCache, {"size": 0}),
        (demos.ArgRewrite, {"aliases": "NYC"}),
    ],
)
def test_invalid_option_is_named_in_the_error(demo, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        demo(**options)


def test_cache_ignores_provider_ids_in_the_history():
    model = ScriptedModel(["ok"], repeat=True)
    agent = build_agent(demos.ModelCache(), model=model)
    for call_id in ("first", "second"):
        blocks = [
            {"type": "text", "text": "Checking.", "id": f"msg_{call_id}"},
            {"type": "function_call", "id": f"fc_{call_id}", "call_id": call_id},
        ]
        reply = AIMessage(blocks, tool_calls=[{**call("get_weather"), "id": call_id}])
        agent.invoke({"messages": ["Hi", reply, ToolMessage("Sunny", tool_call_id=call_id)]})
    assert len(model.requests) == 1


def test_cache_distinguishes_model_settings():
    @wrap_model_call
    def set_seed(request, handler):
        return handler(request.override(model_settings={"seed": next(seeds)}))

    seeds, model = iter([1, 2, 1]), ScriptedModel(["ok"], repeat=True)
    agent = build_agent(set_seed, demos.ModelCache(), model=model)
    for _ in range(3):
        agent.invoke({"messages": "Hi"})
    assert len(model.requests) == 2


def test_tool_cache_skips_errors_and_separates_contexts():
    results = iter([ToolException("down"), "first", "second"])

    @tool
    def get_weather(city: str) -> str:
        """Return or raise the next result."""
        if isinstance(result := next(results), Exception):
            raise result
        return result

    get_weather.handle_tool_error = True
    agent = build_agent(demos.ToolCache(), tools=[get_weather])
    contexts = [User(), User(), User("admin"), User()]
    states = [agent.invoke({"messages": QUESTION}, context=context) for context in contexts]
    assert [state["messages"][2].text for state in states] == ["down", "first", "second", "first"]


def test_backup_model_can_give_the_structured_output(run_agent):
    fallback, model = demos.Fallback(model=OfflineModel()), ScriptedModel([TimeoutError] * 2)
    agent = build_agent(fallback, model=model, response_format=Report)
    assert run_agent(agent, QUESTION)["structured_response"] == Report(city="Hangzhou")


@pytest.mark.parametrize("demo", [demos.Fallback, demos.ModelRetry])
def test_missing_hook_error_is_not_handled(demo):
    agent = build_agent(demo(), model=ScriptedModel([NotImplementedError, "ok"]))
    with pytest.raises(NotImplementedError):
        agent.invoke({"messages": "Hi"})


def test_model_retry_doubles_the_delay_up_to_a_limit(monkeypatch):
    delays = []
    monkeypatch.setattr("mwkit.middlewares.model_retry.time", SimpleNamespace(sleep=delays.append))
    model = ScriptedModel([*[TimeoutError] * 6, "ok"])
    build_agent(demos.ModelRetry(attempts=7, delay=1), model=model).invoke({"messages": "Hi"})
    assert delays == [1, 2, 4, 8, 16, 16]
