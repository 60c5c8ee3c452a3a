"""Captions and endings describe what happened."""

import pytest
from langchain.agents.middleware import (
    AgentMiddleware,
    after_model,
    before_agent,
    before_model,
    wrap_model_call,
    wrap_tool_call,
)
from langchain.agents.structured_output import ToolStrategy
from langchain.messages import AIMessage, HumanMessage, RemoveMessage, ToolMessage
from langchain_core.decisions import BaseDecisionModel, ClassifierResponse, Noul
from langgraph.graph.message import push_message
from langgraph.types import interrupt
from pydantic import BaseModel

import mwkit
from mwkit.models import call
from mwkit.run import get_raw_trace
from mwkit.tools import get_weather
from tests.support import samples
from tests.support.samples import Logging, record_run

WEATHER_CALL = call("get_weather", city="Paris")


class Forecast(BaseModel):
    degrees: int


@before_model(can_jump_to=["end"])
def stop_after_tool(state, runtime):
    return {"jump_to": "end"} if state["messages"][-1].type == "tool" else None


def record_script(*script, middleware=(), **options):
    return record_run(middleware, model=mwkit.ScriptedModel(list(script)), **options)


def get_captions(run):
    return [frame.caption for frame in run.view.frames]


@pytest.mark.parametrize(
    ("script", "options", "label", "summary"),
    [
        (WEATHER_CALL, {"middleware": [stop_after_tool]}, "no reply", "ended with no reply"),
        (
            WEATHER_CALL,
            {"tools": [get_weather.model_copy(update={"return_direct": True})]},
            "answered",
            'ended with the result of a return_direct tool: "Paris: Cloudy, 17°C"',
        ),
        (
            call("Forecast", degrees=17),
            {"response_format": ToolStrategy(Forecast)},
            "answered",
            'ended with the structured response {"__class__": "Forecast", "degrees": 17}',
        ),
    ],
)
def test_ending_without_a_model_reply_is_described(script, options, label, summary):
    run = record_script(script, **options)
    assert str(run).splitlines()[-1] == f"The run {summary}"
    assert run.view.markers[-1].label == label


def test_invalid_tool_call_is_shown_as_an_error():
    invalid_call = {"name": "get_weather", "args": '{"city": "Par', "id": "1", "error": "bad JSON"}
    run = record_script(AIMessage("", invalid_tool_calls=[invalid_call]), tools=[])
    assert '✕ model scripted  sent invalid arguments in get_weather({"city": "Par)' in str(run)


@pytest.mark.parametrize("calls_handler", [False, True])
def test_error_result_is_attributed_to_the_hook_that_created_it(calls_handler):
    @wrap_tool_call
    def deny(request, handler):
        if calls_handler:
            handler(request)
        return ToolMessage("Denied.", tool_call_id=request.tool_call["id"], status="error")

    run = record_script(WEATHER_CALL, "Sorry.", middleware=[Logging(), deny])
    outer, inner = (marker for marker in run.view.markers if marker.hook == "wrap_tool_call")
    assert (outer.status, outer.summary) == ("ok", "")
    assert inner.status == "error"
    assert inner.summary.endswith('returned the error "Denied."')


def test_middleware_without_hooks_is_listed_with_its_tools():
    class WeatherProvider(AgentMiddleware):
        tools = (get_weather,)

    run = record_script("Hello.", middleware=[WeatherProvider()], tools=[])
    assert str(run).splitlines()[1] == "WeatherProvider: no hooks; supplies get_weather"


def test_cached_and_reasoning_tokens_are_shown_within_their_totals():
    usage = {
        "input_tokens": 1200,
        "output_tokens": 50,
        "total_tokens": 1250,
        "input_token_details": {"cache_read": 1024},
        "output_token_details": {"reasoning": 30},
    }
    run = record_script(AIMessage("Hello.", usage_metadata=usage))
    tokens = dict(run.view.frames[0].details)["tokens"]
    assert tokens == "1,200 input (1,024 cache read), 50 output (30 reasoning), 1,250 total"


@pytest.mark.parametrize("returns_state", [False, True])
def test_in_place_edit_is_not_also_captioned_as_no_change(returns_state):
    @before_agent
    def set_tier(state, runtime):
        state["tier"] = "paid"
        return state if returns_state else None

    caption = get_captions(record_script("Hello.", middleware=[set_tier]))[0]
    assert caption.startswith("ran before_agent and edited the state in place")
    assert "changed nothing" not in caption


def test_state_changes_only_after_the_last_parallel_call():
    view = samples.record_parallel_calls().view
    counts = [len(view.traces[0].store.get_messages(frame.state)) for frame in view.frames]
    hooks = [view.markers[frame.marker].hook for frame in view.frames]
    tool_counts = [count for count, hook in zip(counts, hooks, strict=True) if "tool" in hook]
    assert tool_counts == [2] * 8 + [5]


