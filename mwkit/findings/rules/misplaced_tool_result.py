"""A tool result is separated from its call, is a duplicate, or has no call."""

from mwkit.findings.analyses.tool_call_pairing import PairingError, find_pairing_errors
from mwkit.findings.fix_renderer import render_definition
from mwkit.findings.shared_fixes import MESSAGES_ENTRY, RETURN_VALUE, format_message
from mwkit.findings.text import Text
from mwkit.findings.trace_index import TraceIndex
from mwkit.findings.violation import OWN_BODY, Definition, Fix, FixOrFactory, Violation, Violations
from mwkit.trace import Step

_KEEP_CALL = "Keep each result with its call, and never cut between them."
_SLICE_FIX = Fix(
    _KEEP_CALL,
    'while start and messages[start].type == "tool":\n    start -= 1\n'
    "return handler(request.override(messages=messages[start:]))",
    {
        "messages=(.*)": r"kept = list(\1)"
        "\nwhile kept and kept[0].type == 'tool':"
        "\n    kept.insert(0, request.messages[request.messages.index(kept[0]) - 1])"
        "\nmessages=kept"
    },
)
_REMOVAL_FIX = Fix(
    _KEEP_CALL,
    'while start and messages[start].type == "tool":\n    start -= 1\n'
    'return {"messages": [RemoveMessage(old.id) for old in messages[:start]]}',
    {
        r"(\[RemoveMessage\(.* in )(\S+)\[:(.*)\]\]": r"start = \3"
        "\nwhile start and \\2[start].type == 'tool':\n    start -= 1"
        "\n\\1\\2[:start]]"
    },
)
_MERGE_FIX = Fix(
    "Merge them into one.", 'result.model_copy(update={"content": f"{result.text}\\n{text}"})'
)


def find_violations(index: TraceIndex) -> Violations:
    for error in find_pairing_errors(index):
        if error.kind != "missing":
            action, fix = _describe_cause(index, error)
            message = t"It {action!s}. Providers reject a history like that."
            patterns = (r"RemoveMessage\(.*", MESSAGES_ENTRY, RETURN_VALUE)
            yield Violation(error.step, message, fix, patterns)


def _describe_cause(index: TraceIndex, error: PairingError) -> tuple[Text, FixOrFactory]:
    step, tool = error.step, error.tool_name
    if error.kind == "late":
        added = [m for m in index.store.get_messages(step.result) if m.role != "tool"]
        message = format_message(index, added[-1] if added else None)
        body = f"if state['messages'][-1].type == 'tool':\n    return {{'messages': [{message}]}}"
        text = "Add the message in `before_model`, when every result is in the history."
        fix = Fix(text, body, definition=Definition("", "before_model"))
        return t"put a message between the call of {tool} and its result", fix
    if error.kind == "orphaned":
        fix = _SLICE_FIX if error.cause == "request" else _REMOVAL_FIX
        return t"left a result of {tool} without the message that called it", fix
    if step.hook in ("wrap_tool_call", "tool"):
        return t"returned two results for one call of {tool}", _MERGE_FIX
    return t"added a second result for one call of {tool}", _create_denial_fix


def _create_denial_fix(index: TraceIndex, step: Step) -> Fix:
    """Return the user's `after_model` hook as a `wrap_tool_call` hook that checks one call."""
    others = [s for s in index.modifying_steps if s.hook == "after_model" and s.name != step.name]
    owner = others[-1] if others and index.get_hook(step).is_library else step
    text = t"In {owner.name}, answer calls in `wrap_tool_call`, which skips those with a result."
    body = (
        f"def check_calls(state, runtime):\n    {OWN_BODY}\n"
        "reply = AIMessage('', tool_calls=[request.tool_call])\n"
        "update = check_calls({**request.state, 'messages': [reply]}, request.runtime) or {}\n"
        "answers = [message for message in update.get('messages', []) if message.type == 'tool']\n"
        "return answers[0] if answers else handler(request)"
    )
    example = (
        "if is_denied(request.tool_call):\n"
        "    return ToolMessage('Denied.', tool_call_id=request.tool_call['id'], status='error')\n"
        "return handler(request)"
    )
    fix = Fix(text, example, definition=Definition(body, "wrap_tool_call"))
    return Fix(text, render_definition(index.get_source(owner), fix))
