"""Generate a LangChain program that reproduces a session, using documented imports only."""

import copy
from concurrent.futures import ThreadPoolExecutor
from string.templatelib import Template
from typing import Any

from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command

from mwkit.api import replay
from mwkit.harness.faults import TOOL_FAULTS, inject_fault
from mwkit.instrumentation import disable_hooks
from mwkit.playground.config import DeferredCall
from mwkit.playground.session import Session
from mwkit.playground.source_expressions import SourceExpressions
from mwkit.playground.source_writer import SourceWriter, indent_lines


def generate_program(session: Session, expressions: SourceExpressions) -> str:
    writer = SourceWriter(expressions, session.secrets)
    model = writer.define_variable("model", session.arguments["model"])
    lines = _write_turns(session, writer, model, _define_agent(session, writer, model))
    if session.recording:
        manager = DeferredCall(replay, session.recording, **session.replay_options)
        lines = [writer.write(t"with {manager}:"), *indent_lines(lines)]
    if session.is_async:
        main, pool = writer.allocate_name("main"), writer.write(DeferredCall(ThreadPoolExecutor))
        lines = [f"\n\nasync def {main}():", *indent_lines(lines), "\n"]
        lines.append("# A notebook already runs an event loop, so this one gets its own thread.")
        lines.append(f"{pool}.submit(asyncio.run, {main}()).result()")
    imports = ["import asyncio"] if session.is_async else []
    for module, names in sorted(writer.imports.items()):
        imports.append(f"from {module} import {', '.join(sorted(names))}")
    return "\n".join([*imports, "", *writer.definitions, *lines, ""])


def _define_agent(session: Session, writer: SourceWriter, model: Template) -> Template:
    stack = [
        DeferredCall(disable_hooks, entry.source, hooks)
        if (hooks := entry.disabled_hooks)
        else entry.source
        for entry in session.enabled_entries
    ]
    arguments = {**session.arguments, "model": model, "middleware": stack}
    if overlay := arguments.get("store"):
        [store] = [arguments["store"]] = overlay.args
        if isinstance(store, InMemoryStore) and not store.index_config:
            arguments["store"] = DeferredCall(copy.deepcopy, store)
        else:
            writer.definitions["# Unlike the playground, this program writes to your store."] = None
    # A checkpointer rejects unserializable state, so omit it if the run does not need one.
    if len(session.turns) > 1 or not session.results or session.results[0][0].pause:
        arguments["checkpointer"] = DeferredCall(InMemorySaver)
    return writer.define_variable("agent", DeferredCall(create_agent, **arguments))


def _write_turns(
    session: Session, writer: SourceWriter, model: Template, agent: Template
) -> list[str]:
    lines = []
    run_config, result, error = map(writer.allocate_name, ("config", "result", "error"))
    for index, turn in enumerate(session.turns):
        context, (*configs, thread_config) = session.get_call_options(index)
        if index == 0 or turn.new_thread:
            lines.append(writer.write(t"{run_config!s} = {thread_config}"))
        method = t"await {agent}" if session.is_async else agent
        for part in configs:
            method += t".with_config({part})"
        invoke = writer.write(method) + (".ainvoke" if session.is_async else ".invoke")
        options = {} if context is None else {"context": writer.define_variable("context", context)}

        results = session.results[index] if index < len(session.results) else []
        inputs: list[Any] = [turn.get_input()]
        for pause in filter(None, (paused.pause for paused in results[:-1])):
            values: list[Any] = [*pause.get_resume_values().values()]
            if len(values) > 1:  # The interrupts have other ids in each run.
                pairs = t"zip({agent}.get_state({run_config!s}).interrupts, {values})"
                values = [t"{{pause.id: answer for pause, answer in {pairs}}}"]
            inputs.append(DeferredCall(Command, resume=values[0]) if values else None)
        calls = [writer.write_call(invoke, (v, Template(run_config)), options) for v in inputs]
        block = [f"{result} = {call}" for call in calls]

        if fault := turn.call_fault:
            target = None if fault in TOOL_FAULTS else model
            manager = DeferredCall(inject_fault, fault.value, model=target)
            block = [writer.write(t"with {manager}:"), *indent_lines(block)]
        if results and results[-1].pause:
            return [*lines, *block, f'print({result}.get("__interrupt__"))']
        block.append(f'print({result}["messages"][-1].text)')
        if results and results[-1].error and index < len(session.turns) - 1:
            handler = [f"except Exception as {error}:", f"    print(repr({error}))"]
            block = ["try:", *indent_lines(block), *handler]
        lines += block
    return lines
