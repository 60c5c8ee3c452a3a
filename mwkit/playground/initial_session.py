"""Create the first session from the arguments of `Playground`."""

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import reduce
from typing import Any

from langchain_core.messages import convert_to_messages
from langchain_core.runnables import Runnable

from mwkit.instrumentation import get_agent_arguments
from mwkit.models import chat_model
from mwkit.playground.catalog import create_entry
from mwkit.playground.config import DeferredCall, Turn, append_entry, defer_rewind
from mwkit.playground.copy_on_write_store import CopyOnWriteStore
from mwkit.playground.scenarios import DEFAULT_STACK, DEFAULT_TURN
from mwkit.playground.session import Session
from mwkit.playground.source_expressions import SourceExpressions
from mwkit.run import Run, Runs, get_raw_trace, load, validate_runs
from mwkit.tools import DEMO_TOOLS

_EXCLUDED_ARGUMENTS = ("middleware", "checkpointer", "cache", "config", "context", "replay")


def create_initial_session(
    subject: Any, options: Mapping[str, Any], expressions: SourceExpressions, *, safe_tools: bool
) -> Session:
    """Return the session for `subject`. `options` override an agent's own arguments."""
    arguments: dict[str, Any] = {"model": DeferredCall(chat_model), "tools": DEMO_TOOLS}
    items, bound_config = DEFAULT_STACK if subject is None else subject, None
    if isinstance(subject, Runnable):
        agent: Any = subject
        expressions.record_agent(agent, arguments := get_agent_arguments(agent))
        items, bound_config = arguments["middleware"], agent.config
        overlay = None if agent.store is None else DeferredCall(CopyOnWriteStore, agent.store)
        arguments = arguments | {"store": overlay}
    arguments |= options
    model, is_name = arguments["model"], isinstance(options.get("model"), str)
    arguments["model"] = DeferredCall(chat_model, model) if is_name else defer_rewind(model)
    entries = map(create_entry, items if isinstance(items, list | tuple) else [items])
    recording = _load_recording(options["replay"], expressions) if "replay" in options else Runs()
    return Session(
        stack=reduce(append_entry, entries, {}),
        turns=_create_turns(recording, options, expressions) or [DEFAULT_TURN],
        arguments={k: v for k, v in arguments.items() if k not in _EXCLUDED_ARGUMENTS},
        bound_config=bound_config,
        call_config=options.get("config", {}),
        context=options.get("context"),
        safe_tools=safe_tools,
        recording=recording,
    )


def _load_recording(source: Any, expressions: SourceExpressions) -> Runs:
    if isinstance(source, str | os.PathLike):
        source = DeferredCall(load, os.fspath(source))
    runs = validate_runs(source() if isinstance(source, DeferredCall) else source)
    expressions.record(runs, t"{[source] if isinstance(source, Run) else source}", "recording")
    return runs


def _create_turns(
    runs: Runs, options: Mapping[str, Any], expressions: SourceExpressions
) -> list[Turn]:
    """Return one turn for each of `runs` that does not resume another."""
    turns: list[Turn] = []
    conversation = None
    for index, run in enumerate(runs):
        trace = get_raw_trace(run)
        if trace.resumes and not turns:
            raise ValueError("replay starts with a resumed run. Include the run that paused.")
        if trace.resumes:
            turns[-1] = replace(turns[-1], recorded_runs=(*turns[-1].recorded_runs, run))
            continue
        # A version 1 file has no config or context.
        names = ["input"] if trace.arguments is None else ["input", "config", "context"]
        arguments = {name: getattr(run, name) for name in names if name not in options}
        for name, value in arguments.items():
            expressions.record(value, t"{runs}[{index}].{name!s}")
        messages = (arguments["input"] or {}).get("messages") or [""]
        question = convert_to_messages(messages if isinstance(messages, list) else [messages])[-1]
        new_thread = bool(turns) and (not conversation or trace.conversation != conversation)
        turns.append(Turn(str(question.text), None, new_thread, (run,), arguments))
        conversation = trace.conversation
    return turns
