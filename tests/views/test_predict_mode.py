"""Predict mode has the true answer, and explains it by what routed the run."""

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, after_model, wrap_tool_call
from langchain.agents.structured_output import ToolStrategy
from langchain.messages import ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic import BaseModel

import mwkit
from mwkit.models import call
from mwkit.tools import get_weather
from mwkit.views.predict_mode import build_questions
from tests.support import samples
from tests.support.samples import Logging, record_run

WEATHER_CALL = call("get_weather", city="Paris")


class Forecast(BaseModel):
    degrees: int


@after_model(can_jump_to=["model"])
def retry_draft(state, runtime):
    return {"jump_to": "model"} if state["messages"][-1].text == "draft" else None


@wrap_tool_call
def block_tool(request, handler):
    return ToolMessage("Blocked.", tool_call_id=request.tool_call["id"])


def get_explanations(run):
    return [question.explanation for question in build_questions(run.view)]


@pytest.mark.parametrize("record_sample", samples.SAMPLES)
def test_each_step_and_the_end_have_a_question_with_the_true_answer(record_sample):
    run = record_sample()
    *step_questions, end_question = questions = build_questions(run.view)
    assert all(len(set(q.choices)) == len(q.choices) > 1 for q in questions)
    for step, question in zip(run.steps, step_questions, strict=True):
        assert step.hook in question.choices[question.answer]
    assert end_question.choices[end_question.answer] == "the run ends"


def test_explanations_name_the_ordering_rule():
    explanations = get_explanations(samples.record_edit_retry_jump())
    assert explanations[1] == "before_agent hooks run first to last, so Guard follows Logging."
    assert "It calls handler, which" in explanations[6]
    assert "It calls handler again" in explanations[7]
    assert explanations[9].startswith("after_model hooks run in reverse")
    assert explanations[14].startswith('Guard returned jump_to "end", which leaves the loop.')
    assert "not even after_agent" in get_explanations(samples.record_failure())[-1]


@pytest.mark.parametrize(
    ("script", "options", "index", "expected"),
    [
        (["draft", "Done."], {"middleware": [retry_draft]}, 2, "which starts a new round."),
        ([WEATHER_CALL, "Done."], {}, 1, "The reply asks for a tool"),
        ([WEATHER_CALL, "Done."], {}, 2, "The model has yet to see the tool's result."),
        ([WEATHER_CALL, "Done."], {}, 3, "The last reply asks for no tool"),
        ([WEATHER_CALL, "Done."], {"middleware": [block_tool]}, 2, "in place of the tool"),
        (
            [WEATHER_CALL],
            {"tools": [get_weather.model_copy(update={"return_direct": True})]},
            2,
            "return_direct=True",
        ),
        (
            [call("Forecast", degrees=17)],
            {"response_format": ToolStrategy(Forecast)},
            1,
            "The structured response is ready",
        ),
    ],
)
def test_explanation_names_the_routing_condition(script, options, index, expected):
    run = record_run(model=mwkit.ScriptedModel(script), **options)
    assert expected in get_explanations(run)[index]


def test_nested_and_parallel_calls_are_explained():
    assert "ask runs a sub-agent" in " ".join(get_explanations(samples.record_sub_agent()))
    explanations = get_explanations(samples.record_parallel_calls())
    assert sum("asked for several tools" in explanation for explanation in explanations) == 2


def test_ignored_jump_is_explained():
    assert "ignored the jump" in get_explanations(samples.record_undeclared_jump())[3]


def test_rejected_tool_call_is_explained():
    agent = create_agent(
        mwkit.ScriptedModel([WEATHER_CALL, "Sorry."]),
        [get_weather],
        middleware=[HumanInTheLoopMiddleware({"get_weather": True}), Logging()],
        checkpointer=InMemorySaver(),
    )
    config = {"configurable": {"thread_id": "1"}}
    with mwkit.watch() as runs:
        agent.invoke({"messages": "Weather?"}, config)
        agent.invoke(Command(resume={"decisions": [{"type": "reject"}]}), config)
    resumed, after_rejection = get_explanations(runs[1])[:2]
    assert resumed.startswith("A resumed run")
    assert after_rejection.startswith("Each tool call of the reply already has a result")
