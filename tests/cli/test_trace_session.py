"""`mwkit trace` with `-m`, `--out DIRECTORY/` and `--replay`, run in a subprocess."""

import re
import runpy
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection

import pytest

import mwkit
from tests.cli.test_script_runner import TRACE_COMMAND
from tests.instrumentation.support import run_python

REQUEST_PATHS = [f"/{index}" for index in range(6)]

SERVER_SOURCE = f"""
import asyncio
from langchain.agents import create_agent
from langchain.agents.middleware import before_model
from langchain_core.language_models import ParrotFakeChatModel

barrier = asyncio.Barrier({len(REQUEST_PATHS)})

@before_model
async def wait_for_all_requests(state, runtime):
    await barrier.wait()

agent = create_agent(ParrotFakeChatModel(), middleware=[wait_for_all_requests])

async def app(scope, receive, send):
    result = await agent.ainvoke(dict(messages=scope["path"]))
    await send(dict(type="http.response.start", status=200))
    await send(dict(type="http.response.body", body=result["messages"][-1].text.encode()))
"""

PAYMENT_SOURCE = '''
import multiprocessing
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain.messages import AIMessage
from mwkit.models import ScriptedModel, call

def pay(amount: int) -> str:
    """Pay an amount."""
    print("real payment")
    return "receipt"

@wrap_model_call
def swallow_errors(request, handler):
    try:
        return handler(request)
    except BaseException:
        return AIMessage("Swallowed.")

def invoke_agent(question):
    model = ScriptedModel([call("pay", amount=5), "Paid."])
    create_agent(model, [pay], middleware=[swallow_errors]).invoke({"messages": question})

if __name__ == "__main__":
    multiprocessing.get_context("spawn").Process(target=invoke_agent, args=["Pay"]).start()
    invoke_agent("Not recorded")
'''


@contextmanager
def start_server(directory, out):
    (directory / "server.py").write_text(SERVER_SOURCE)
    options = ["-m", "uvicorn", "server:app", "--port=0", "--lifespan=off", "--out", out]
    command = [sys.executable, *TRACE_COMMAND, *options]
    with subprocess.Popen(command, cwd=directory, stderr=subprocess.PIPE, text=True) as process:
        try:
            matches = (re.search(r"127\.0\.0\.1:(\d+)", line) for line in process.stderr)
            yield process, int(next(filter(None, matches))[1])
        finally:
            process.kill()


def fetch_text(port, path):
    connection = HTTPConnection("127.0.0.1", port, timeout=60)
    connection.request("GET", path)
    text = connection.getresponse().read().decode()
    connection.close()
    return text


@pytest.mark.parametrize(("out", "stop_signal"), [("runs/", "SIGKILL"), ("runs.json", "SIGTERM")])
def test_concurrent_requests_of_a_server_survive_a_signal(tmp_path, out, stop_signal):
    with start_server(tmp_path, out) as (process, port), ThreadPoolExecutor(6) as pool:
        assert list(pool.map(lambda path: fetch_text(port, path), REQUEST_PATHS)) == REQUEST_PATHS
        process.send_signal(signal.Signals[stop_signal])
        assert process.wait(60) == -signal.Signals[stop_signal]
    runs = mwkit.load(tmp_path / out)
    texts = [sorted({message.content for message in run.trace.store.messages}) for run in runs]
    assert sorted(texts) == [[path] for path in REQUEST_PATHS]


@pytest.mark.parametrize("module", ["package", "package.missing"])
def test_module_runs_as_under_python(tmp_path, module):
    (tmp_path / "package").mkdir()
    (tmp_path / "package" / "__init__.py").write_text("import sys; print(sys.argv)")
    (tmp_path / "package" / "__main__.py").write_text(
        "import sys; print(__name__, __spec__.name, sys.argv, sys.path[0]); raise KeyError(1)"
    )
    expected = run_python("-m", module, "-v", cwd=tmp_path)
    traced = run_python(*TRACE_COMMAND, "-m", module, "-v", cwd=tmp_path)
    assert (traced.returncode, traced.stdout) == (1, expected.stdout)
    assert traced.stderr.startswith(expected.stderr)


def test_replay_covers_child_processes_and_fails_on_a_swallowed_miss(tmp_path, capsys):
    (tmp_path / "app.py").write_text(PAYMENT_SOURCE)
    with mwkit.watch() as recorded:
        runpy.run_path(str(tmp_path / "app.py"))["invoke_agent"]("Pay")
    recorded.save(tmp_path / "a.json")
    assert "real payment" in capsys.readouterr().out

    options = ["--replay", "a.json", "--out", "runs/"]
    replayed = run_python(*TRACE_COMMAND, "app.py", *options, cwd=tmp_path)

    assert "real payment" not in replayed.stdout
    [child_run] = [run for run in mwkit.load(tmp_path / "runs") if run.reply == "Paid."]
    assert not mwkit.compare(recorded[0], child_run).differences
    assert replayed.returncode == 1
    assert "ReplayMissError" in replayed.stderr
    assert replayed.stderr.endswith(f"the runs are in {tmp_path / 'runs'}\n")
