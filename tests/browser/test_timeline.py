"""The widgets in real JupyterLab, Notebook 7 and Voila."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

import mwkit
from tests.support.jupyter import wait_until
from tests.support.samples import MARKUP, record_late_difference

SETUP_CELL = f"""
import sys
sys.path.insert(0, {str(Path(__file__).parents[2])!r})
import ipywidgets, mwkit
from tests.support import samples
"""
LINKED_CELL = """
timeline, number = mwkit.Timeline(samples.record_edit_retry_jump()), ipywidgets.IntText()
ipywidgets.link((timeline, "step"), (number, "value"))
ipywidgets.VBox([timeline, number])
"""
IS_FULLY_RENDERED = """(scroller) => scroller.querySelector("svg").clientWidth
    >= Math.min(scroller.clientWidth, scroller.firstChild.clientWidth)"""
BLOCKING_CELL = """
%load_ext mwkit
import pathlib, time
from langchain.agents import create_agent

def get_weather(city: str) -> str:
    "Wait for the test."
    while not pathlib.Path("go on").exists():
        time.sleep(0.05)
    return "Sunny"

agent = create_agent(mwkit.chat_model(), [get_weather], middleware=[samples.Logging()])
for question in (samples.QUESTION, "Hello"):
    agent.invoke({"messages": question})
"""


def test_several_widgets_with_links_keys_and_themes(lab, page, open_notebook, check_accessible):
    compare_cell = (
        "mwkit.compare(samples.record_edit_retry_jump(), samples.record_parallel_calls())"
    )
    notebook = open_notebook(
        lab.create_notebook(SETUP_CELL, LINKED_CELL, "samples.record_markup()", compare_cell)
    )
    notebook.run_all()
    linked = notebook.get_output(1)
    caption, number = linked.locator(".mw-caption"), linked.get_by_role("spinbutton")
    number.fill("5")
    number.press("Enter")
    expect(caption).to_have_text("Retry passes the request to handler unchanged.")

    # Among these are JupyterLab's keys to delete, add and cut a cell.
    linked.get_by_role("group", name="hook diagram").focus()
    for key in ("d", "d", "a", "x", "m", "ArrowRight"):
        page.keyboard.press(key)
    expect(number).to_have_value("6")
    assert [cell["cell_type"] for cell in notebook.get_cells()] == ["code"] * 4
    page.keyboard.press("Tab")
    expect(linked.get_by_role("group", name="code or request")).to_be_focused()

    other = notebook.get_output(2)
    expect(other.get_by_role("slider", name="step")).to_have_value("0")
    expect(other.locator(".mw-title")).to_contain_text(MARKUP)
    expect(other.locator("img, mjx-container")).to_have_count(0)

    comparison = notebook.get_output(3)
    expect(comparison).to_contain_text("The runs first differ at the input")
    comparison.get_by_role("button", name="persona.wrap_model_call in round 1").click()
    expect(comparison.locator(".mw-diagram").last.locator(".mw-highlight")).to_have_count(1)
    check_accessible(".mw")

    card = comparison.locator(".mw-card")
    expect(card).to_have_css("background-color", "rgb(255, 255, 255)")
    notebook.set_theme("Dark")
    expect(card).to_have_css("background-color", "rgb(22, 24, 29)")
    check_accessible(".mw")
    for diagram in page.locator(".mw-scroller").all():
        diagram.scroll_into_view_if_needed()
        wait_until(lambda diagram=diagram: diagram.evaluate(IS_FULLY_RENDERED), "a full diagram")


def test_save_and_run_shortcuts_reach_jupyterlab(lab, page, open_notebook):
    name = lab.create_notebook(SETUP_CELL, "samples.record_failure()")
    notebook = open_notebook(name)
    notebook.run_all()
    diagram = notebook.get_output(1).get_by_role("group", name="hook diagram")
    diagram.press("Control+s")
    path = lab.root_directory / name
    wait_until(lambda: "no such model" in path.read_text(encoding="utf-8"), "the saved output")
    diagram.press("Shift+Enter")
    wait_until(lambda: notebook.get_cells()[1]["execution_count"] == 3, "the cell to run again")


def test_long_comparison_reaches_and_inspects_every_difference(lab, page, open_notebook):
    cell = "mwkit.compare(*samples.record_late_difference())"
    notebook = open_notebook(lab.create_notebook(SETUP_CELL, cell))
    notebook.run_all()
    output = notebook.get_output(1)
    rows = output.locator(".mw-differences tr")
    expect(rows.first).to_contain_text("the model in round 31")
    diff, before, after = (
        output.get_by_role("group", name=name, exact=True)
        for name in ("difference", "before", "after")
    )
    expect(diff.locator("del")).to_have_text("a coat")
    expect(diff.locator("ins")).to_have_text("an umbrella")
    expect(before).to_contain_text("Bring a coat.")
    expect(after).to_contain_text("Bring an umbrella.")
    output.get_by_role("button", name="Show more").click()
    expect(rows).to_have_count(len(mwkit.compare(*record_late_difference()).differences))
    rows.last.get_by_role("button", name="Logging.after_agent").click()
    expect(before).to_have_text("Not in this run.")


def test_unfinished_run_is_displayed_while_it_runs(lab, page, open_notebook):
    notebook = open_notebook(lab.create_notebook(SETUP_CELL, BLOCKING_CELL))
    page.evaluate("() => { jupyterapp.commands.execute('notebook:run-all-cells'); }")
    output = notebook.get_output(1)
    expect(output.locator(".mw-caption")).to_contain_text("has not finished", timeout=60_000)
    (lab.root_directory / "go on").touch()
    expect(output.get_by_label("run", exact=True).locator("option")).to_have_count(2)
    expect(output.locator(".mw-viewer")).to_have_count(1)
    expect(output.locator(".mw-outcome")).to_have_text("answered")


@pytest.mark.parametrize(
    ("package", "route"), [("notebook", "notebooks"), ("voila", "voila/render")]
)
def test_widget_works_in_other_front_ends(lab, browser, package, route):
    pytest.importorskip(package, reason="Install it with `uv sync --group frontends`.")
    # Not the guarded page: Voila's own template asks for fonts, which this browser cannot reach.
    with browser.new_page() as page:
        page.goto(
            f"{lab.url}{route}/{lab.create_notebook(SETUP_CELL + LINKED_CELL)}?token={lab.token}"
        )
        if package == "notebook":
            kernel = page.locator(".jp-Notebook-ExecutionIndicator")
            expect(kernel).to_have_attribute("data-status", "idle", timeout=60_000)

            def has_started():  # A key pressed while the page still starts up is dropped.
                page.locator(".cm-content").first.press("Control+Enter")
                page.wait_for_timeout(1_000)
                return "[ ]" not in page.locator(".jp-InputPrompt").first.inner_text()

            wait_until(has_started, "the cell to run")
        page.get_by_role("button", name="Step forward").click(timeout=60_000)
        expect(page.locator(".mw-caption")).to_contain_text("Guard ran before_agent")
        expect(page.get_by_role("spinbutton")).to_have_value("1")
