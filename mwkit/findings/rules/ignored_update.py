"""The reducers did not apply a result as written: its type, its order or a reused id."""

from mwkit.findings.analyses.hook_results import find_merges
from mwkit.findings.histories import is_reply
from mwkit.findings.shared_fixes import MESSAGES_ENTRY, RETURN_VALUE, create_history_fix
from mwkit.findings.trace_index import TraceIndex
from mwkit.findings.violation import Fix, Violation, Violations
from mwkit.trace import NODE_HOOKS, WRAP_HOOKS, Message, Step

_PATTERNS = (MESSAGES_ENTRY, RETURN_VALUE)
_ORDER_FIX = create_history_fix("Remove them all first, then give them in order.")
_ID_EDITS = {r"(id=|'id': ).*": r"\1None"}


def find_violations(index: TraceIndex) -> Violations:
    for step in index.modifying_steps:
        check = _check_type if step.hook in NODE_HOOKS else _check_reply
        if violation := check(index, step):
            yield violation
    histories = index.histories
    appended_by: dict[str | None, str] = {}
    for step, after in find_merges(index):
        last, final = histories.get_last(step.result), histories.get_last(after)
        if last is None or final is None or step.hook not in NODE_HOOKS or step.edits:
            continue
        if last is final:
            # A fixed id on a system message is the usual way to keep one copy up to date.
            if last.role != "system" and histories.get_growth(step.state, after) > 0:
                appended_by[last.id] = step.name
        elif last.id and histories.get_length(step.result) == 1:
            is_own = appended_by.get(last.id) == step.name
            has_changed = not histories.is_same(step.state, after)
            if (is_own and has_changed) or _is_lost_reply(index, step, last):
                yield _diagnose_reused_id(step, '{{"messages": [{}]}}')
        elif last.id not in (None, final.id) and histories.get_growth(step.result, after) == 0:
            message = (
                "It returned the messages in a new order, which was ignored. Known ids keep "
                "their positions and new messages go last, so the model sees them last."
            )
            yield Violation(step, message, _ORDER_FIX, _PATTERNS)


def _is_lost_reply(index: TraceIndex, step: Step, reply: Message) -> bool:
    """Return whether `reply` should end this turn, but has the id of an earlier turn's message."""
    is_jump = index.store.get_field(step.result, "jump_to") == "end"
    if not (is_jump or step.hook == "after_agent") or not is_reply(reply) or step.reuses_messages:
        return False
    messages = index.store.get_messages(step.state)
    position = next((i for i, old in enumerate(messages) if old.id == reply.id), 0)
    if not position or not any(message.role == "human" for message in messages[position:]):
        return False
    # An edit keeps the id too, so require that a hook appended the old message after a reply.
    is_copy = "model_copy" in index.get_hook(step).identifiers
    return not is_copy and (is_jump or is_reply(messages[position - 1]))


def _check_type(index: TraceIndex, step: Step) -> Violation | None:
    """Check that a node hook returned an update."""
    if (result_type := index.get_type(step.result)) in ("dict", "Command", "coroutine"):
        return None
    error = index.get_error_at(step)
    if not error and (step.after != step.state or result_type == "list"):
        return None
    message = (
        t"It returned a value of type {result_type}, where a node hook must return a state "
        t"update or `None`. LangGraph {t'raised {error}' if error else 'ignored it'!s}."
    )
    fix = Fix("Return a dict of state keys.", "return {key: value}")
    if index.histories.get_length(step.result):
        edits = {
            RETURN_VALUE: r"return {'messages': %s}" % (r"\1" if result_type == "list" else r"[\1]")
        }
        fix = Fix(fix.text, 'return {"messages": [message]}', edits)
    return Violation(step, message, fix, (RETURN_VALUE,))


def _check_reply(index: TraceIndex, step: Step) -> Violation | None:
    """Check that a wrap hook's reply or tool result was appended to the history."""
    histories, after = index.histories, index.get_state_after(step)
    if after is not None and step.hook == "wrap_tool_call":
        result, last = histories.get_last(step.result), histories.get_last(after)
        if result and result.answers and last and last.role != "tool":
            old = histories.find_version(step.state, result)
            return _diagnose_reused_id(step) if old and old.answers != result.answers else None
    reply = histories.get_last_reply(step.result) if step.hook == "wrap_model_call" else None
    if not reply or after is None:
        return None
    if index.has_field(step.result, "messages") and not histories.find_version(after, reply):
        message = "It overwrote the history with an older list, which erased the model's reply."
        fix = Fix("Return only the changes.", 'Command(update={"messages": changed_messages})')
        return Violation(step, message, fix, (r"Overwrite\(.*",))
    is_cached = not step.calls and histories.find_version(step.state, reply)
    is_reused = is_cached and histories.get_growth(step.state, after) <= 0
    return _diagnose_reused_id(step) if is_reused else None


def _diagnose_reused_id(step: Step, update: str = "{}") -> Violation:
    message = (
        "It returned a new message with the id of one that is in the history. The new message "
        "replaced that one at its old position, and was not appended."
    )
    example = "return " + update.format('message.model_copy(update={"id": None})')
    edits = dict(_ID_EDITS)
    if step.hook in WRAP_HOOKS:
        edits[RETURN_VALUE] = r"return (\1).model_copy(update={'id': None})"
    else:
        edits[r"'messages': \[([\w.]+)\]"] = r"'messages': [\1.model_copy(update={'id': None})]"
    fix = Fix("Give each message its own id, or none.", example, edits)
    return Violation(step, message, fix, (*_ID_EDITS, *_PATTERNS))
