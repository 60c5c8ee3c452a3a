"""The tables of `run.blame` and `run.profile`."""

from langchain.agents import create_agent
from langchain.agents.middleware import before_model, wrap_model_call
from langchain.messages import SystemMessage

import mwkit
from tests.support.samples import Retry, create_prompt_hook, record_run


def test_step_that_adds_a_text_to_two_locations_has_one_row():
    @wrap_model_call
    def warn(request, handler):
        warning = SystemMessage("Careful.")
        return handler(
            request.override(system_message=warning, messages=[*request.messages, warning])
        )

    blame = record_run([warn], "Hello").blame("Careful")
    assert [entry.locations for entry in blame] == [["messages", "system_prompt"]]
    assert repr(blame).splitlines() == [
        "index  hook             name  action  where",
        "    0  wrap_model_call  warn  added   a message and the system prompt",
    ]


def test_row_of_a_sub_agent_names_it():
    inner = create_agent(mwkit.ScriptedModel(["Done."]), middleware=[Retry()])

    @before_model
    def delegate(state, runtime):
        inner.invoke({"messages": "Hello"})

    lines = repr(record_run([delegate], "Hello").profile()).splitlines()
    assert [line[:17].rstrip() for line in lines[1:3]] == ["delegate", "sub-agent / Retry"]


def test_each_chart_shows_its_column():
    profile = record_run([create_prompt_hook("abcd" * 5)], "Hello").profile()
    widths = {ax.get_title(): ax.patches[0].get_width() for ax in profile.plot().axes}
    assert widths == {"own time": profile[0].self_seconds, "added tokens": 5, "model calls": 0}


def test_token_count_is_captioned_and_is_not_a_model_call():
    class CountingModel(mwkit.ScriptedModel):
        def get_num_tokens_from_messages(self, messages, tools=None):
            return 7

    @wrap_model_call
    def count_tokens(request, handler):
        request.model.get_num_tokens_from_messages(request.messages)
        return handler(request)

    run = record_run([count_tokens], model=CountingModel(["Done."]))
    assert "counted 7 tokens" in str(run)
    assert run.profile()[0].model_calls == 0
