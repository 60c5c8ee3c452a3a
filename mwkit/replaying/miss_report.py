"""Explain a miss: how the request differs from the closest recorded one, and who changed it."""

from collections.abc import Iterator
from itertools import chain, takewhile, zip_longest

from mwkit.replaying.matching import RequestMatcher, is_match
from mwkit.replaying.recording import Call, Recording
from mwkit.trace import HOOKS, NODE_HOOKS, diff, walk_steps

_SAME_REQUEST = "The recorded call with the same request"
_MAX_DIFFERENCES = 3
_CONTEXT_LENGTH = 40
_EXCERPT_LENGTH = 200
# A model's request has these fields of a wrap hook's request in `settings`.
_FIELD_ALIASES = dict.fromkeys(("tool_choice", "response_format", "model_options"), "settings")


def describe_miss(live: Call, recording: Recording) -> Iterator[str]:
    """Yield the lines of the explanation, with credentials redacted."""
    kind, caller = live.step.hook, live.calling_step
    origin = f", made by {caller.name}.{caller.hook}" if caller and caller.hook != "tool" else ""
    yield f"The recording lacks this call of the {kind} {live.redacted.step.name}{origin}."
    if not (closest := _find_closest(live, recording)):
        yield f"It holds no further call of that {kind}."
    elif closest.key != live.key:
        yield from _describe_differences((closest.redacted, live.redacted), recording.matcher)
    elif closest.is_used:
        yield f"{_SAME_REQUEST} was already used as often as it was recorded."
    else:
        yield f"{_SAME_REQUEST} resumed with another value."


def _find_closest(live: Call, recording: Recording) -> Call | None:
    at_position, parts = recording.find_at_position(live), set(live.key)

    def get_distance(call: Call) -> tuple[bool, bool, int]:
        return call.key != live.key, call is not at_position, len(parts ^ set(call.key))

    calls = (call for call in recording.calls if call.step.hook == live.step.hook)
    candidates = (c for c in calls if c.step.hook == "model" or c.step.name == live.step.name)
    return min(candidates, key=get_distance, default=None)


def _describe_differences(calls: tuple[Call, Call], matcher: RequestMatcher) -> Iterator[str]:
    """Compare the recorded and the live call, which `calls` holds in that order."""
    differences = list(_list_differences(calls, matcher))
    yield "The closest recorded request differs" + (":" if differences else " in a credential.")
    for label, texts in differences[:_MAX_DIFFERENCES]:
        yield f"  {label}"
        offset = next(i for i, (old, new) in enumerate(zip_longest(*texts)) if old != new)
        start = max(0, offset - _CONTEXT_LENGTH)
        end = start + _EXCERPT_LENGTH
        for side, text in zip(("recorded", "replayed"), texts, strict=True):
            excerpt = f"{'…' * bool(start)}{text[start:end]}{'…' * (end < len(text))}"
            yield f"    {side}: {excerpt or '(absent)'}"
    if len(differences) > _MAX_DIFFERENCES:
        yield f"  and {len(differences) - _MAX_DIFFERENCES} more"
    for label, _ in differences:
        if cause := _find_cause(calls, label.partition("[")[0], matcher):
            yield cause
    old, new = (len(call.trace.store.get_messages(call.trace.steps[0].state)) for call in calls)
    if old > new and calls[0].trace.conversation:
        yield "The recorded run began with more messages: replay its thread's earlier turns first."


def _list_differences(
    calls: tuple[Call, Call], matcher: RequestMatcher
) -> Iterator[tuple[str, list[str]]]:
    """Yield the label and both texts of each field that differs, and of the first such message."""
    old, new = (call.trace.store.get_fields(call.step.request) for call in calls)
    for name in sorted((old.keys() | new.keys()) - matcher.ignored_fields):
        texts = [matcher.format_part(f[name], name) if name in f else "" for f in (old, new)]
        if not is_match(*texts):
            yield name, texts
    histories = (call.trace.store.get_messages(call.step.request) for call in calls)
    for index, pair in enumerate(zip_longest(*histories)):
        texts = [matcher.format_part(message) if message else "" for message in pair]
        if not is_match(*texts):
            yield f"messages[{index}]", texts
            return


def _find_cause(calls: tuple[Call, Call], field: str, matcher: RequestMatcher) -> str | None:
    """Name the first hook whose changes to `field` differ between the two runs."""
    recorded, live = (list(_list_changes(call, field, matcher)) for call in calls)
    for index, (old, new) in enumerate(zip_longest(recorded, live)):
        if old == new:
            continue
        if old and old[0] not in {hook for hook, _, _ in live[index:]}:
            return f"{old[0]} changed {field} in the recording, and did not in the replay."
        if old and old[0] == new[0] and old[1] != new[1] and field != "messages":
            return None  # The hook received another value, so the cause is the agent or the input.
        return f"{new[0]} made the change to {field}."
    return None


def _list_changes(call: Call, field: str, matcher: RequestMatcher) -> Iterator[tuple[str, ...]]:
    """Yield the hook, the old value and the new value of each change to `field` before `call`."""
    for trace, step in takewhile(lambda pair: pair[1] is not call.step, walk_steps(call.trace)):
        if trace is not call.trace or step.hook not in HOOKS:
            continue
        changes = list(chain(*diff.get_request_changes(trace.store, step)))
        if step.hook in NODE_HOOKS:
            changes += diff.get_state_changes(trace, step)
        elif step.tick < call.step.tick:
            changes += diff.get_response_changes(trace.store, step)
        for change in changes:
            if _FIELD_ALIASES.get(change.name, change.name) == field:
                values = map(matcher.format_part, (change.before, change.after))
                yield f"{step.name}.{step.hook}", *values
