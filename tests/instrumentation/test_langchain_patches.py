"""The patches that mwkit applies to LangChain, and the notes for agents it cannot record."""

import asyncio
import copy
import inspect
import json
import linecache
import re
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from blockbuster import blockbuster_ctx
from langchain import agents
from langchain.agents.middleware import AgentMiddleware, before_model
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.pregel import Pregel
from langsmith import Client, tracing_context

import mwkit
from tests.instrumentation.support import (
    HOOKS_WITHOUT_TOOL,
    INPUT,
    NoOpMiddleware,
    build_agent,
    call,
    call_echo_once,
    echo,
    get_hooks,
    record_run,
    run_python,
)


def get_original_create_agent():
    # Not a global: `install()` replaces every global that refers to the original.
    return inspect.unwrap(agents.create_agent)


STEP_COUNT_SOURCE = """
def print_step_counts():
    from langchain.agents.middleware import dynamic_prompt
    stack = [dynamic_prompt(lambda request: "Be brief.")]
    agent = create_agent(mwkit.ScriptedModel(["done"]), middleware=stack)
    with mwkit.watch() as runs:
        agent.invoke({"messages": "hi"})
    assert not hasattr(create_agent.__wrapped__, "__wrapped__")
    print([len(run.steps) for run in runs])
"""


LAZY = "lazy " if sys.version_info >= (3, 15) else ""


def test_import_before_langchain_patches_it_once_and_reports_a_missing_name():
    program = f"""
{LAZY}from langchain.agents import create_agent
import importlib, sys, mwkit
assert {not LAZY} or "langchain" not in sys.modules
print_step_counts()
importlib.reload(mwkit), importlib.reload(mwkit.instrumentation)
print_step_counts()
def import_again():
    for name in [name for name in sys.modules if name.startswith("mwkit")]:
        del sys.modules[name]
    return importlib.import_module("mwkit")
mwkit = import_again()
print_step_counts()
del sys.modules["langchain.agents.middleware"].ExtendedModelResponse
import_again()
"""
    process = run_python("-c", STEP_COUNT_SOURCE + program)
    assert process.stdout == "[2]\n" * 3, process.stderr
    assert "ImportError: mwkit is incompatible with langchain" in process.stderr


def test_import_after_langchain_patches_new_agents_until_uninstall():
    program = f"""
import concurrent.futures, sys, threading
from langchain.agents import factory, middleware
from langchain_core._api import deprecation
from langchain_core.language_models import FakeListChatModel
from langchain_core.tracers import context
from langgraph.graph.state import CompiledStateGraph
from langgraph.pregel import main
from langchain.agents import create_agent as imported_by_name
{LAZY}from langchain.agents import create_agent
{LAZY}import tabnanny
def get_attributes():
    owners = [factory, deprecation, main, CompiledStateGraph, threading.Thread]
    owners += [concurrent.futures.ThreadPoolExecutor, middleware.ModelRequest]
    owners += [factory.BaseChatModel, factory.BaseTool]
    attributes = [[(name, id(value)) for name, value in vars(owner).items()] for owner in owners]
    return attributes, imported_by_name, list(context._configure_hooks)
early = imported_by_name(FakeListChatModel(responses=["done"]))
original, was_imported = get_attributes(), "tabnanny" in sys.modules
import mwkit
assert imported_by_name is not original[1] and ("tabnanny" in sys.modules) == was_imported
print_step_counts()
agent = create_agent(mwkit.ScriptedModel(["done"]))
with mwkit.watch() as runs:
    print(early.invoke(dict(messages="hi"))["messages"][-1].text)
mwkit.instrumentation.uninstall()
print(agent.invoke(dict(messages="hi"))["messages"][-1].text)
assert get_attributes() == original
mwkit.instrumentation.install()
print_step_counts()
print(runs)
"""
    process = run_python("-c", STEP_COUNT_SOURCE + program)
    assert process.stdout.startswith("[2]\ndone\ndone\n[2]\n"), process.stderr
    for stream in (process.stdout, process.stderr):
        assert "Import mwkit first, then build the agent again." in stream


