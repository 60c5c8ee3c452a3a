"""Compute the differences between snapshots, and attribute them to steps."""

from bisect import bisect_left
from collections import Counter
from operator import attrgetter
from typing import Literal, NamedTuple

from mwkit.trace.hooks import NODE_HOOKS
from mwkit.trace.schema import HandlerCall, NoteKind, Step, Trace
from mwkit.trace.store import Json, Message, Ref, Store, is_json_equal


class MessageChange(NamedTuple):
    action: Literal["added", "replaced", "removed", "reordered"]
    before: Message | None = None
    after: Message | None = None
    name: str = "messages"


class FieldChange(NamedTuple):
    action: Literal["set", "changed", "dropped"]
    name: str
    before: Json = None
    after: Json = None


type Change = MessageChange | FieldChange


def diff_snapshots(store: Store, before: Ref | None, after: Ref | None) -> list[Change]:
    """Return the changes from snapshot `before` to `after`; none if either is None."""
    if before == after or before is None or after is None:
        return []
    old, new = store.snapshots[before], store.snapshots[after]
    is_result = new.kind not in ("state", "request")
    changes: list[Change] = [*_diff_histories(store, old.messages, new.messages, is_result)]
    for name in old.fields | new.fields:
        refs = old.fields.get(name), new.fields.get(name)
        if refs[0] != refs[1]:
            values = store.get_field(before, name), store.get_field(after, name)
            if None in refs:
                changes.append(FieldChange("set" if refs[0] is None else "dropped", name, *values))
            elif not is_json_equal(*values):
                changes.append(FieldChange("changed", name, *values))
    return changes


def get_state_changes(trace: Trace, step: Step) -> list[Change]:
    """Return a node hook's changes after the reducers, or those of another step's superstep."""
    store = trace.store
    # LangGraph itself sets and clears `jump_to` and the managed keys, which are not in `keys`.
    changes = diff_snapshots(store, step.state, step.after)
    changes = [c for c in changes if c.name != "jump_to" and c.name in trace.keys]
    if not changes or step.hook not in NODE_HOOKS:
        return changes
    start, stop = (bisect_left(trace.steps, step.tick + n, key=attrgetter("tick")) for n in (0, 1))
    parallel = [other for other in trace.steps[start:stop] if other is not step]
    has_gap = any(later.tick > step.tick + 1 for later in trace.steps[stop : stop + 1])
    updates = (store.snapshots[ref] for ref in (step.result, *step.writes) if ref is not None)
    written_keys = {name for update in updates for name in update.names}
    written_keys |= {change.name for edit in step.edits for change in diff_snapshots(store, *edit)}
    if not (parallel or has_gap or trace.has_note(NoteKind.UNRECORDED_NODES)):
        # LangGraph, not the hook, drops an `EphemeralValue` after one superstep.
        return [c for c in changes if c.action != "dropped" or c.name in written_keys]
    # Another node also ran, or may have run unrecorded.
    other_ids = {message.id for other in parallel for message in store.get_messages(other.result)}
    other_ids -= {None, *(message.id for message in store.get_messages(step.result))}
    changes = [change for change in changes if change.name in written_keys]
    return [c for c in changes if not (isinstance(c.after, Message) and c.after.id in other_ids)]


def get_request_changes(store: Store, step: Step) -> list[list[Change]]:
    """Return the changes that the wrap hook `step` made to the request, for each `handler` call."""
    changes_by_call, inner_effects = [], set[object]()
    for call in step.calls:
        changes = diff_snapshots(store, step.request, call.request)
        if inner_effects:  # Inner layers mutated the request during an earlier call.
            changes = [change for change in changes if _get_effect(change) not in inner_effects]
        changes_by_call.append(changes)
        inner_effects.update(map(_get_effect, diff_snapshots(store, call.request, call.left)))
    return changes_by_call


def get_response_changes(store: Store, step: Step) -> list[Change]:
    """Return the changes that the wrap hook `step` made to the response of `handler`."""
    call = find_returned_call(store, step)
    return diff_snapshots(store, call.result, step.result) if call else []


def find_returned_call(store: Store, step: Step) -> HandlerCall | None:
    """Return the `handler` call whose response the wrap hook `step` returned, changed or not."""
    # A hook with a timeout can return while `handler` still runs in a thread.
    calls = [c for c in step.calls if step.end is None or (c.end is not None and c.end <= step.end)]
    if len(step.calls) > 1 and step.result is not None:
        succeeded = [call for call in reversed(calls) if call.result is not None]
        ids = {message.id for message in store.get_messages(step.result)} - {None}
        unchanged = (c for c in succeeded if not diff_snapshots(store, c.result, step.result))
        edited = (c for c in succeeded if any(m.id in ids for m in store.get_messages(c.result)))
        if returned := next(unchanged, None) or next(edited, None):
            return returned
    return calls[-1] if calls and calls[-1] is step.calls[-1] else None


def _get_effect(change: Change) -> object:
    """Return a hashable value that is equal for changes with the same result."""
    if isinstance(change, FieldChange):
        return change.name, change.action == "dropped", repr(change.after)
    return change.after is None, id(change.after or change.before)


def _diff_histories(
    store: Store, before: Ref | None, after: Ref | None, is_result: bool
) -> list[MessageChange]:
    if before == after:
        return []
    old, new = store.get_history(before), store.get_history(after)
    if new[: len(old)] == old:
        return [MessageChange("added", after=store.messages[ref]) for ref in new[len(old) :]]
    removed = [store.messages[ref] for ref in (Counter(old) - Counter(new)).elements()]
    added = [store.messages[ref] for ref in (Counter(new) - Counter(old)).elements()]
    if is_result and len(old) == len(new) == 1 and removed[0].role == added[0].role:
        # A rebuilt response has a new id, but it replaces the original.
        return [MessageChange("replaced", removed[0], added[0])]
    added_ids = {message.id for message in added} - {None}
    replaced = {message.id: message for message in removed if message.id in added_ids}
    changes = [
        MessageChange("removed", message) for message in removed if message.id not in replaced
    ]
    for message in added:
        original = replaced.get(message.id)
        changes.append(MessageChange("replaced" if original else "added", original, message))
    return changes if _is_order_preserved(old, new) else [*changes, MessageChange("reordered")]


def _is_order_preserved(old: list[Ref], new: list[Ref]) -> bool:
    """Return whether the messages in both lists have the same order, allowing for duplicates."""
    is_shared = set(old).intersection(new).__contains__
    shorter, longer = sorted((list(filter(is_shared, refs)) for refs in (old, new)), key=len)
    remaining = iter(longer)
    return shorter == longer or all(ref in remaining for ref in shorter)
