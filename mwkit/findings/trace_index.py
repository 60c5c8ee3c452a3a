"""The input of a rule: the steps of one agent call, grouped once for all rules."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, cast

from mwkit.findings.histories import HistoryReader
from mwkit.findings.hook_info import HookInfo
from mwkit.findings.hook_source import HookSource
from mwkit.findings.text import Redactor
from mwkit.trace import HOOKS, NODE_HOOKS, HandlerCall, Json, MiddlewareSpec, Ref, Step, Trace
from mwkit.trace.traversal import get_children

_UPDATE_TYPES: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(NODE_HOOKS, ("dict", "Command", "list")),
    **dict.fromkeys(("wrap_tool_call", "tool"), ("Command", "list")),
    "wrap_model_call": ("ExtendedModelResponse",),
}


class TraceIndex:
    def __init__(self, trace: Trace, redact: Redactor) -> None:
        self.trace, self.store, self.redact = trace, trace.store, redact
        self.histories = HistoryReader(trace.store)
        self.error = trace.raised.type if trace.raised and trace.outcome == "failed" else None
        self.top_steps = _drop_incomplete_tick(trace)
        self.steps: list[Step] = []
        """All steps, except the models and tools that a hook or a tool called directly."""
        self.by_hook: dict[str, list[Step]] = defaultdict(list)
        self.modifying_steps: list[Step] = []
        """The hooks and tools that returned something other than the result of `handler`."""
        self.calling_steps: list[Step] = []
        """The hooks that called a model, a tool or an agent directly."""
        self.irregular_steps: list[Step] = []
        """The steps that raised, called `interrupt()` or mutated their arguments."""
        self.cache: dict[object, Any] = {}
        self._hooks: dict[object, HookInfo] = {}
        self._final_states = {step.tick: step.after for step in self.top_steps}
        self._last_tick = self.top_steps[-1].tick if self.top_steps else -1

    def add_steps(self, steps: list[Step], ordered: list[Step], indexes: list[TraceIndex]) -> None:
        """Index `steps` and their descendants, in one pass because memory access dominates.

        Append each step to `ordered`, as `walk_steps` would, and each sub-agent to `indexes`.
        """
        for step in steps:
            ordered.append(step)
            if step.tick <= self._last_tick:
                self.steps.append(step)
                self.by_hook[step.hook].append(step)
                if step.inner and step.hook in HOOKS:
                    self.calling_steps.append(step)
                if step.raised or step.interrupted or step.edits or step.edited_request:
                    self.irregular_steps.append(step)
                if step.result is not None and step.hook != "model":
                    is_forwarded = step.calls and step.calls[-1].result == step.result
                    if not is_forwarded:
                        self.modifying_steps.append(step)
            if step.inner or step.calls:
                self._add_children(step, ordered, indexes)

    def _add_children(self, step: Step, ordered: list[Step], indexes: list[TraceIndex]) -> None:
        for child in get_children(step) if step.inner else step.calls:
            if isinstance(child, HandlerCall):
                self.add_steps(child.steps, ordered, indexes)
            elif isinstance(child, Trace):
                indexes.append(TraceIndex(child, self.redact))
                indexes[-1].add_steps(child.steps, ordered, indexes)
            else:
                ordered.append(child)
                self._add_children(child, ordered, indexes)

    @functools.cached_property
    def updates(self) -> list[tuple[Step, dict[str, Ref]]]:
        """Each state update, with the fields that did not come from an inner layer."""
        updates = []
        for step in self.modifying_steps:
            result = self.store.snapshots[step.result or 0]
            is_update = result.kind in _UPDATE_TYPES[step.hook] and "(value)" not in result.fields
            if is_update and "Command.graph" not in result.fields:
                fields = result.fields
                for call in step.calls:
                    fields = {k: v for k, v in fields.items() if not self.has_field(call.result, k)}
                updates.append((step, fields))
        return updates

    def get_writes(self, key: str) -> list[tuple[Step, Json]]:
        get_value = self.store.get_value
        return [(step, get_value(fields[key])) for step, fields in self.updates if key in fields]

    def get_state_after(self, step: Step) -> Ref | None:
        """Return the state after the tick of `step`, or None if that tick never completed."""
        return self._final_states.get(step.tick)

    def get_error_at(self, step: Step) -> str | None:
        """Return the type of the exception that ended the run, if it did so in this tick."""
        return self.error if self.get_state_after(step) is None else None

    def get_type(self, snapshot: Ref | None) -> str:
        return "None" if snapshot is None else self.store.snapshots[snapshot].kind

    def has_field(self, snapshot: Ref | None, name: str) -> bool:
        return snapshot is not None and name in self.store.snapshots[snapshot].fields

    def get_hook(self, step: Step) -> HookInfo:
        if (hook := self._hooks.get(key := (step.name, step.hook, step.source))) is None:
            hook = self._hooks[key] = HookInfo(self.trace, step)
        return hook

    def get_source(self, step: Step) -> HookSource:
        hook = self.get_hook(step)
        return HookSource(hook, self.redact(hook.source.text))


def cache_on_index[T](analysis: Callable[[TraceIndex], T]) -> Callable[[TraceIndex], T]:
    """Decorate an `analysis` that several rules share, so that it runs once for each index."""

    @functools.wraps(analysis)
    def get_result(index: TraceIndex) -> T:
        if analysis not in index.cache:
            index.cache[analysis] = analysis(index)
        return cast("T", index.cache[analysis])

    return get_result


def create_placeholder_step(spec: MiddlewareSpec, member: str) -> Step:
    """Return a step that stands for a `member` of a middleware that did not run."""
    return Step(cast("Any", member), spec.name, start=0, state=0)


def iter_leaf_steps(call: HandlerCall) -> Iterator[Step]:
    """Yield the model or tool calls that `call` reached through any inner layers."""
    for step in call.steps:
        if step.hook in ("model", "tool"):
            yield step
        for inner_call in step.calls:
            yield from iter_leaf_steps(inner_call)


def _drop_incomplete_tick(trace: Trace) -> list[Step]:
    """Return the top-level steps, without a last tick that is still running or was cut off."""
    steps = list(trace.steps)
    if steps and steps[-1].after is None and (trace.raised is None or trace.final is None):
        return [step for step in steps if step.tick != steps[-1].tick]
    return steps
