"""`mwkit.compare` finds every difference, and leads with the first that has an effect."""

import uuid
from copy import deepcopy
from typing import Any, NotRequired

import pytest
from langchain.agents import AgentState, create_agent
from langchain.agents.middleware import PIIMiddleware, before_model, wrap_model_call, wrap_tool_call
from langchain.messages import AIMessage, HumanMessage, SystemMessage
from langchain.tools import tool
from langchain_core.language_models import GenericFakeChatModel
from langgraph.graph.message import push_message

import mwkit
from mwkit.models import call
from mwkit.run import get_raw_trace
from mwkit.tools import get_weather
from tests.support import samples
from tests.support.samples import SAMPLES, Logging, Retry, create_prompt_hook, record_run

EQUAL = "The two runs have the same steps and results."
API_KEYS = [f"sk-proj-{uuid.UUID(int=seed * 7**44).hex}" for seed in (1, 2)]


class ValueState(AgentState):
    value: NotRequired[Any]


def get_differences(before, after):
    return [(item.status, item.title) for item in mwkit.compare(before, after).differences]


def record_input(*middleware, messages="Hello", reply="Done.", tools=(), **state):
    model = mwkit.ScriptedModel([reply])
    agent = create_agent(model, tools, middleware=middleware, state_schema=ValueState)
    with mwkit.watch() as runs:
        agent.invoke({"messages": messages, **state})
    return runs[0]


def record_update(**update):
    return record_input(before_model(lambda *_: update, name="update"))


def record_override(**overrides):
    def override(request, handler):
        return handler(request.override(**overrides))

    return record_input(wrap_model_call(override))


def record_side_effect(function):
    return record_input(before_model(lambda *args: function(*args) and None, name="effect"))


def record_sub_agent_state(value):
    inner = create_agent(mwkit.ScriptedModel(["Done."]), state_schema=ValueState)
    return record_side_effect(lambda *_: inner.invoke({"messages": "Hi", "value": value}))


def record_tool_result(result):
    @tool
    def read_data() -> Any:
        """Return the data."""
        return result

    return record_run(model=mwkit.ScriptedModel([call("read_data"), "Done."]), tools=[read_data])


@pytest.mark.parametrize("record_sample", SAMPLES[:-1])
def test_rerun_has_no_difference(record_sample):
    assert str(mwkit.compare(record_sample(), record_sample.__wrapped__())) == EQUAL


def test_ids_and_times_are_ignored():
    def record_with_random_ids():
        random_id = uuid.uuid4().hex
        metadata = {"id": random_id, "created_at": random_id, "total_duration": hash(random_id)}
        blocks = [{"type": "text", "text": "Done.", "id": random_id}]
        reply = AIMessage(blocks, id=random_id, response_metadata=metadata)
        return record_input(reply=reply, value=[HumanMessage("Earlier", id=random_id)])

    assert get_differences(record_with_random_ids(), record_with_random_ids()) == []


def test_ids_that_the_state_refers_to_are_ignored():
    runs = (record_input(PIIMiddleware("email"), messages="I am ada@example.com") for _ in "12")
    assert get_differences(*runs) == []


def test_reference_to_another_message_differs():
    def record_reference(index):
        select = before_model(lambda state, _: {"value": state["messages"][index].id}, name="pick")
        return record_input(select, messages=["Hello", "Hello"])

    assert get_differences(record_reference(0), record_reference(0)) == []
    assert get_differences(record_reference(0), record_reference(1))


def test_short_id_is_not_mistaken_for_an_equal_value():
    runs = (record_input(messages=[HumanMessage("Hi", id=text)], value=text) for text in "12")
    assert get_differences(*runs)


def test_other_model_is_a_changed_step_and_an_added_call_has_an_effect():
    before = record_run(
        question="Hello", model=GenericFakeChatModel(messages=iter(["Hi."])), tools=[]
    )
    comparison = mwkit.compare(before, record_run())
    assert [(d.status, d.title, d.has_effect) for d in comparison.differences[1:3]] == [
        ("changed", "the model in round 1", True),
        ("added", "the tool get_weather in round 1", True),
    ]


