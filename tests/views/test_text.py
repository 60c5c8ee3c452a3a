import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import after_agent, before_model, wrap_model_call, wrap_tool_call
from langchain.messages import AIMessage
from langgraph.errors import GraphRecursionError

import mwkit
from mwkit.models import call
from tests.support import samples
from tests.support.samples import SAMPLES, Logging, record_run

EXPECTED_TEXT = """\
Run "Weather in Hangzhou for ada@example.com?" · model: scripted
start
  ○ before_agent Logging     wrote 1 stream event
  ● before_agent Guard       replaced a human message
round 1
  ○ before_model Logging
  ○ before_model Guard
  ○ wrap_model_call Logging
    ● wrap_model_call Retry  made 2 attempts
      ✕ model scripted       raised TimeoutError: too slow
      ■ model scripted       asked for get_weather(city="Hangzhou")
  ● after_model Guard        set rounds to 1
  ○ after_model Logging
  ○ wrap_tool_call Logging
    ■ tool get_weather       (city="Hangzhou") returned "Hangzhou: Sunny, 25°C"
round 2
  ○ before_model Logging
  ● before_model Guard       added an AI message; jumped to "end"
  · wrap_model_call Logging  skipped
  · wrap_model_call Retry    skipped
  · model scripted           skipped
  · after_model Guard        skipped
  · after_model Logging      skipped
finish
  ○ after_agent Logging
The run answered "Out of rounds.\""""


def find_line(run, name):
    return next(line for line in str(run).splitlines() if name in line)


def test_text_lists_every_step():
    assert str(samples.record_edit_retry_jump()) == EXPECTED_TEXT


@pytest.mark.parametrize("record_sample", SAMPLES[:-1])
def test_a_rerun_a_loaded_run_and_the_widget_give_the_same_text(record_sample, tmp_path):
    run = record_sample()
    run.save(tmp_path / "run.json")
    assert str(record_sample.__wrapped__()) == str(run)
    assert str(mwkit.load(tmp_path / "run.json")[0]) == str(run)
    assert run._repr_mimebundle_()["text/plain"] == str(run)


@pytest.mark.parametrize("record_sample", SAMPLES)
def test_the_view_numbers_steps_as_the_run_does(record_sample):
    run = record_sample()
    markers = [marker for marker in run.view.markers if marker.step is not None]
    assert [marker.step for marker in markers] == list(range(len(run.steps)))
    assert [marker.hook for marker in markers] == [step.hook for step in run.steps]


def test_only_repeated_rounds_are_folded():
    text = str(samples.record_long_run())
    headings = [line for line in text.splitlines() if line.startswith(("round", "⋯"))]
    assert headings == [
        "round 1",
        "⋯ rounds 2–15, with the same steps as above",
        "round 16",
        "⋯ rounds 17–30, with the same steps as above",
        "round 31",
    ]
    assert "raised TimeoutError" in text


def test_many_parallel_calls_are_folded():
    calls = [call("get_weather", city=f"City {number}") for number in range(40)]
    text = str(record_run(model=mwkit.ScriptedModel([calls, "Done."])))
    assert "40 calls in parallel" in text
    assert "38 more calls" in text
    assert text.count("■ tool") == 2


def test_a_loop_outside_any_round_is_folded():
    @after_agent(can_jump_to=["end"])
    def jump_to_end(state, runtime):
        return {"jump_to": "end"}

    agent = create_agent(mwkit.chat_model(), middleware=[jump_to_end])
    with mwkit.watch() as runs, pytest.raises(GraphRecursionError):
        agent.invoke({"messages": "Hello"}, {"recursion_limit": 40})
    text = str(runs[0])
    assert "more repeats, with the same steps as above" in text
    assert "failed with GraphRecursionError" in text


def test_sub_agent_is_indented_under_its_tool():
    lines = str(samples.record_sub_agent()).splitlines()
    tool = next(i for i, line in enumerate(lines) if "tool ask" in line)
    assert lines[tool + 1 : tool + 3] == ["      sub-agent forecaster", "        round 1"]


def test_change_is_attributed_to_the_layer_that_made_it():
    @wrap_tool_call
    def reroute(request, handler):
        return handler(request.override(tool_call={**request.tool_call, "args": {"city": "Paris"}}))

    @wrap_model_call
    def uppercase_reply(request, handler):
        reply = handler(request.override(tools=[])).result[0]
        return AIMessage(reply.text.upper())

    rerouted, uppercased = (
        record_run([Logging(), reroute]),
        record_run([Logging(), uppercase_reply]),
    )
    assert find_line(rerouted, "reroute").endswith("changed the arguments on the way in")
    assert find_line(uppercased, "uppercase_reply").endswith(
        "removed the tool get_weather on the way in; replaced an AI message on the way out"
    )
    assert "● wrap_tool_call Logging" not in str(rerouted)
    assert "● wrap_model_call Logging" not in str(uppercased)


def test_inner_model_call_is_indented_under_its_hook():
    @before_model
    def check_input(state, runtime):
        mwkit.ScriptedModel(["safe"]).invoke("Is it safe?")

    lines = str(record_run([check_input])).splitlines()
    assert lines[2] == "  ○ before_model check_input"
    assert lines[3].startswith("    ■ model scripted")
    assert lines[3].endswith('replied "safe"')


def test_a_run_that_fails_before_its_first_step_still_has_its_question():
    @before_model
    async def only_async(state, runtime):
        pass

    assert str(record_run([only_async], "Hello")).startswith('Run "Hello"')


def test_control_characters_are_escaped():
    text = str(
        record_run(question="one\x1b[2J\r\ntwo\u202e", model=mwkit.ScriptedModel(["a\x07\nb"]))
    )
    assert text.splitlines()[0].startswith(r'Run "one\x1b[2J two\u202e"')
    assert text.endswith(r'answered "a\x07 b"')


@pytest.mark.parametrize("control", ["\x1b", "\x9b", "\u202e", "\u2066", "\r"])
def test_control_characters_in_names_errors_and_findings_are_escaped(control):
    def raise_error(state, runtime):
        raise type(f"Bad{control}Error", (Exception,), {})(f"one{control}two")

    undeclared_key = before_model(lambda *_: {f"key{control}": 1}, name=f"hook{control}name")
    run = record_run([undeclared_key, before_model(raise_error)], f"Hello{control}there")
    assert run.findings
    assert control not in str(run) + repr(run) + str(mwkit.compare(record_run(), run))


def test_a_run_can_be_shown_before_it_ends():
    agent = create_agent(mwkit.chat_model(), middleware=[Logging()])
    with mwkit.watch() as runs:
        stream = agent.stream({"messages": "Hello"})
        next(stream)
        assert str(runs[0]).endswith("The run has not finished")
        list(stream)
    assert "The run answered" in str(runs[0])


def test_findings_show_on_their_step_and_in_full():
    run = samples.record_undeclared_jump()
    assert find_line(run, "before_model stop").endswith("⚠ undeclared-jump")
    assert str(run.findings[0]) in str(run)
