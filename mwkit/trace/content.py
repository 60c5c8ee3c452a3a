"""Read what a step received and returned as values, instead of as indexes into a store."""

from copy import deepcopy

from msgspec.structs import astuple

from mwkit.trace.hooks import MODEL_NODE_STEPS
from mwkit.trace.schema import Step, Trace
from mwkit.trace.store import Json, Message, Ref, Store, get_text
from mwkit.trace.traversal import walk_steps


def get_prompt_text(store: Store, request: Ref | None) -> str | None:
    """Return the system prompt of `request`, with its content blocks joined, or None."""
    content = store.get_field(request, "system_prompt")
    return None if content is None else get_text(content)


def get_first_request(trace: Trace) -> Ref | None:
    """Return the first model request before any hook changed it: the agent's prompt and tools."""
    return next((step.request for step in trace.steps if step.hook in MODEL_NODE_STEPS), None)


def get_tool_schema(tool: Json) -> dict[str, Json]:
    """Return the schema of `tool`, which is in OpenAI's format or a provider's own."""
    schema = tool.get("function", tool) if isinstance(tool, dict) else tool
    return schema if isinstance(schema, dict) else {"name": schema}


def get_tool_name(tool: Json) -> str:
    schema = get_tool_schema(tool)
    return str(schema.get("name", schema.get("type")))


def get_tools(store: Store, request: Ref | None) -> list[Json]:
    tools = store.get_field(request, "tools")
    return tools if isinstance(tools, list) else []


class RunStep(Step, kw_only=True):
    """An item of `run.steps`. Its properties return copies, since runs share their values."""

    store: Store
    index: int
    """The index in `run.steps`."""

    @property
    def messages(self) -> list[Message]:
        """The messages of the model request that it received, or else those of the state."""
        snapshot = self.request if self.hook in MODEL_NODE_STEPS else self.state
        return deepcopy(self.store.get_messages(snapshot))

    @property
    def system_prompt(self) -> str | None:
        """The system prompt of the model request that it received, or None."""
        return get_prompt_text(self.store, self.request)

    @property
    def tool_names(self) -> list[str]:
        """The tools that its model request offers, or the one that its tool request calls."""
        name = self.store.get_field(self.request, "tool")
        return [name] if name else list(map(get_tool_name, get_tools(self.store, self.request)))

    @property
    def arguments(self) -> Json:
        """The arguments of the tool call that it received, or None."""
        return deepcopy(self.store.get_field(self.request, "args"))

    @property
    def output(self) -> Json:
        """What it returned: a `Message`, a dict for an update, any other value, or None."""
        if self.result is None:
            return None
        messages, fields = self.store.get_messages(self.result), self.store.get_fields(self.result)
        snapshot = self.store.snapshots[self.result]
        if list(fields) == ["(value)"]:
            return deepcopy(fields["(value)"])
        if len(messages) == 1 and not fields and snapshot.kind not in ("dict", "Command"):
            return deepcopy(messages[0])
        return deepcopy(fields if snapshot.messages is None else {"messages": messages} | fields)

    def __eq__(self, other: object) -> bool:
        """Compare the recorded fields, so that a `RunStep` equals the `Step` of its trace."""
        count = len(Step.__struct_fields__)
        return isinstance(other, Step) and astuple(self)[:count] == astuple(other)[:count]

    __hash__ = Step.__hash__

    def __repr__(self) -> str:
        return f"<Step {self.index}: {self.hook} {self.name!r}>"


def create_run_step(owner: Trace, step: Step, index: int) -> RunStep:
    return RunStep(*astuple(step), store=owner.store, index=index)


def list_run_steps(trace: Trace) -> list[RunStep]:
    return [create_run_step(*pair, index) for index, pair in enumerate(walk_steps(trace))]
