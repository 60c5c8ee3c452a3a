"""`mwkit trace`, run in a subprocess."""

import os
import signal
import subprocess
import sys

import pytest

import mwkit
from tests.instrumentation.support import run_python
from tests.support.provider import start_provider_server

TRACE_COMMAND = ["-c", "import sys, mwkit.cli; sys.exit(mwkit.cli.main())", "trace"]

AGENT_SOURCE = """
from langchain.agents import create_agent
from langchain.agents.middleware import before_model
from langchain_core.language_models import FakeListChatModel

@before_model
def check_input(state, runtime):
    if state["messages"][0].text == "fail":
        raise ValueError("as asked")
    return {"undeclared": 1}

agent = create_agent(FakeListChatModel(responses=["晴"]), middleware=[check_input])
"""

LIFECYCLE_SOURCE = '''
from langchain.agents import create_agent, middleware
from langchain.chat_models import init_chat_model

def create_reporter(hook):
    def report_state(state, runtime):
        print(f"[{hook}] {len(state['messages'])}")
        if hook == "before_agent":
            runtime.stream_writer({"at": hook})
    return getattr(middleware, hook)(report_state, name=f"on_{hook}")

def get_weather(city: str) -> str:
    """Look up the weather."""
    return f"{city}: Sunny, 25°C"

stack = [create_reporter(h) for h in ("before_agent", "before_model", "after_model", "after_agent")]
model = init_chat_model("deepseek:deepseek-flash", temperature=0)
agent = create_agent(model, [get_weather], middleware=stack, system_prompt="Help out.")
for question in ("What's the weather in Hangzhou?", "Hello"):
    agent.invoke({"messages": question})
'''


@pytest.fixture
def run_trace(tmp_path):
    def run_command(code, *arguments, **environment):
        (tmp_path / "app.py").write_bytes(code if isinstance(code, bytes) else code.encode())
        return run_python(*TRACE_COMMAND, "app.py", *arguments, cwd=tmp_path, **environment)

    return run_command


def test_script_has_the_same_environment_as_under_python(tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src" / "sibling.py").write_text("NAME = 'sibling module'")
    (tmp_path / "src" / "app.py").write_text("""
import atexit, pickle, sys, sibling
class Picklable: pass
print(__name__, __file__, __spec__, __package__, sys.argv, sys.path[0], sibling.NAME)
print("langchain" in sys.modules)
atexit.register(lambda: print(len(pickle.dumps(Picklable()))))
""")
    arguments = ["src/app.py", "-v", "two words"]
    traced = run_python(*TRACE_COMMAND, *arguments, cwd=tmp_path)
    assert "sibling module" in traced.stdout
    assert traced.stdout == run_python(*arguments, cwd=tmp_path).stdout
    assert "called no agent" in traced.stderr


@pytest.mark.parametrize(
    "code",
    [
        "raise SystemExit(3)",
        "raise SystemExit('why')",
        "import sys; print('no error'); sys.exit()",
        "def broken(:",
        "try: 1 / 0\nexcept Exception as error: raise KeyError(1) from error",
        b"\xef\xbb\xbfprint('BOM')\r\nprint(2)\r\n",
        b"# coding: latin-1\nprint(ord('\xe9'))",
    ],
)
def test_exit_status_and_output_match_python(run_trace, tmp_path, code):
    traced, plain = run_trace(code), run_python("app.py", cwd=tmp_path)
    assert (traced.returncode, traced.stdout) == (plain.returncode, plain.stdout)
    assert traced.stderr.partition("mwkit trace:")[0] == plain.stderr


def test_failing_script_retains_its_traceback_and_runs(run_trace, tmp_path):
    suffix = """
import os
os.chdir("..")
agent.invoke({"messages": "fine"})
agent.invoke({"messages": "fail"})
"""
    traced, plain = (
        run_trace(AGENT_SOURCE + suffix, "--out", "runs.json"),
        run_python("app.py", cwd=tmp_path),
    )
    assert traced.returncode == plain.returncode == 1
    assert traced.stderr.partition("During task")[0] == plain.stderr.partition("During task")[0]
    runs = mwkit.load(tmp_path / "runs.json")
    assert [run.outcome for run in runs] == ["answered", "failed"]
    assert traced.stdout == f"\n{runs}\n"
    assert "dropped-key" in traced.stdout


def test_runs_of_late_threads_are_printed_to_a_detached_ascii_stdout(run_trace, tmp_path):
    suffix = """
import io, sys, threading
from concurrent.futures import ThreadPoolExecutor
sys.stdout = io.TextIOWrapper(sys.stdout.detach())
print("own")
idle_pool = ThreadPoolExecutor()
idle_pool.submit(agent.invoke, {"messages": "pool"}).result()
def invoke_after_main():
    threading.main_thread().join()
    agent.invoke({"messages": "late"})
threading.Thread(target=invoke_after_main).start()
"""
    traced = run_trace(AGENT_SOURCE + suffix, "--out", "runs\x7f.html", PYTHONIOENCODING="ascii")
    assert traced.returncode == 0
    assert traced.stdout.count('The run answered "\\u6674"') == 2, traced.stderr
    assert "# model" in traced.stdout
    assert traced.stdout.startswith('own\n\nRun "pool"')
    assert "saved to" in traced.stderr
    assert "\x7f" not in traced.stderr
    assert "late" in (tmp_path / "runs\x7f.html").read_text(encoding="utf-8")


@pytest.mark.skipif(os.name == "nt", reason="sends a POSIX signal")
def test_keyboard_interrupt_saves_the_partial_run(tmp_path):
    (tmp_path / "app.py").write_text("""
import signal, time, mwkit
from langchain.agents import create_agent
signal.signal(signal.SIGINT, signal.default_int_handler)
def block_model(messages):
    print("waiting", flush=True)
    for _ in range(600): time.sleep(0.1)
create_agent(mwkit.ScriptedModel([block_model])).invoke({"messages": "hi"})
""")
    command = [sys.executable, *TRACE_COMMAND, "app.py", "--out", "runs.json"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"waiting\n"
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=60)
    assert process.returncode == 130
    assert [run.outcome for run in mwkit.load(tmp_path / "runs.json")] == ["cancelled"]


def test_recorded_states_match_hook_output_with_the_deepseek_client(run_trace, tmp_path):
    with start_provider_server(key="a-loopback-key-123") as server:
        traced = run_trace(
            LIFECYCLE_SOURCE, "--out", "runs.json", **server.get_environment("deepseek")
        )
    assert (traced.returncode, len(server.requests)) == (0, 3), traced.stderr
    printed = [line.split() for line in traced.stdout.splitlines() if line.startswith("[")]
    assert [count for _, count in printed] == list("112344" + "1122")
    weather, hello = runs = mwkit.load(tmp_path / "runs.json")
    recorded = [
        [f"[{step.hook}]", str(len(run.trace.store.get_messages(step.state)))]
        for run in runs
        for step in run.steps
        if step.name.startswith("on_")
    ]
    assert recorded == printed
    assert [step.name for step in weather.steps if step.hook in ("model", "tool")] == [
        "deepseek-flash",
        "get_weather",
        "deepseek-flash",
    ]
    assert hello.steps[0].events == [{"at": "before_agent"}]
    assert hello.steps[2].usage["total_tokens"] > 0
    assert server.key not in (tmp_path / "runs.json").read_text(encoding="utf-8")
