"""A hook adds the same message to the history each time that it runs."""

from collections import Counter, defaultdict
from functools import partial

from mwkit.findings.analyses.hook_results import find_merges
from mwkit.findings.shared_fixes import MESSAGES_ENTRY, format_message
from mwkit.findings.trace_index import TraceIndex
from mwkit.findings.violation import Definition, Fix, Violation, Violations
from mwkit.trace import Message, Step


def find_violations(index: TraceIndex) -> Violations:
    histories = index.histories
    updates: dict[tuple[str, str], list[Step]] = defaultdict(list)
    for step, _ in find_merges(index):
        if step.hook in ("before_agent", "before_model"):
            updates[step.name, step.hook].append(step)
    for (name, hook), steps in updates.items():
        last = steps[-1]
        # A message that depends on a condition, such as a warning, may be meant to repeat.
        is_conditional = len(steps) < sum(step.name == name for step in index.by_hook[hook])
        if is_conditional or histories.get_growth(last.state, last.after) <= 0:
            continue
        counts = Counter((m.role, m.text) for m in index.store.get_messages(last.after))
        for added in histories.get_added(last.state, last.after):
            count = counts[added.role, added.text]
            if added.role in ("system", "human") and count >= max(len(steps), 2):
                message = (
                    "It adds the same message each time that it runs. Returned messages are saved "
                    f"in the history, so the model was sent {count:,} copies."
                )
                fix = partial(_create_fix, added)
                yield from (Violation(step, message, fix, (MESSAGES_ENTRY,)) for step in steps)


def _create_fix(added: Message, index: TraceIndex, step: Step) -> Fix:
    messages = f"[{format_message(index, added)}, *request.messages]"
    body = f"messages = {messages}\nreturn handler(request.override(messages=messages))"
    return Fix(
        "Add it to the request, which is not saved.", body, {}, Definition("", "wrap_model_call")
    )
