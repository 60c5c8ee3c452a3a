"""A hook removed text from a reply that had already been streamed to the caller."""

import re
from functools import partial

from mwkit.findings.analyses.changes import get_content_text
from mwkit.findings.shared_fixes import MESSAGES_ENTRY, RETURN_VALUE
from mwkit.findings.trace_index import TraceIndex, iter_leaf_steps
from mwkit.findings.violation import OWN_BODY, Definition, Fix, Violation, Violations
from mwkit.trace import Message, Step, find_returned_call

# Chinese and Japanese have no spaces, so each of their characters is a token.
_TOKEN = re.compile(r"[^\W_\u3000-\u9fff]+|[^\W_]")
_MESSAGE = (
    "It took text out of the model's reply, but the caller had already been streamed the "
    "original, token by token."
)
_PATTERNS = (r"'content': .*|.*\.content = .*", MESSAGES_ENTRY, r"AIMessage\(.*", RETURN_VALUE)


def find_violations(index: TraceIndex) -> Violations:
    if not any(step.streamed for step in index.by_hook["model"]):
        return
    histories, model = index.histories, None
    for step in index.steps:
        if step.hook == "model":
            model = step if step.streamed else None
        elif model and step.hook in ("after_model", "after_agent") and step.after is not None:
            old, new = map(histories.get_last_reply, (step.state, step.after))
            removed_count = histories.get_growth(step.after, step.state)
            if removed_count and old and (not new or new.id != old.id):
                # Removing only the reply hides it. Removing more shortens the history.
                new = Message("ai", "") if removed_count == 1 else None
            if _is_retracted(index, model, old, new):
                yield Violation(step, _MESSAGE, partial(_create_fix, model), _PATTERNS)
    for step in index.modifying_steps:
        # Choosing the reply of an earlier try is not a redaction of the last one.
        if step.calls and find_returned_call(index.store, step) is step.calls[-1]:
            # An event stream has every token, so its reader does the filtering.
            models = [s for s in iter_leaf_steps(step.calls[-1]) if s.streamed == "messages"]
            old, new = map(histories.get_last_reply, (step.calls[-1].result, step.result))
            if models and _is_retracted(index, models[-1], old, new):
                yield Violation(step, _MESSAGE, partial(_create_fix, models[-1]), _PATTERNS)


def _is_retracted(index: TraceIndex, model: Step, old: Message | None, new: Message | None) -> bool:
    """Return whether `new` lacks streamed text of `old`, apart from case and punctuation."""
    streamed = None if old is new else index.histories.get_last_reply(model.result)
    if not (streamed and old and new):
        return False
    streamed_text, old_text, new_text = (
        _TOKEN.findall(get_content_text(message.content).casefold())
        for message in (streamed, old, new)
    )
    return _is_subsequence(streamed_text, old_text) and not _is_subsequence(streamed_text, new_text)


def _is_subsequence(part: list[str], tokens: list[str]) -> bool:
    remaining = iter(tokens)
    return all(token in remaining for token in part)


def _create_fix(model: Step, index: TraceIndex, step: Step) -> Fix:
    hint = "; where you read the events, skip those tagged `nostream`"
    text = "Keep the model call out of the stream, and redact in `wrap_model_call`"
    text += f"{hint}." if model.streamed == "events" else "."
    setup, call = "", "RunnableLambda(handler).invoke(request, {'tags': ['nostream']})"
    if is_async := index.get_source(step).is_async:
        setup = "async def call_model(request):\n    return await handler(request)\n"
        call = "(await RunnableLambda(call_model).ainvoke(request, {'tags': ['nostream']}))"
    example = f"{setup}response = {call}\n...\nreturn response"
    if step.hook == "wrap_model_call":
        return Fix(text, example, {r"handler\(request\)": call}, Definition(setup + OWN_BODY))
    body = (
        f"{'async ' * is_async}def edit_reply(state, runtime):\n    {OWN_BODY}\n"
        f"{setup}response = {call}\n"
        "edited = {**request.state, 'messages': [*request.messages, *response.result]}\n"
        f"update = {'await ' * is_async}edit_reply(edited, request.runtime) or edited\n"
        "reply = update['messages'][-1]\n"
        "return reply if reply.type == 'ai' else AIMessage('')"
    )
    return Fix(text, example, definition=Definition(body, "wrap_model_call"))
