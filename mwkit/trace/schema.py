"""The data model of a run. A `Ref` is an index into `store.snapshots`, unless noted."""

from enum import StrEnum, auto
from typing import Literal

from msgspec import Struct, field

from mwkit.trace.hooks import Hook, StepKind
from mwkit.trace.store import Json, Ref, Store

type Outcome = Literal["answered", "failed", "paused", "cancelled", "unfinished"]


class NoteKind(StrEnum):
    """Why a recording is incomplete. Each comment names the `Note.detail` of that kind."""

    TEXT_LIMIT = auto()  # The limit, as in "50,000". The same for the next three.
    ITEM_LIMIT = auto()
    DEPTH_LIMIT = auto()
    STEP_LIMIT = auto()
    UNRECORDED_NODES = auto()  # The node names, separated by commas.
    RECORDING_FAILED = auto()  # The exception's repr.
    INCOMPATIBLE_LANGCHAIN = auto()  # "<LangChain version> (<the exception's repr>)".
    BUILT_BEFORE_IMPORT = auto()  # Empty.
    OTHER = auto()  # The whole text.


class Note(Struct, omit_defaults=True, frozen=True):
    """Something that the recording lacks."""

    kind: NoteKind
    detail: str = ""


class RecordedException(Struct, omit_defaults=True):
    """An exception. LangGraph also raises to pause a run, or to hand off to a parent graph."""

    type: str
    message: str
    kind: Literal["error", "pause", "cancel", "handoff"] = "error"
    classes: list[str] = []
    """The dotted names of its class and base classes, excluding `BaseException`."""
    attributes: dict[str, Json] = {}


class HandlerCall(Struct, omit_defaults=True):
    """One call of `handler` by a wrap hook."""

    start: float
    request: Ref
    state: Ref | None = None
    """Set if the request's state differs from the one that the hook received."""
    line: int | None = None
    """The line number of the call, in the hook's file."""
    steps: list[Step] = []
    result: Ref | None = None
    raised: RecordedException | None = None
    end: float | None = None
    left: Ref | None = None
    """The request after the call, if inner layers mutated it and another call could follow."""


class Step(Struct, omit_defaults=True, tag=True):
    """One call of a hook, a model or a tool. Times are seconds since the outermost run began."""

    hook: StepKind
    name: str
    start: float
    state: Ref
    """The state that the step received."""
    depth: int = 0
    tick: int = 0
    """LangGraph's superstep. Parallel tool calls share one."""
    position: int = 0
    """The index among the parallel tool calls of one superstep."""
    source: Ref | None = None
    """An index into `store.sources`: for a hook, or for a tool that returned a `Command`."""
    request: Ref | None = None
    calls: list[HandlerCall] = []
    inner: list[Step | Trace] = []
    """The models, tools and sub-agents that the step called directly, not through `handler`."""
    edits: list[tuple[Ref, Ref]] = []
    """The state before and after each in-place mutation by the hook."""
    writes: list[Ref] = []
    """The updates that it wrote to the state without returning them, as deepagents' tools do."""
    edited_request: bool = False
    """Whether a wrap hook mutated the request that it received before it called `handler`."""
    edited_prompt: bool = False
    """Whether a wrap hook mutated the `SystemMessage` that it received."""
    edited_message: bool = False
    """Whether one of `edits` mutated a message object, and not only the list."""
    reuses_messages: bool | None = None
    """If its update has messages: whether any is an object from the state, and not a copy."""
    unused_overrides: list[str] = []
    """The arguments of each `request.override()` call whose result was discarded."""
    interrupted: bool = False
    """Whether the step's own code called `interrupt()` with no resume value available."""
    blocked_seconds: float = 0
    """The longest time for which the hook blocked the event loop, if over the threshold."""
    events: list[Json] = []
    """The values passed to `stream_writer`."""
    result: Ref | None = None
    """None if the step returned None, raised or is still running."""
    raised: RecordedException | None = None
    line: int | None = None
    """The line number at which it raised, in the hook's file."""
    after: Ref | None = None
    """For an outermost step, the state after the reducers. None if the superstep did not end."""
    usage: dict[str, int] = {}
    streamed: Literal["messages", "events"] | None = None
    """The caller's stream that received this model call's output."""
    origin: Literal["replayed", "stale", "overridden", "live"] | None = None
    """Under replay, where the result came from."""
    end: float | None = None

    @property
    def duration(self) -> float | None:
        return None if self.end is None else self.end - self.start

    def __hash__(self) -> int:
        return hash((self.hook, self.name, self.start))


