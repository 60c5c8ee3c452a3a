"""The layout without idle hooks, and the text of a prompt edit."""

import json
from dataclasses import replace

import pytest
from langchain.agents.middleware import AgentMiddleware, before_model, dynamic_prompt

import mwkit
from mwkit.models import call
from mwkit.views.layout import hide_idle_hooks
from mwkit.views.payload import serialize_views
from tests.support import samples
from tests.support.large_stack import record_large_stack


def test_idle_hooks_collapse_into_a_count():
    lines = samples.record_edit_retry_jump().format(changes_only=True).splitlines()
    assert [line[:26].rstrip() for line in lines[1:-2]] == [
        "start",
        "  ● before_agent Guard",
        "round 1",
        "  ● wrap_model_call Retry",
        "    ✕ model scripted",
        "    ■ model scripted",
        "  ● after_model Guard",
        "  ■ tool get_weather",
        "round 2",
        "  ● before_model Guard",
        "  · model scripted",
    ]
    assert lines[-1] == "Not shown: 8 idle hook calls and 1 idle middleware"


@pytest.mark.parametrize("record", [*samples.SAMPLES, record_large_stack])
def test_every_call_effect_and_finding_keeps_its_step_index_and_summary(record):
    whole = record().view
    finding_steps = {step for finding in whole.findings for step in finding.steps}
    expected = [
        (marker.step, marker.summary)
        for marker in whole.markers
        if marker.step is not None
        if marker.status != "ok" or marker.shape == "box" or marker.step in finding_steps
    ]
    markers = hide_idle_hooks(whole).markers
    assert [(m.step, m.summary) for m in markers if m.step is not None] == expected


def test_idle_hook_stays_if_it_has_a_finding_or_a_nested_call():
    @before_model
    def check_input(state, runtime):
        mwkit.ScriptedModel(["safe"]).invoke("Is it safe?")

    @before_model
    def count(state, runtime):
        return None

    text = samples.record_run([check_input, count], "Hello").format(changes_only=True)
    assert "○ before_model check_input" in text
    assert "before_model count" not in text
    view = samples.record_run([count], "Hello").view
    view.findings.append(replace(samples.record_undeclared_jump().findings[0], steps=(0,)))
    assert hide_idle_hooks(view).markers[0].name == "count"


def test_middleware_without_hooks_is_only_counted():
    text = samples.record_run([AgentMiddleware()], "Hello").format(changes_only=True)
    assert "AgentMiddleware" not in text
    assert text.endswith("Not shown: 1 idle middleware")


@pytest.mark.parametrize(
    ("hook_count", "round_count", "expected"), [(10, 20, False), (11, 1, True), (10, 21, True)]
)
def test_run_with_many_middlewares_or_idle_hooks_is_large(hook_count, round_count, expected):
    stack = [before_model(lambda *_: None, name=f"hook_{index}") for index in range(hook_count)]
    script = [call("get_weather", city="Oslo")] * (round_count - 1)
    run = samples.record_run(stack, model=mwkit.ScriptedModel([*script, "Done."]))
    assert json.loads(serialize_views([run.view]))[0]["isLarge"] is expected


def test_text_shows_an_edit_of_the_prompt_once_while_it_repeats():
    @dynamic_prompt
    def edit(request):
        return request.system_prompt.replace("kind", "terse")

    prompt = "Help. " * 100 + "Be kind. " + "Check. " * 100
    lines = map(str.strip, str(samples.record_run([edit], system_prompt=prompt)).splitlines())
    assert [line for line in lines if line[0] in "+-"] == ['- "Be kind."', '+ "Be terse."']


def test_text_shows_only_the_suffix_of_an_extended_prompt_in_each_round():
    @dynamic_prompt
    def extend(request):
        return f"{request.system_prompt} with {len(request.messages)}"

    lines = map(str.strip, str(samples.record_run([extend], system_prompt="Help")).splitlines())
    assert [line for line in lines if line[0] in "+-"] == ['+ "with 1"', '+ "with 3"']


def test_search_data_holds_a_long_prompt_once_however_often_it_is_extended():
    @dynamic_prompt
    def extend(request):
        return f"{request.system_prompt} Message count: {len(request.messages)}."

    run = samples.record_run([extend], system_prompt="Help. " * 2_000 + "End.")
    [payload] = json.loads(serialize_views([run.view]))
    assert sum(len(text) > 1_000 for text in payload["texts"]) == 1
    assert any(text.endswith("Help. End. Message count: 1.") for text in payload["texts"])
