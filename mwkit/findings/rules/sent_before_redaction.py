"""A hook sent text to its own model, and a later hook redacted that text."""

import re
from bisect import bisect_left

from mwkit.findings.analyses.changes import find_message_changes
from mwkit.findings.histories import is_reply
from mwkit.findings.shared_fixes import format_order
from mwkit.findings.trace_index import TraceIndex
from mwkit.findings.violation import Fix, Violation, Violations
from mwkit.trace import Ref, Step

_TOKEN = re.compile(r"[\w@+-]+(?:\.[\w@+-]+)*")
_IDENTIFIER = re.compile(r"@|\d{3}|\d\.\d+\.\d")


def find_violations(index: TraceIndex) -> Violations:
    senders = index.calling_steps
    model_starts = [step.start for step in index.by_hook["model"]]
    for redactor, before, after in find_message_changes(index) if senders else ():
        position = bisect_left(model_starts, redactor.start)
        round_start = model_starts[position - 1] if position else -1
        first, last = (
            bisect_left(senders, t, key=lambda s: s.start) for t in (round_start, redactor.start)
        )
        earlier = [step for step in senders[first:last] if step.name != redactor.name]
        tokens = _find_redacted_tokens(index, before, after) if earlier else set()
        for step in earlier if tokens else ():
            models = [s for s in step.inner if isinstance(s, Step) and s.hook == "model"]
            sent = [m.text for model in models for m in index.store.get_messages(model.request)]
            if any(token in text for text in sent for token in tokens):
                message = (
                    t"It sent its own model text that {redactor.name} redacted afterwards, so "
                    t"that model received the original."
                )
                text = t"Run {redactor.name} first: list it earlier, with a hook that is no later."
                fix = Fix(text, format_order(index, redactor, step))
                yield Violation(step, message, fix, (r".*invoke\(.*",))


def _find_redacted_tokens(index: TraceIndex, before: Ref | None, after: Ref | None) -> set[str]:
    """Return the addresses and numbers that an edit removed, if it removed little else."""
    redacted: set[str] = set()
    added = index.histories.get_added(before, after)
    originals = [index.histories.find_version(before, new) for new in added]
    if added and not any(originals) and not index.histories.get_growth(before, after):
        originals = [*index.histories.get_added(after, before)]  # Rebuilt without their ids.
    for old, new in zip(originals, added, strict=False):
        if old and not is_reply(new):
            removed = set(_TOKEN.findall(old.text)) - set(_TOKEN.findall(new.text))
            identifiers = set(filter(_IDENTIFIER.search, removed))
            if 2 * len(identifiers) > len(removed):
                redacted |= identifiers
    return redacted
