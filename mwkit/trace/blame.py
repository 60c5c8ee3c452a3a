"""List the texts that each step replaced, and find the steps that added or removed one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, partial
from typing import Literal, NamedTuple

from mwkit.trace import diff
from mwkit.trace.content import get_first_request, get_tool_name, get_tool_schema, get_tools
from mwkit.trace.diff import Change, FieldChange, MessageChange, diff_snapshots
from mwkit.trace.hooks import NODE_HOOKS
from mwkit.trace.schema import HandlerCall, Step, Trace
from mwkit.trace.store import Json, Message, Ref, get_text
from mwkit.trace.traversal import get_children, walk_steps

type Action = Literal["added", "removed"]
type ChangeKind = Literal["request", "state", "result", "input"]
"""A hook's edit of a request, its edit of the state, any other result, or the input of an agent
or a nested call. An input may only repeat earlier texts, as a summarizer's prompt does."""

_REQUEST_TEXTS = ("system_prompt", "tools")


class TextChange(NamedTuple):
    """The texts that one step took out of a location, and those that it put in."""

    step: Step | None
    """None for the run's input, and for the prompt and the tools that an agent was built with."""
    event: int
    """The number of nested calls that `step` had made."""
    kind: ChangeKind
    location: str
    """Either "messages", "message_data", a request's field such as "args", or a state key."""
    before: list[str]
    after: list[str]


def find_text(changes: Iterable[TextChange], text: str) -> Iterator[tuple[TextChange, Action]]:
    """Yield the `changes` that alter the number of occurrences of `text`. search.js mirrors it."""
    if not isinstance(text, str) or not text:
        raise ValueError(f"text must be a non-empty string, not {text!r}.")
    count_occurrences = cache(lambda value: value.count(text))
    has_occurred = False
    for change in changes:
        before, after = (sum(map(count_occurrences, t)) for t in (change.before, change.after))
        if before != after and not (change.kind == "input" and has_occurred):
            has_occurred = True
            yield change, "added" if after > before else "removed"


class ChangeLog:
    """The text changes of a run and its sub-agents, in execution order."""

    def __init__(self, trace: Trace) -> None:
        self.changes: list[TextChange] = []
        self.added_sizes: dict[tuple[int, int, ChangeKind], int] = defaultdict(int)
        """By a change's `id(step)`, event and kind, the characters that a model would receive."""
        self.steps = walk_steps(trace)
        self.step_indexes = {id(step): index for index, (_, step) in enumerate(self.steps)}
        self._message_texts: dict[int, dict[str, list[str]]] = {}
        # A wrap hook's request lacks the tools' parameters, so read them from the model steps.
        requests = ((t.store, s.request) for t, s in self.steps if s.hook == "model")
        tools = (tool for store, request in requests for tool in get_tools(store, request))
        self._tool_schemas = {get_tool_name(tool): get_tool_schema(tool) for tool in tools}
        self._add_agent(trace, None, 0)

    def list_tool_texts(self, tool: Json) -> list[str]:
        schema = self._tool_schemas.get(get_tool_name(tool), {}) | get_tool_schema(tool)
        return _list_strings([*schema.values()])

    def _add_agent(self, trace: Trace, caller: Step | None, event: int) -> None:
        state = trace.steps[0].state if trace.steps else trace.given
        self._add_changes(caller, event, "input", _list_effects(trace, state))
        fields = _list_effects(trace, get_first_request(trace))
        self._add_changes(None, 0, "input", [f for f in fields if f.name != "messages"])
        for step in trace.steps:
            self._add_step(trace, step)

    def _add_step(self, trace: Trace, step: Step) -> None:
        if is_pass_through(step):  # Most steps of a large stack.
            for inner in step.calls[0].steps if step.calls else ():
                self._add_step(trace, inner)
            return
        store, children = trace.store, get_children(step)
        add_changes = partial(self._add_changes, step)
        request_changes = iter(diff.get_request_changes(store, step))
        returned = diff.find_returned_call(store, step)
        for event, child in enumerate(children):
            if isinstance(child, Trace):
                self._add_agent(child, step, event)
            elif isinstance(child, HandlerCall):
                add_changes(event, "request", next(request_changes, []))
                add_changes(event, "result", diff_snapshots(store, step.state, child.state))
                for inner in child.steps:
                    self._add_step(trace, inner)
                if child is not returned:
                    discarded = _list_effects(trace, child.result, step.state)
                    add_changes(event + 1, "result", _revert_changes(discarded))
            else:
                add_changes(event, "input", _list_effects(trace, child.request))
                self._add_step(trace, child)
        if step.hook in NODE_HOOKS and step.after is not None:
            add_changes(len(children), "state", diff.get_state_changes(trace, step))
            return
        changes = [change for edit in step.edits for change in diff_snapshots(store, *edit)]
        changes += [c for ref in step.writes for c in _list_effects(trace, ref, step.state)]
        received = returned.result if returned and step.end is not None else None
        if step.result != received and step.hook not in NODE_HOOKS:
            changes += _revert_changes(_list_effects(trace, received, step.state))
            changes += _list_effects(trace, step.result, step.state)
        add_changes(len(children), "result" if received is None else "state", changes)

    def _add_changes(
        self, step: Step | None, event: int, kind: ChangeKind, changes: list[Change]
    ) -> None:
        counts: dict[str, dict[str, int]] = defaultdict(dict)
        for change in changes:
            for value, sign in ((change.before, -1), (change.after, 1)):
                for location, texts in self._extract_texts(change, value).items():
                    for text in texts:
                        counts[location][text] = counts[location].get(text, 0) + sign
        for location, count in counts.items():
            before = [text for text, n in count.items() for _ in range(-n)]
            after = [text for text, n in count.items() for _ in range(n)]
            self.changes.append(TextChange(step, event, kind, location, before, after))
            if location == "messages" or (kind == "request" and location in _REQUEST_TEXTS):
                size = sum(map(len, after)) - sum(map(len, before))
                self.added_sizes[id(step), event, kind] += size

    def _extract_texts(self, change: Change, value: Json) -> dict[str, list[str]]:
        """Return the texts of `value`, which is one side of `change`, by location."""
        if value is None:
            return {}
        if isinstance(change, MessageChange):
            if id(value) not in self._message_texts:
                self._message_texts[id(value)] = _extract_message_texts(value)
            return self._message_texts[id(value)]
        if change.name == "tools" and isinstance(value, list):
            return {"tools": [text for tool in value for text in self.list_tool_texts(tool)]}
        is_prompt = change.name == "system_prompt"
        return {change.name: _list_strings(get_text(value) if is_prompt else value)}


