"""Word what a step did, as a marker and its frames. Every renderer uses this wording."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from mwkit.trace import NODE_HOOKS, WRAP_HOOKS, Change, HandlerCall, Json, Step, Trace, diff
from mwkit.trace.blame import is_pass_through
from mwkit.trace.jumps import get_jump
from mwkit.trace.traversal import get_children
from mwkit.views.changes import Diff, describe_changes, get_change_label, get_request_diffs
from mwkit.views.formatting import (
    end_sentence,
    format_call,
    format_count,
    format_invalid_calls,
    format_json,
    format_list,
    format_usage,
    is_error_result,
    quote_text,
    shorten_text,
)
from mwkit.views.summary import Result, build_exception_rows, describe_raised
from mwkit.views.view import Detail, Frame, Marker

_MAX_DETAILS = 20
_ORIGIN_CAPTIONS = {
    "replayed": "The result was replayed from the recording.",
    "stale": "The result is stale: it was recorded for a different request.",
    "overridden": "The result was overridden.",
    "live": "This was a live call, since the recording has no match.",
}
_SHAPES: dict[str, Any] = dict.fromkeys(NODE_HOOKS, "dot") | dict.fromkeys(WRAP_HOOKS, "bar")
_shorten_name = lru_cache(shorten_text)


def create_marker(hook: str, name: str) -> Marker:
    return Marker(hook, _shorten_name(name), _SHAPES.get(hook, "box"))


def _describe_plain_value(value: Json) -> str:
    """Describe the result of a token count, a decision model or an LLM."""
    match value:
        case int():
            return f"counted {format_count(value, 'token')}"
        case {"answers": dict(answers)} if all(isinstance(a, dict) for a in answers.values()):
            # Each answer holds its value under its type, such as "choice" or "score".
            values = {name: answer.get(answer.get("type")) for name, answer in answers.items()}
            return f"decided {shorten_text(format_json(values))}"
    return f"returned {shorten_text(format_json(value))}"


class StepDescription:
    """A step's `marker`, and its `frames`: one before each nested call, and one for its end."""

    def __init__(self, trace: Trace, step: Step) -> None:
        self._trace, self._store, self._step = trace, trace.store, step
        self._phrases: list[str] = []
        self._end = Frame("", step.edits[-1][1] if step.edits else step.state, line=step.line)
        self._missing_return = None if step.end else Result("has not finished", "", "running")
        if step.raised:
            self._missing_return = describe_raised(step.raised)
            self._end.details.append(("raised", build_exception_rows(step.raised)))
            if step.raised.kind != "handoff":
                self._end.edge = "paused" if step.raised.kind == "pause" else "error"
        self.marker = marker = create_marker(step.hook, step.name)
        self.frames = [*map(self._describe_direct_call, step.inner), self._end]
        if step.hook in NODE_HOOKS:
            self._describe_node_hook()
        elif step.hook not in WRAP_HOOKS:
            self._describe_call()
        elif step.result is not None and is_pass_through(step):  # Most steps of a large stack.
            self.frames.insert(0, self._describe_handler_call(0, ()))
            self._end.details.append(("returned", step.result))
            self._end.caption = "got the response back and returned it unchanged."
        else:
            self._describe_wrap_hook()
        self._describe_side_effects()
        marker.summary, marker.source = "; ".join(self._phrases), step.source
        marker.ms = step.end and round((step.end - step.start) * 1000, 2)

    def _add_result(self, result: Result) -> None:
        self._phrases.append(result.phrase)
        self.marker.label = result.label
        self.marker.status = self._end.status = result.status

    def _describe_direct_call(self, child: Step | Trace) -> Frame:
        name = shorten_text(child.name)
        if isinstance(child, Trace):
            caption = f"starts the sub-agent {name}".strip()
        else:
            caption = "calls a model itself" if child.hook == "model" else f"calls the tool {name}"
        return Frame(f"{caption}.", self._step.state)

    def _describe_side_effects(self) -> None:
        """Add the effects that are not in the step's return value, and its origin under replay."""
        step, store, marker, end = self._step, self._store, self.marker, self._end
        if marker.status == "ok" and (step.edits or (step.writes and step.hook in WRAP_HOOKS)):
            marker.status = end.status = "changed"
        if step.edits:
            diffs = (Diff.compute(store, *edit) for edit in step.edits[:_MAX_DETAILS])
            end.details += [("edited in place", edit.build_rows(store)) for edit in diffs]
            marker.label = marker.label or "in place"
            if step.hook not in NODE_HOOKS:
                end.caption += " It also edited the state in place."
                self._phrases.insert(0, "edited the state in place")
        if step.writes:
            end.details += [("wrote to the state", update) for update in step.writes[:_MAX_DETAILS]]
            if step.hook not in NODE_HOOKS:  # A node hook's state diff includes them.
                keys = {key: None for ref in step.writes for key in store.snapshots[ref].names}
                self._phrases.append(f"wrote {shorten_text(format_list([*keys]))} to the state")
                end.caption += f" It also {self._phrases[-1]}."
        if step.events:
            end.details += [("stream_writer", format_json(e)) for e in step.events[:_MAX_DETAILS]]
            self._phrases.append(f"wrote {format_count(len(step.events), 'stream event')}")
            end.caption += f" It {self._phrases[-1]}."
        if step.origin:
            end.caption += f" {_ORIGIN_CAPTIONS[step.origin]}"
            marker.origin, marker.label = step.origin, f"{step.origin} {marker.label}".strip()

    def _describe_node_hook(self) -> None:
        step, end, phrases = self._step, self._end, self._phrases
        changes, jump = diff.get_state_changes(self._trace, step), get_jump(self._trace, step)
        if step.edits:
            phrases.append("edited the state in place")
        if self._missing_return:
            self._add_result(self._missing_return)
        else:
            end.details.append(("returned", "None" if step.result is None else step.result))
        if changes:
            phrases += describe_changes(changes)
            self.marker.label = get_change_label(changes)
            self.marker.status = end.status = "changed"
            rows = Diff(step.state, step.after, changes).build_rows(self._store)
            end.details.append(("effect on the state", rows))
        if jump and jump.taken:
            self._add_result(Result(f"jumped to {quote_text(jump.target)}", self.marker.label))
            end.edge, end.edge_label = "jump", f"jump_to {quote_text(jump.target)}"
        elif jump:
            phrases.append(f"asked for a jump to {quote_text(jump.target)} that did not happen")
            self.marker.label = self.marker.label or "no jump"
        elif step.result is not None and not changes:
            effect = "added no further change" if step.edits else "changed nothing"
            effect = "was not applied" if step.after is None else effect
            phrases.append(f"returned an update that {effect}")
        caption = f"ran {step.hook} and {format_list(phrases) or 'changed nothing'}"
        if jump and jump.skipped:
            caption += f", skipping {format_count(len(jump.skipped), 'step')}"
        end.caption = end_sentence(caption)

    def _describe_call(self) -> None:
        """Describe a call of a model or a tool."""
        step, store, end = self._step, self._store, self._end
        if step.hook == "model":
            phrase, _, status = self._missing_return or self._describe_model_result()
            message_count = format_count(len(store.get_messages(step.request)), "message")
            is_chat = not store.get_field(step.request, "operation")
            request = f"was sent {message_count}" if is_chat else "was called"
            self._add_result(Result(phrase, "", status))
        else:
            phrase, _, status = self._missing_return or self._describe_tool_result()
            arguments = shorten_text(format_call("", store.get_field(step.request, "args")))
            # A replay miss or an injected fault raises without running the tool.
            request = f"{'was called' if step.raised else 'ran'} with {arguments}"
            self._add_result(Result(f"{arguments} {phrase}", self.marker.name, status))
        end.caption, self.marker.request = end_sentence(f"{request} and {phrase}"), step.request
        if step.result is not None:
            end.details.append(("replied" if step.hook == "model" else "returned", step.result))
        if step.usage:
            end.details.append(("tokens", format_usage(step.usage)))

    def _describe_model_result(self) -> Result:
        step, store = self._step, self._store
        reply = next(iter(store.get_messages(step.result)), None)
        if reply is None:
            value = store.get_field(step.result, "(value)")
            return Result(_describe_plain_value(value), status="ok")
        calls = [shorten_text(format_call(call.name, call.args)) for call in reply.tool_calls]
        phrases = [f"asked for {format_list(calls)}"] if calls else []
        if invalid_calls := list(map(shorten_text, format_invalid_calls(reply))):
            phrases.append(f"sent invalid arguments in {format_list(invalid_calls)}")
        phrase = format_list(phrases) or f"replied {quote_text(reply.text)}"
        return Result(phrase, status="error" if invalid_calls else "ok")

    def _describe_tool_result(self) -> Result:
        messages = self._store.get_messages(self._step.result)
        messages = [message for message in messages if message.role == "tool"][-1:] or messages[:1]
        values = [quote_text(message.text) for message in messages]
        if any(map(is_error_result, messages)):
            return Result(f"returned the error {values[0]}", status="error")
        if fields := self._store.get_fields(self._step.result):
            values.append(shorten_text(format_json(fields.get("(value)", fields))))
        return Result(f"returned {format_list(values) or 'None'}", status="ok")

    def _describe_wrap_hook(self) -> None:
        step, store, end, phrases = self._step, self._store, self._end, self._phrases
        inbound: list[Change] = []
        inbound_phrases: dict[str, None] = {}
        positions = (i for i, child in enumerate(get_children(step)) if type(child) is HandlerCall)
        for attempt, diffs in enumerate(get_request_diffs(store, step)):
            changes = diffs[0].changes + diffs[1].changes
            self.frames.insert(next(positions), self._describe_handler_call(attempt, diffs))
            inbound = changes or inbound
            inbound_phrases |= dict.fromkeys(describe_changes(changes))
        if inbound:
            suffix = ", in place" if step.edited_request and not step.edits else ""
            phrases.append(f"{format_list(list(inbound_phrases))} on the way in{suffix}")
        returned = diff.find_returned_call(store, step)
        response = Diff.compute(store, returned.result if returned else None, step.result)
        if outbound := describe_changes(response.changes):
            phrases.append(f"{format_list(outbound)} on the way out")
            end.details.append(("changed in the response", response.build_rows(store)))
        elif step.result is not None:
            end.details.append(("returned", step.result))
        if phrases:
            self.marker.label = get_change_label(inbound + response.changes)
        if len(step.calls) > 1:
            self.marker.label = f"{len(step.calls)} attempts"
            phrases.insert(0, f"made {self.marker.label}")
            end.details += map(self._describe_attempt, range(len(step.calls))[:_MAX_DETAILS])
        self.marker.status = "changed" if phrases else "ok"
        end.caption = f"{self._describe_wrap_result(returned, outbound)}."
        error = next(filter(is_error_result, store.get_messages(step.result)), None)
        if error and not any(map(is_error_result, store.get_messages(response.before))):
            phrase = f"returned the error {quote_text(error.text)}"
            self._add_result(Result(phrase, self.marker.label, "error"))
            end.caption += f" It {end_sentence(phrase)}"

    def _describe_wrap_result(self, returned: HandlerCall | None, outbound: list[str]) -> str:
        """Add how the wrap hook returned or raised, and return the caption of its last frame."""
        step = self._step
        last_call = step.calls[-1] if step.calls else None
        caught = last_call.raised if last_call else None
        target = "model" if step.hook == "wrap_model_call" else "tool"
        if caught and caught == step.raised:
            name = "the pause" if caught.kind == "pause" else caught.type
            self._phrases.append(f"let {name} through")
            self._end.status = "ok" if caught.kind == "handoff" else describe_raised(caught).status
            return f"lets {name} through"
        if self._missing_return:
            self._add_result(self._missing_return)
            return self._missing_return.phrase
        if step.result is None:
            self._add_result(Result("returned None", "None"))
            cause = f"caught {caught.type}" if caught else "got the response back"
            return f"{cause if last_call else 'never called handler'}, and returned None"
        if not last_call and any(isinstance(c, Step) and c.hook == target for c in step.inner):
            self._add_result(Result(f"called a {target} itself, and not handler", "short-circuit"))
            return "answered without calling handler, so the layers inside it never ran"
        if not last_call:
            self._add_result(Result(f"answered without calling the {target}", "short-circuit"))
            return f"answered without calling handler, so the {target} never ran"
        if returned is None or (caught and returned is last_call):
            cause = "stopped waiting for handler"
            cause = f"caught {caught.type}" if caught and returned else cause
            label = self.marker.label or ("caught" if returned else "gave up")
            self._add_result(Result(f"{cause} and answered itself", label))
            return f"{cause} and answered in place of the {target}"
        self._end.status = "changed" if outbound or returned is not last_call else "ok"
        if returned is not last_call:
            choice = f"kept the response of attempt {step.calls.index(returned) + 1}"
            self._phrases.insert(1, choice)  # After the number of attempts.
            return format_list([choice, *outbound])
        return f"got the response back and {format_list(outbound) or 'returned it unchanged'}"

    def _describe_handler_call(self, attempt: int, diffs: Sequence[Diff]) -> Frame:
        step = self._step
        frame = Frame("", step.state, line=step.calls[attempt].line)
        phrases = describe_changes([change for each in diffs for change in each.changes])
        rows = (each.build_rows(self._store) for each in diffs if each.changes)
        frame.details = [("changed in the request", each) for each in rows]
        frame.details = frame.details or [("request", "passed on unchanged")]
        if attempt:
            raised = step.calls[attempt - 1].raised
            phrases.insert(0, f"caught {raised.type}" if raised else "got a response")
            frame.caption = f"{', '.join(phrases)} and calls handler again (attempt {attempt + 1})."
            frame.details.insert(0, self._describe_attempt(attempt - 1))
        elif phrases:
            frame.caption = f"{format_list(phrases)}, then calls handler."
        else:
            frame.caption = "passes the request to handler unchanged."
        frame.status = "changed" if phrases else "ok"
        return frame

    def _describe_attempt(self, attempt: int) -> Detail:
        call, title = self._step.calls[attempt], f"attempt {attempt + 1}"
        if call.raised:
            return title, build_exception_rows(call.raised)
        return title, "None" if call.result is None else call.result
