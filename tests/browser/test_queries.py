"""Search, changes only, prompt authors and the profile, in the exported page and the widget."""

import pytest
from playwright.sync_api import expect

from tests.browser.test_timeline import SETUP_CELL
from tests.support import samples
from tests.support.large_stack import POLICY, record_large_stack

LINKED_CELL = """
from tests.support.large_stack import record_large_stack
timeline, number = mwkit.Timeline(record_large_stack()), ipywidgets.IntText()
ipywidgets.link((timeline, "step"), (number, "value"))
ipywidgets.VBox([timeline, number])
"""


@pytest.fixture
def show_run(page, tmp_path):
    def open_page(run):
        run.save(tmp_path / "run.html")
        page.goto((tmp_path / "run.html").as_uri())
        expect(page.locator(".mw-caption")).to_be_visible()
        return run

    return open_page


def test_search_lists_the_same_steps_as_blame(page, show_run):
    run = show_run(record_large_stack())
    for text in (POLICY, "is late", "ada@example.com", "write_todos", "Paris", "e", "absent"):
        page.get_by_role("searchbox").fill(text)
        expected = [
            f"step {step.index + 1} · {step.hook} {step.name} {action} it"
            for step, action, _ in run.blame(text)
        ]
        matches = page.locator(".mw-matches button").all_text_contents()
        assert [match[: len(e)] for match, e in zip(matches, expected, strict=True)] == expected


def test_match_leads_to_the_edit_and_the_model_call_names_each_author(
    page, show_run, check_accessible
):
    page.set_viewport_size({"width": 1366, "height": 768})
    show_run(record_large_stack())
    page.get_by_role("searchbox").press_sequentially("refund policy")  # C, E and P are shortcuts.
    page.keyboard.press("Enter")
    expect(page.locator(".mw-caption")).to_contain_text("add_policy changed the system prompt")
    expect(page.locator(".mw-caption")).to_be_in_viewport(ratio=1)
    expect(page.locator(".mw-badge-text").first).to_have_text("+")
    page.get_by_role("button", name="Step forward").click()
    authors = page.locator(".mw-prompt-part b")
    expect(authors).to_have_text(["the agent", "TodoListMiddleware", "add_policy"])
    expect(page.locator(".mw-prompt-part").last).to_contain_text(POLICY)
    page.get_by_role("button", name="Profile").click()
    row = page.get_by_role("row").filter(has_text="ModelRetryMiddleware")
    expect(row.get_by_role("cell").last).to_have_text("1")
    check_accessible(".mw-viewer")


def test_search_goes_to_the_return_of_a_hook_and_keeps_markup_as_text(page, show_run):
    show_run(samples.record_markup())
    page.get_by_role("searchbox").fill("<img src=x")
    expect(page.get_by_role("status")).to_contain_text("It was in a message from the start.")
    page.locator(".mw-matches button").click()
    expect(page.locator(".mw-caption")).to_contain_text("answered without calling handler")
    expect(page.locator("img")).to_have_count(0)


def test_large_run_opens_with_changes_only_and_the_switch_keeps_the_step(page, show_run):
    show_run(record_large_stack())
    lane, caption = page.locator(".mw-lanes").get_by_text("Audit1"), page.locator(".mw-caption")
    expect(lane).to_be_hidden()
    expect(page.get_by_text("idle middlewares hidden")).to_be_visible()
    expect(caption).to_contain_text("PIIMiddleware[email] ran before_model and replaced")
    page.get_by_label("Changes only").press("Space")
    expect(lane).to_be_visible()
    expect(caption).to_contain_text("PIIMiddleware[email] ran before_model and replaced")


def test_small_run_opens_whole_and_predict_shows_every_hook_again(page, show_run):
    show_run(samples.record_edit_retry_jump())
    lane = page.locator(".mw-lanes").get_by_text("Logging")
    expect(lane).to_be_visible()
    page.get_by_label("Changes only").check()
    expect(lane).to_be_hidden()
    page.get_by_role("button", name="Predict").click()
    expect(lane).to_be_visible()
    expect(page.get_by_role("searchbox")).to_be_hidden()


def test_widget_searches_and_shows_an_idle_step_that_the_kernel_selects(lab, open_notebook):
    notebook = open_notebook(lab.create_notebook(SETUP_CELL, LINKED_CELL))
    notebook.run_all()
    output = notebook.get_output(1)
    expect(output.get_by_label("Changes only")).to_be_checked()
    output.get_by_role("searchbox").fill("is late")
    output.get_by_role("button", name="edit_file removed").click()
    number = output.get_by_role("spinbutton")
    expect(number).to_have_value(str(record_large_stack().blame("is late")[-1].step.index))
    number.fill("1")
    number.press("Enter")
    expect(output.locator(".mw-caption")).to_contain_text("Audit1 ran before_agent")
    expect(output.get_by_label("Changes only")).not_to_be_checked()
