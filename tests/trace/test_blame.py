"""`run.blame` and the attribution of a prompt's parts."""

import operator
from typing import Annotated, NotRequired

import pytest
from langchain.agents import AgentState, create_agent
from langchain.agents.middleware import (
    SummarizationMiddleware,
    before_agent,
    before_model,
    wrap_model_call,
    wrap_tool_call,
)
from langchain.messages import AIMessage, HumanMessage, SystemMessage
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import RemoveMessage, ToolMessage
from langgraph.types import Command

import mwkit
from mwkit.instrumentation import compat
from mwkit.models import call
from mwkit.trace.prompts import attribute_prompts
from tests.support import samples
from tests.support.large_stack import POLICY, record_large_stack


def record_script(middleware, replies=("Done.",), **options):
    run = samples.record_run(middleware, model=mwkit.ScriptedModel(replies), **options)
    assert run.outcome == "answered"
    return run


def summarize_blame(run, text):
    return [(entry.step.name, entry.action) for entry in run.blame(text)]


def create_prompt_editor(name, edit):
    @wrap_model_call(name=name)
    def edit_prompt(request, handler):
        return handler(request.override(system_message=SystemMessage(edit(request.system_prompt))))

    return edit_prompt


def list_prompt_parts(run):
    return [[tuple(part) for part in parts] for parts in attribute_prompts(run.trace).values()]


def test_text_split_over_blocks_is_added_and_then_removed_by_an_inner_layer():
    blocks = [{"type": "text", "text": text} for text in ("Base. Never ref", "und.")]
    stack = [
        create_prompt_editor("outer", lambda _: blocks),
        create_prompt_editor("append", lambda prompt: f"{prompt} Be brief."),
        create_prompt_editor("inner", lambda prompt: prompt.replace(" Never refund.", "")),
    ]
    run = record_script(stack, system_prompt="Base.")
    assert summarize_blame(run, "Never refund") == [("outer", "added"), ("inner", "removed")]
    assert run.blame("Never refund")[0].locations == ["system_prompt"]
    assert (run.blame("Base"), run.blame("Base").initial_location) == ([], "system_prompt")
    assert list_prompt_parts(run) == [[("Base.", None), (" Be brief.", "append")]]


def test_rewritten_sentence_belongs_to_its_editor_and_the_others_keep_their_authors():
    stack = [
        create_prompt_editor("wrap", lambda prompt: f"First.\n{prompt} Last."),
        create_prompt_editor("edit", lambda prompt: prompt.replace("kind", "terse")),
    ]
    [parts] = list_prompt_parts(record_script(stack, system_prompt="Help. Be kind."))
    expected = [("First.", "wrap"), ("\nHelp.", None), (" Be terse.", "edit"), (" Last.", "wrap")]
    assert parts == expected


def test_in_place_edits_belong_to_the_inner_layer_that_made_them_under_a_retry():
    @wrap_model_call
    def mutate(request, handler):
        request.system_message.content += " Shout."
        request.messages[0].content += " Whisper."
        return handler(request)

    stack = [samples.Logging(), samples.Retry(), mutate]
    replies = [TimeoutError(), call("get_weather", city="Oslo"), "Done."]
    run = record_script(stack, replies, system_prompt="Base.")
    assert summarize_blame(run, "Shout") == [("mutate", "added")] * 3
    assert summarize_blame(run, "Whisper") == [("mutate", "added")] * 3
    assert list_prompt_parts(run) == [
        [("Base.", None), (" Shout." * n, "mutate")] for n in (1, 2, 3)
    ]


def test_rebuilding_a_message_does_not_add_the_text_that_it_keeps():
    @wrap_model_call
    def rebuild(request, handler):
        messages = [HumanMessage(f"{message.text} Please.") for message in request.messages]
        return handler(request.override(messages=messages))

    run = record_script([rebuild])
    assert summarize_blame(run, "Hangzhou") == []
    assert summarize_blame(run, "Please") == [("rebuild", "added")]


