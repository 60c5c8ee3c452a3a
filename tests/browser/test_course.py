"""The lessons, end to end in JupyterLab."""

from playwright.sync_api import expect

import mwkit


def find_cell_index(notebook, code):
    return next(
        index
        for index, cell in enumerate(notebook.get_cells())
        if cell["cell_type"] == "code" and code in cell["source"]
    )


def replace_and_run_cell(notebook, cell_index, source):
    editor = notebook.panel.locator(
        f".jp-Cell[data-windowed-list-index='{cell_index}'] .cm-content"
    )
    editor.fill(source)
    editor.press("Control+Enter")


def test_timeline_playground_and_exercise_respond_to_user(open_notebook):
    notebook = open_notebook("01_lifecycle.ipynb")
    notebook.run_all()

    first_run = notebook.get_output(find_cell_index(notebook, "system_prompt="))
    expect(first_run).to_contain_text("[after_agent] finished, messages: 4")
    scrubber = first_run.get_by_role("slider", name="step")
    expect(scrubber).to_have_value("0")
    first_run.get_by_role("combobox", name="speed").select_option("8")
    first_run.get_by_role("button", name="Play").click()
    expect(scrubber).to_have_value(scrubber.get_attribute("max"))
    expect(first_run.locator(".mw-caption")).to_contain_text("It is sunny and 25°C in Hangzhou.")

    playground = notebook.get_output(find_cell_index(notebook, "mwkit.Playground("))
    diagram = playground.get_by_role("group", name="hook diagram").first
    checkbox = playground.get_by_role("checkbox", name="count_messages before_model")
    expect(diagram.locator(".mw-marker.mw-before_model")).to_have_count(2)
    checkbox.uncheck()
    expect(diagram.locator(".mw-marker.mw-before_model")).to_have_count(0)
    expect(diagram.locator(".mw-marker.mw-after_model")).to_have_count(2)
    checkbox.check()
    expect(diagram.locator(".mw-marker.mw-before_model")).to_have_count(2)

    exercise = mwkit.exercise("count-once")
    cell_index = find_cell_index(notebook, exercise.name)
    check_output = notebook.get_output(cell_index)
    expect(check_output).to_contain_text("✗ Not yet")
    expect(check_output.get_by_role("slider", name="step")).to_be_visible()
    replace_and_run_cell(notebook, cell_index, exercise.solution_source.text)
    expect(check_output).to_contain_text("✓ Passed")


def select_and_run_cell(notebook, code, source=None, shortcut="Shift+Enter"):
    """Scroll to the cell that contains `code`, run it from the keyboard, and return its output."""
    cell_index = find_cell_index(notebook, code)
    notebook.get_output(cell_index)
    cell = notebook.panel.locator(f".jp-Cell[data-windowed-list-index='{cell_index}']")
    editor = cell.locator(".cm-content")
    editor.click()
    if source:
        editor.fill(source)
    editor.press(shortcut)
    return cell.locator(".jp-OutputArea").first


def test_new_kernel_shows_results_of_checks_and_predictions_and_saves_progress(open_notebook, page):
    page.set_viewport_size({"width": 1366, "height": 768})
    notebook = open_notebook("03_return_values.ipynb")
    solution = mwkit.exercise("closed-topic").solution_source.text

    for name, source, shortcut, expected in [
        ("count-in-state", None, "Shift+Enter", "✗ Not yet"),
        ("mask-digits", None, "Control+Enter", "✗ Not yet"),
        ("closed-topic", solution, "Shift+Enter", "✓ Passed"),
    ]:
        output = select_and_run_cell(notebook, name, source, shortcut)
        expect(output.get_by_role("slider", name="step")).to_be_visible()
        result = output.get_by_role("status").filter(has_text=expected)
        expect(result).to_be_in_viewport(ratio=0.95)

    select_and_run_cell(notebook, "%load_ext")
    source = notebook.get_cells()[find_cell_index(notebook, "def refuse")]["source"]
    output = select_and_run_cell(notebook, "def refuse", source.replace("=...", "=0"))
    expect(output.get_by_role("slider", name="step")).to_be_visible()
    comparison = output.get_by_role("status").filter(has_text="you predicted 0, and it was 2")
    expect(comparison).to_be_in_viewport(ratio=0.95)

    start_page = open_notebook("00_start.ipynb")
    progress = select_and_run_cell(start_page, "mwkit.progress()")
    expect(progress).to_contain_text("✗ mask-digits")
    progress.get_by_role("link", name="✓ closed-topic").click()
    expect(notebook.panel.get_by_role("heading", name="Exercise: closed-topic")).to_be_visible()
    start_page.close()


def test_passing_capstone_answer_can_be_approved_in_the_playground(open_notebook, lab):
    answer = """
from langgraph.types import interrupt
from langchain.messages import ToolMessage

@built_ins.wrap_tool_call
def approve_refunds(request, handler):
    if request.tool_call["name"] == "refund" and is_large_refund(request):
        if interrupt("Pay?")["decisions"][0]["type"] != "approve":
            return ToolMessage("Declined.", tool_call_id=request.tool_call["id"])
    return handler(request)

support_stack = ["""
    edits = {
        "support_stack = [": answer,
        'built_ins.HumanInTheLoopMiddleware({"refund": rule})': "approve_refunds",
    }
    notebook = open_notebook(
        lab.create_notebook(
            mwkit.exercise("support-agent").solution_source.apply_edits(edits).text,
            'mwkit.Playground(support_stack, question="Refund $450 on order A200")',
        )
    )
    notebook.run_all()

    expect(notebook.get_output(0)).to_contain_text("✓ Passed")
    playground = notebook.get_output(1)
    playground.get_by_role("button", name="Approve", exact=True).click()
    expect(playground).to_contain_text("Refunded $450.00")
