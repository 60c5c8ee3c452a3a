import asyncio
import inspect
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy
import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import before_model
from langchain_core.caches import InMemoryCache
from langchain_core.decisions import BaseDecisionModel, ClassifierResponse
from langchain_core.language_models import BaseChatModel, FakeListLLM, FakeStreamingListLLM
from langchain_core.messages import AIMessage, AIMessageChunk, ToolMessage
from langchain_core.outputs import GenerationChunk
from langchain_core.rate_limiters import BaseRateLimiter
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, tool
from pydantic import BaseModel

from mwkit import instrumentation
from mwkit.instrumentation import interceptor
from mwkit.instrumentation.interceptor import CallKind, Response, intercept
from mwkit.models import ScriptedModel
from tests.instrumentation.support import State, build_agent, record_run


class StreamingLLM(FakeListLLM):
    def _stream(self, prompt, *args, **kwargs):
        for character in self._call(prompt):
            yield GenerationChunk(text=character)


def respond_with(value):
    return lambda call: Response(value)


async def collect_text(chunks):
    return "".join([str(getattr(chunk, "text", chunk)) async for chunk in chunks])


def run_in_thread(function):
    results = []
    thread = threading.Thread(target=lambda: results.append(function()))
    thread.start()
    thread.join()
    return results[0]


def run_in_pool(function):
    with ThreadPoolExecutor(1) as executor:
        return executor.submit(function).result()


CHAT_CALLS = {
    "invoke": lambda model: model.invoke("Hi").text,
    "ainvoke": lambda model: asyncio.run(model.ainvoke("Hi")).text,
    "bound": lambda model: model.bind(temperature=0).invoke("Hi", {"callbacks": []}).text,
    "batch": lambda model: model.batch(["Hi"])[0].text,
    "stream": lambda model: "".join(chunk.text for chunk in model.stream("Hi")),
    "astream": lambda model: asyncio.run(collect_text(model.astream("Hi"))),
    "unstreamed": lambda model: next(model.stream("Hi", stream=False)).text,
    "events": lambda model: str(model.stream_events("Hi", version="v3").text),
    "thread": lambda model: run_in_thread(lambda: model.invoke("Hi").text),
    "pool": lambda model: run_in_pool(lambda: model.invoke("Hi").text),
}


@pytest.mark.filterwarnings("ignore:.*beta")
@pytest.mark.parametrize("call_model", CHAT_CALLS.values(), ids=CHAT_CALLS)
def test_policy_sees_each_chat_model_call_once_and_can_replace_it(call_model):
    model, calls = ScriptedModel(["real"], repeat=True), []
    with intercept(calls.append):
        assert call_model(model) == "real"
        with intercept(respond_with(AIMessage("replaced"))):
            assert call_model(model) == "replaced"
    assert [(call.kind, call.target is model) for call in calls] == [(CallKind.CHAT_MODEL, True)]
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    "call_tool",
    [
        lambda target: target.invoke({"amount": 5}, {"callbacks": []}),
        lambda target: target.run({"amount": 5}),
        lambda target: asyncio.run(target.arun({"amount": 5})),
        lambda target: asyncio.run(target.ainvoke({"amount": 5})),
        lambda target: run_in_thread(lambda: target.invoke({"amount": 5})),
    ],
    ids=["invoke", "run", "arun", "ainvoke", "thread"],
)
def test_policy_sees_each_tool_call_once_and_can_replace_it(call_tool):
    class ChargeTool(BaseTool):
        name: str = "charge"
        description: str = "Charge a card."
        total: int = 0

        def _run(self, amount: int, config: RunnableConfig) -> str:
            self.total += amount
            return "charged"

    target, calls = ChargeTool(), []
    with intercept(calls.append):
        assert call_tool(target) == "charged"
    with intercept(respond_with("skipped")):
        assert call_tool(target) == "skipped"
    assert [call.kwargs["amount"] for call in calls] == [5]
    assert target.total == 5


def test_response_for_a_tool_with_an_artifact_is_returned_whole():
    @tool(response_format="content_and_artifact")
    def search() -> tuple[str, list[int]]:
        """Search."""
        return "real", [1]

    message = ToolMessage("replaced", artifact=[2], tool_call_id="1")
    with intercept(respond_with(message)):
        assert search.invoke({"type": "tool_call", "name": "s", "args": {}, "id": "1"}) == message


@pytest.mark.parametrize("name", ["invoke", "ainvoke", "stream", "astream"])
def test_base_exception_of_a_policy_reaches_the_caller(name):
    class Aborted(BaseException):
        pass

    def abort(call):
        raise Aborted

    with intercept(abort), pytest.raises(Aborted):
        CHAT_CALLS[name](ScriptedModel([]))


def test_response_bypasses_the_llm_cache():
    model = ScriptedModel(["real"], cache=InMemoryCache())
    with intercept(respond_with(AIMessage("replaced"))):
        assert model.invoke("Hi").text == "replaced"
    assert model.invoke("Hi").text == "real"
    with intercept(respond_with(AIMessage("replaced"))):
        assert model.invoke("Hi").text == "replaced"


