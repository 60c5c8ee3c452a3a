"""The playground in real JupyterLab."""

import nbformat
import pytest
from playwright.sync_api import expect

from tests.support.browser import open_guarded_page

LARGE_INTEGER_CELL = """
from langchain.agents.middleware import HumanInTheLoopMiddleware

def cancel(order: int) -> str:
    "Cancel an order."
    return f"Cancelled {order}"

tool_call = mwkit.ScriptedModel.call("cancel", order=1234567890123456789)
mwkit.Playground(
    [HumanInTheLoopMiddleware({"cancel": True})],
    model=mwkit.ScriptedModel([tool_call, lambda messages: messages[-1].text.splitlines()[-1]]),
    tools=[cancel],
    safe_tools=True,
)
"""
USER_TOOL_CELL = '''\
import pathlib, time
from langchain.tools import tool

@tool
def get_weather(city: str) -> str:
    """Get the weather in a city."""
    print("<b>asked</b> for", city)
    while not pathlib.Path("weather-is-ready").exists():
        time.sleep(0.02)
    return "Sunny"

mwkit.Playground(["Logging"], tools=[get_weather])'''


class PlaygroundPage:
    def __init__(self, notebook):
        self.notebook = notebook
        self.el = notebook.get_output(0).locator(".mw-playground")
        self.result = self.el.locator(".mw-replies > span").first
        self.names = self.el.locator(".mw-entry-name b")
        self.runs = self.get_field("earlier runs").locator("option:enabled")
        self.alert = self.el.locator(".mw-problem")

    def get_field(self, name):
        return self.el.get_by_label(name, exact=True)

    def get_button(self, name):
        return self.el.get_by_role("button", name=name, exact=True)

    def expect_steps(self, count):
        expect(self.el.locator(".mw-results")).to_have_attribute("aria-busy", "false")
        expect(self.el.locator(".mw-counter")).to_contain_text(f"of {count}")


@pytest.fixture(scope="module")
def notebook(browser, request):
    """Yield one notebook for all tests, as loading a page and a kernel takes most of their time."""
    lab = request.getfixturevalue("shared_lab")  # After `browser`, which can skip the tests.
    with open_guarded_page(browser) as page:
        yield lab.open_notebook(page, lab.create_notebook(""))
    lab.shut_down_kernels()


@pytest.fixture
def page(notebook):
    notebook.page.set_viewport_size({"width": 1280, "height": 900})
    return notebook.page


@pytest.fixture
def open_playground(notebook, page):
    def run_cell(source):
        notebook.widget.evaluate(
            "(panel, source) => panel.model.cells.get(0).sharedModel.setSource(source)",
            f"import mwkit\n%reload_ext mwkit\n{source}",
        )
        notebook.run_all()
        return PlaygroundPage(notebook)

    return run_cell


def test_toggles_options_and_order(open_playground, page, check_accessible):
    panel = open_playground("mwkit.Playground()")
    panel.expect_steps(17)
    box = panel.el.get_by_role("checkbox", name="Logging before_model")
    box.press("Space")
    panel.expect_steps(15)
    expect(box).to_be_focused()
    expect(panel.el.locator(".mw-headline")).to_contain_text("Logging.before_model")

    box.evaluate("box => { for (let click = 0; click < 31; click++) box.click(); }")
    panel.expect_steps(17)
    expect(box).to_be_checked()
    expect(panel.runs).to_have_count(3)

    rounds = panel.get_field("RoundLimit rounds")
    rounds.fill("none")
    rounds.press("Enter")
    field_error = panel.el.locator("label", has=page.get_by_label("RoundLimit rounds"))
    expect(field_error).to_contain_text("rounds takes a value like 3")
    expect(rounds).to_have_attribute("aria-invalid", "true")
    panel.expect_steps(17)
    rounds.fill("1")
    rounds.press("Enter")
    expect(panel.result).to_contain_text("round limit of 1")

    panel.get_button("move ModelRetry").focus()
    page.keyboard.press("ArrowUp")
    page.keyboard.press("ArrowUp")
    panel.expect_steps(13)
    expect(panel.names).to_have_text(["ModelRetry", "Logging", "RoundLimit"])
    expect(panel.get_button("move ModelRetry")).to_be_focused()
    panel.get_button("move RoundLimit").drag_to(panel.get_button("move ModelRetry"))
    panel.expect_steps(12)
    expect(panel.names).to_have_text(["RoundLimit", "ModelRetry", "Logging"])

    panel.get_button("Compare with previous").click()
    expect(panel.el.locator(".mw-difference-removed").first).to_be_visible()
    expect(panel.el.locator(".mw-history > .mw-headline")).to_be_empty()
    panel.get_field("earlier runs").select_option(index=1)
    panel.expect_steps(15)
    expect(panel.el.locator(".mw-headline")).to_contain_text("An earlier run")
    check_accessible(".mw-playground")

    panel.get_field("middleware to add").select_option("Logging")
    panel.get_button("Add").click()
    expect(panel.alert).to_contain_text("2 middlewares are named Logging")
    expect(panel.el.locator(".mw-viewer")).to_be_hidden()
    panel.get_button("remove Logging (2)").click()
    panel.expect_steps(12)
    assert len(panel.notebook.get_cells()[0]["outputs"]) == 1


