"""The positions and the edges of the diagram."""

from langchain.agents import create_agent
from langchain.agents.middleware import after_model, before_model

import mwkit
from mwkit.models import call
from tests.support import samples


def list_edges(view):
    return [(view.markers[f.marker].name, f.edge) for f in view.frames if f.edge != "flow"]


def test_edge_leaves_the_step_that_raised_paused_or_jumped():
    edges = list_edges(samples.record_edit_retry_jump().view)
    assert edges == [("scripted", "error"), ("Guard", "jump")]
    assert list_edges(samples.record_pause().view) == [("HumanInTheLoopMiddleware", "paused")]


def test_parallel_calls_fork_from_the_header_lane_and_join_it():
    view = samples.record_parallel_calls().view
    calls = [marker for marker in view.markers if marker.hook == "wrap_tool_call"]
    waypoints = [point for frame in view.frames for point in frame.waypoints]
    assert waypoints == [(x, 0) for marker in calls for x in (marker.x0, marker.x1)]


def test_labels_of_one_lane_do_not_share_columns():
    tools = [m for m in samples.record_parallel_calls().view.markers if m.hook == "tool"]
    assert tools[0].x0 < tools[0].label_bounds[1] == tools[1].label_bounds[0] < tools[1].x0


def test_calls_of_a_sub_agent_share_lanes_and_start_folded_from_the_third():
    inner = create_agent(mwkit.ScriptedModel(["Done."], repeat=True), name="helper")

    @before_model
    def delegate(state, runtime):
        for _ in range(3):
            inner.invoke({"messages": "Hello"})

    view = samples.record_run([delegate], "Hello").view
    assert [lane.label for lane in view.lanes if lane.kind == "agent"] == ["", "helper"]
    assert [f.is_collapsed for f in view.folds if f.kind == "agent"] == [False, False, True]


def test_jump_to_the_tools_stays_in_its_round():
    jump = after_model(can_jump_to=["tools"])(lambda state, _: {"jump_to": "tools"})
    run = samples.record_run([jump])
    assert [fold.label for fold in run.view.folds] == ["round 1", "round 2"]


def test_round_with_a_finding_is_not_folded():
    @before_model
    def count(state, runtime):
        return {"undeclared": 1} if len(state["messages"]) == 11 else {}

    script = [call("get_weather", city="Oslo")] * 10
    view = samples.record_run([count], model=mwkit.ScriptedModel([*script, "Done."])).view
    assert [f.label for f in view.folds if f.is_collapsed] == ["rounds 2–5", "rounds 7–10"]
