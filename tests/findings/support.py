"""Build a middleware from a hook's body, as a decorator or a class, sync or async, and run it."""

import ast
import asyncio
import copy
import itertools
import linecache
import re
import textwrap
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

import mwkit
from mwkit.findings import run_rules
from mwkit.models import call
from mwkit.trace import iter_traces
from tests.findings.pasting import paste_example

_EXAMPLES, _VARIANTS = (
    Path(__file__).with_name(name).read_text(encoding="utf-8")
    for name in ("examples.md", "variants.md")
)
[EXAMPLE_SETUP] = re.findall(r"```python\n(.*?)```", _EXAMPLES, re.DOTALL)
EXAMPLE_DIFFS, VARIANT_DIFFS = (
    dict(re.findall(r"## ([^\n]+)\n\n```diff\n(.*?)```", text, re.DOTALL))
    for text in (_EXAMPLES, _VARIANTS)
)
PARIS, ROME = call("get_weather", city="Paris"), call("get_weather", city="Rome")
FORWARD = "return handler(request)"

_TEST_SETUP = """
from langchain.messages import trim_messages
from langgraph.errors import GraphInterrupt

class Counted(AgentState):
    n: NotRequired[int]
    seen: NotRequired[dict]
    total: Annotated[int, operator.add]
"""
_file_numbers = itertools.count()


def execute_source(source, namespace, filename=None):
    """Execute `source` so that `inspect` can find it, as it can a notebook cell."""
    filename = filename or f"<example {next(_file_numbers)}>"
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    exec(compile(source, filename, "exec"), namespace)
    return namespace


def create_namespace():
    return execute_source(EXAMPLE_SETUP + _TEST_SETUP, {"__name__": "example"})


def get_example(heading, *, fixed):
    """Return the faulty or the fixed program under `heading`."""
    lines = (EXAMPLE_DIFFS | VARIANT_DIFFS)[heading].splitlines()
    return "\n".join(line[1:] for line in lines if line[:1] != ("-" if fixed else "+"))


def record_source(source):
    with mwkit.watch(private=True) as runs, suppress(Exception):
        execute_source(source, create_namespace(), "example.py")
    return runs


class HookRunner:
    def __init__(self, style="decorator", mode="sync"):
        self.style, self.is_async = style, mode == "async"
        self.namespace = create_namespace()

    def build_hook(self, hook, body, name="subject", *, jumps=None, is_async=None):
        """Return a middleware with the schema `Counted`. `# here` marks the line to be blamed."""
        is_async = self.is_async if is_async is None else is_async
        body = textwrap.dedent(body).strip()
        if is_async:
            body = re.sub(r"(?<!await )\bhandler\(", "await handler(", body)
            body = re.sub(r"(\w+)\.invoke\(", r"await \1.ainvoke(", body)
        define = "async def" if is_async else "def"
        parameters = "request, handler" if hook.startswith("wrap") else "state, runtime"
        options = f"can_jump_to={jumps!r}" if jumps else ""
        body = textwrap.indent(body, "    ")
        if self.style == "decorator":
            decorator = f"@{hook}(state_schema=Counted, {options})"
            source = f"{decorator}\n{define} {name}({parameters}):\n{body}"
        else:
            method = f"{define} {'a' * is_async}{hook}(self, {parameters}):\n{body}"
            method = f"@hook_config({options})\n{method}" if jumps else method
            members = textwrap.indent(f"state_schema = Counted\n{method}", "    ")
            source = f"class {name}(AgentMiddleware):\n{members}\n{name} = {name}()"
        return execute_source(f"\n\n{source}\n", self.namespace)[name]

    def paste_fix(self, finding):
        """Return the middleware that `build_hook` made, with `finding.example` pasted into it."""
        program = paste_example("".join(linecache.getlines(finding.file)), finding)
        return execute_source(program, self.namespace)[finding.middleware]

    def build_agent(self, *middleware, **options):
        return self.namespace["agent"](*middleware, **options)

    def run_stack(self, *middleware, agent_input=None, stream=None, **options):
        return self.run_agent(self.build_agent(*middleware, **options), agent_input, stream)

    def run_agent(self, agent, agent_input=None, stream=None):
        arguments = (agent_input or self.namespace["QUESTION"], self.namespace["THREAD"])

        async def read_stream():
            return [chunk async for chunk in agent.astream(*arguments, stream_mode=stream)]

        with mwkit.watch(private=True) as runs, suppress(Exception):
            if self.is_async:
                asyncio.run(read_stream() if stream else agent.ainvoke(*arguments))
            elif stream:
                list(agent.stream(*arguments, stream_mode=stream))
            else:
                agent.invoke(*arguments)
        return runs[-1]


def get_findings(run):
    """Return the findings of `run`, after checking that its source decided none of them."""

    def get_decisions(findings):
        return [(f.code, f.middleware, f.hook, f.message, f.steps) for f in findings]

    findings, trace = run.findings, copy.deepcopy(run.trace)
    for store in (item.store for item in iter_traces(trace)):
        store.sources = [replace(source, text="") for source in store.sources]
    assert get_decisions(run_rules(trace)) == get_decisions(findings)
    return findings


def assert_finding(run, code, name="subject"):
    """Return the only finding of `run`, after checking its code, middleware, line and steps."""
    findings = get_findings(run)
    assert [(item.code, item.middleware) for item in findings] == [(code, name)], str(run)
    finding = findings[0]
    lines = linecache.getlines(finding.file)
    if any("# here" in line for line in lines):
        assert "# here" in lines[finding.line - 1]
    for index in finding.steps:
        assert (run.steps[index].name, run.steps[index].hook) == (name, finding.hook)
    ast.parse(finding.example + ("\ndef tool(): ..." if finding.example[:5] == "@tool" else ""))
    return finding


def assert_no_findings(run, outcome="answered"):
    assert (get_findings(run), run.outcome) == ([], outcome), str(run)
    assert run.steps and not run.trace.notes


def get_sent_texts(run):
    """Return the text of each message in the last model request of `run`."""
    step = [step for step in run.steps if step.hook == "model"][-1]
    return [message.text for message in run.trace.store.get_messages(step.request)]
