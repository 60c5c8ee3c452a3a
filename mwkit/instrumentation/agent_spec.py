"""The arguments and hooks of an agent, for describing it in a trace or building it again."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from langchain.agents.middleware import AgentMiddleware

from mwkit.instrumentation import compat
from mwkit.instrumentation.json_encoder import replace_surrogates
from mwkit.instrumentation.middleware_inspection import add_declarations
from mwkit.instrumentation.monkeypatch import Function
from mwkit.instrumentation.proxy import Middleware, get_hook_names, overrides_method, unwrap_proxy
from mwkit.instrumentation.serializers import get_model_name
from mwkit.instrumentation.source import unwrap_function
from mwkit.trace import Hook, HookDeclaration, MiddlewareSpec, Note, NoteKind, Ref, Trace

_SPEC_ATTRIBUTE = "_mwkit_agent_spec"


@dataclass(eq=False)
class HookMethod:
    """The sync or async method of one hook."""

    middleware: Middleware
    hook: Hook
    is_async: bool

    @cached_property
    def name(self) -> str:
        return f"a{self.hook}" if self.is_async else self.hook

    @cached_property
    def step_name(self) -> str:
        return replace_surrogates(str(self.middleware.name))

    @cached_property
    def function(self) -> Function:
        return unwrap_function(getattr(self.middleware, self.name))


class AgentSpec:
    def __init__(self, arguments: dict[str, Any]) -> None:
        self.arguments = _copy_arguments(arguments)
        """The arguments of `create_agent`, by parameter name."""
        self.middleware: list[Middleware] = list(arguments.get("middleware", ()))
        self.methods = [
            HookMethod(middleware, hook, is_async)
            for middleware in self.middleware
            for hook in get_hook_names(middleware)
            for is_async in (False, True)
        ]
        self.incompatibility: Note | None = None
        """Set if the agent cannot be recorded."""
        self._defined_methods = [m for m in self.methods if overrides_method(m.middleware, m.name)]
        self._stack_cache: tuple[object, list[MiddlewareSpec]] = None, []

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def describe(self, graph: Any, trace: Trace, add_source: Callable[[Function], Ref]) -> None:
        """Set the fields of `trace` that describe the agent."""
        refs = [add_source(method.function) for method in self._defined_methods]
        # Between runs, `%autoreload` can replace code, and the user can silence a finding.
        ignored = [repr(getattr(unwrap_proxy(m), "mwkit_ignore", None)) for m in self.middleware]
        if self._stack_cache[0] != (key := [*trace.store.sources, *ignored]):
            pairs = zip(self._defined_methods, refs, strict=True)
            sources = {(id(method.middleware), method.name): ref for method, ref in pairs}
            self._stack_cache = key, [_describe_middleware(m, sources) for m in self.middleware]
        trace.stack = self._stack_cache[1]
        trace.model = replace_surrogates(get_model_name(self.arguments["model"]))
        trace.tools = list(map(replace_surrogates, compat.get_tools_by_name(graph)))
        trace.has_tool_node = "tools" in graph.nodes
        trace.structured = self.arguments.get("response_format") is not None
        trace.keys = {replace_surrogates(k): v for k, v in compat.get_reducer_flags(graph).items()}
        if names := compat.list_unrecorded_nodes(graph):
            trace.notes.append(Note(NoteKind.UNRECORDED_NODES, ", ".join(names)))


def _describe_middleware(
    middleware: Middleware, sources: dict[tuple[int, str], Ref]
) -> MiddlewareSpec:
    original = unwrap_proxy(middleware)
    bases = [base for base in type(original).__mro__ if base not in AgentMiddleware.__mro__]
    classes = [f"{base.__module__}.{base.__name__}" for base in bases]
    spec = MiddlewareSpec(replace_surrogates(str(middleware.name)), classes, {})
    for hook in get_hook_names(middleware):
        sync, async_ = (sources.get((id(middleware), name)) for name in (hook, f"a{hook}"))
        spec.hooks[hook] = HookDeclaration(sync, async_, compat.get_jump_targets(middleware, hook))
    for tool in getattr(middleware, "tools", ()):
        name = getattr(tool, "name", None) or getattr(tool, "__name__", "tool")
        spec.tools.append(replace_surrogates(str(name)))
    add_declarations(spec, original)
    return spec


def set_agent_spec(agent: object, spec: AgentSpec) -> None:
    setattr(compat.get_builder(agent), _SPEC_ATTRIBUTE, spec)


def get_agent_spec(agent: object) -> AgentSpec | None:
    """Return the spec of `agent`, or None unless `create_agent` built it after `import mwkit`."""
    spec = getattr(compat.get_builder(agent), _SPEC_ATTRIBUTE, None)
    return spec if isinstance(spec, AgentSpec) else None


def get_agent_arguments(agent: object) -> dict[str, Any]:
    """Return the arguments that `create_agent` received for `agent`, by parameter name."""
    spec = get_agent_spec(agent)
    if spec is None:
        raise TypeError(
            f"The arguments of this {type(agent).__name__} are unknown. Pass an agent that "
            "create_agent built after `import mwkit`."
        )
    return _copy_arguments(spec.arguments | {"middleware": spec.middleware})


def _copy_arguments(arguments: dict[str, Any]) -> dict[str, Any]:
    """Return a copy of `arguments` with copies of its lists, which the user can mutate later."""
    return {name: list(item) if type(item) is list else item for name, item in arguments.items()}
