"""What a middleware declares can run: its hooks, its reducers and its tools."""

import operator
from typing import Annotated, NotRequired

import pytest
from langchain.agents import middleware as built_in
from langchain.agents.middleware import AgentMiddleware, AgentState
from langchain.agents.middleware.types import PrivateStateAttr

from mwkit.models import call
from mwkit.tools import calculate
from tests.findings.support import FORWARD, HookRunner, assert_finding, assert_no_findings

CALCULATE = [call("calculate", expression="1+1"), "Done."]
OFFER = "return handler(request.override(tools=[*request.tools, calculate]))"


def do_nothing(self, state, runtime):
    return None


def create_middleware(name="subject", **members):
    return type(name, (AgentMiddleware,), members)()


@pytest.mark.parametrize(
    ("method", "hook"),
    [
        ("befor_model", "before_model"),
        ("before_tool", "wrap_tool_call"),
        ("modify_model_request", "wrap_model_call"),
    ],
)
def test_method_that_is_no_hook_is_reported(method, hook):
    run = HookRunner().run_stack(create_middleware(**{method: do_nothing}))
    assert f"def {hook}(" in assert_finding(run, "unregistered-hook").example


def test_fix_renames_a_misspelt_method():
    run = HookRunner().run_stack(create_middleware(befor_model=do_nothing))
    finding = assert_finding(run, "unregistered-hook")
    assert finding.fix.startswith("Rename the method to `before_model`")
    assert finding.example == "def before_model(self, state, runtime):\n    ..."


def test_helper_method_and_instance_override_of_a_class_hook_have_no_finding():
    middleware = create_middleware(before_model=do_nothing, before_tool=do_nothing)
    middleware.before_model = lambda state, runtime: None
    assert_no_findings(HookRunner().run_stack(middleware))


def test_wrong_parameters_are_reported_and_an_own_type_error_is_not(runner):
    middleware = create_middleware(before_model=lambda self, _state, _runtime: None)
    assert_finding(runner.run_stack(middleware), "unregistered-hook")
    assert_no_findings(runner.run_stack(runner.build_hook("before_model", "len()")), "failed")


class Redeclared(AgentState):
    total: NotRequired[int]


class ReducerNotLast(AgentState):
    total: Annotated[int, operator.add, PrivateStateAttr]


def test_lost_reducer_is_blamed_on_the_last_declaration(runner):
    count = runner.build_hook("after_model", 'return {"total": 1}', "count")
    redeclare = create_middleware(state_schema=Redeclared)
    assert (
        "`count`" in assert_finding(runner.run_stack(count, redeclare), "dropped-reducer").message
    )
    assert_finding(runner.run_stack(count, state_schema=Redeclared), "dropped-reducer", "count")
    private = create_middleware(
        state_schema=ReducerNotLast, after_model=lambda self, state: {"total": 1}
    )
    assert_finding(runner.run_stack(private), "dropped-reducer")
    assert_no_findings(runner.run_stack(redeclare, count))


@pytest.mark.parametrize(
    "configure",
    [
        lambda name: built_in.HumanInTheLoopMiddleware({name: True}),
        lambda name: built_in.ToolRetryMiddleware(tools=[name]),
        lambda name: built_in.ContextEditingMiddleware(
            edits=[built_in.ClearToolUsesEdit(exclude_tools=[name])]
        ),
    ],
)
def test_configured_tool_name_is_reported_only_if_it_resembles_a_tool(configure):
    def run_variant(name):
        return HookRunner().run_stack(configure(name), script=["Hi."])

    finding = assert_finding(run_variant("weather"), "tool-mismatch", configure("x").name)
    assert finding.example == '"get_weather"'
    assert_no_findings(run_variant("get_weather"))
    assert_no_findings(run_variant("send_email"))


def test_offered_tool_is_reported_unless_a_hook_executes_it(runner):
    runner.namespace["calculate"] = calculate
    offer = runner.build_hook("wrap_model_call", OFFER)

    def run_variant(body):
        executor = runner.build_hook("wrap_tool_call", body, "executor")
        return runner.run_stack(offer, executor, script=CALCULATE)

    assert_finding(runner.run_stack(offer, script=CALCULATE), "tool-mismatch")
    assert_finding(run_variant(FORWARD), "tool-mismatch")
    assert_no_findings(run_variant("return handler(request.override(tool=calculate))"))


def test_fix_for_a_hidden_tool_prevents_its_execution(runner):
    hide = runner.build_hook(
        "wrap_model_call", "return handler(request.override(tools=[]))", "hide"
    )
    assert_no_findings(runner.run_stack(hide, script=["Hi."]))
    finding = assert_finding(runner.run_stack(hide), "tool-mismatch", "hide")
    hide, added = runner.paste_fix(finding), runner.namespace.get("deny_tool")
    fixed = runner.run_stack(*filter(None, [hide, added]))
    assert_no_findings(fixed)
    assert "tool" not in [step.hook for step in fixed.steps]
