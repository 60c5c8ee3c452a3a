"""`mwkit lab` and Binder's start script, and the fixtures of the other browser tests."""

import json
import os
import re
from dataclasses import replace
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from playwright.sync_api import expect

from mwkit.lab.lessons import sync_lessons
from tests.support.browser import open_guarded_page
from tests.support.jupyter import MWKIT_EXECUTABLE, start_lab, write_notebook

BINDER_START = str(Path(__file__).parents[2] / "binder" / "start")
JUPYTER_LAB = str(Path(MWKIT_EXECUTABLE).with_name("jupyter-lab"))
SLIDER_SOURCE = "import ipywidgets\ndisplay(ipywidgets.IntSlider(7))"


def open_url(lab, path):
    request = Request(f"{lab.url}{path}", headers={"Authorization": f"token {lab.token}"})
    return build_opener(ProxyHandler({})).open(request)


def save_notebook(notebook):
    notebook.widget.evaluate("panel => panel.context.save()")


def test_lab_opens_first_lesson_and_later_that_of_latest_check(page, tmp_path):
    name = "04_wrap_model.ipynb"
    source = "import mwkit\nmwkit.exercise('count-once').check(None)"
    with start_lab(working_directory=tmp_path) as lab:
        page.goto(f"{lab.url}?token={lab.token}")
        lesson = lab.wait_for_notebook(page, "01_lifecycle.ipynb")
        expect(lesson.panel).to_be_visible()
        assert not any(cell.get("outputs") for cell in lesson.get_cells())
        lesson.close()

        write_notebook(lab.root_directory / name, source)
        write_notebook(lab.root_directory / "saved later.ipynb", "")
        lab.open_notebook(page, name).run_all()
        page.goto("about:blank")

    with start_lab(working_directory=tmp_path) as lab, open_url(lab, "") as response:
        assert urlsplit(response.url).path == f"/lab/tree/{name}"


@pytest.mark.skipif(os.name != "posix", reason="Binder's start script requires bash")
def test_binder_opens_start_page_and_closing_it_shuts_down_kernel(page):
    with start_lab([BINDER_START, JUPYTER_LAB]) as binder:
        sync_lessons(binder.root_directory / "mwkit-lessons")
        page.goto(f"{binder.url}?token={binder.token}")
        start = binder.wait_for_notebook(page, "mwkit-lessons/00_start.ipynb")
        expect(start.panel).to_be_visible()
        assert list(binder.get_kernel_ids()) == [start.name]
        start.close()
        assert binder.get_kernel_ids() == {}
        page.close()


def test_lab_rejects_invalid_token(lab):
    with pytest.raises(HTTPError, match="403"):
        replace(lab, token="wrong").call_api("sessions")


def test_network_features_are_disabled(lab):
    with open_url(lab, "lab") as response:
        match = re.search(rb'(?s)id="jupyter-config-data".*?>(.*?)</script>', response.read())
    config = json.loads(match[1])
    assert config["news"] == {"disabled": True}
    assert not config["extensionManager"]["can_install"]
    assert not config["buildCheck"]


def test_only_widgets_of_a_running_kernel_survive_a_reload(lab, browser, open_notebook):
    # One test for all cases, because loading JupyterLab takes most of the time.
    names = [lab.create_notebook(SLIDER_SOURCE) for _ in range(3)]
    with open_guarded_page(browser) as first_page:
        live, reopened, restarted = (lab.open_notebook(first_page, name) for name in names)
        for notebook in (live, reopened, restarted):
            notebook.run_all()
            save_notebook(notebook)
        kernel_id = lab.get_kernel_ids()[live.name]

        reopened.close()  # This waits for the kernel to shut down.
        reopened = lab.open_notebook(first_page, reopened.name)
        expect(reopened.get_output(0)).to_contain_text("IntSlider(value=7)")
        restarted.widget.evaluate("panel => panel.sessionContext.restartKernel()")
        for notebook in (reopened, restarted):
            notebook.run_all()  # The file keeps the widget of the earlier kernel.
        first_page.goto("about:blank")

    expect(open_notebook(live.name).get_output(0).get_by_role("slider")).to_be_visible()
    assert lab.get_kernel_ids()[live.name] == kernel_id
    for name in (reopened.name, restarted.name):
        expect(open_notebook(name).get_output(0)).to_contain_text("IntSlider(value=7)")


def test_busy_kernel_outlives_one_of_two_tabs_and_its_widget_is_text(lab, page, open_notebook):
    source = f"{SLIDER_SOURCE}\nimport time\ntime.sleep(600)"
    notebook = open_notebook(lab.create_notebook(source))
    kernel_ids = lab.get_kernel_ids()
    page.evaluate("() => { jupyterapp.commands.execute('notebook:run-all-cells'); }")
    expect(notebook.get_output(0).get_by_role("slider")).to_be_visible()
    save_notebook(notebook)

    page.evaluate("async () => { await jupyterapp.commands.execute('docmanager:clone'); }")
    tabs = page.get_by_role("tab", name=notebook.name)
    expect(tabs).to_have_count(2)
    tabs.first.locator(".lm-TabBar-tabCloseIcon").click()
    expect(tabs).to_have_count(1)
    [cell] = lab.call_api(f"contents/{notebook.name}")["content"]["cells"]

    assert cell["outputs"][0]["data"] == {"text/plain": "IntSlider(value=7)"}
    assert lab.get_kernel_ids() == kernel_ids
    lab.call_api(f"kernels/{kernel_ids[notebook.name]}/interrupt", method="POST")


def test_run_all_raises_on_failing_cell(lab, open_notebook):
    notebook = open_notebook(lab.create_notebook("print('fine')", "1 / 0"))
    with pytest.raises(AssertionError, match="ZeroDivisionError"):
        notebook.run_all()
    expect(notebook.get_output(0)).to_have_text("fine")


def test_page_error_fails_test(browser):
    with (
        pytest.raises(AssertionError, match="page error: Error: broken"),
        open_guarded_page(browser) as page,
    ):
        page.set_content("<script>throw new Error('broken')</script>")


def test_external_request_fails_test(browser, lab, monkeypatch):
    # With no allowed hosts, the test server counts as external.
    monkeypatch.setattr("tests.support.browser.LOOPBACK_HOSTS", ())
    with (
        pytest.raises(AssertionError, match="external request"),
        open_guarded_page(browser) as page,
    ):
        page.goto(f"{lab.url}api")


def test_accessibility_check_detects_unnamed_button(page, check_accessible):
    page.set_content("<p><button>Play</button></p><div><button></button></div>")
    check_accessible("p")
    with pytest.raises(AssertionError, match="button-name"):
        check_accessible("div")
