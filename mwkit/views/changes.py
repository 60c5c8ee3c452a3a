"""Describe the changes between two snapshots, as phrases, a short label and inspector rows."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import json

from mwkit.trace import Change, FieldChange, Json, MessageChange, Ref, Step, Store, diff
from mwkit.trace.content import get_tool_name
from mwkit.views.formatting import (
    format_count,
    format_json,
    format_list,
    format_message,
    is_error_result,
    shorten_text,
)
from mwkit.views.view import Row

_MAX_MESSAGE_ROWS = 12
_FIELD_DESCRIPTIONS = {
    "system_prompt": "the system prompt",
    "prompt_options": "the system message's options",
    "call_id": "the call's id",
    "args": "the arguments",
    "settings": "the model settings",
    "model_options": "the model's own options",
    "tools": "the tools",
    "response_format": "the response format",
    "structured_response": "the structured response",
}
_FIELD_LABELS = {
    "system_prompt": "prompt",
    "structured_response": "structured",
    "model_options": "model",
    "unknown_tool": "tool",
    "tool_object": "tool",
}
_MESSAGE_LABELS = {"added": "+{} msg", "removed": "−{} msg", "replaced": "{} edited"}


class Diff(NamedTuple):
    before: Ref | None
    after: Ref | None
    changes: list[Change]

    @classmethod
    def compute(cls, store: Store, before: Ref | None, after: Ref | None) -> Diff:
        return cls(before, after, diff.diff_snapshots(store, before, after))

    def build_rows(self, store: Store) -> list[Row]:
        """Return a row for each change. The browser diffs the two sides of a row."""
        messages = [change for change in self.changes if isinstance(change, MessageChange)]
        rows = list(map(_build_message_row, messages[:_MAX_MESSAGE_ROWS]))
        if omitted_count := len(messages) - len(rows):
            rows.append(Row("text", "", f"and {format_count(omitted_count, 'more change')}"))
        for name in (change.name for change in self.changes if isinstance(change, FieldChange)):
            sides = (get_field_ref(store, ref, name) for ref in (self.after, self.before))
            rows.append(Row("diff", name, *sides))
        return rows


def get_request_diffs(store: Store, step: Step) -> list[tuple[Diff, Diff]]:
    """Return the diffs of the request and of its state, for each `handler` call of `step`."""
    return [
        (Diff(step.request, call.request, changes), Diff.compute(store, step.state, call.state))
        for call, changes in zip(step.calls, diff.get_request_changes(store, step), strict=False)
    ]


def get_field_ref(store: Store, snapshot: Ref | None, name: str) -> Ref | None:
    return None if snapshot is None else store.snapshots[snapshot].fields.get(name)


def _build_message_row(change: MessageChange) -> Row:
    old, new = change.before, change.after
    if old and new and format_message(old) == format_message(new):
        return Row("diff", new.role, json.encode(new).decode(), json.encode(old).decode())
    if message := new or old:
        return Row("diff", message.role, *(format_message(m) if m else None for m in (new, old)))
    return Row("text", "messages", "the same ones, in another order")


def describe_changes(changes: Sequence[Change]) -> list[str]:
    """Return `changes` as past-tense phrases, such as "added 2 messages"."""
    if not changes:  # The common case in a long run.
        return []
    by_action: dict[str, list[MessageChange]] = {}
    for change in changes:
        if isinstance(change, MessageChange):
            by_action.setdefault(change.action, []).append(change)
    fields = [_describe_field(change) for change in changes if isinstance(change, FieldChange)]
    return [*map(_describe_messages, by_action.values()), *fields]


def get_change_label(changes: Sequence[Change]) -> str:
    """Return a few words for the marker of a step that made `changes`."""
    actions = Counter(change.action for change in changes if isinstance(change, MessageChange))
    words = [_MESSAGE_LABELS.get(action, action).format(count) for action, count in actions.items()]
    names = [change.name for change in changes if isinstance(change, FieldChange)]
    return shorten_text(", ".join(words + [_FIELD_LABELS.get(name, name) for name in names]))


def _describe_messages(changes: list[MessageChange]) -> str:
    action, message = changes[0].action, changes[0].after or changes[0].before
    if message is None:
        return "reordered the messages"
    if len(changes) > 1:
        return f"{action} {format_count(len(changes), 'message')}"
    role = {"ai": "an AI", "invalid": "an invalid"}.get(message.role, f"a {message.role}")
    suffix = " with error status" if is_error_result(message) else ""
    return f"{action} {role} message{suffix}"


def _describe_field(change: FieldChange) -> str:
    if change.name == "tools" and (phrase := _describe_tools(change.before, change.after)):
        return phrase
    if change.name == "unknown_tool":
        return "supplied the tool" if change.action == "dropped" else "took away the tool"
    if change.name == "tool_object" and isinstance(change.after, str):
        return f"swapped in the tool {shorten_text(change.after)}"
    if change.name in _FIELD_DESCRIPTIONS:
        return f"{change.action} {_FIELD_DESCRIPTIONS[change.name]}"
    if change.action == "dropped":
        return f"dropped {shorten_text(change.name)}"
    return f"set {shorten_text(change.name)} to {shorten_text(format_json(change.after), 40)}"


def _describe_tools(before: Json, after: Json) -> str:
    if not isinstance(before, list) or not isinstance(after, list):
        return ""
    old, new = ({get_tool_name(tool): tool for tool in tools} for tools in (before, after))
    names_by_verb = {
        "removed": [name for name in old if name not in new],
        "added": [name for name in new if name not in old],
        "changed": [name for name, tool in new.items() if old.get(name, tool) != tool],
    }
    return ", ".join(
        f"{verb} the tool{'s' if len(names) > 1 else ''} {shorten_text(format_list(names))}"
        for verb, names in names_by_verb.items()
        if names
    )
