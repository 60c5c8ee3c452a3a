"""An update has only some of the existing messages, unchanged, which removes none."""

from itertools import islice

from mwkit.findings.analyses.hook_results import find_merges
from mwkit.findings.shared_fixes import MESSAGES_ENTRY, create_history_fix
from mwkit.findings.trace_index import TraceIndex
from mwkit.findings.violation import Fix, Violation, Violations
from mwkit.trace import Message, Step

_SAMPLE_SIZE = 20
_HISTORY_FIX = create_history_fix(
    "Remove them all first, then give those to keep, each tool result with its call."
)
_REQUEST_FIX = Fix(
    "Shorten the request instead, which leaves the history whole.",
    "return handler(request.override(messages=kept))",
)


def find_violations(index: TraceIndex) -> Violations:
    histories = index.histories
    keeps_question: dict[tuple[str, str], bool] = {}
    for step, after in find_merges(index):
        if (key := (step.name, step.hook)) not in keeps_question:
            messages = index.store.get_messages(step.result)
            keeps_question[key] = any(message.role == "human" for message in messages)
        input_count = histories.get_length(step.state)
        added_count = histories.get_length(after) - input_count
        kept_count = histories.get_length(step.result) - added_count
        # An edit that had nothing to change returns equal copies.
        if not 0 < kept_count < input_count or added_count < 0 or step.reuses_messages is False:
            continue
        added = histories.get_added(step.state, after)
        if len(added) == added_count and _is_trim(index, step, added, keeps_question[key]):
            message = (
                f"It returned {kept_count:,} of the {input_count:,} messages, but the history did "
                "not get shorter. Returned messages are merged in by id, so the model still sees "
                "them all."
            )
            fix = _REQUEST_FIX if step.hook == "wrap_model_call" else _HISTORY_FIX
            yield Violation(step, message, fix, (MESSAGES_ENTRY,))


def _is_trim(index: TraceIndex, step: Step, added: list[Message], keeps_question: bool) -> bool:
    """Tell a trim from an edit, which selects the last message, or every message of some roles."""
    kept = {m.id: m.role for m in index.store.get_messages(step.result) if m.id and m not in added}
    roles = set(kept.values())
    hook = index.get_hook(step)
    is_copied = step.reuses_messages is None and "model_copy" in hook.identifiers
    # To return the new reply unchanged is the usual way for `after_model` to accept it.
    if hook.is_library or is_copied or (step.hook == "after_model" and roles == {"ai"}):
        return False
    if hook.declaration.only_selects or (len(roles) > 1 and keeps_question):
        return True
    sample = islice(index.histories.iter_reversed(step.state), len(kept) + _SAMPLE_SIZE)
    is_cut = any(message.role in roles and message.id not in kept for message in sample)
    return is_cut and (len(roles) > 1 or (roles == {"human"} and step.reuses_messages is True))
