"""Automate a real JupyterLab, from a test or a script.

with start_lab() as lab, launch_chromium() as browser, open_guarded_page(browser) as page:
    name = lab.create_notebook("print('hello')")  # or "01_lifecycle.ipynb"
    notebook = lab.open_notebook(page, name)
    notebook.run_all()
    notebook.set_theme("Dark")
    notebook.get_output(0).screenshot(path="hello.png")
    notebook.close()
"""

import json
import shutil
import subprocess
import sysconfig
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.error import URLError
from urllib.parse import quote
from urllib.request import ProxyHandler, Request, build_opener

import nbformat
from nbformat import v4
from playwright.sync_api import JSHandle, Locator, Page

from tests.support.environment import build_clean_environment

MWKIT_EXECUTABLE = str(Path(sysconfig.get_path("scripts"), "mwkit"))
SERVER_OPTIONS = (
    "--no-browser",
    "--allow-root",
    "--ip=127.0.0.1",
    "--port=0",
    "--expose-app-in-browser",
)
TIMEOUT_SECONDS = 120
TIMEOUT_MS = TIMEOUT_SECONDS * 1000


def wait_until(condition: Callable[[], object], description: str) -> None:
    """Poll `condition` until it is true. `description` names it in the TimeoutError."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"timed out after {TIMEOUT_SECONDS} s waiting for {description}")
        time.sleep(0.05)


def set_theme(page: Page, variant: str) -> None:
    """Switch to JupyterLab's "Dark" or "Light" theme."""
    theme = f"JupyterLab {variant}"
    page.evaluate("theme => jupyterapp.commands.execute('apputils:change-theme', {theme})", theme)
    page.locator(f"body[data-jp-theme-name='{theme}']").wait_for(state="attached")
    page.locator("#jupyterlab-splash").wait_for(state="detached")


def reset_workspace(page: Page) -> None:
    """Close every notebook without saving it, and restore the sidebar and the light theme."""
    page.evaluate(
        """() => {
            const tabs = [...jupyterapp.shell.widgets("main")].filter(tab => tab.context);
            // Hidden tabs first: a tab that is shown and disposed in one task throws an error.
            for (const tab of tabs.sort((a, b) => a.isVisible - b.isVisible)) tab.dispose();
            jupyterapp.shell.expandLeft();
        }"""
    )
    set_theme(page, "Light")


@dataclass
class Notebook:
    """A notebook tab. Cell indexes start at 0 and count Markdown cells."""

    lab: LabServer
    page: Page
    name: str
    widget: JSHandle  # JupyterLab's NotebookPanel

    @property
    def panel(self) -> Locator:
        return self.page.locator(f"[id='{self.widget.evaluate('panel => panel.id')}']")

    def get_output(self, cell_index: int) -> Locator:
        """Scroll to a cell and return its output area. JupyterLab renders only nearby cells.

        Rendering is asynchronous, so read the result with `expect`, which retries.
        """
        self.widget.evaluate("(panel, index) => panel.content.scrollToItem(index)", cell_index)
        return self.panel.locator(
            f".jp-Cell[data-windowed-list-index='{cell_index}'] .jp-OutputArea"
        ).first

    def run_all(self, *, allow_errors: bool = False) -> None:
        """Run every cell and wait. Raise if a cell without the `raises-exception` tag fails."""
        self.wait_until_idle()
        self.widget.evaluate(
            """panel => {
                panel.runAllFinished = false;
                jupyterapp.shell.activateById(panel.id);
            }"""
        )
        self._wait_for_expression("jupyterapp.shell.currentWidget === panel")
        self.widget.evaluate(
            """panel => {
                jupyterapp.commands.execute("notebook:run-all-cells")
                    .finally(() => { panel.runAllFinished = true; });
            }"""
        )
        self._wait_for_expression("panel.runAllFinished")
        self.wait_until_idle()
        if not allow_errors:
            self._assert_cells_succeeded()

    def wait_until_idle(self) -> None:
        self._wait_for_expression(
            """panel.sessionContext.isReady
            && panel.sessionContext.session?.kernel?.connectionStatus === "connected"
            && panel.sessionContext.session.kernel.status === "idle" """
        )

    def get_cells(self) -> list[dict[str, Any]]:
        """Return the cells in nbformat's JSON form, with their outputs."""
        return list(self.widget.evaluate("panel => panel.model.toJSON().cells"))

    def set_theme(self, variant: str) -> None:
        set_theme(self.page, variant)

    def close(self) -> None:
        """Save the notebook, close its tab, and wait for its kernel to shut down."""
        self.widget.evaluate("async panel => { await panel.context.save(); panel.close(); }")
        self._wait_for_expression("panel.isDisposed")
        wait_until(
            lambda: self.name not in self.lab.get_kernel_ids(),
            f"the kernel of {self.name} to shut down",
        )

    def _wait_for_expression(self, expression: str) -> None:
        self.page.wait_for_function(f"panel => {expression}", arg=self.widget, timeout=TIMEOUT_MS)

    def _assert_cells_succeeded(self) -> None:
        for cell in self.get_cells():
            if cell["cell_type"] != "code" or not cell["source"].strip():
                continue
            errors = [output for output in cell["outputs"] if output["output_type"] == "error"]
            if errors and "raises-exception" not in cell["metadata"].get("tags", []):
                raise AssertionError("\n".join(errors[0]["traceback"]))
            if cell["execution_count"] is None:
                raise AssertionError(f"this cell did not run:\n{cell['source']}")


