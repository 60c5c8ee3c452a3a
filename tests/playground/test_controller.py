import gc
import weakref

import pytest
from langchain.agents.middleware import AgentMiddleware, after_model, before_model, wrap_model_call

import mwkit
from mwkit import Playground, ScriptedModel
from mwkit.harness.faults import UNSAFE_REPLY
from mwkit.middlewares import DEMOS, ModelCache, ModelRetry
from mwkit.playground.catalog import MENU
from mwkit.tools import get_weather

DEFAULT_REPLY = "It is sunny and 25°C in Hangzhou."


def get_step_names(playground, hook):
    return [step.name for step in playground.latest.steps if step.hook == hook]


def send_actions(playground, *actions):
    """Send `actions` as the browser does, and return the resulting panel."""
    playground._handle_custom_msg(
        {"id": "1", "actions": [[*action, {}][:3] for action in actions]}, []
    )
    return playground._panel


def test_default_stack_uses_all_six_hooks():
    playground = Playground()
    assert len({step.hook for step in playground.latest.steps} - {"model", "tool"}) == 6
    assert (playground.latest.reply, playground.latest.trace.streams) == (DEFAULT_REPLY, [])


def test_toggle_removes_and_restores_steps():
    playground = Playground()
    first = str(playground)
    playground.toggle("Logging", "before_model")
    assert get_step_names(playground, "before_model") == ["RoundLimit"] * 2
    assert "Logging.before_model" in playground.comparison.headline
    playground.toggle("RoundLimit")
    assert get_step_names(playground, "before_model") == []
    with playground.batch():
        playground.toggle("RoundLimit", on=True)
        playground.toggle("Logging", "before_model", on=True)
    assert str(playground) == first
    assert len(playground.runs) == 4


@pytest.mark.parametrize("name", [demo.__name__ for demo in DEMOS])
def test_each_demo_changes_the_outcome_of_its_scenario(name):
    def get_outcome():
        run = playground.latest
        return run.outcome, run.reply, playground.printed, "stats" in str(run)

    playground = Playground(scenario=name)
    enabled_outcome = get_outcome()
    assert enabled_outcome[0] == "answered"
    playground.toggle(name)
    assert get_outcome() != enabled_outcome
    playground.toggle(name)
    playground.use_async()
    assert get_outcome() == enabled_outcome


@pytest.mark.parametrize("name", [name for name, cls in MENU.items() if cls not in DEMOS])
def test_builtin_middleware_runs_automatically(name):
    playground = Playground([name])
    assert playground.latest.outcome in ("answered", "paused")
    assert name in {step.name.partition("[")[0] for step in playground.latest.steps}


def test_move_changes_which_middleware_handles_an_error():
    playground = Playground(["Fallback", "ModelRetry"], fault="model times out once")
    assert playground.latest.reply == DEFAULT_REPLY
    playground.move("Fallback", -1)
    assert playground.latest.reply.startswith("Sorry")


def test_options_are_read_from_an_instance_and_parsed_from_text():
    playground = Playground([ModelRetry(attempts=2, delay=0)], fault="model always times out")
    assert len(get_step_names(playground, "model")) == 2
    playground.configure("ModelRetry", attempts="4", delay="0.001")
    assert len(get_step_names(playground, "model")) == 4


def test_option_that_python_added_is_parsed_from_its_field():
    playground = Playground(["ModelCallLimitMiddleware"])
    playground.configure("ModelCallLimitMiddleware", thread_limit=3)
    playground.configure("ModelCallLimitMiddleware", thread_limit="4")
    assert "thread_limit=4" in str(playground)


@pytest.mark.parametrize(
    ("action", "expected_message"),
    [
        (("toggle", ["Nope"]), "no middleware 'Nope'"),
        (("toggle", ["ModelRetry", "after_agent"]), "It has: wrap_model_call"),
        (("add", ["ShellToolMiddleware"]), "The menu has no"),
        (("inject", ["fire"]), "no fault 'fire'"),
        (("ask", ["  "]), "Type a question"),
        (("approve", [], {"pause_id": None}), "not paused"),
        (("ask", ["Use [secret 1]"]), "stands for a hidden value"),
        (("close", []), "no action"),
        (("load_scenario", ["Nope"]), "no scenario 'Nope'"),
        (("run", [], {"on_miss": "reuse"}), "require Playground(replay=...)"),
        (("show_pane", ["Nope"]), "no pane 'Nope'"),
    ],
)
def test_invalid_action_reports_an_error_and_changes_nothing(action, expected_message):
    playground = Playground()
    before = str(playground)
    assert expected_message in send_actions(playground, action)["errors"][0]["message"]
    assert (str(playground), len(playground.runs)) == (before, 1)