class HookDeclaration(Struct, omit_defaults=True):
    """How a middleware defines one hook. Each form is an index into `store.sources`, or None."""

    sync: Ref | None = None
    async_: Ref | None = field(default=None, name="async")
    can_jump_to: list[str] = []
    identifiers: list[str] | None = None
    """The names in its code that show intent, such as `GraphInterrupt`. None if unknown."""
    only_selects: bool = False
    """Whether its code names nothing with which it could edit a message."""
    is_stateless: bool = False
    """Whether its code refers to no object in which it could keep a value between calls."""
    is_misnamed: bool = False
    """Whether the sync form is an `async def`."""


class MiddlewareSpec(Struct, omit_defaults=True):
    """One middleware of the declared stack."""

    name: str
    classes: list[str]
    """The dotted names of its class and base classes, up to `AgentMiddleware`."""
    hooks: dict[Hook, HookDeclaration]
    tools: list[str] = []
    """The names of the tools that it supplies."""
    unregistered_hooks: list[str] = []
    """The methods that look like hooks, but that `create_agent` does not register."""
    state_keys: dict[str, str] = field(default_factory=dict, name="state_reducers")
    """The keys that its `state_schema` adds, each with its reducer's name, or ""."""
    tool_names: list[str] = []
    """The tool names that its configuration refers to."""
    ignored_findings: list[str] = []
    """The finding codes in its `mwkit_ignore` attribute."""


class ResumeInfo(Struct, omit_defaults=True):
    """How a run resumed a paused one."""

    run: str | None
    """The paused run's id, if it was recorded."""
    value: Json = None
    repeats: list[tuple[str, Hook]] = []
    """The wrap hooks, by middleware name, that paused after their `handler` had returned."""


class Trace(Struct, omit_defaults=True, tag=True):
    """One call of an agent. A sub-agent's call is a separate trace, in a step's `inner`."""

    id: str
    started: float
    """Seconds since the Unix epoch."""
    store: Store
    name: str = ""
    conversation: str | None = None
    """An id that the runs of one checkpointer thread share."""
    stack: list[MiddlewareSpec] = []
    model: str = ""
    tools: list[str] = []
    has_tool_node: bool = False
    """True with any tool, and with any `wrap_tool_call` hook."""
    structured: bool = False
    keys: dict[str, bool] = {}
    """The state's keys, and whether each has a reducer."""
    is_async: bool = False
    streams: list[str] = []
    """The stream modes that the caller read; empty under `invoke`."""
    resumes: ResumeInfo | None = None
    arguments: Ref | None = None
    """The call's input messages, with the fields `input`, `config` and `context`."""
    given: Ref | None = None
    """The caller's input, recorded only if the run ended before its first node."""
    steps: list[Step] = []
    """The outermost steps only; `walk_steps` returns all of them."""
    final: Ref | None = None
    outcome: Outcome = "unfinished"
    raised: RecordedException | None = None
    """The exception that failed, paused or cancelled the run."""
    duration: float | None = None
    """None until the run ends."""
    carried_state: dict[str, str] = {}
    """By middleware name, the attribute through which another thread's text reached the model."""
    notes: list[Note] = []

    @property
    def has_ended(self) -> bool:
        return self.duration is not None

    def has_note(self, kind: NoteKind) -> bool:
        return any(note.kind is kind for note in self.notes)