def test_response_reaches_the_message_stream_once_and_the_state_unchanged():
    invalid_call = {"name": "f", "args": '{"a": 1', "id": "1", "error": "bad JSON"}
    reply = AIMessage("replaced", invalid_tool_calls=[invalid_call])
    agent = create_agent(ScriptedModel([]))
    with intercept(respond_with(reply)):
        parts = list(agent.stream({"messages": "Hi"}, stream_mode=["messages", "values"]))
    chunks = [value[0] for mode, value in parts if mode == "messages"]
    assert [(type(chunk), chunk.text) for chunk in chunks] == [(AIMessageChunk, "replaced")]
    assert parts[-1][1]["messages"][-1] == reply.model_copy(update={"id": chunks[0].id})


@pytest.mark.parametrize("model_class", [FakeListLLM, FakeStreamingListLLM, StreamingLLM])
def test_policy_replaces_llm_calls(model_class):
    model = model_class(responses=["real", "second"])
    with intercept(respond_with(["replaced"])):
        assert model.invoke("Hi") == asyncio.run(model.ainvoke("Hi")) == "replaced"
        assert "".join(model.stream("Hi")) == "replaced"
    with intercept(lambda call: None):
        assert [model.invoke("Hi"), model.invoke("Hi")] == ["real", "second"]


def test_policy_replaces_decision_model_calls():
    class Judge(BaseDecisionModel):
        _provider = "test"

        def _classify(self, state, questions):
            return ClassifierResponse(model="real", answers={})

    judge, request = Judge(model="judge"), {"state": "text", "questions": {}}
    with intercept(respond_with(ClassifierResponse(model="replaced", answers={}))):
        assert judge.invoke(request).model == "replaced"
        assert asyncio.run(judge.ainvoke(request)).model == "replaced"
    assert judge.invoke(request).model == "real"


def test_policy_sees_token_counts_of_a_class_defined_later():
    calls = []
    with intercept(calls.append):

        class CountingModel(ScriptedModel):
            def get_num_tokens(self, text):
                return 7

            def get_num_tokens_from_messages(self, messages, tools=None):
                return sum(self.get_num_tokens(message) for message in messages)

        model = CountingModel([])
        assert model.get_num_tokens_from_messages(["a", "b"]) == 14
    with intercept(respond_with(3)):
        assert model.get_num_tokens("a") == 3
    assert [call.kind for call in calls] == [CallKind.TOKEN_COUNT]


def test_patched_methods_keep_their_kind_and_uninstall_restores_them():
    instrumentation.uninstall()
    originals = dict(vars(BaseChatModel)), dict(vars(BaseTool))
    interceptor.install()
    assert inspect.isgeneratorfunction(BaseChatModel.stream)
    assert inspect.isasyncgenfunction(BaseChatModel.astream)
    assert inspect.iscoroutinefunction(BaseTool.arun)
    assert BaseTool.run is not originals[1]["run"]
    instrumentation.uninstall()
    instrumentation.install()
    assert (dict(vars(BaseChatModel)), dict(vars(BaseTool))) == originals


def test_token_count_of_a_mixin_is_intercepted_and_its_subclass_hook_runs():
    interceptor.install()
    subclasses = []

    class CountingMixin(BaseModel):
        @classmethod
        def __pydantic_init_subclass__(cls, **kwargs):
            subclasses.append(cls)

        def get_num_tokens(self, text):
            return 7

    class MixinFirst(CountingMixin, ScriptedModel):
        pass

    class MixinLast(ScriptedModel, CountingMixin):
        pass

    assert subclasses == [MixinFirst, MixinLast]
    with intercept(respond_with(3)):
        assert MixinFirst([]).get_num_tokens("a") == 3


def test_recording_a_token_count_does_not_evaluate_its_arguments():
    class CountingModel(ScriptedModel):
        def get_num_tokens_from_messages(self, messages, tools=None, weights=None):
            return len(list(tools))

    @before_model(state_schema=State)
    def count_tokens(state, runtime):
        options = {"tools": iter("ab"), "weights": numpy.ones(2)}
        return {"value": CountingModel([]).get_num_tokens_from_messages([], **options)}

    run = record_run(build_agent(count_tokens))
    assert run.trace.store.get_field(run.trace.final, "value") == 2


def test_response_for_an_llm_is_not_cached():
    model = FakeListLLM(responses=["real"], cache=InMemoryCache())
    with intercept(respond_with(["replaced"])):
        assert model.invoke("Hi") == "replaced"
    assert model.invoke("Hi") == "real"


def test_response_does_not_wait_for_the_rate_limiter():
    rate_limiter = Mock(BaseRateLimiter)
    with intercept(respond_with(AIMessage("replaced"))):
        assert ScriptedModel([], rate_limiter=rate_limiter).invoke("Hi").text == "replaced"
    assert rate_limiter.mock_calls == []


@pytest.mark.parametrize("name", ["invoke", "ainvoke", "stream", "astream"])
def test_llm_call_of_a_hook_is_a_step_with_its_text(name):
    model = StreamingLLM(responses=["real"])

    @before_model
    def call_llm(state, runtime):
        result = getattr(model, name)("Hi")
        if name.startswith("a"):
            asyncio.run(collect_text(result) if "stream" in name else result)
        else:
            list(result)

    run = record_run(build_agent(call_llm))
    [step], store = run.steps[0].inner, run.trace.store
    assert store.get_field(step.request, "input") == [["Hi"]]
    assert store.get_field(step.result, "(value)") == ["real"]