def test_paused_conversation_is_edited_copied_and_approved(open_playground, page, check_accessible):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    panel = open_playground("mwkit.Playground()")
    panel.get_field("async").check()
    panel.get_field("scenario").select_option("HumanInTheLoopMiddleware")
    panel.el.get_by_role("textbox", name="amount").fill("12")
    expect(panel.get_button("Approve")).to_be_disabled()
    panel.get_button("Edit and run").click()
    expect(panel.result).to_contain_text("Refunded $12.00")

    panel.get_field("question").fill("What's the weather in Paris?")
    panel.get_button("Continue").click()
    expect(panel.get_field("conversation").locator("li")).to_have_count(2)
    panel.get_button("Copy as code").click()
    expect(panel.el.locator(".mw-program")).to_contain_text("Copied")
    assert '"amount": 12' in page.evaluate("navigator.clipboard.readText()")
    panel.notebook.set_theme("Dark")
    page.set_viewport_size({"width": 1040, "height": 900})
    check_accessible(".mw-playground")
    assert panel.el.evaluate("el => el.scrollWidth <= el.clientWidth")

    panel.get_button("Approve").click()
    expect(panel.result).to_contain_text("17°C in Paris")
    panel.get_button("Reset").click()
    expect(panel.get_field("conversation")).to_be_hidden()


def test_large_integer_is_edited_without_rounding(open_playground):
    panel = open_playground(LARGE_INTEGER_CELL)
    order = panel.el.get_by_role("textbox", name="order")
    expect(order).to_have_value("1234567890123456789")
    order.fill("12345x")
    panel.get_button("Edit and run").click()
    assert "Write this as JSON" in order.evaluate("el => el.validationMessage")
    order.fill("1234567890123456781")
    panel.get_button("Edit and run").click()
    expect(panel.result).to_contain_text("Cancelled 1234567890123456781")


def test_user_tool_waits_for_run_and_shows_progress(open_playground):
    panel = open_playground(USER_TOOL_CELL)
    status = panel.el.locator(".mw-status")
    expect(status).to_contain_text("your own tools. Not run yet")
    panel.get_button("Run").dblclick()
    expect(status).to_contain_text("get_weather (tool)")
    (panel.notebook.lab.root_directory / "weather-is-ready").touch()
    expect(panel.el.locator("details > pre")).to_have_text("<b>asked</b> for Hangzhou")
    panel.get_field("Logging").uncheck()
    expect(panel.el.locator(".mw-viewer")).to_be_hidden()
    expect(panel.runs).to_have_count(1)
    assert len(panel.notebook.get_cells()[0]["outputs"]) == 1


def click_twice_slowly(page, button, wait_for_redraw):
    """Double-click `button`, with a redraw between the two clicks."""
    button.click()
    wait_for_redraw()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)


