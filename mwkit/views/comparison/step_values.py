"""Extract what a step received and produced, in a form that is comparable across runs."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from functools import cache
from hashlib import sha256
from typing import NamedTuple

from mwkit.trace import WRAP_HOOKS, Json, Message, Ref, Step, Store, Trace, diff
from mwkit.trace import volatile_fields as volatile
from mwkit.trace.traversal import walk_steps
from mwkit.views.changes import Diff, get_field_ref, get_request_diffs
from mwkit.views.formatting import format_json
from mwkit.views.summary import get_initial_state
from mwkit.views.view import Content

_MIN_GENERATED_ID_LENGTH = 16  # A shorter id may equal an unrelated value by chance.


class StepValue(NamedTuple):
    label: str
    key: Sequence[Hashable]
    """Equal in two runs if they agree on this value. For `messages`, one digest for each."""
    content: Content = None
    messages: Sequence[Message] = ()
    is_metadata: bool = False
    """Whether it is a provider's report on a reply, which no later request includes."""


def _compute_digest(data: Message | Json) -> str:
    return sha256(volatile.encode_stable(volatile.remove_ids(data)).encode()).hexdigest()


def _replace_strings(data: Json, aliases: dict[str, str]) -> Json:
    if isinstance(data, dict):
        return {aliases.get(k, k): _replace_strings(item, aliases) for k, item in data.items()}
    if isinstance(data, list):
        return [_replace_strings(item, aliases) for item in data]
    return aliases.get(data, data) if isinstance(data, str) else data


class RunValues:
    """The values of a run by step index. The input is at -1, and the end is at `len(steps)`."""

    def __init__(self, trace: Trace) -> None:
        self.trace, self.steps = trace, walk_steps(trace)
        self._extractors: dict[int, _ValueExtractor] = {}

    def get_owner(self, index: int) -> Trace:
        return self.steps[index][0] if 0 <= index < len(self.steps) else self.trace

    def extract_values(self, index: int) -> dict[str, StepValue]:
        trace = self.get_owner(index)
        if (extractor := self._extractors.get(id(trace))) is None:
            extractor = self._extractors[id(trace)] = _ValueExtractor(trace.store)
        if index < 0:
            values = extractor.extract_result("input", get_initial_state(trace))
        elif index == len(self.steps):
            values = extractor.extract_ending(trace)
        else:
            values = extractor.extract_step(self.steps[index][1], trace is not self.trace)
        return {value.label: value for value in values}


class _ValueExtractor:
    """Extracts values from one store, and caches the digests of its entries."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._message_digests: dict[int, str] = {}
        # A state may refer to a message or a tool call by its id, as `PIIMiddleware`'s does.
        aliases, counts = dict[str, str](), Counter[str]()
        for message in store.messages:
            digest = self._message_digests[id(message)] = _compute_digest(message)
            for name in (message.id, *(call.id for call in message.tool_calls)):
                if name and name not in aliases and len(name) >= _MIN_GENERATED_ID_LENGTH:
                    counts[digest] += 1
                    aliases[name] = f"{digest} {counts[digest]}"
        self._get_value_digest = cache(
            lambda ref: _compute_digest(_replace_strings(store.get_value(ref), aliases))
        )

    def extract_ending(self, trace: Trace) -> Iterator[StepValue]:
        outcome = f"{trace.raised.type}: {trace.raised.message}" if trace.raised else trace.outcome
        yield StepValue("outcome", outcome, outcome)
        yield from self._extract_snapshot("final", trace.final)

    def extract_step(self, step: Step, is_sub_agent: bool) -> Iterator[StepValue]:
        """Yield what `step` itself did. A wrap hook gets no value for what it only passes on."""
        store = self._store
        for index, (request, state) in enumerate(get_request_diffs(store, step)):
            label = f"passed on in attempt {index + 1}" if index else "passed on"
            yield from self._extract_diff(label, request)
            yield from self._extract_diff(f"{label} state", state)
        if step.hook not in WRAP_HOOKS:
            yield from self._extract_snapshot("sent", step.request)
        returned = diff.find_returned_call(store, step)
        if (
            not returned
            or returned.raised
            or diff.diff_snapshots(store, returned.result, step.result)
        ):
            yield from self.extract_result("returned", step.result)
        for index, edit in enumerate(step.edits, 1):
            yield from self._extract_diff(f"in-place edit {index}", Diff.compute(store, *edit))
        for index, update in enumerate(step.writes, 1):
            yield from self._extract_snapshot(f"state write {index}", update)
        if is_sub_agent and step.hook == "model":  # A sub-agent's input has no row of its own.
            yield from (v for v in self._extract_snapshot("state", step.state) if not v.messages)
        if step.events:
            yield StepValue("streamed", text := format_json(step.events), text)
        if step.raised and all(call.raised != step.raised for call in step.calls[-1:]):
            yield StepValue("raised", text := f"{step.raised.type}: {step.raised.message}", text)
        elif step.result is None and step.calls and not step.raised:
            yield StepValue("result", "None", "None")

    def extract_result(self, label: str, snapshot: Ref | None) -> Iterator[StepValue]:
        yield from self._extract_snapshot(label, snapshot)
        extras = (message.extra for message in self._store.get_messages(snapshot))
        if metadata := [e[key] for e in extras for key in volatile.METADATA_KEYS if key in e]:
            text = format_json(volatile.strip_metadata(metadata))
            yield StepValue(f"{label} metadata of the messages", text, text, is_metadata=True)

    def _extract_snapshot(self, label: str, snapshot: Ref | None) -> Iterator[StepValue]:
        if messages := self._store.get_messages(snapshot):
            yield self._extract_messages(label, messages)
        for name, ref in () if snapshot is None else self._store.snapshots[snapshot].fields.items():
            if name not in volatile.VOLATILE_STATE_KEYS:
                yield StepValue(f"{label} {name}", self._get_value_digest(ref), ref)

    def _extract_diff(self, label: str, difference: Diff) -> Iterator[StepValue]:
        messages: dict[str, list[Message]] = {}
        for change in difference.changes:
            if isinstance(change, diff.FieldChange):
                ref = get_field_ref(self._store, difference.after, change.name)
                key = "dropped" if ref is None else self._get_value_digest(ref)
                if change.name == "tool_object":  # Parallel calls number their copies in any order.
                    key = str(change.after).partition(" #")[0]
                yield StepValue(f"{label} {change.name}", key, "(dropped)" if ref is None else ref)
            elif message := change.after or change.before:
                messages.setdefault(f"{label}, {change.action}", []).append(message)
            else:
                messages[f"{label}, reordered"] = self._store.get_messages(difference.after)
        yield from (self._extract_messages(*item) for item in messages.items())

    def _extract_messages(self, label: str, messages: list[Message]) -> StepValue:
        key = list(map(self._message_digests.get, map(id, messages)))
        return StepValue(label, key, messages=messages)