def test_sub_agent_built_before_import_has_a_note():
    early = get_original_create_agent()(
        mwkit.ScriptedModel(["done"]), middleware=[NoOpMiddleware()]
    )

    @tool
    def call_sub_agent() -> str:
        """Call the sub-agent."""
        return early.invoke(INPUT)["messages"][-1].text

    run = record_run(build_agent(replies=[call("call_sub_agent"), "done"], tools=[call_sub_agent]))
    assert "built before `import mwkit`" in str(run)


def test_unknown_hook_disables_recording_for_that_agent(monkeypatch):
    monkeypatch.setattr(AgentMiddleware, "before_tool", lambda self: None, raising=False)
    middleware = type("UnknownHook", (NoOpMiddleware,), {"before_tool": lambda self: None})()
    with pytest.warns(UserWarning, match="langchain .*Upgrade mwkit"):
        run = record_run(build_agent(middleware))
    assert (run.steps, run.outcome) == ([], "answered")
    assert "before_tool" in str(run)
    assert get_hooks(record_run(build_agent(NoOpMiddleware()))) == HOOKS_WITHOUT_TOOL


def test_signature_and_graph_are_unchanged():
    assert inspect.signature(agents.create_agent) == inspect.signature(get_original_create_agent())
    assert agents.create_agent.__doc__ == get_original_create_agent().__doc__
    stack, model = [NoOpMiddleware()], mwkit.ScriptedModel([])
    plain, patched = (
        create(model, [echo], middleware=stack)
        for create in (get_original_create_agent(), agents.create_agent)
    )
    assert type(patched) is type(plain)
    assert patched.get_graph().draw_mermaid() == plain.get_graph().draw_mermaid()


def test_later_patch_of_pregel_stream_is_called(monkeypatch):
    stream, called = Pregel.stream, []
    monkeypatch.setattr(Pregel, "stream", lambda *a, **k: called.append(1) or stream(*a, **k))
    assert (get_hooks(record_run(build_agent(NoOpMiddleware()))), called) == (
        HOOKS_WITHOUT_TOOL,
        [1],
    )


def test_invoke_through_a_tracer_wrapper_is_not_recorded_as_a_stream(monkeypatch):
    stream = CompiledStateGraph.stream
    monkeypatch.setattr(CompiledStateGraph, "stream", lambda *a, **k: stream(*a, **k))
    with mwkit.watch() as runs:
        build_agent().invoke(INPUT)
        list(build_agent().stream(INPUT))
    assert [run.trace.streams for run in runs] == [[], ["updates"]]


def test_agent_arguments_rebuild_the_agent_after_the_lists_are_mutated():
    model, tools, stack = (
        mwkit.ScriptedModel([call_echo_once], repeat=True),
        [echo],
        [NoOpMiddleware()],
    )
    agent = agents.create_agent(model, tools, middleware=stack)
    expected = {"model": model, "tools": [echo], "middleware": [stack.pop()]}
    tools.clear()
    mwkit.get_agent_arguments(agent)["middleware"].clear()
    assert mwkit.get_agent_arguments(agent) == expected
    rebuilt = agents.create_agent(**mwkit.get_agent_arguments(agent))
    assert get_hooks(record_run(rebuilt)) == get_hooks(record_run(agent))
    with pytest.raises(TypeError, match="arguments of this str are unknown"):
        mwkit.get_agent_arguments("agent")


@pytest.mark.parametrize("is_agent", [False, True])
def test_stream_methods_remain_generator_functions(is_agent):
    builder = StateGraph(MessagesState).add_node("model", lambda state: None)
    graph = build_agent() if is_agent else builder.add_edge(START, "model").compile()
    assert inspect.isgeneratorfunction(graph.stream)
    assert inspect.isasyncgenfunction(graph.astream)
    assert inspect.signature(graph.stream) == inspect.signature(Pregel.stream.__get__(graph))
    for method in (graph.stream, copy.copy(graph.stream)):
        assert [list(chunk) for chunk in RunnableLambda(method).stream(INPUT)] == [["model"]]


async def consume_astream(agent, **options):
    async for _ in agent.astream(INPUT, **options):
        pass


WARNING_SOURCES = {
    "create_agent": lambda agent: build_agent(transformers=[]),
    "stream": lambda agent: list(agent.stream(INPUT, checkpoint_during=True)),
    "astream": lambda agent: asyncio.run(consume_astream(agent, checkpoint_during=True)),
    "invoke": lambda agent: agent.copy({"step_timeout": 10}).invoke(INPUT),
}