def is_pass_through(step: Step) -> bool:
    """Return whether `step` returned nothing, or only forwarded one call of `handler`."""
    if step.inner or step.edits or step.writes or len(step.calls) > 1:
        return False
    if not step.calls:
        return step.result is None
    call = step.calls[0]
    return call.request == step.request and call.state is None and call.result == step.result


def _extract_message_texts(message: Message) -> dict[str, list[str]]:
    blocks = message.content if isinstance(message.content, list) else []
    data: list[Json] = [[*b.values()] for b in blocks if isinstance(b, dict) and "text" not in b]
    data += [message.extra.get(name) for name in ("artifact", "invalid_tool_calls")]
    calls = [[call.name, call.args] for call in message.tool_calls]
    return {"messages": _list_strings([message.text, calls]), "message_data": _list_strings(data)}


def _list_strings(value: Json) -> list[str]:
    """Return the keys and the scalars of `value` as strings."""
    if isinstance(value, dict):
        return [*value, *_list_strings([*value.values()])]
    if isinstance(value, list):
        return [text for item in value for text in _list_strings(item)]
    return [] if value in (None, "") else [str(value)]


def _list_effects(trace: Trace, update: Ref | None, state: Ref | None = None) -> list[Change]:
    """Return the changes that `update` alone makes to `state`. Parallel steps share `after`."""
    store, changes = trace.store, list[Change]()
    is_update = update is not None and not store.snapshots[update].kind.endswith("Message")
    history = {m.id: m for m in store.get_messages(state)} if is_update else {}
    for message in store.get_messages(update):
        ids = list(history) if message.id == "__remove_all__" else [message.id]
        changes += [MessageChange("removed", history.pop(i)) for i in ids if i and i in history]
        changes.append(MessageChange("added", after=message))
    for key, new in store.get_fields(update).items():
        old = store.get_field(state, key)
        if trace.keys.get(key):  # A reducer is assumed to merge dicts, and to append otherwise.
            is_merge = isinstance(old, dict) and isinstance(new, dict)
            old = {name: old[name] for name in new if name in old} if is_merge else None
        changes.append(FieldChange("changed", key, old, new))
    return changes


def _revert_changes(changes: list[Change]) -> list[Change]:
    return [change._replace(before=change.after, after=change.before) for change in changes]
