"""The tools that are configured or offered to the model differ from those that can run."""

from bisect import bisect_left
from collections import defaultdict

from mwkit.findings.analyses.changes import find_request_changes
from mwkit.findings.text import suggest_name
from mwkit.findings.trace_index import TraceIndex, create_placeholder_step, iter_leaf_steps
from mwkit.findings.violation import Definition, Fix, Violation, Violations
from mwkit.trace import HandlerCall, Json
from mwkit.trace.content import get_tool_name, get_tools

# These hide tools to save tokens, not to forbid them.
_TOOL_SELECTORS = {"ToolSearchMiddleware", "LLMToolSelectorMiddleware"}
_DENIAL = "ToolMessage('Denied.', tool_call_id=request.tool_call['id'], status='error')"


def find_violations(index: TraceIndex) -> Violations:
    changes = [change for change in find_request_changes(index) if "tools" in change.fields]
    known_names = set(index.trace.tools)
    model_ticks = [step.tick for step in index.by_hook["model"]]
    executed: dict[int, set[str]] = defaultdict(set)
    rejected: dict[int, set[str]] = defaultdict(set)
    for step in index.by_hook["tool"] if changes else ():
        position = bisect_left(model_ticks, step.tick)
        result = index.histories.get_last(step.result)
        is_error = result is not None and result.extra.get("status") == "error"
        is_unknown = is_error and step.name not in index.trace.tools and step.end == step.start
        (rejected if is_unknown else executed)[model_ticks[position - 1] if position else -1].add(
            step.name
        )
    for step, call, fields, _ in changes:
        received, sent = map(_get_names, fields["tools"])
        known_names |= sent
        unregistered = sent - received - set(index.trace.tools)
        # Without any `wrap_tool_call`, LangChain rejects the request before the model runs.
        was_refused = (
            call.raised and call.raised.type == "ValueError" and not any(iter_leaf_steps(call))
        )
        if names := sorted(unregistered if was_refused else unregistered & rejected[step.tick]):
            message = (
                t"It offered the model {names}, which the agent cannot execute: `request.tools` "
                t"does not register a tool."
            )
            tool = names[0] if names[0].isidentifier() else "tool"
            fix = _create_fix("execute", names[0], f"handler(request.override(tool={tool}))")
            yield Violation(step, message, fix, ("tools=.*",))
        names = sorted((received - sent) & executed[step.tick])
        is_selector = _TOOL_SELECTORS.intersection(index.get_hook(step).class_names)
        if names and not is_selector and _was_hidden(index, call, names[0]):
            message = (
                t"It removed {names} from the request, but the model called it and it ran. "
                t"`request.tools` only decides what the model is told about."
            )
            yield Violation(step, message, _create_fix("deny", names[0], _DENIAL), ("tools=.*",))
    yield from _check_configuration(index, known_names)


def _create_fix(verb: str, tool_name: str, result: str) -> Fix:
    condition = f"request.tool_call['name'] == {tool_name!r}"
    body = f"if {condition}:\n    return {result}\nreturn handler(request)"
    definition = Definition("", "wrap_tool_call", added_name=f"{verb}_tool")
    return Fix(f"Add a `wrap_tool_call` hook to {verb} the call.", body, {}, definition)


def _get_names(tools: Json) -> set[str]:
    """Return the names of the tools that run locally. A provider's own has another `type`."""
    schemas = [tool for tool in tools or () if isinstance(tool, dict)]
    return {get_tool_name(tool) for tool in schemas if tool.get("type") in (None, "function")}


def _was_hidden(index: TraceIndex, call: HandlerCall, name: str) -> bool:
    """Return whether the model called `name`, although no inner layer had offered it again."""
    for model in iter_leaf_steps(call):
        reply = index.histories.get_last_reply(model.result)
        if reply and any(tool_call.name == name for tool_call in reply.tool_calls):
            return name not in map(get_tool_name, get_tools(index.store, model.request))
    return False


def _check_configuration(index: TraceIndex, known_names: set[str]) -> Violations:
    for spec in index.trace.stack:
        candidates = sorted(known_names - set(spec.tool_names))
        for name in (name for name in spec.tool_names if name not in known_names):
            # Agents with different tools may share one configuration, so require a likely target.
            if similar := suggest_name(name, *candidates, cutoff=0.75):
                message = (
                    t"It is configured for {name}, but the agent has no such tool. The setting "
                    t"does not apply to {similar}."
                )
                step = create_placeholder_step(spec, next(iter(spec.hooks), "tools"))
                yield Violation(
                    step, message, Fix("Use the tool's registered name.", repr(similar))
                )