def test_number_of_a_swapped_in_copy_of_a_tool_is_ignored():
    def record_copies(*descriptions):
        copies = [get_weather.model_copy(update={"description": text}) for text in descriptions]

        @wrap_tool_call
        def swap(request, handler):
            return handler(request.override(tool=copies.pop()))

        return record_run([swap], "What's the weather in Paris and Tokyo?")

    trace = get_raw_trace(record_copies("one", "two"))
    first, second = (step.calls[0] for step in trace.steps if step.hook == "wrap_tool_call")
    names = [trace.store.get_field(call.request, "tool_object") for call in (first, second)]
    assert sorted(names) == ["get_weather #2", "get_weather #3"]
    swapped = deepcopy(trace)
    for value in swapped.store.values:
        if value.data in names:
            value.data = names[1 - names.index(value.data)]
    assert get_differences(mwkit.Run(trace), mwkit.Run(swapped)) == []


def test_wrap_hook_that_drops_its_result_differs():
    def record_hook(select):
        hook = wrap_tool_call(lambda request, handler: select(handler(request)), name="hook")
        return record_run([hook])

    differences = get_differences(record_hook(lambda result: result), record_hook(lambda _: None))
    assert differences[0] == ("changed", "hook.wrap_tool_call in round 1")


def test_added_and_removed_steps():
    without, with_retry = record_input(Logging()), record_input(Logging(), Retry())
    assert get_differences(without, with_retry) == [("added", "Retry.wrap_model_call in round 1")]
    assert get_differences(with_retry, without) == [("removed", "Retry.wrap_model_call in round 1")]
    assert "with no effect" in mwkit.compare(without, with_retry).headline


@pytest.mark.parametrize(
    ("record_variant", "title"),
    [
        (lambda text: record_input(value=text), "the input"),
        (lambda text: record_input(value={"id": text}), "the input"),
        (lambda text: record_input(messages=[HumanMessage("Hi", name=text)]), "the input"),
        (lambda text: record_input(create_prompt_hook(text)), "persona.wrap_model_call"),
        (lambda text: record_update(value="word " * 200 + text), "update.before_model"),
        (lambda text: record_update(messages=[SystemMessage("word " * 200 + text)]), "update."),
        (lambda text: record_override(model_settings={"user": text}), "override."),
        (lambda text: record_override(state={"messages": [], "value": text}), "override."),
        (lambda text: record_override(messages=[HumanMessage(text)]), "override."),
        (
            lambda text: record_input(tools=[get_weather.model_copy(update={"description": text})]),
            "the model in round 1",
        ),
        (
            lambda text: record_input(reply=AIMessage("Hi", additional_kwargs={"thought": text})),
            "the model in round 1",
        ),
        (
            lambda text: record_run(
                [Logging()], model=mwkit.ScriptedModel([OSError("Try again. " * 30 + text)])
            ),
            "the model in round 1",
        ),
        (lambda text: record_side_effect(lambda _, r: r.stream_writer(text)), "effect."),
        (lambda text: record_side_effect(lambda state, _: state.update(value=text)), "effect."),
        (
            lambda text: record_side_effect(lambda *_: push_message(AIMessage(text, id="1"))),
            "effect.",
        ),
        (record_sub_agent_state, "the model in round 1"),
        (record_tool_result, "the tool read_data"),
    ],
)
def test_difference_is_reported_at_its_origin_with_both_values(record_variant, title):
    comparison = mwkit.compare(record_variant("apples"), record_variant("pears"))
    assert comparison.headline.startswith(f"The runs first differ at {title}")
    assert "apples" in str(comparison)
    assert "pears" in str(comparison)


@pytest.mark.parametrize(("before", "after"), [(b"abcd", b"1234"), (1, True), ("1", 1)])
def test_similar_values_differ(before, after):
    assert get_differences(record_update(value=before), record_update(value=after))