def test_content_faults_change_the_reply_or_the_input():
    assert Playground([], fault="reply is unsafe").latest.reply == UNSAFE_REPLY
    playground = Playground(["PIIMiddleware"], fault="input holds personal data")
    assert playground.latest.reply == DEFAULT_REPLY
    playground.ask("Repeat after me: Hi")
    assert "[REDACTED_EMAIL]" in playground.latest.reply


def test_a_conversation_continues_until_reset():
    playground = Playground([], question="My name is Ada.")
    playground.follow_up("What is my name?")
    playground.add("Logging")
    assert playground.latest.reply == "Your name is Ada."
    playground.reset()
    assert playground.latest.reply == "I don't know your name."


def test_only_ask_again_keeps_demo_caches():
    playground = Playground([ModelCache()])
    playground.run()
    assert len(get_step_names(playground, "model")) == 2
    playground.ask_again()
    assert (get_step_names(playground, "model"), playground.latest.reply) == ([], DEFAULT_REPLY)
    playground.reset()
    assert len(get_step_names(playground, "model")) == 2


def test_change_rewinds_a_scripted_model():
    playground = Playground(["Logging"], model=ScriptedModel(["One", "Two"]))
    playground.toggle("Logging")
    playground.follow_up("More")
    assert playground.replies == ["One", "Two"]


def test_actions_in_one_message_cause_one_run():
    playground = Playground()
    panel = send_actions(playground, *[("toggle", ["Logging"])] * 5)
    assert (len(playground.runs), panel["entries"][0]["enabled"], panel["messageId"]) == (
        2,
        False,
        "1",
    )


def test_history_releases_runs_beyond_its_limit():
    playground = Playground(["Logging"], question="Hello", tools=[])
    first = weakref.ref(playground.latest)
    playground.toggle("Logging")
    assert send_actions(playground, ("show_run", [0]))["isEarlierRun"]
    for _ in range(20):
        playground.toggle("Logging")
    gc.collect()
    assert (len(playground.runs), first(), playground._panel["isEarlierRun"]) == (20, None, False)


def test_printed_holds_the_latest_output(capsys):
    @before_model
    def print_count(state, runtime):
        print("messages:", len(state["messages"]))

    with mwkit.watch() as runs:
        playground = Playground([print_count])
        playground.use_async()
    assert playground.printed == "messages: 1\nmessages: 3\n"
    assert (capsys.readouterr().out, runs) == ("", [])


def test_result_names_the_hook_that_raised():
    @before_model
    def raise_key_error(state, runtime):
        raise KeyError("oops")

    playground = Playground([raise_key_error])
    assert playground._panel["results"] == [
        "raise_key_error.before_model failed with KeyError: 'oops'"
    ]
    playground.remove("raise_key_error")
    assert playground.latest.reply == DEFAULT_REPLY


def test_recursion_limit_is_reported_and_configurable():
    @after_model(can_jump_to=["model"])
    def jump_back(state, runtime):
        return {"jump_to": "model"}

    assert "recursion limit of 75" in Playground([jump_back], question="Hi").problem
    assert (
        len(Playground([jump_back], question="Hi", config={"recursion_limit": 25}).latest.steps)
        == 25
    )


def test_aborted_run_is_reported_and_recoverable(monkeypatch):
    monkeypatch.setattr("mwkit.harness.limits.MAX_CALLS_PER_STEP", 3)

    @wrap_model_call
    def call_forever(request, handler):
        while "please" not in (response := handler(request)).result[0].text:
            pass
        return response

    playground = Playground([call_forever])
    assert "a loop never ends" in playground.problem
    playground.follow_up("Hello")
    assert "a loop never ends" in playground.problem
    playground.toggle("call_forever")
    assert playground.replies[0] == DEFAULT_REPLY


@pytest.mark.parametrize(
    ("name", "option"), [("ModelRetry", "attempts"), ("ModelRetryMiddleware", "max_retries")]
)
def test_retry_delays_are_bounded(name, option, monkeypatch):
    delays = []
    monkeypatch.setattr("time.sleep", delays.append)
    playground = Playground([name], fault="model always times out")
    playground.configure(name, **{option: 30})
    assert len(delays) >= 29 and sum(delays) < 5


def test_the_result_names_what_failed_or_shows_a_last_tool_result():
    (result_text,) = Playground(["Logging"], fault="tool always fails")._panel["results"]
    assert result_text.startswith("The tool failed with ConnectionError")
    direct = get_weather.model_copy(update={"return_direct": True})
    (result_text,) = Playground([], tools=[direct], safe_tools=True)._panel["results"]
    assert result_text.endswith("Hangzhou: Sunny, 25°C")


