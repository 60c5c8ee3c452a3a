"""The recorded model and tool calls, indexed by request and by position."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from operator import attrgetter
from typing import Any

from msgspec.structs import replace

from mwkit.replaying.matching import RequestKey, RequestMatcher
from mwkit.trace import Step, Trace, redact_trace, walk_steps

_INTERRUPT_ID = re.compile(r"[0-9a-f]{32}")


@dataclass(eq=False)
class Call:
    """A model or tool step, with the trace of the agent or sub-agent that made it."""

    trace: Trace
    step: Step
    key: RequestKey = ()
    is_inside_tool: bool = False
    is_used: bool = False
    follows_pause: bool = False
    """Whether this is a tool's call that resumed after the tool had paused."""

    @cached_property
    def calling_step(self) -> Step | None:
        """The hook or tool whose own code made this call, or None if the agent made it."""
        start = bisect_left(self.trace.steps, self.step.tick, key=attrgetter("tick"))
        stop = bisect_right(self.trace.steps, self.step.tick, key=attrgetter("tick"))
        steps = walk_steps(replace(self.trace, steps=self.trace.steps[start:stop]))
        return next((s for _, s in steps if any(inner is self.step for inner in s.inner)), None)

    @cached_property
    def series(self) -> tuple[object, ...]:
        """What the calls that count as one sequence of positions have in common."""
        if self.step.hook == "tool":
            return ("tool", self.step.name)
        operation = self.trace.store.get_field(self.step.request, "operation")
        caller = self.calling_step
        return (operation, caller.name, caller.hook) if caller else (operation,)

    @cached_property
    def redacted(self) -> Call:
        """This call in the redacted trace. For a recorded call, `_list_calls` sets it."""
        # Parallel calls may be adding steps, so the index in the traversal is not stable.
        get_identity = attrgetter("hook", "start", "request")
        steps = walk_steps(redact_trace(self.trace))
        return next(Call(t, s) for t, s in steps if get_identity(s) == get_identity(self.step))


class Recording:
    def __init__(self, traces: Iterable[Trace], matcher: RequestMatcher) -> None:
        self.matcher = matcher
        self.calls = [call for trace in traces for call in _list_calls(trace)]
        self._calls_by_key: dict[RequestKey, deque[Call]] = defaultdict(deque)
        self._calls_by_trace: dict[str, list[Call]] = defaultdict(list)
        self._counterparts: dict[str, str] = {}
        """The id of the recorded trace that each live trace replays."""
        is_version_1 = all(call.trace.arguments is None for call in self.calls)
        tools = (call.trace.store.get_field(call.step.request, "tools") for call in self.calls)
        if is_version_1 and not any(tools):
            matcher.ignored_fields.add("tools")  # Version 1 lacks them for some models.
        for call in self.calls:
            stores = call.trace.store, call.redacted.trace.store
            call.key = matcher.add_recorded(call.step.request, *stores)
            queue = self._calls_by_key[call.key]
            pauses = (c.step.raised and c.step.raised.kind == "pause" for c in queue)
            call.follows_pause = bool(call.trace.resumes) and any(pauses)
            queue.append(call)
            if not call.is_inside_tool:
                self._calls_by_trace[call.trace.id].append(call)

    def find_match(self, live: Call) -> Call | None:
        """Return the first unused call with the request of `live`."""
        queue = self._calls_by_key.get(live.key, deque())
        while queue and queue[0].is_used:
            queue.popleft()
        if not (call := _select_parallel_call(iter(queue), live)):
            return None
        if call.follows_pause and _get_answers(call.trace) != _get_answers(live.trace):
            return None  # The tool's result depends on the answer.
        self._counterparts[live.trace.id] = call.trace.id
        return call

    def find_at_position(self, live: Call) -> Call | None:
        """Return the next unused call that the same caller made in the corresponding run."""
        if live.trace.id not in self._counterparts:  # No call matched yet, so take the next run.
            trace_ids, visited = list(self._calls_by_trace), set(self._counterparts.values())
            start = max((i + 1 for i, id_ in enumerate(trace_ids) if id_ in visited), default=0)
            self._counterparts[live.trace.id] = next(iter(trace_ids[start:]), "")
        calls = self._calls_by_trace.get(self._counterparts[live.trace.id], [])
        unused = (call for call in calls if not call.is_used and call.series == live.series)
        return _select_parallel_call(unused, live)


def _list_calls(root: Trace) -> Iterable[Call]:
    tool_depth = None
    steps = zip(walk_steps(root), walk_steps(redact_trace(root)), strict=True)
    for (trace, step), redacted in steps:
        if tool_depth is not None and step.depth <= tool_depth:
            tool_depth = None
        if step.hook in ("model", "tool") and step.request is not None:
            call = Call(trace, step, is_inside_tool=tool_depth is not None)
            call.redacted = Call(*redacted)
            yield call
        if step.hook == "tool" and tool_depth is None:
            tool_depth = step.depth


def _select_parallel_call(calls: Iterator[Call], live: Call) -> Call | None:
    """Return the first call. Parallel calls start in any order, so prefer the same index."""
    first = next(calls, None)
    if first is None or first.step.position == live.step.position:
        return first
    batch = takewhile(lambda c: c.trace is first.trace and c.step.tick == first.step.tick, calls)
    matches = (c for c in batch if c.step.position == live.step.position and not c.is_used)
    return next(matches, first)


def _get_answers(trace: Trace) -> list[Any]:
    value = trace.resumes.value if trace.resumes else None
    is_by_id = isinstance(value, dict) and all(map(_INTERRUPT_ID.fullmatch, value))
    return list(value.values()) if is_by_id and value else [value]
