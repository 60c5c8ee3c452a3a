"""What the trace records about one hook of one middleware, or about a tool."""

from mwkit.trace import HookDeclaration, MiddlewareSpec, Source, Step, Trace

JUMP_TARGETS = ("end", "model", "tools")


class HookInfo:
    def __init__(self, trace: Trace, step: Step) -> None:
        specs = (spec for spec in trace.stack if spec.name == step.name and step.hook != "tool")
        self.spec, self.kind = next(specs, MiddlewareSpec(step.name, [], {})), step.hook
        declarations = (item for hook, item in self.spec.hooks.items() if hook == step.hook)
        self.declaration = declaration = next(declarations, HookDeclaration())
        self.identifiers = set(declaration.identifiers or ())
        forms = [ref for ref in (declaration.sync, declaration.async_) if ref is not None]
        # If LangChain's stub for a missing form ran, point at the form that exists.
        ref = forms[0] if forms and step.source not in forms else step.source
        self.source = Source("", "", 0) if ref is None else trace.store.sources[ref]
        self.key = step.name, step.hook, self.source.file, self.source.line
        """Equal for the same hook in each call of a sub-agent."""
        self.is_async = ref is not None and ref == declaration.async_
        self.is_library = self.source.module.startswith(("langchain.", "deepagents."))
        classes = self.spec.classes
        self.is_decorated = "".join(classes).startswith("langchain.agents.middleware.types.")
        self.class_names = [name.rpartition(".")[2] for name in classes]
        declared = "".join(declaration.can_jump_to)  # LangChain also accepts one string.
        self.jump_targets = sorted(filter(declared.__contains__, JUMP_TARGETS), key=declared.find)
