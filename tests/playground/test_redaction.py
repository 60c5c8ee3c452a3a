import json
import re

import pytest
from langchain.agents.middleware import AgentMiddleware, HumanInTheLoopMiddleware, before_agent

from mwkit import Playground, ScriptedModel
from mwkit.tools import get_weather

API_KEY = "-".join(["sk", "proj", "a1B2c3D4" * 4])
PASSWORD = "correct-horse-7"


def assert_output_is_sanitized(playground):
    playground.show_pane("code")
    panel = json.dumps(playground._panel)
    text = f"{playground} {playground.printed} {playground.problem} {playground.pending} {panel}"
    for forbidden in (API_KEY, PASSWORD, "\x1b"):
        assert forbidden not in text
    assert not re.search(r"(?<!\\)\\u001b", panel)


def test_question_options_and_prints_are_sanitized():
    @before_agent
    def print_password(state, runtime):
        print("\x1b[31mlogging in with", runtime.context["password"])

    playground = Playground([print_password, "AddContext"], context={"password": PASSWORD})
    playground.ask(f"Repeat: \x1b[2J {API_KEY}")
    playground.configure("AddContext", profile=f"\x1b[2J {API_KEY}")
    assert playground.printed.startswith("\\x1b[31mlogging in with [secret")
    assert_output_is_sanitized(playground)


def test_problem_is_sanitized():
    class Exiting(AgentMiddleware):
        def before_agent(self, state, runtime):
            raise SystemExit(f"invalid key {API_KEY}")

    playground = Playground([Exiting()])
    assert "invalid key [secret" in playground.problem
    assert_output_is_sanitized(playground)


def test_pending_arguments_are_redacted_but_the_tool_receives_them():
    calls = []

    def log_in(user: str, password: str) -> None:
        """Log in."""
        calls.append((user, password))

    model = ScriptedModel(
        [ScriptedModel.call("log_in", user="\x1bada", password=PASSWORD), "Done."]
    )
    stack = [HumanInTheLoopMiddleware({"log_in": True})]
    playground = Playground(stack, model=model, tools=[log_in], safe_tools=True)
    assert_output_is_sanitized(playground)
    playground.edit({"user": "bo"})
    assert calls == [("bo", PASSWORD)]


@pytest.mark.parametrize("holder", ["environment", "context"])
def test_known_credential_is_redacted_before_the_first_run(holder, monkeypatch):
    if holder == "environment":
        monkeypatch.setenv("SERVICE_API_KEY", PASSWORD)
    context = {"password": PASSWORD} if holder == "context" else None
    user_tool = get_weather.model_copy()
    playground = Playground([], question=f"Try {PASSWORD}", tools=[user_tool], context=context)
    assert playground.latest is None
    assert_output_is_sanitized(playground)


def test_credential_that_the_run_reveals_is_redacted_in_prints():
    @before_agent
    def report_password(state, runtime):
        print("using", PASSWORD)
        runtime.stream_writer({"password": PASSWORD})

    assert Playground([report_password]).printed.startswith("using [secret")


def test_code_omits_a_credential_that_escaping_would_change():
    context = {"password": "horse'battery-7"}
    playground = Playground([], context=context)
    playground.ask(f'Try\n"{context["password"]}"')
    assert "battery" not in playground.code()


def test_unchanged_question_is_asked_with_its_credential():
    questions = []
    model = ScriptedModel([lambda messages: questions.append(messages[-1].text) or "Done."])
    playground = Playground([], question=f"Try {API_KEY}", model=model)
    playground._handle_custom_msg({"id": "1", "actions": [["ask", [], {}]]}, [])
    assert questions == [f"Try {API_KEY}"] * 2
