import re
from contextlib import suppress

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, HumanInTheLoopMiddleware, before_model
from langchain_core.embeddings import FakeEmbeddings
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore

import mwkit
from mwkit import Playground, ScriptedModel, chat_model
from mwkit.middlewares import Fallback
from mwkit.playground.catalog import MENU
from mwkit.playground.scenarios import SCENARIOS
from mwkit.tools import get_weather

PUBLIC_MODULES = {"mwkit", "mwkit.middlewares", "mwkit.models", "mwkit.tools"}


class EventWriter(AgentMiddleware):
    def __init__(self, word):
        self.word = word

    def before_agent(self, state, runtime):
        runtime.stream_writer(self.word)

    def after_agent(self, state, runtime):
        pass


@before_model
def write_note(state, runtime):
    if runtime.store:
        runtime.store.put(("notes",), "key", {})


def assert_code_reproduces_run(playground, **variables):
    code, namespace = playground.code(), {**globals(), **variables}
    with mwkit.watch(private=True) as runs, suppress(TimeoutError, ConnectionError):
        exec(code, namespace)
    assert str(runs[-1]) == str(playground.latest), code
    assert set(re.findall(r"^from (mwkit\S*)", code, re.MULTILINE)) <= PUBLIC_MODULES
    assert all(namespace[name] is value for name, value in variables.items())
    return code


@pytest.mark.parametrize("name", SCENARIOS)
def test_code_reproduces_scenario(name):
    assert_code_reproduces_run(Playground(scenario=name))


@pytest.mark.parametrize("name", ["ModelCache", "ToolRetry", "HumanInTheLoopMiddleware"])
def test_code_reproduces_async_scenario_with_its_middleware_disabled(name):
    main = pool = config = result = "a variable of the user"
    playground = Playground(scenario=name)
    with playground.batch():
        playground.toggle(name)
        playground.use_async()
    assert_code_reproduces_run(playground, main=main, pool=pool, config=config, result=result)


def test_code_reproduces_a_stack_of_every_builtin():
    playground = Playground([name for name in MENU if name.endswith("Middleware")])
    playground.configure("ModelCallLimitMiddleware", run_limit=5)
    playground.toggle("PIIMiddleware", "after_model")
    playground.approve()
    assert_code_reproduces_run(playground)


def test_code_continues_after_a_failed_turn():
    playground = Playground(["Logging"], fault="model always times out")
    with playground.batch():
        playground.follow_up("Hello")
        playground.inject(None)
    assert playground.replies[0] is None
    assert_code_reproduces_run(playground)


@pytest.mark.parametrize("mode", ["batched", "per_call"])
def test_code_reproduces_decisions(mode):
    review = HumanInTheLoopMiddleware({"get_weather": True}, interrupt_mode=mode)
    playground = Playground([review], question="What's the weather in Paris and Tokyo?")
    playground.edit({"city": "Oslo"}, index=0)
    playground.reject("No.")
    assert_code_reproduces_run(playground, review=review)


@pytest.mark.parametrize(
    "text",
    [
        '"); raise SystemExit("',
        "a\\\nb\r'''\"\"\"",
        "{x} 杭州 \u2028\x00 😀",
        "get_agent_arguments(" * 40,
    ],
)
def test_user_text_is_written_as_a_literal(text):
    playground = Playground(["AddContext"], question=f"Say {text}", system_prompt=text)
    playground.configure("AddContext", profile=text)
    playground.use_async()
    assert_code_reproduces_run(playground, text=text)


def test_user_objects_are_written_as_their_source_expressions():
    stack = [EventWriter("one")]
    playground = Playground(stack, model=ScriptedModel(["Hi"]), context={"role": "admin"})
    playground.add(write_note)
    assert "[stack[0], write_note]" in assert_code_reproduces_run(playground, stack=stack)

    playground = Playground([EventWriter("two")])
    playground.toggle("EventWriter", "after_agent")
    assert "disable_hooks(EventWriter('two'), [\"after_agent\"])" in assert_code_reproduces_run(
        playground
    )


def test_object_without_an_expression_becomes_a_placeholder():
    code = Playground(*[[EventWriter("one")]]).code()
    assert "# First assign your EventWriter to my_eventwriter." in code


def test_code_rebuilds_an_agent_without_writing_to_it():
    agent = create_agent(
        chat_model(),
        [get_weather],
        middleware=[EventWriter("one"), write_note],
        system_prompt="Use Fahrenheit.",
        checkpointer=InMemorySaver(),
        store=InMemoryStore(),
    ).with_config(tags=["mine"])
    playground = Playground(agent)
    playground.move("write_note", 0)
    assert_code_reproduces_run(playground, agent=agent)
    assert agent.store.search(()) == []
    assert list(agent.checkpointer.list(None)) == []


def test_user_variables_are_not_rebound():
    calculate, backup = "mine", ScriptedModel(["From the backup."])
    playground = Playground([Fallback(model=backup)], question="Hi", fault="model always times out")
    playground.run()
    assert playground.latest.reply == "From the backup."
    assert_code_reproduces_run(playground, calculate=calculate, backup=backup)


def test_code_omits_a_credential_in_the_bound_config():
    agent = create_agent(chat_model()).with_config(configurable={"token": "hunter2"})
    assert "hunter2" not in assert_code_reproduces_run(Playground(agent), agent=agent)


def build_agent():
    return create_agent(chat_model(), [get_weather], middleware=[EventWriter("one"), write_note])


def build_stack():
    return [EventWriter("one"), write_note]


def test_factory_is_called_once():
    assert assert_code_reproduces_run(Playground(build_agent())).count("build_agent()") == 1
    assert assert_code_reproduces_run(Playground(build_stack())).count("build_stack()") == 1


def test_unpacked_options_are_referenced_by_key():
    options = {"context": {"password": "correct-horse-7"}, "config": {"tags": ["demo"]}}
    code = assert_code_reproduces_run(Playground([], **options), options=options)
    assert "options['context']" in code
    assert "correct-horse-7" not in code


def test_inline_credential_becomes_a_placeholder():
    playground = Playground([], context={"password": "correct-horse-7"})
    playground.ask("Is correct-horse-7 strong?")
    values = {"my_dict": {"password": "correct-horse-7"}, "my_str": "Is correct-horse-7 strong?"}
    assert "correct-horse-7" not in assert_code_reproduces_run(playground, **values)


def test_code_has_no_checkpointer_unless_the_run_needs_one():
    assert "checkpointer" not in Playground().code()


def test_code_warns_that_it_writes_to_an_indexed_store():
    store = InMemoryStore(index={"dims": 1, "embed": FakeEmbeddings(size=1)})
    agent = create_agent(chat_model(), store=store)
    code = assert_code_reproduces_run(Playground(agent), agent=agent, store=store)
    assert "writes to your store" in code