def test_reordered_messages_differ():
    messages = [HumanMessage("one"), HumanMessage("two")]
    comparison = mwkit.compare(
        record_input(messages=messages), record_input(messages=messages[::-1])
    )
    assert "the same messages, in another order" in str(comparison)


def test_message_is_shown_once_however_many_requests_carry_it():
    def record_three_rounds(question):
        script = [call("get_weather", city="Paris"), call("get_weather", city="Rome"), "Done."]
        return record_run(question=question, model=mwkit.ScriptedModel(script))

    comparison = mwkit.compare(record_three_rounds("apples"), record_three_rounds("pears"))
    assert len(comparison.differences) == 5
    assert str(comparison).count("apples") == 1


@pytest.mark.parametrize("order", ["bcda", "dabc"])
def test_moved_middleware_is_the_only_difference(order):
    hooks = {name: before_model(lambda *_: None, name=name) for name in "abcd"}
    differences = get_differences(
        record_input(*hooks.values()), record_input(*map(hooks.get, order))
    )
    title = f"{'a' if order == 'bcda' else 'd'}.before_model in round 1"
    assert sorted(differences) == [("added", title), ("removed", title)]


def test_exception_differs_only_at_the_step_that_raised_it():
    runs = (record_run([Logging()], model=mwkit.ScriptedModel([OSError(text)])) for text in "ab")
    titles = [title for _, title in get_differences(*runs)]
    assert titles == ["the model in round 1", "the end of the run"]


def test_provider_metadata_is_a_difference_without_effect():
    before, after = (
        record_input(reply=AIMessage("Hi", response_metadata={"system_fingerprint": name}))
        for name in ("one", "two")
    )
    [difference] = mwkit.compare(before, after).differences
    assert (difference.title, difference.has_effect) == ("the model in round 1", False)


def test_difference_with_an_effect_precedes_any_number_without():
    comparison = mwkit.compare(*samples.record_late_difference())
    headline, first_row, *_, last_row = str(comparison).splitlines()
    assert headline.startswith("The first difference with an effect is at the model in round 31.")
    assert first_row == "Δ the model in round 31"
    assert last_row == f"  and {len(comparison.differences) - 100} more differences"


def test_live_runs_compare_secrets_without_showing_them():
    first, second, repeated = map(record_tool_result, [*API_KEYS, API_KEYS[0]])
    comparison = mwkit.compare(first, second)
    assert "Δ the tool read_data in round 1\n    a masked value differs" in str(comparison)
    assert not any(key in f"{comparison}{comparison.serialize()}" for key in API_KEYS)
    assert mwkit.compare(first, repeated).headline == EQUAL


def test_secret_that_only_the_other_run_reveals_is_masked():
    password = "q8Zt4mVx92LpK7wd"
    comparison = mwkit.compare(
        record_input(value={"password": password}), record_input(reply=password)
    )
    assert password not in f"{comparison}{comparison.serialize()}"


def test_loaded_run_reports_that_masked_values_were_not_compared(tmp_path):
    run = record_tool_result(API_KEYS[0])
    run.save(tmp_path / "run.json")
    headline = mwkit.compare(mwkit.load(tmp_path / "run.json")[0], run).headline
    assert headline == f"{EQUAL} Masked values of saved runs could not be compared."


def test_steps_inside_a_replayed_tool_are_ignored():
    trace = get_raw_trace(samples.record_sub_agent.__wrapped__())
    [wrap_step] = (step for step in trace.steps if step.hook == "wrap_tool_call")
    [tool_step] = wrap_step.calls[0].steps
    tool_step.inner = []
    assert get_differences(samples.record_sub_agent(), mwkit.Run(trace))
    tool_step.origin = "replayed"
    assert get_differences(samples.record_sub_agent(), mwkit.Run(trace)) == []


def test_only_runs_can_be_compared():
    with pytest.raises(TypeError, match="Expected a run, not Runs"):
        mwkit.compare(mwkit.Runs([record_input()]), record_input())
