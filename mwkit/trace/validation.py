"""Check the references in a loaded trace, so that a damaged file cannot crash or hang a view."""

from collections.abc import Iterable
from itertools import chain

from mwkit.trace.hooks import NODE_HOOKS
from mwkit.trace.schema import Trace
from mwkit.trace.store import Ref, Store
from mwkit.trace.traversal import iter_traces, walk_steps

MAX_HISTORY_LENGTH = 1_000_000


def validate_trace(root: Trace) -> None:
    """Raise `ValueError` if `root` or a sub-agent's trace refers to something that it lacks."""
    declared_hooks: set[tuple[int, str, str]] = set()
    for trace in iter_traces(root):
        store = trace.store
        _validate_store(store)
        _check_refs("snapshot", [trace.arguments, trace.given, trace.final], len(store.snapshots))
        for middleware in trace.stack:
            for name, hook in middleware.hooks.items():
                declared_hooks.add((id(trace), middleware.name, name))
                _check_refs("source", [hook.sync, hook.async_], len(store.sources))
    for trace, step in walk_steps(root):
        refs = [step.state, step.request, step.result, step.after, *chain(step.writes, *step.edits)]
        for call in step.calls:
            refs += call.request, call.state, call.result, call.left
        _check_refs("snapshot", refs, len(trace.store.snapshots))
        _check_refs("source", [step.source], len(trace.store.sources))
        if step.hook in NODE_HOOKS and (id(trace), step.name, step.hook) not in declared_hooks:
            raise ValueError(f"{step.name}.{step.hook} is not in the stack")


def _validate_store(store: Store) -> None:
    lengths: list[int] = []
    for history in store.histories:
        _check_refs("history", [history.base], len(lengths))
        base_length = 0 if history.base is None else lengths[history.base]
        slices = [part for part in history.parts if isinstance(part, tuple)]
        refs = [part for part in history.parts if isinstance(part, int)]
        _check_refs("message", refs, len(store.messages))
        lengths.append(len(refs) + sum(stop - start for start, stop in slices))
        are_slices_valid = all(0 <= start <= stop <= base_length for start, stop in slices)
        if lengths[-1] > MAX_HISTORY_LENGTH or not are_slices_valid:
            raise ValueError(f"history {len(lengths) - 1} has an impossible length")
    for index, value in enumerate(store.values):
        _check_refs("value", [value.base], index)
        if value.base is not None and type(value.data) is not type(store.values[value.base].data):
            raise ValueError(f"value {index} cannot extend value {value.base}")
    for snapshot in store.snapshots:
        _check_refs("history", [snapshot.messages], len(store.histories))
        _check_refs("value", [*snapshot.fields.values(), snapshot.types], len(store.values))


def _check_refs(table: str, refs: Iterable[Ref | None], size: int) -> None:
    for ref in refs:
        if ref is not None and not 0 <= ref < size:
            raise ValueError(f"it refers to {table} {ref}, which it does not hold")
