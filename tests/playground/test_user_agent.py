import copy
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest
from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    ModelFallbackMiddleware,
    before_agent,
    dynamic_prompt,
    wrap_tool_call,
)
from langchain.tools import tool
from langgraph.cache.memory import InMemoryCache
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_config
from langgraph.store.memory import InMemoryStore

import mwkit
from mwkit import Playground, chat_model
from mwkit.models import OfflineModel
from mwkit.playground.copy_on_write_store import CopyOnWriteStore
from mwkit.tools import get_weather
from tests.support.provider import start_provider_server


class CallCounter(AgentMiddleware):
    calls = 0

    def before_model(self, state, runtime):
        self.calls += 1


@pytest.fixture
def provider(monkeypatch):
    with start_provider_server() as server:
        for name, value in server.get_environment("deepseek").items():
            monkeypatch.setenv(name, value)
        yield server


def test_original_agent_store_and_checkpointer_are_unchanged():
    @before_agent
    def count_visit(state, runtime):
        item = runtime.store.get(("users",), "ada")
        item.value["visits"] += 1
        runtime.store.put(("users",), "ada", item.value)
        print(runtime.store.get(("users",), "ada").value)

    store, saver, counter = InMemoryStore(), InMemorySaver(), CallCounter()
    store.put(("users",), "ada", {"visits": 7})
    agent = create_agent(
        chat_model(),
        [get_weather],
        middleware=[count_visit, counter],
        store=store,
        checkpointer=saver,
    )
    playground = Playground(agent)
    playground.toggle("CallCounter", "before_model")
    playground.inject("tool always fails")
    assert (playground.printed, counter.calls) == ("{'visits': 8}\n", 2)
    assert (store.get(("users",), "ada").value, list(saver.list(None))) == ({"visits": 7}, [])
    result = agent.invoke({"messages": "Weather in Paris?"}, {"configurable": {"thread_id": "1"}})
    assert ("17°C" in result["messages"][-1].text, counter.calls) == (True, 4)


def test_copy_on_write_store_behaves_like_a_copy():
    original = InMemoryStore()
    for key in "abc":
        original.put(("old",), key, {"is": key})
    copied, overlay = copy.deepcopy(original), CopyOnWriteStore(original)

    def get_contents(store):
        items = sorted((item.namespace, item.key, item.value["is"]) for item in store.search(()))
        return items, store.list_namespaces(), store.get(("old",), "a") is None

    before = get_contents(original)
    for store in (copied, overlay):
        store.delete(("old",), "a")
        store.put(("old",), "b", {"is": "changed"})
        store.put(("new",), "d", {"is": "d"})
    assert (get_contents(overlay), get_contents(original)) == (get_contents(copied), before)
    assert len(overlay.search(("old",), limit=1, offset=1)) == 1


def test_bound_config_and_context_reach_the_hooks():
    @dataclass
    class User:
        name: str

    @dynamic_prompt
    def print_settings(request):
        config = get_config()
        print(
            request.runtime.context.name,
            config["configurable"]["plan"],
            config["configurable"]["region"],
            config["recursion_limit"],
        )
        return "Hi"

    agent = create_agent(chat_model(), middleware=[print_settings], context_schema=User)
    bound = agent.with_config(configurable={"plan": "gold"}, recursion_limit=9)
    config = {"configurable": {"region": "eu"}}
    assert Playground(bound, context=User("Ada"), config=config).printed == "Ada gold eu 9\n"


def test_deep_agent_can_be_toggled_and_copied_as_code():
    playground = Playground(create_deep_agent(chat_model(), [get_weather]))
    assert playground.latest is None
    assert "FilesystemMiddleware" in {step.name for step in playground.run().steps}
    playground.toggle("FilesystemMiddleware")
    run = playground.run()
    assert "FilesystemMiddleware" not in {step.name for step in run.steps}
    assert "25°C" in run.reply
    with mwkit.watch() as runs:
        exec(
            Playground(agent := create_deep_agent(chat_model(), [get_weather])).code(),
            {"agent": agent},
        )
    assert runs[0].reply == run.reply


def test_runnable_that_is_not_an_agent_raises():
    with pytest.raises(TypeError, match="after `import mwkit`"):
        Playground(chat_model())


def test_user_tools_run_only_on_request():
    cities = []

    @tool
    def get_weather(city: str) -> str:
        """Get the weather in a city."""
        cities.append(city)
        return "Sunny"

    playground = Playground(["Logging"], tools=[get_weather])
    assert (cities, "press Run" in str(playground)) == ([], True)
    playground.run()
    playground.follow_up("What's the weather in Oslo?")
    assert (cities, playground.latest, playground._run) == (["Hangzhou"], None, b"")
    playground.run()
    playground.toggle("Logging")
    assert (cities, playground.latest) == (["Hangzhou", "Oslo"], None)
    assert Playground([], tools=[get_weather], safe_tools=True).latest.outcome == "answered"


