"""A hook mutated the state, a message or the request, instead of returning a new value."""

from itertools import starmap

from mwkit.findings.text import Text
from mwkit.findings.trace_index import TraceIndex
from mwkit.findings.violation import OWN_BODY, Definition, Fix, Violation, Violations
from mwkit.trace import NODE_HOOKS, WRAP_HOOKS, Message, Ref, Step

_OPERATION = r"( [-+|]?= |\.(append|extend|insert|pop|remove|clear|sort|update|setdefault|add)\()"
_PATTERNS = (
    rf"(state|request)[.\[]\S*{_OPERATION}.*|del .*",
    rf"(?!self\.)\w+[.\[]\S*{_OPERATION}.*|\w+\.(append|extend|insert|pop)\(.*",
)
_LOST = "The change was lost, because each step gets its own copy of the state."
_KEY_EDITS = {
    r"state\[('\w+')\] = (.*)": r"return {\1: \2}",
    r"(state\[('\w+')\]) ([-+|])= (.*)": r"return {\2: \1 \3 (\4)}",
}
_COPY = "return {{'messages': [{}.model_copy(update={{'content': {}}})]}}"
_COPY_FIX = Fix(
    "Return a copy, which replaces the message because it has the same id.",
    _COPY.format("message", "text"),
    {
        r"(\S+)\.content = (.*)": _COPY.format(r"\1", r"\2"),
        r"(\S+)\.content \+= (.*)": _COPY.format(r"\1", r"\1.content + (\2)"),
    },
)
_APPEND_FIX = Fix(
    "Return the new message as an update.",
    'return {"messages": [message]}',
    {r"\S+\.append\((.*)\)": r"return {'messages': [\1]}"},
)
_REMOVE_FIX = Fix(
    "Return a `RemoveMessage` for each message to drop.",
    'return {"messages": [RemoveMessage(message.id) for message in old]}',
    {r"del (\S+\[\S*:\S*\])": r"return {'messages': [RemoveMessage(old.id) for old in \1]}"},
)


def find_violations(index: TraceIndex) -> Violations:
    steps = [step for step in index.irregular_steps if step.edits or step.edited_request]
    first_editors: dict[int, Step] = {}
    reported, is_same = set(), index.histories.is_same
    for step in sorted(steps, key=_get_edit_time):
        # Parallel tool calls share the state, so a hook can observe another's earlier edit.
        first = first_editors.setdefault(step.tick, step)
        is_observer = step.position != first.position and step.name != first.name
        if is_observer or (hook := index.get_hook(step)).is_library:
            continue
        # With no result, no edit was returned as an update.
        if hook in reported and step.result is None and not all(starmap(is_same, step.edits)):
            yield step
        elif diagnostic := _check_state(index, step) or _check_request(index, step):
            reported.add(hook)
            yield Violation(step, *diagnostic, _PATTERNS)


def _get_edit_time(step: Step) -> float:
    """Return when the first edit of `step` was observed: at a `handler` call, or at its end."""
    for call in step.calls:
        if step.edits and call.steps and call.steps[0].state == step.edits[0][1]:
            return call.start
    return step.end or step.start


def _check_state(index: TraceIndex, step: Step) -> tuple[Text, Fix] | None:
    for before, edited in step.edits:
        old, new = index.store.snapshots[before].fields, index.store.snapshots[edited].fields
        for key in old | new:
            if old.get(key) != new.get(key) and not index.has_field(step.result, key):
                return _describe_key_edit(index, step, before, key)
        if index.histories.is_same(before, edited):
            continue
        changed = index.histories.get_added(before, edited)
        returned = index.store.get_messages(step.result)
        if not returned or any(message not in returned for message in changed):
            return _describe_message_edit(index, step, before, edited, changed)
        # Returning the edit makes it an update, but does not undo it in the caller's own message.
        if step.edited_message and any(m.role in ("human", "system") for m in changed):
            message, fix = _describe_message_edit(index, step, before, edited, changed)
            edits = {r"(\w+)\.content = (.*)": r"\1 = \1.model_copy(update={'content': \2})"}
            return message, fix._replace(edits=edits) if fix is _COPY_FIX else fix
    return None


def _describe_key_edit(index: TraceIndex, step: Step, before: Ref, key: str) -> tuple[Text, Fix]:
    after, get_field = index.get_state_after(step), index.store.get_field
    effect = "That bypasses the reducers, and alters an object that the caller may hold."
    if after is not None and get_field(after, key) == get_field(before, key):
        effect = _LOST
    entry = f"{key!r}: value"
    example = {
        "wrap_model_call": f"return ExtendedModelResponse(response, Command(update={{{entry}}}))",
        "wrap_tool_call": f"return Command(update={{'messages': [result], {entry}}})",
    }.get(step.hook, f"return {{{entry}}}")
    hint = "" if key in index.trace.keys else ", and declare the key in a `state_schema`"
    edits = _KEY_EDITS if step.hook in NODE_HOOKS else {}
    fix = Fix(f"Return the new value as an update{hint}.", example, edits)
    return t"It changed {key} in the state that it was given. {effect!s}", fix


def _describe_message_edit(
    index: TraceIndex, step: Step, before: Ref, edited: Ref, changed: list[Message]
) -> tuple[Text, Fix]:
    growth, after = index.histories.get_growth(before, edited), index.get_state_after(step)
    role = changed[0].role if changed and not growth else None
    subject = {"ai": "an AI message", None: "the list of messages"}.get(role, f"a {role} message")
    effect = "The edit stays in the history, though no update or stream reports it."
    is_removed = after is not None and role and not index.histories.find_version(after, changed[0])
    if is_removed or index.histories.is_same(after, before):
        effect = "The edit did not reach the history." if is_removed else _LOST
    elif role in ("human", "system"):
        effect = "The edit stays in the history, and alters the caller's own message object."
    fix = _APPEND_FIX if growth > 0 else _REMOVE_FIX if growth else _COPY_FIX
    if step.hook in WRAP_HOOKS:
        fix = _create_copy_fix("tool_call" if step.hook == "wrap_tool_call" else "messages")
    return f"It changed {subject} in place. {effect}", fix


def _check_request(index: TraceIndex, step: Step) -> tuple[Text, Fix] | None:
    if step.edited_prompt:
        message = (
            "It changed the system message in place. The agent uses that one object for every "
            "request, so the edit carries over to later rounds and to other users' runs."
        )
        return message, _create_copy_fix("system_message")
    histories, after = index.histories, index.get_state_after(step)
    sent = step.calls[0].request if step.calls else step.request
    if step.edits or histories.is_same(step.request, sent):
        return None
    reply_count = histories.get_length(step.result)
    is_replaced = len(histories.get_added(step.request, after)) > reply_count
    is_changed = is_replaced or histories.get_growth(step.request, sent)
    if is_changed and histories.get_growth(sent, after) == reply_count:
        message = (
            "It changed `request.messages` in place. LangChain saves that list as the history, so "
            "the edit outlasts this request and is made again in each round."
        )
        return message, _create_copy_fix("messages")
    return None


def _create_copy_fix(field: str) -> Fix:
    statement = f"request = request.override({field}=copy.deepcopy(request.{field}))"
    definition = Definition(f"{statement}\n{OWN_BODY}")
    example = f"{statement}\n...\nreturn handler(request)"
    return Fix(f"Change a copy of `request.{field}`, and pass that on.", example, {}, definition)
