"""The part of the system prompt that is marked for caching differs in every request."""

import re
from collections import defaultdict

from mwkit.findings.analyses.changes import (
    RequestChange,
    find_request_changes,
    get_cached_blocks,
    get_content_text,
)
from mwkit.findings.shared_fixes import APPEND_EXAMPLE, APPEND_NEW_TEXT_EDITS, PROMPT_PATTERNS
from mwkit.findings.trace_index import TraceIndex
from mwkit.findings.violation import Fix, Violation, Violations

_NUMBER = re.compile(r"(?<![\da-f-])[a-f-]*+\d[\da-f-]*+")
_MIN_REQUESTS = 3
_MESSAGE = (
    "It put text that changes in every request before the `cache_control` marker. Each request "
    "writes the prompt cache, and none can read it."
)


def find_violations(index: TraceIndex) -> Violations:
    requests = {step.tick: step.request for step in index.by_hook["model"]}
    prefixes: list[str] = []
    for request in requests.values():
        prompt, settings = (
            index.store.get_field(request, k) for k in ("system_prompt", "settings")
        )
        is_all_cached = isinstance(settings, dict) and "cache_control" in settings
        prefix = get_content_text(get_cached_blocks(prompt) or (prompt if is_all_cached else ""))
        if not prefix or prefix in prefixes[-2:]:
            return
        prefixes.append(prefix)
    # One change may be a new phase of the task, unless only a time, a count or an id changed.
    is_numeric = len({_NUMBER.sub("", prefix) for prefix in prefixes}) == 1
    if len(prefixes) < (2 if is_numeric else _MIN_REQUESTS):
        return
    by_layer: dict[str, list[RequestChange]] = defaultdict(list)
    for change in find_request_changes(index):
        if "system_prompt" in change.fields and not change.is_retry:
            by_layer[change.step.name].append(change)
    for changes in by_layer.values():
        (received, first), (_, last) = (
            c.fields["system_prompt"] for c in (changes[0], changes[-1])
        )
        # Blame the outermost layer whose output varies within the cached part.
        if not get_content_text(last).startswith(get_content_text(first)[: len(prefixes[0])]):
            text = "Add that text as a last block, after the marker is set."
            fix = Fix(
                text, APPEND_EXAMPLE, APPEND_NEW_TEXT_EDITS if get_cached_blocks(received) else {}
            )
            yield from (
                Violation(change.step, _MESSAGE, fix, PROMPT_PATTERNS) for change in changes
            )
            return