def test_discarded_response_is_removed_by_the_hook_that_retried():
    @wrap_model_call
    def ask_twice(request, handler):
        handler(request)
        return handler(request)

    run = record_script([samples.Logging(), ask_twice], ["Draft.", "Final."])
    assert summarize_blame(run, "Draft") == [("scripted", "added"), ("ask_twice", "removed")]
    assert summarize_blame(run, "Final") == [("scripted", "added")]


def test_short_circuit_adds_its_own_response():
    @wrap_model_call
    def cache(request, handler):
        return AIMessage("Cached.")

    assert summarize_blame(record_script([samples.Logging(), cache]), "Cached") == [
        ("cache", "added")
    ]


def test_tool_descriptions_arguments_and_results():
    @tool
    def echo(text: str) -> str:
        """Repeat a text."""
        return f"{text} (classified)"

    @wrap_model_call
    def describe(request, handler):
        tools = [echo.model_copy(update={"description": 'Say "it"\nagain.'})]
        return handler(request.override(tools=tools))

    @wrap_tool_call
    def rewrite(request, handler):
        result = handler(request.override(tool_call=request.tool_call | {"args": {"text": "new"}}))
        return result.model_copy(update={"content": "new"})

    run = record_script([describe, rewrite], [call("echo", text="old"), "Done."], tools=[echo])
    assert summarize_blame(run, '"it"\nagain') == [("describe", "added")] * 2
    assert summarize_blame(run, "Repeat a text") == [("describe", "removed")] * 2
    assert summarize_blame(run, "old") == [("scripted", "added"), ("rewrite", "removed")]
    assert summarize_blame(run, "classified") == [("echo", "added"), ("rewrite", "removed")]


class NoteState(AgentState):
    note: NotRequired[dict[str, str]]


def test_state_value_is_blamed_only_on_its_writer_among_parallel_tools():
    @before_model(state_schema=NoteState)
    def start_note(state, runtime):
        return None if "note" in state else {"note": {"title": "kept", "body": "first"}}

    @tool
    def revise(runtime: ToolRuntime) -> Command:
        """Revise the note."""
        result = ToolMessage("Revised.", tool_call_id=runtime.tool_call_id)
        return Command(update={"note": {"title": "kept", "body": "second"}, "messages": [result]})

    replies = [[call("get_weather", city="Oslo"), call("revise")], "Done."]
    run = record_script(
        [samples.Logging(), start_note], replies, tools=[samples.get_weather, revise]
    )
    assert summarize_blame(run, "kept") == [("start_note", "added")]
    assert summarize_blame(run, "first") == [("start_note", "added"), ("revise", "removed")]
    assert run.blame("second")[0].locations == ["note"]


class LogState(NoteState):
    log: Annotated[list[str], operator.add]
    files: Annotated[dict[str, str], operator.or_]


def test_tools_update_appends_and_merges_under_a_reducer_and_can_clear_the_history():
    @before_agent(state_schema=LogState)
    def prepare(state, runtime):
        return {"log": ["earlier"], "files": {"a": "untouched", "b": "stale"}}

    @tool
    def reset(runtime: ToolRuntime) -> Command:
        """Start again."""
        result = ToolMessage("Ok.", tool_call_id=runtime.tool_call_id, artifact={"id": "receipt"})
        messages = [RemoveMessage("__remove_all__"), runtime.state["messages"][-1], result]
        return Command(update={"log": ["later"], "files": {"b": "fresh"}, "messages": messages})

    run = record_script([prepare], [call("reset"), "Done."], tools=[reset])
    for text in ("earlier", "untouched"):
        assert summarize_blame(run, text) == [("prepare", "added")]
    assert summarize_blame(run, "stale") == [("prepare", "added"), ("reset", "removed")]
    assert summarize_blame(run, "Hangzhou") == [("reset", "removed")]
    assert run.blame("receipt")[0].locations == ["message_data"]