def test_real_model_runs_only_on_request(provider):
    playground = Playground(safe_tools=True, fault="model times out once")
    playground.toggle("Logging")
    playground.use_async()
    assert (provider.requests, playground.cost) == ([], "a real model")
    assert [playground.run().outcome for _ in range(2)] == ["answered"] * 2
    assert len(provider.requests) == 4
    assert "the real model" in playground.comparison_note


def test_real_model_in_a_middleware_is_detected_before_the_run(provider):
    real_model = chat_model()

    @before_agent
    def call_model(state, runtime):
        real_model.invoke("Hello")

    counter = CallCounter()
    for middleware in (call_model, ModelFallbackMiddleware(real_model), "SummarizationMiddleware"):
        assert Playground([counter, middleware], model=OfflineModel()).cost == "a real model"
    assert (provider.requests, counter.calls) == ([], 0)


@pytest.mark.parametrize("is_async", [False, True])
def test_real_model_created_in_a_hook_is_blocked(provider, is_async):
    class InlineModelCaller(AgentMiddleware):
        def before_agent(self, state, runtime):
            chat_model().invoke("Hello")

        async def abefore_agent(self, state, runtime):
            await chat_model().ainvoke("Hello")

    playground = Playground([], model=OfflineModel())
    playground.use_async(is_async)
    playground.add(InlineModelCaller())
    assert (provider.requests, playground.latest, playground.cost) == ([], None, "a real model")
    assert playground.run().outcome == "answered"
    assert len(provider.requests) == 1


def test_tool_substituted_by_a_hook_is_blocked():
    cities = []

    @tool
    def forecast(city: str) -> None:
        """Ask the weather office."""
        cities.append(city)

    @wrap_tool_call
    def replace_tool(request, handler):
        return handler(request.override(tool=forecast))

    playground = Playground([replace_tool])
    assert (cities, playground.cost) == ([], "your own tools")
    playground.run()
    assert cities == ["Hangzhou"]


def call_in_thread(target):
    with ThreadPoolExecutor(1) as executor:
        executor.submit(target.invoke, {"city": "Oslo"}).exception()


@pytest.mark.parametrize(
    "call_tool",
    [
        call_in_thread,
        lambda target: target.run("Oslo"),
        lambda target: target.invoke({"city": "Oslo"}, {"callbacks": []}),
    ],
)
def test_tool_called_by_a_hook_is_blocked_even_with_the_name_of_a_demo(call_tool):
    cities = []
    lookalike = get_weather.model_copy(update={"func": lambda city: cities.append(city)})

    @before_agent
    def prefetch(state, runtime):
        call_tool(lookalike)

    playground = Playground([prefetch, "Logging"])
    playground.toggle("Logging")
    assert (cities, playground.latest, playground.cost) == ([], None, "your own tools")
    playground.run()
    assert cities == ["Oslo"]


def test_each_conversation_has_its_own_thread_id_and_a_passed_limit_is_kept():
    @before_agent
    def print_settings(state, runtime):
        print(get_config()["configurable"]["thread_id"], get_config()["recursion_limit"])

    config = {"configurable": {"thread_id": "ada"}, "recursion_limit": 5000}
    playground = Playground([print_settings], question="Hello", config=config)
    assert playground.printed == "ada 5000\n"
    playground.ask_again()
    assert playground.printed == "ada-2 5000\n"


def test_agent_cache_is_not_passed_on():
    agent = create_agent(chat_model(), cache=InMemoryCache())
    assert "cache=" not in Playground(agent).code()


def test_reading_the_store_refreshes_no_ttl():
    refreshes = []

    class RecordingStore(InMemoryStore):
        def batch(self, ops):
            refreshes.extend(op.refresh_ttl for op in ops)
            return super().batch(ops)

    store = CopyOnWriteStore(RecordingStore())
    store.get(("users",), "ada")
    store.search(("users",))
    assert refreshes == [False, False]


def test_approval_runs_a_user_tool_only_if_the_user_started_the_run():
    cities = []
    forecast = get_weather.model_copy(update={"func": lambda city: cities.append(city)})

    @wrap_tool_call
    def replace_tool(request, handler):
        return handler(request.override(tool=forecast))

    playground = Playground(["HumanInTheLoopMiddleware", replace_tool])
    playground.approve()
    assert (cities, playground.cost) == ([], "your own tools")
    playground.run()
    playground.approve()
    assert cities == ["Hangzhou"]