@dataclass
class LabServer:
    """A running JupyterLab server."""

    url: str
    token: str
    pid: int
    root_directory: Path
    settings_directory: Path

    def create_notebook(self, *sources: str, name: str | None = None) -> str:
        """Write a notebook with one code cell for each of `sources`, and return its name."""
        name = name or f"scratch-{uuid.uuid4().hex[:8]}.ipynb"
        write_notebook(self.root_directory / name, *sources)
        return name

    def open_notebook(self, page: Page, name: str) -> Notebook:
        """Open a notebook and wait for its kernel. If `page` shows JupyterLab, add a tab."""
        if page.url.startswith(self.url):
            page.evaluate(
                "async path => { await jupyterapp.commands.execute('docmanager:open', {path}); }",
                name,
            )
        else:
            # Reset the settings and the workspace, so that no earlier theme or tab is restored.
            shutil.rmtree(self.settings_directory, ignore_errors=True)
            workspace = f"{self.url}lab/workspaces/{uuid.uuid4().hex}"
            page.goto(f"{workspace}/tree/{quote(name)}?token={self.token}", timeout=TIMEOUT_MS)
        return self.wait_for_notebook(page, name)

    def wait_for_notebook(self, page: Page, name: str) -> Notebook:
        """Wait until `page` has opened the notebook `name` and its kernel is idle."""
        widget = page.wait_for_function(
            """name => window.jupyterapp
                && [...jupyterapp.shell.widgets("main")].find(tab => tab.context?.path === name)""",
            arg=name,
            timeout=TIMEOUT_MS,
        )
        notebook = Notebook(self, page, name, widget)
        notebook.wait_until_idle()
        page.locator("#jupyterlab-splash").wait_for(state="detached")
        return notebook

    def get_kernel_ids(self) -> dict[str, str]:
        """Return the id of each running kernel, by notebook name."""
        return {session["path"]: session["kernel"]["id"] for session in self.call_api("sessions")}

    def shut_down_kernels(self) -> None:
        for session in self.call_api("sessions"):
            self.call_api(f"sessions/{session['id']}", method="DELETE")

    def is_responding(self) -> bool:
        try:
            return bool(self.call_api("status"))
        except URLError:
            return False

    def call_api(self, path: str, method: str = "GET") -> Any:
        headers = {"Authorization": f"token {self.token}"}
        request = Request(f"{self.url}api/{path}", headers=headers, method=method)
        with build_opener(ProxyHandler({})).open(request, timeout=TIMEOUT_SECONDS) as response:
            return json.loads(response.read() or "null")


def write_notebook(path: Path, *sources: str) -> None:
    kernelspec = {"name": "python3", "display_name": "Python 3 (ipykernel)", "language": "python"}
    cells = [v4.new_code_cell(source) for source in sources]
    nbformat.write(v4.new_notebook(cells=cells, metadata={"kernelspec": kernelspec}), path)


@contextmanager
def start_server(
    command: Sequence[str],
    state_directory: Path,
    ready_message: bytes,
    *,
    working_directory: Path | None = None,
    **variables: str,
) -> Iterator[subprocess.Popen[bytes]]:
    """Run `command` in a clean environment plus `variables`, and wait for `ready_message`."""
    log_path = state_directory / "server.log"
    with log_path.open("wb") as log_file:
        process = subprocess.Popen(
            command,
            cwd=working_directory or state_directory,
            env=build_clean_environment(state_directory) | variables,
            stdin=subprocess.DEVNULL,
            stdout=log_file,
            stderr=log_file,
        )

    def has_started() -> bool:
        if process.poll() is not None:
            raise RuntimeError(f"The server exited:\n{log_path.read_text(encoding='utf-8')}")
        return ready_message in log_path.read_bytes()

    try:
        wait_until(has_started, f"{command[0]} to start")
        yield process
    finally:
        process.terminate()  # Jupyter shuts down its kernels on SIGTERM.
        process.wait(TIMEOUT_SECONDS)


def read_server_info(state_directory: Path) -> dict[str, Any]:
    """Return the server's runtime file, or an empty dict until it is completely written."""
    try:
        return dict(json.loads(next(state_directory.glob("runtime/jpserver-*.json")).read_bytes()))
    except StopIteration, json.JSONDecodeError:
        return {}


@contextmanager
def start_lab(
    command: Sequence[str] = (MWKIT_EXECUTABLE, "lab"),
    *,
    working_directory: Path | None = None,
    **variables: str,
) -> Iterator[LabServer]:
    """Run `command` with default Jupyter settings, by default in a temporary directory."""
    with tempfile.TemporaryDirectory(prefix="mwkit lab 课程 ") as temporary_directory:
        state_directory = Path(temporary_directory)
        with start_server(
            [*command, *SERVER_OPTIONS],
            state_directory,
            b"is running at",
            working_directory=working_directory,
            **variables,
        ):
            wait_until(lambda: read_server_info(state_directory), "the server's info file")
            info = read_server_info(state_directory)
            settings = state_directory / "config" / "lab" / "user-settings"
            lab = LabServer(
                info["url"], info["token"], info["pid"], Path(info["root_dir"]), settings
            )
            wait_until(lab.is_responding, "JupyterLab to respond")
            yield lab
