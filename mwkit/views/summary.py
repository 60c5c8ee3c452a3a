"""Describe a run as a whole: its title, its notes, its ending and the exceptions that end it."""

from typing import NamedTuple

from mwkit.trace import Note, NoteKind, RecordedException, Ref, Trace
from mwkit.trace.ending import Ending, get_ending, get_final_reply
from mwkit.views.formatting import end_sentence, format_json, quote_text, shorten_text
from mwkit.views.view import Frame, Marker, Row, Status

_ENDINGS: dict[Ending, tuple[str, Status]] = {
    Ending.REPLIED: ("answered {reply}", "ok"),
    Ending.RETURNED_TOOL_RESULT: ("ended with the result of a return_direct tool: {reply}", "ok"),
    Ending.STRUCTURED_RESPONSE: ("ended with the structured response {structured}", "ok"),
    Ending.NO_REPLY: ("ended with no reply", "ok"),
    Ending.NO_STEPS: ("had no step left to run", "ok"),
    Ending.UNRECORDED: ("ended", "ok"),
    Ending.HANDED_OFF: ("handed over to {exception}", "ok"),
    Ending.PAUSED: ("paused {exception}", "paused"),
    Ending.FAILED: ("failed with {exception}", "error"),
    Ending.CANCELLED: ("was cancelled by {exception}", "error"),
    Ending.RUNNING: ("has not finished", "running"),
    Ending.ABANDONED: ("was left unfinished", "running"),
}
_LABELS = {Ending.NO_REPLY: "no reply", Ending.NO_STEPS: "no steps", Ending.HANDED_OFF: "handoff"}
_NOTES = {
    NoteKind.TEXT_LIMIT: "Texts over {} characters were cut.",
    NoteKind.ITEM_LIMIT: "Values of over {} items were cut.",
    NoteKind.DEPTH_LIMIT: "Values nested over {} deep were cut.",
    NoteKind.STEP_LIMIT: "Only the first {} steps and events were kept.",
    NoteKind.UNRECORDED_NODES: "Some nodes may have run unseen, as they are cached or were added "
    "to the agent's graph: {}. What they changed shows only in the states that follow.",
    NoteKind.RECORDING_FAILED: "Recording stopped early, on {}. The run itself went on. "
    "This LangChain may be newer than mwkit: upgrade mwkit, or report the fault.",
    NoteKind.INCOMPATIBLE_LANGCHAIN: "mwkit does not fit langchain {}, so this agent's steps "
    "could not be recorded. Upgrade mwkit, or install an older langchain.",
    NoteKind.BUILT_BEFORE_IMPORT: "This agent was built before `import mwkit`, so its steps "
    "could not be recorded. Import mwkit first, then build the agent again.",
}


class Result(NamedTuple):
    """How a step ended, as a predicate, a marker label and a status."""

    phrase: str
    label: str = ""
    status: Status = "changed"


def describe_note(note: Note) -> str:
    return _NOTES.get(note.kind, "{}").format(note.detail)


def get_initial_state(trace: Trace) -> Ref | None:
    if trace.steps:
        return trace.steps[0].state
    return trace.final if trace.given is None else trace.given


def get_title(trace: Trace) -> str:
    """Return the agent's name and the last human message of the input."""
    messages = trace.store.get_messages(get_initial_state(trace))
    question = next((message for message in reversed(messages) if message.role == "human"), None)
    title = quote_text(question.text) if question else "(no question recorded)"
    if trace.name:
        title = f"{shorten_text(trace.name)}: {title}"
    return f"{title} (resumed)" if trace.resumes else title


def describe_ending(trace: Trace) -> tuple[Marker, Frame]:
    """Return the last marker and the last frame of the timeline of `trace`."""
    ending, reply = get_ending(trace), get_final_reply(trace)
    structured = trace.store.get_field(trace.final, "structured_response")
    template, status = _ENDINGS[ending]
    summary = template.format(
        reply=quote_text(reply or "", 200),
        structured=shorten_text(format_json(structured), 200),
        exception=_format_exception(trace.raised) if trace.raised else "",
    ).strip()
    frame = Frame(end_sentence(summary), trace.final, status)
    if trace.raised:
        frame.details.append(("raised", build_exception_rows(trace.raised)))
    elif reply:
        frame.details.append(("reply", reply))
    if structured is not None and ending in (Ending.REPLIED, Ending.STRUCTURED_RESPONSE):
        frame.details.append(("structured response", format_json(structured)))
    label = _LABELS.get(ending, trace.outcome)
    return Marker("end", "The run", "end", status, label, summary), frame


def describe_raised(exception: RecordedException) -> Result:
    text = _format_exception(exception)
    if exception.kind == "handoff":
        return Result(f"handed over to {text}", "handoff")
    if exception.kind == "pause":
        return Result(f"paused the run {text}", "paused", "paused")
    return Result(f"raised {text}", exception.type, "error")


def build_exception_rows(exception: RecordedException) -> list[Row]:
    return [
        Row("text" if exception.kind == "pause" else "error", exception.type, exception.message)
    ]


def _format_exception(exception: RecordedException) -> str:
    """Return the target of a handoff, the purpose of a pause, or an error's type and message."""
    text = exception.message
    match exception:
        case RecordedException(kind="handoff"):
            return f"the parent graph's {shorten_text(text)}"
        case RecordedException(
            kind="pause", attributes={"values": [{"action_requests": [*_]}, *_]}
        ):
            return f"for {shorten_text(text)}"  # The request of a `HumanInTheLoopMiddleware`.
        case RecordedException(kind="pause"):
            return f"to ask {quote_text(text)}" if text else "with no question"
    # LangGraph appends a troubleshooting URL to its messages.
    text = shorten_text(text.partition("\nFor troubleshooting")[0], 110)
    return f"{exception.type}: {text}" if text else exception.type