def test_action_applies_only_to_the_item_that_was_shown(open_playground, page):
    panel = open_playground(
        'mwkit.Playground(["Logging", "Statistics", "HumanInTheLoopMiddleware"], '
        'question="Weather in Paris, then in Tokyo, then in Rome")'
    )
    city = panel.el.get_by_role("textbox", name="city")

    def wait_and_press_enter():
        expect(city).to_have_value("Tokyo")
        page.keyboard.press("Enter")

    click_twice_slowly(page, panel.get_button("Approve"), wait_and_press_enter)
    panel.get_button("Copy as code").click()  # A round trip, after any stray action.
    expect(panel.el.locator(".mw-program")).to_be_visible()
    expect(city).to_have_value("Tokyo")

    remove_button = panel.get_button("remove Logging")
    click_twice_slowly(page, remove_button, lambda: expect(panel.names).to_have_count(2))
    panel.get_button("Hide the code").click()
    expect(panel.el.locator(".mw-program")).to_be_hidden()
    expect(panel.names).to_have_text(["Statistics", "HumanInTheLoopMiddleware"])


def test_redraw_keeps_typed_text_and_focus_and_shortcuts_reach_jupyter(open_playground, page):
    panel = open_playground('mwkit.Playground(scenario="HumanInTheLoopMiddleware")')
    expect(panel.get_field("scenario")).to_have_value("HumanInTheLoopMiddleware")
    panel.get_field("middleware to add").select_option("RoundLimit")
    panel.get_button("Add").click()
    expect(panel.get_field("scenario")).to_have_value("")

    amount = panel.el.get_by_role("textbox", name="amount")
    for run_count, field in enumerate([amount, panel.get_field("question")], start=3):
        field.fill("12")
        panel.get_field("async").evaluate("checkbox => checkbox.click()")
        expect(panel.runs).to_have_count(run_count)
        page.keyboard.type("5")
        expect(field).to_have_value("125")

    with page.expect_response(
        lambda response: response.request.method == "PUT" and "contents" in response.url
    ):
        page.keyboard.press("Control+s")
    notebook = panel.notebook
    saved_cell = nbformat.read(notebook.lab.root_directory / notebook.name, 4).cells[0]
    assert "HumanInTheLoopMiddleware" in saved_cell.source
    page.keyboard.press("Shift+Enter")
    prompt = notebook.panel.locator(".jp-InputPrompt").first
    expect(prompt).to_have_text(f"[{saved_cell.execution_count + 1}]:")


def test_widget_recovers_from_a_slow_load(open_playground):
    panel = open_playground(
        "class SlowPlayground(mwkit.Playground):\n"
        "    _esm = 'await new Promise(r => setTimeout(r, 2200));' + mwkit.Playground()._esm\n"
        "SlowPlayground()"
    )
    panel.get_field("Logging before_model").click()
    panel.expect_steps(15)


def test_replay_miss_is_shown_at_its_step_and_can_be_reused(open_playground, check_accessible):
    panel = open_playground(
        "from langchain.agents import create_agent\n"
        "stack = [mwkit.middlewares.ArgRewrite()]\n"
        "agent = create_agent(mwkit.chat_model(), [mwkit.tools.get_weather], middleware=stack)\n"
        "with mwkit.watch(private=True) as runs:\n"
        "    agent.invoke({'messages': 'Weather in Peking?'})\n"
        "mwkit.Playground(agent, replay=runs)"
    )
    panel.get_field("ArgRewrite").uncheck()
    expect(panel.alert).to_contain_text("lacks this call of the tool get_weather")
    expect(panel.el.locator(".mw-counter")).to_have_text("step 2 of 2")
    expect(panel.get_button("Go live: real tools and model")).to_be_visible()
    check_accessible(".mw-playground")
    panel.get_button("Reuse the recorded result").click()
    expect(panel.result).to_contain_text("Beijing")
    expect(panel.alert).to_be_hidden()


# This test is last, so that no other has to import mwkit again.
def test_toggle_and_diagram_fit_a_small_screen_until_the_kernel_restarts(open_playground, page):
    page.set_viewport_size({"width": 1366, "height": 768})
    panel = open_playground("mwkit.Playground()")
    checkbox = panel.get_field("Logging before_model")
    checkbox.click()
    panel.expect_steps(15)
    panel.el.locator(".mw-grid").evaluate("grid => grid.scrollIntoView()")
    for element in (checkbox, panel.result, panel.el.locator(".mw-diagram")):
        expect(element).to_be_in_viewport(ratio=0.99)

    panel.notebook.widget.evaluate("panel => panel.sessionContext.restartKernel()")
    expect(panel.alert).to_contain_text("Disconnected")
    expect(checkbox).to_be_disabled()
