"""Simulated clients for benchmarks/hub.py. Each has one method for each stage of the benchmark."""

import json
import random
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import requests
from jupyter_server.services.kernels.connection.base import deserialize_binary_message
from playwright.sync_api import expect
from websockets.sync.client import connect

from benchmarks.playground import TOGGLE
from mwkit.lab.contents_manager import WIDGET_VIEW_MIME_TYPE
from tests.support.browser import launch_chromium, open_guarded_page
from tests.support.jupyter import TIMEOUT_MS, TIMEOUT_SECONDS, LabServer, wait_until

LESSON = "mwkit-lessons/01_lifecycle.ipynb"
HOOK = ("count_messages", "before_model")
TOGGLE_COUNT = 10
MEAN_DELAY_SECONDS = 2


@dataclass
class Hub:
    url: str
    password: str
    token: str
    pid: int
    root_directory: Path


class Learner:
    kind: str

    def __init__(self, hub: Hub, name: str) -> None:
        self.hub, self.name = hub, name
        home = hub.root_directory / name
        self.lab = LabServer(f"{hub.url}/user/{name}/", hub.token, hub.pid, home, home / "settings")
        self.resources = ExitStack()
        self.random = random.Random(name)

    def measure_stage(self, stage: str) -> list[float]:
        """Run `stage`. Return its duration in seconds, or the duration of each of its clicks."""
        start = time.perf_counter()
        durations: list[float] | None = getattr(self, stage)()
        return durations or [time.perf_counter() - start]

    def iterate_with_delay(self) -> Iterator[int]:
        """Yield the index of each toggle, after a random delay."""
        for index in range(TOGGLE_COUNT):
            time.sleep(self.random.uniform(0, 2 * MEAN_DELAY_SECONDS))
            yield index


class BrowserLearner(Learner):
    """A toggle is timed until the new timeline is painted."""

    kind = "Chromium"

    def log_in(self) -> None:
        browser = self.resources.enter_context(launch_chromium())
        self.page_context = self.resources.enter_context(ExitStack())
        self.page = self.page_context.enter_context(open_guarded_page(browser))
        self.page.set_default_timeout(TIMEOUT_MS)
        self.page.goto(self.hub.url)
        self.page.get_by_label("Username").fill(self.name)
        self.page.get_by_label("Password").fill(self.hub.password)
        self.page.get_by_role("button", name="Sign in").click()
        self.page.get_by_role("link", name="Start with lesson 1").wait_for()

    def open_lesson(self) -> None:
        self.page.get_by_role("link", name="Start with lesson 1").click()
        self.notebook = self.lab.wait_for_notebook(self.page, LESSON)

    def run_lesson(self) -> None:
        self.notebook.run_all()
        playground = self.notebook.get_output(len(self.notebook.get_cells()) - 1)
        self.checkbox = playground.get_by_role("checkbox", name=" ".join(HOOK))
        expect(self.checkbox).to_be_checked(timeout=TIMEOUT_MS)

    def toggle_hook(self) -> list[float]:
        return [self.checkbox.evaluate(TOGGLE, [1, 0])[0] / 1000 for _ in self.iterate_with_delay()]

    def close_lesson(self) -> None:
        self.notebook.close()
        self.page_context.close()  # Raises if the page had an error or made an external request.


class SocketLearner(Learner):
    """A toggle is timed until the kernel's reply, which holds the new run, arrives."""

    kind = "websocket"

    def log_in(self) -> None:
        self.http = self.resources.enter_context(requests.Session())
        self.http.trust_env = False  # No proxy.
        self._call_http("GET", login := f"{self.hub.url}/hub/login")
        form = {"username": self.name, "password": self.hub.password}
        self._call_http("POST", login, data=form | {"_xsrf": self.http.cookies["_xsrf"]})
        # The page that shows a starting server's progress listens to the same stream.
        progress = f"{self.hub.url}/hub/api/users/{self.name}/server/progress"
        self._call_http(
            "GET", progress, params={"_xsrf": self.http.cookies.get("_xsrf", path="/hub/")}
        )
        self.http.cookies.clear()
        self.http.headers["Authorization"] = f"token {self.hub.token}"
        wait_until(self.lab.is_responding, "the server")

    def open_lesson(self) -> None:
        self.cells = self.lab.call_api(f"contents/{LESSON}")["content"]["cells"]
        session_request = {"path": LESSON, "type": "notebook", "kernel": {"name": "python3"}}
        session = self._call_http(
            "POST", f"{self.lab.url}api/sessions", json=session_request
        ).json()
        url = f"{self.lab.url}api/kernels/{session['kernel']['id']}/channels"
        socket = connect(
            url.replace("http", "ws", 1),
            additional_headers={"Authorization": f"token {self.hub.token}"},
            open_timeout=TIMEOUT_SECONDS,
            ping_interval=None,
            max_size=None,
            proxy=None,
        )
        self.socket = self.resources.enter_context(socket)
        self._send_request("kernel_info_request", {})

    def run_lesson(self) -> None:
        for cell in self.cells:
            if cell["cell_type"] == "code":
                replies = self._send_request(
                    "execute_request", {"code": cell["source"], "silent": False}
                )
        [self.playground_model_id] = [
            data[WIDGET_VIEW_MIME_TYPE]["model_id"]
            for data in replies
            if WIDGET_VIEW_MIME_TYPE in data
        ]

    def toggle_hook(self) -> list[float]:
        durations = []
        for index in self.iterate_with_delay():
            click = {"id": str(index), "actions": [["toggle", [*HOOK, index % 2 == 1], {}]]}
            message = {
                "comm_id": self.playground_model_id,
                "data": {"method": "custom", "content": click},
            }
            start = time.perf_counter()
            [update] = [data for data in self._send_request("comm_msg", message) if "state" in data]
            durations.append(time.perf_counter() - start)
            if update["state"]["_panel"].get("errors") or ["_run"] not in update["buffer_paths"]:
                raise RuntimeError(f"no new run: {update['state']['_panel']}")
        return durations

    def close_lesson(self) -> None:
        self.socket.close()
        self.lab.shut_down_kernels()

    def _call_http(self, method: str, url: str, **options: Any) -> requests.Response:
        response = self.http.request(method, url, timeout=TIMEOUT_SECONDS, **options)
        response.raise_for_status()
        return response

    def _send_request(self, message_type: str, content: dict[str, Any]) -> list[dict[str, Any]]:
        """Send a kernel message, and return the data of each reply until the kernel is idle."""
        message_id = uuid.uuid4().hex
        header = {
            "msg_id": message_id,
            "msg_type": message_type,
            "session": self.name,
            "version": "5.3",
        }
        defaults: dict[str, Any] = {"parent_header": {}, "metadata": {}, "channel": "shell"}
        self.socket.send(json.dumps({**defaults, "header": header, "content": content}))
        replies: list[dict[str, Any]] = []
        while True:
            frame = self.socket.recv(TIMEOUT_SECONDS)
            reply = (
                json.loads(frame) if isinstance(frame, str) else deserialize_binary_message(frame)
            )
            if reply["parent_header"].get("msg_id") != message_id:
                continue
            if reply["header"]["msg_type"] == "error":
                raise RuntimeError("{ename}: {evalue}".format(**reply["content"]))
            if reply["content"].get("execution_state") == "idle":
                return replies
            replies.append(reply["content"].get("data", {}))