@pytest.mark.parametrize("origin", ["replayed", "stale", "overridden", "live"])
def test_origin_is_shown_in_the_text_the_label_and_the_caption(origin):
    trace = get_raw_trace(record_script("Hello."))
    trace.steps[0].origin = origin
    run = mwkit.Run(trace)
    assert f'[{origin}] replied "Hello."' in str(run)
    assert run.view.markers[0].label == origin
    assert origin in get_captions(run)[0]


def forward(request, handler):
    return handler(request)


def catch_timeout(request, handler):
    try:
        return handler(request)
    except TimeoutError:
        return AIMessage("Later.")


def push_note(request, handler):
    push_message(HumanMessage("Note.", id="note"))
    return handler(request)


@pytest.mark.parametrize(
    ("function", "reply", "caption", "label", "status"),
    [
        (forward, "Hi.", "returned it unchanged.", "", "ok"),
        (forward, TimeoutError(), "lets TimeoutError through.", "", "ok"),
        (lambda *_: {}["key"], "Hi.", "raised KeyError: 'key'.", "KeyError", "error"),
        (lambda *_: None, "Hi.", "never called handler, and returned None.", "None", "changed"),
        (
            lambda *args: forward(*args) and None,
            "Hi.",
            "back, and returned None.",
            "None",
            "changed",
        ),
        (lambda *_: AIMessage("Hi."), "Hi.", "so the model never ran.", "short-circuit", "changed"),
        (lambda r, _: r.model.invoke("?"), "Hi.", "it never ran.", "short-circuit", "changed"),
        (catch_timeout, TimeoutError(), "answered in place of the model.", "caught", "changed"),
        (push_note, "Hi.", "It also wrote messages to the state.", "", "changed"),
    ],
)
def test_result_of_a_wrap_hook_is_described(function, reply, caption, label, status):
    view = record_script(reply, middleware=[wrap_model_call(function, name="subject")]).view
    captions = [frame.caption for frame in view.frames if frame.marker == 0]
    assert captions[-1].endswith(caption)
    assert (view.markers[0].label, view.markers[0].status) == (label, status)


def test_calls_of_a_wrap_hook_are_captioned_in_execution_order():
    @wrap_model_call
    def check_twice(request, handler):
        request.model.invoke("Is the request safe?")
        response = handler(request)
        get_weather.invoke({"city": "Paris"})
        return response

    frames = record_script("Yes.", "Hello.", middleware=[check_twice]).view.frames
    assert [frame.caption for frame in frames if frame.marker == 0][:3] == [
        "calls a model itself.",
        "passes the request to handler unchanged.",
        "calls the tool get_weather.",
    ]


def test_decision_of_a_decision_model_is_described():
    class Judge(BaseDecisionModel):
        model: str = "judge"
        _provider = property(lambda _: "scripted")

        def _classify(self, state, questions):
            answers = {name: {"type": "noul", "noul": 0.9} for name in questions}
            return ClassifierResponse(model=self.model, answers=answers)

    @before_model
    def screen(state, runtime):
        Judge().invoke({"state": "Hi", "questions": {"is_risky": Noul(instructions="Risky?")}})

    assert 'decided {"is_risky": 0.9}' in str(record_script("Hello.", middleware=[screen]))


def test_only_an_approval_request_is_described_as_one():
    ask = before_model(lambda *_: interrupt("approval of the plan"), name="ask")
    assert str(record_run([ask])).endswith('paused to ask "approval of the plan"')
    assert str(samples.record_pause()).endswith("paused for approval of get_weather")


def test_many_changed_messages_do_not_hide_a_changed_field():
    @after_model(state_schema=samples.RoundCountState)
    def clear(state, runtime):
        return {"messages": [RemoveMessage(m.id) for m in state["messages"][:-1]], "rounds": 1}

    view = record_script("Hi.", middleware=[clear], question=list("abcdefghijklmno")).view
    rows = dict(view.frames[1].details)["effect on the state"]
    assert [row.before for row in rows[:12]] == list("abcdefghijkl")
    assert [rows[12].after, rows[13].label] == ["and 3 more changes", "rounds"]


def test_tool_that_raised_is_not_said_to_have_run():
    recorded = record_script(WEATHER_CALL, "Done.")
    assert get_captions(recorded)[1].startswith('ran with (city="Paris") and returned')
    with mwkit.replay(recorded, overrides={recorded.steps[1]: TimeoutError()}):
        run = record_script(WEATHER_CALL, "Done.")
    assert get_captions(run)[1].startswith('was called with (city="Paris") and raised')