def test_wrap_hook_is_blamed_for_state_that_it_passes_on_mutates_or_writes():
    @wrap_model_call(state_schema=LogState)
    def pass_on(request, handler):
        return handler(request.override(state=request.state | {"note": {"body": "passed"}}))

    @wrap_model_call
    def mutate(request, handler):
        response = handler(request)
        request.state["log"].append("mutated")
        return response

    @wrap_model_call
    def write(request, handler):
        compat.write_state([("files", {"a": "written"})])
        return handler(request)

    run = record_script([write, mutate, pass_on])
    for text, name in {"passed": "pass_on", "mutated": "mutate", "written": "write"}.items():
        assert summarize_blame(run, text) == [(name, "added")]


def test_hook_that_hides_a_tool_removes_the_text_of_its_parameters():
    @tool
    def search(query: Annotated[str, "Keywords only."]) -> str:
        """Search."""

    @wrap_model_call
    def hide_later(request, handler):
        return handler(request.override(tools=[]) if len(request.messages) > 1 else request)

    run = record_script([hide_later], [call("search", query="a"), "Done."], tools=[search])
    assert summarize_blame(run, "Keywords only") == [("hide_later", "removed")]


def test_summarizer_is_not_blamed_for_the_history_that_it_sends_to_its_model():
    summarizer = SummarizationMiddleware(
        mwkit.ScriptedModel(["A digest."], repeat=True),
        trigger=("messages", 5),
        keep=("messages", 2),
        summary_prompt="Condense this: {messages}",
    )
    replies = [call("get_weather", city="Oslo"), call("get_weather", city="Lima"), "Done."]
    run, name = record_script([summarizer], replies), summarizer.name
    assert summarize_blame(run, "Hangzhou") == [(name, "removed")]
    assert summarize_blame(run, "Lima") == [("scripted", "added"), ("get_weather", "added")]
    assert summarize_blame(run, "A digest") == [("scripted", "added"), (name, "added")]
    assert summarize_blame(run, "Condense this") == [(name, "added")]


def test_sub_agent_steps_are_blamed_with_their_index_in_the_run():
    stack = [create_prompt_editor("inner_prompt", lambda _: "Be exact.")]
    inner = create_agent(mwkit.ScriptedModel(["Mild."]), middleware=stack)

    @tool
    def ask() -> str:
        """Ask the sub-agent."""
        return inner.invoke({"messages": "Forecast?"})["messages"][-1].text

    run = record_script([], [call("ask"), "Done."], tools=[ask])
    [entry] = run.blame("Be exact")
    assert run.steps[entry.step.index].name == "inner_prompt"
    assert summarize_blame(run, "Forecast?") == [("ask", "added")]
    assert summarize_blame(run, "Mild") == [("scripted", "added"), ("ask", "added")]


def test_deep_agent_with_built_in_middleware():
    run = record_large_stack()
    assert summarize_blame(run, POLICY) == [("add_policy", "added")] * 6
    assert summarize_blame(run, "ada@example.com") == [("PIIMiddleware[email]", "removed")]
    expected = [("scripted", "added"), ("write_file", "added"), ("edit_file", "removed")]
    assert summarize_blame(run, "is late") == expected
    assert [author for _, author in list_prompt_parts(run)[0]][-2:] == [
        "TodoListMiddleware",
        "add_policy",
    ]


def test_credential_cannot_be_found():
    key = "sk-proj-4eC39HqLyjWDarjtT1zdp7dcA1b2C3d4"
    run = record_script([], [f"It is {key}"])
    assert (summarize_blame(run, key), summarize_blame(run, "[secret 1]")) == (
        [],
        [("scripted", "added")],
    )


@pytest.mark.parametrize("text", ["", None])
def test_invalid_text_is_rejected(text):
    with pytest.raises(ValueError, match="non-empty string"):
        samples.record_failure().blame(text)


def test_result_displays_as_a_table_and_escapes_markup():
    blame = samples.record_markup().blame("<img src=x")
    assert repr(blame).splitlines()[0].split() == ["index", "hook", "name", "action", "where"]
    assert repr(blame).endswith("It was in a message from the start.")
    assert "cache &lt;/script&gt;&lt;img" in blame._repr_html_()
    assert repr(samples.record_markup().blame("absent")) == 'No step added or removed "absent".'