@pytest.mark.parametrize("source", WARNING_SOURCES)
@pytest.mark.filterwarnings("ignore:`durability` has no effect")
def test_deprecation_warning_is_attributed_to_the_caller(source):
    with mwkit.watch(), pytest.warns(DeprecationWarning) as caught:
        WARNING_SOURCES[source](build_agent())
    caller = inspect.getfile(build_agent) if source == "create_agent" else __file__
    assert {item.filename for item in caught if "deprecated" in str(item.message)} == {caller}


def test_source_is_recorded_without_file_access_on_the_event_loop():
    @before_model
    async def read_state(state, runtime):
        pass

    async def invoke_agent():
        with blockbuster_ctx():
            await build_agent(read_state).ainvoke(INPUT)

    linecache.clearcache()
    with mwkit.watch() as runs:
        asyncio.run(invoke_agent())
    assert get_hooks(runs[0]) == ["before_model", "model"]
    assert "async def read_state" in runs[0].trace.store.sources[0].text


def test_source_follows_autoreload(tmp_path):
    module = """
from langchain.agents.middleware import AgentMiddleware
class Reloaded(AgentMiddleware):
    def before_model(self, state, runtime):
        runtime.stream_writer("first")
    def wrap_model_call(self, request, handler):
        # A comment, which moves the lines.
        request.runtime.stream_writer("first")
        return handler(request)
"""
    (tmp_path / "reloaded.py").write_text(module)
    program = '''
import os, pathlib
from IPython.core.interactiveshell import InteractiveShell
run_cell = lambda code: InteractiveShell.instance().run_cell(code).raise_error()
run_cell("%load_ext autoreload")
run_cell("%autoreload 2")
run_cell("""
import mwkit, reloaded
from langchain.agents import create_agent
model = mwkit.ScriptedModel(["ok"], repeat=True)
build = lambda: create_agent(model, middleware=[reloaded.Reloaded()])
def print_hooks(agent):
    with mwkit.watch() as runs:
        agent.invoke({"messages": "hi"})
    for step in runs[0].steps[:2]:
        source = runs[0].trace.store.sources[step.source]
        print(step.events[0], source.line, source.text.count(step.events[0]), source.text[:12])
        assert all(call.line in (None, source.line + 3) for call in step.calls)
old = build()
""")
run_cell("print_hooks(old)")
file = pathlib.Path("reloaded.py")
file.write_text(file.read_text().replace("first", "second"))
os.utime(file, (0, file.stat().st_mtime + 5))
run_cell("print_hooks(old); print_hooks(build())")
'''
    process = run_python("-c", program, cwd=tmp_path)
    format_output = "{0} 4 1 def before_m\n{0} 6 1 def wrap_mod\n".format
    assert process.stdout == format_output("first") + format_output("second") * 2, process.stderr


class LangSmithHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.received.append((self.command, json.loads(body)))
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_PATCH = do_POST

    def log_message(self, *args):
        pass


def capture_uploads(create_agent):
    """Return what the LangSmith client sends to a local server, without ids and addresses."""
    with ThreadingHTTPServer(("127.0.0.1", 0), LangSmithHandler) as server:
        server.received = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        client = Client(url, api_key="test", auto_batch_tracing=False, info={})
        model = mwkit.ScriptedModel([call_echo_once], repeat=True)
        with tracing_context(enabled=True, client=client):
            create_agent(model, [echo], middleware=[NoOpMiddleware()]).invoke(INPUT)
        server.shutdown()
    names = {body["id"]: body["name"] for method, body in server.received if method == "POST"}
    uploads = [
        [method, names[body["id"]], names.get(body.get("parent_run_id"))]
        + [body.get(part) for part in ("inputs", "outputs", "tags", "error")]
        for method, body in server.received
    ]
    return [re.sub(r"\w{8}(-\w{4}){3}-\w{12}|0x\w+", "", str(upload)) for upload in uploads]


def test_langsmith_uploads_are_unchanged():
    expected = capture_uploads(get_original_create_agent())
    assert any("NoOpMiddleware.wrap_tool_call" in upload for upload in expected)
    with mwkit.watch() as runs:
        assert capture_uploads(agents.create_agent) == expected
    assert len(runs[0].steps) == 12
