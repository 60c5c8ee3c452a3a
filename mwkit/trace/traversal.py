"""Iterate over a trace's steps in execution order."""

from collections.abc import Callable, Iterator
from typing import Any

from msgspec.structs import replace

from mwkit.trace.schema import HandlerCall, Step, Trace
from mwkit.trace.store import Store


def get_children(step: Step) -> list[HandlerCall | Step | Trace]:
    """Return the `handler` calls and the direct calls of `step`, in start order."""
    if not step.calls or not step.inner:
        return [*step.calls, *step.inner]
    return sorted([*step.calls, *step.inner], key=_get_start_time)


def walk_steps(trace: Trace) -> list[tuple[Trace, Step]]:
    """Return every step, depth first, each with its own trace: `trace` or a sub-agent's."""
    pairs: list[tuple[Trace, Step]] = []
    _collect_steps(trace, trace.steps, pairs)
    return pairs


def iter_traces(trace: Trace) -> Iterator[Trace]:
    """Yield `trace`, then the traces of its sub-agents at any depth."""
    yield trace
    yield from (c for _, step in walk_steps(trace) for c in step.inner if isinstance(c, Trace))


def map_stores(root: Trace, function: Callable[[Store], Any]) -> Trace:
    """Return a copy of `root` with each store mapped. It may share steps with `root`."""

    def map_nodes(nodes: list[Any]) -> list[Any]:
        return [map_stores(n, function) if isinstance(n, Trace) else map_step(n) for n in nodes]

    def map_step(step: Step) -> Step:
        calls = [replace(call, steps=map_nodes(call.steps)) for call in step.calls]
        return replace(step, calls=calls, inner=map_nodes(step.inner))

    store = function(root.store)
    steps = map_nodes(root.steps) if any(s.inner for _, s in walk_steps(root)) else root.steps
    return replace(root, steps=steps, store=store)


def get_self_intervals(step: Step, latest: float) -> list[tuple[float, float]]:
    """Return the intervals in which `step` awaited no nested call. Open steps end at `latest`."""
    intervals, start = [], step.start
    end = latest if step.end is None else step.end
    for child in get_children(step):
        calls: list[Step | HandlerCall] = [*child.steps] if isinstance(child, Trace) else [child]
        if calls:
            intervals.append((start, max(start, min(end, calls[0].start))))
            start = max(start, *(call.end or end for call in calls))
    return [*intervals, (start, max(start, end))]


def _get_start_time(child: HandlerCall | Step | Trace) -> float:
    if isinstance(child, Trace):
        return child.steps[0].start if child.steps else float("inf")
    return child.start


def _collect_steps(owner: Trace, steps: list[Step], pairs: list[tuple[Trace, Step]]) -> None:
    for step in steps:
        pairs.append((owner, step))
        for child in get_children(step) if step.inner else step.calls:
            if isinstance(child, Step):
                _collect_steps(owner, [child], pairs)
            else:
                _collect_steps(child if isinstance(child, Trace) else owner, child.steps, pairs)