def test_duplicate_names_are_named_and_leave_no_stale_timeline():
    playground = Playground()
    playground.add("Logging")
    assert "2 middlewares are named Logging" in playground.problem
    assert (playground.latest, playground._run) == (None, b"")
    playground.toggle("Logging (2)")
    assert (playground.problem, playground.latest.reply) == (None, DEFAULT_REPLY)


def test_non_middleware_raises_type_error():
    class CustomMiddleware(AgentMiddleware):
        pass

    with pytest.raises(TypeError, match=r"pass an instance, CustomMiddleware\(\)"):
        Playground([CustomMiddleware])
    with pytest.raises(TypeError, match="needs a decorator"):
        Playground([lambda state, runtime: None])


def test_scenario_keeps_user_middleware():
    @wrap_model_call
    def pass_through(request, handler):
        return handler(request)

    playground = Playground([pass_through, "Logging"], scenario="Fallback")
    assert [layer.name for layer in playground.latest.trace.stack] == ["pass_through", "Fallback"]


@pytest.mark.parametrize("is_async", [False, True])
def test_system_exit_in_a_hook_is_reported(is_async):
    @before_model
    def exit_process(state, runtime):
        raise SystemExit(3)

    playground = Playground([])
    playground.use_async(is_async)
    playground.add(exit_process)
    assert playground.problem == "Stopped by SystemExit(3)."
    playground.toggle("exit_process")
    assert playground.latest.reply == DEFAULT_REPLY


def test_keyboard_interrupt_reaches_the_caller_and_the_widget():
    @before_model
    def raise_interrupt(state, runtime):
        raise KeyboardInterrupt

    playground = Playground([])
    with pytest.raises(KeyboardInterrupt):
        playground.add(raise_interrupt)
    assert "KeyboardInterrupt" in playground._panel["problem"]


def test_run_is_skipped_after_a_failed_action():
    playground = Playground()
    send_actions(playground, ("ask", [" "]), ("run", []))
    assert len(playground.runs) == 1


@pytest.mark.parametrize(
    ("name", "option", "value"),
    [
        ("ModelRetry", "attempts", "many"),
        ("ModelRetry", "attempts", 0),
        ("ModelRetry", "attempts", "2.5"),
        ("ModelRetry", "unknown", 1),
        ("ModelRetry", "delay", "1e999"),
        ("ModelCallLimitMiddleware", "run_limit", "-1"),
        ("ToolCallLimitMiddleware", "run_limit", "True"),
        ("ToolRetryMiddleware", "on_failure", "retry"),
        ("SummarizationMiddleware", "keep", "()"),
        ("SummarizationMiddleware", "trigger", "('messages', 'x')"),
        ("HumanInTheLoopMiddleware", "interrupt_on", "{'refund': 'yes'}"),
        ("HumanInTheLoopMiddleware", "interrupt_on", "{'refund': {'allowed_decisions': ['ok']}}"),
    ],
)
def test_invalid_option_is_reported_at_its_field_and_keeps_the_run(name, option, value):
    playground = Playground([name])
    run = playground.latest
    [error] = send_actions(playground, ("configure", [name], {option: value}))["errors"]
    assert error["field"] == f"{name} {option}"
    assert error["message"].startswith(name) and option in error["message"]
    assert playground.latest is run


@pytest.mark.parametrize(
    ("action", "is_kept"),
    [
        (("toggle", ["ModelRetry"]), True),
        (("use_async", []), True),
        (("add", ["Logging"]), False),
        (("remove", ["ModelRetry"]), False),
        (("configure", ["ModelRetry"], {"attempts": 1}), False),
        (("inject", [None]), False),
        (("follow_up", ["Hello"]), False),
    ],
)
def test_scenario_label_is_cleared_when_the_stack_or_question_changes(action, is_kept):
    panel = send_actions(Playground(scenario="ModelRetry"), action)
    assert panel["scenario"] == ("ModelRetry" if is_kept else None)


def test_decision_for_an_earlier_pause_is_not_applied():
    playground = Playground(["HumanInTheLoopMiddleware"], question="Weather in Paris, then Tokyo")
    pause_id = playground._panel["pauseId"]
    for _ in range(2):
        panel = send_actions(playground, ("approve", [], {"pause_id": pause_id}))
    assert "no longer pending" in panel["errors"][0]["message"]
    assert playground.pending[0].args == {"city": "Tokyo"}


def test_run_labels_name_the_changes_since_the_previous_run():
    playground = Playground(["Logging"], question="Hello")
    playground.toggle("Logging", "before_model")
    panel = send_actions(playground, ("use_async", []), ("toggle", ["Logging"]))
    assert panel["runLabels"] == [
        "Run 1: first run",
        "Run 2: Logging before_model off",
        "Run 3: async and Logging off",
    ]
