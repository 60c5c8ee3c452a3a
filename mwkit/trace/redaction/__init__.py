"""Replace credentials with numbered labels: collect them first, then replace them in one pass."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, cast

from msgspec.structs import replace

from mwkit.trace.redaction.fragments import Replacements, join_fragments, replace_across_fragments
from mwkit.trace.redaction.names import SECRET_LABEL, Sensitivity, get_sensitivity, is_ordinary
from mwkit.trace.redaction.patterns import Span, detect_credentials
from mwkit.trace.redaction.search import SecretIndex, add_credential, get_index
from mwkit.trace.redaction.strings import map_data, map_structure
from mwkit.trace.schema import Trace
from mwkit.trace.store import Entry, Json, Ref, Secrets, Store, Value
from mwkit.trace.traversal import iter_traces, map_stores, walk_steps


def collect_secrets(trace: Trace) -> Secrets:
    """Add the credentials in `trace` and its sub-agents to `trace.store.secrets`; return those."""
    _scan_trace(trace)
    return trace.store.secrets


def redact_trace(trace: Trace) -> Trace:
    """Return a copy of `trace` without the credentials known to its conversation."""
    return redact_traces([trace])[0]


def redact_traces(traces: Sequence[Trace]) -> list[Trace]:
    """Return a copy of each trace without the credentials known to any of `traces`."""
    scans = list(map(_scan_trace, traces))
    index = get_index([trace.store.secrets for trace in traces])
    return [
        _Redactor(trace.store.secrets, index).redact_trace(trace, scan)
        for trace, scan in zip(traces, scans, strict=True)
    ]


def redact_json(data: Json, secrets: Iterable[str] = ()) -> Json:
    """Return a copy of `data` without `secrets` and without the credentials detected in it."""
    known = secrets if isinstance(secrets, Secrets) else Secrets(secrets)
    _Scan(Value(data)).add_to(known)
    return map_data(data, _Redactor(known, get_index([known])).redact_string, Sensitivity.NONE)


def redact_text(text: str, secrets: Iterable[str] = ()) -> str:
    """Return `text` without `secrets` and without the credentials detected in it."""
    return str(redact_json(text, secrets))


class _Scan:
    """The strings in `node`, and the credentials and labels in them."""

    def __init__(self, node: Any, sensitivity: Sensitivity = Sensitivity.NONE) -> None:
        found: dict[tuple[str, Sensitivity | None], str] = {}
        map_structure(node, lambda *pair: found.setdefault(pair, pair[0]), sensitivity)
        self.strings = tuple(found.values())
        self.labels = SECRET_LABEL.findall("\0".join(self.strings))
        self.credentials = {
            pair[0][start:end] for pair in found for start, end in detect_credentials(*pair)
        }

    def add_to(self, secrets: Secrets) -> None:
        secrets.reserved_labels.update(self.labels)
        for credential in self.credentials:
            add_credential(secrets, credential)


def _scan_entry(entry: Entry) -> _Scan:
    """Return the scan of a store entry. It is cached on the entry, which many runs may share."""
    scan: _Scan = entry.__dict__.get("scan") or entry.__dict__.setdefault("scan", _Scan(entry))
    return scan


def _scan_trace(root: Trace) -> _Scan | None:
    """Add the credentials in `root` to its secrets.

    Return the scan of all but its store entries, or None if a run in it is still recording.
    """
    secrets, has_ended = root.store.secrets, root.has_ended
    cached_secrets, note_count, cached_scan = vars(root.store).get("scan", (None, 0, None))
    if cached_secrets is secrets and note_count == len(root.notes):
        return cast("_Scan", cached_scan)
    steps = [step for _, step in walk_steps(root)]
    nodes: list[Any] = [*{step.name for step in steps}]
    nodes += [step.raised for step in steps if step.raised]
    nodes += [call.raised for step in steps for call in step.calls if call.raised]
    for events in (step.events[:] for step in steps if step.events):
        nodes += map(Value, [events, *join_fragments(events)])
    traces = list(iter_traces(root)) if any(step.inner for step in steps) else [root]
    for trace in traces:
        store, has_ended = trace.store, has_ended and trace.has_ended
        secrets.update(store.secrets)
        nodes += {name for item in store.snapshots for name in (item.kind, *item.fields)}
        nodes += [replace(trace, steps=[]), *map(Value, join_fragments(store.values[:]))]
        for ref, value in enumerate(store.values):
            if value.base is not None and isinstance(value.data, dict) and "value" in value.data:
                nodes.append(Value(store.get_value(ref)))  # The entry's "name" is in the base.
        for ref, sensitivity in _get_value_sensitivities(store).items():
            _Scan(store.values[ref], sensitivity).add_to(secrets)
        for scan in map(_scan_entry, [*store.messages, *store.values, *store.sources]):
            if scan.credentials or scan.labels:
                scan.add_to(secrets)
    scan = _Scan(nodes)
    scan.add_to(secrets)
    if has_ended and len(traces) == 1:  # A sub-agent's conversation may still reveal more.
        vars(root.store)["scan"] = secrets, len(root.notes), scan
    return scan if has_ended else None


def _get_value_sensitivities(store: Store) -> dict[Ref, Sensitivity]:
    """Return the values that a snapshot holds under a key-like name, and their bases."""
    sensitivities: dict[Ref, Sensitivity] = {}
    ref: Ref | None
    for name, ref in {item for snapshot in store.snapshots for item in snapshot.fields.items()}:
        sensitivity = get_sensitivity(name.removeprefix("input."))
        while ref is not None and sensitivity > sensitivities.get(ref, Sensitivity.NONE):
            sensitivities[ref], ref = sensitivity, store.values[ref].base
    return sensitivities


class _Redactor:
    """Replace the values in `index`, and any other credential, with labels from `secrets`."""

    def __init__(self, secrets: Secrets, index: SecretIndex) -> None:
        self._labels = secrets.labels
        self._index = index
        self._cache_key = index.cache_key, id(secrets)

    def redact_trace(self, root: Trace, scan: _Scan | None) -> Trace:
        # Usually only store entries hold a credential, and the steps need no copy.
        if is_affected := scan is None or self._is_affected(scan):
            # Steps are copied before the store, so that a live run's references stay valid.
            root = map_structure(root, lambda text, _: text)
            for _, step in walk_steps(root):
                step.events = replace_across_fragments(step.events, self._find_labels, self._index)
            root = map_structure(root, self.redact_string)
        return map_stores(root, partial(self._redact_store, redacts_names=is_affected))

    def redact_string(self, text: str, sensitivity: Sensitivity | None) -> str:
        if sensitivity is not None and text in self._index.secrets:
            return self._labels[text]
        parts, offset = [], 0
        for (start, end), label in self._find_labels(text, sensitivity):
            parts += [text[offset:start], label]
            offset = end
        return "".join([*parts, text[offset:]])

    def _redact_store(self, store: Store, *, redacts_names: bool) -> Store:
        snapshots, histories = store.snapshots[:], store.histories[:]
        sensitivities = _get_value_sensitivities(store)
        values = replace_across_fragments(store.values[:], self._find_labels, self._index)
        for ref, sensitivity in sensitivities.items():
            values[ref] = map_structure(values[ref], self.redact_string, sensitivity)
        return Store(
            messages=list(map(self._redact_entry, store.messages)),
            sources=list(map(self._redact_entry, store.sources)),
            values=list(map(self._redact_entry, values)),
            histories=histories,
            snapshots=map_structure(snapshots, self.redact_string) if redacts_names else snapshots,
        )

    def _redact_entry[E: Entry](self, entry: E) -> E:
        """Return `entry` redacted. The result is cached, so that runs still share their entries."""
        cache_key, redacted = entry.__dict__.get("redacted", (None, None))
        if cache_key != self._cache_key:
            is_affected = self._is_affected(_scan_entry(entry))
            redacted = map_structure(entry, self.redact_string) if is_affected else None
            entry.__dict__["redacted"] = self._cache_key, redacted
        return redacted or entry

    def _is_affected(self, scan: _Scan) -> bool:
        return bool(scan.credentials) or self._index.occurs_in(scan.strings)

    def _find_labels(
        self, text: str, sensitivity: Sensitivity | None = Sensitivity.NONE
    ) -> Replacements:
        known = self._index.find(text)
        if sensitivity is None:  # A password such as "messages" must not rename a key or a role.
            known = (span for span in known if not is_ordinary(text[slice(*span)]))
        merged: list[Span] = []
        for start, end in sorted([*detect_credentials(text, sensitivity), *known]):
            if merged and start < merged[-1][1]:
                merged[-1] = merged[-1][0], max(merged[-1][1], end)
            else:
                merged.append((start, end))
        return [(span, self._labels[text[slice(*span)]]) for span in merged]
