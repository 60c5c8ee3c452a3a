import itertools

import pytest
from deepagents import create_deep_agent
from langchain.agents.middleware import AgentMiddleware, after_agent
from langchain.messages import AIMessage

from mwkit import Playground, chat_model
from mwkit.playground.catalog import MENU, create_entry
from mwkit.playground.config import evaluate
from mwkit.tools import get_weather

GLOBAL_STATE = {"count": 0}


class AttributeCounter(AgentMiddleware):
    count = 0

    def after_agent(self, state, runtime):
        self.count += 1
        return {"messages": [AIMessage(str(self.count))]}


def increment_global():
    GLOBAL_STATE["count"] += 1
    return GLOBAL_STATE["count"]


def create_counter(get_count):
    @after_agent
    def reply_with_count(state, runtime):
        return {"messages": [AIMessage(str(get_count()))]}

    return reply_with_count


def create_iterator_counter():
    counts = itertools.count()
    return create_counter(lambda: next(counts))


@pytest.mark.parametrize(
    "middleware", [AttributeCounter(), create_counter(increment_global), create_iterator_counter()]
)
def test_retained_state_is_named_as_a_cause(middleware):
    playground = Playground([middleware, "Logging"], question="Hello")
    playground.toggle("Logging")
    assert f"state that {middleware.name} kept" in playground.comparison_note
    assert playground.comparison_note in str(playground)
    playground.toggle(middleware.name)
    assert playground.comparison_note is None


def test_stateless_user_objects_are_not_named():
    names = [name for name in MENU if name.endswith("Middleware") and "Human" not in name]
    stack = [create_counter(lambda: 1), *(evaluate(create_entry(name).source) for name in names)]
    playground = Playground([*stack, "Logging"])
    playground.toggle("Logging")
    assert playground.comparison.differences
    assert playground.comparison_note is None


def test_lazy_caches_of_a_deep_agent_are_not_named():
    playground = Playground(create_deep_agent(chat_model(), [get_weather]), safe_tools=True)
    playground.toggle("PatchToolCallsMiddleware")
    assert playground.comparison.differences
    assert playground.comparison_note is None


def test_decision_has_no_comparison_and_is_not_a_baseline():
    playground = Playground(scenario="HumanInTheLoopMiddleware")
    paused_run = playground.latest
    playground.approve()
    assert playground.comparison is None
    playground.run()
    assert playground.comparison.before is paused_run
    assert playground.comparison.differences == []


def test_change_is_compared_with_the_same_turn():
    playground = Playground([], question="Weather in Paris?")
    first_turn = playground.latest
    playground.follow_up("Hello")
    assert playground.comparison.before is first_turn
    playground.add("HumanInTheLoopMiddleware")
    assert playground.comparison.before is first_turn


def test_new_question_is_compared_with_the_last_turn():
    playground = Playground([], question="Hello")
    playground.follow_up("Thanks")
    last_turn = playground.latest
    playground.ask("Goodbye")
    assert playground.comparison.before is last_turn
