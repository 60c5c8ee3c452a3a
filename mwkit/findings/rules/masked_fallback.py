"""An inner layer turned a model error into a reply, so an outer fallback never ran."""

from mwkit.findings.shared_fixes import format_order
from mwkit.findings.trace_index import TraceIndex, iter_leaf_steps
from mwkit.findings.violation import Fix, Violation, Violations
from mwkit.trace import Step


def find_violations(index: TraceIndex) -> Violations:
    if not any(step.raised for step in index.by_hook["model"]):
        return
    for outer in index.by_hook["wrap_model_call"]:
        if len(outer.calls) != 1 or outer.calls[0].raised or not _is_fallback(index, outer):
            continue
        errors = [leaf.raised for leaf in iter_leaf_steps(outer.calls[0])]
        inner = _find_catching_step(outer)
        if not (errors and errors[-1] and inner and all(e and e.kind == "error" for e in errors)):
            continue
        # Catching one named exception, with no retry, is a deliberate choice.
        hook = index.get_hook(inner)
        if len(inner.calls) == 1 and not hook.identifiers & {"Exception", "BaseException"}:
            continue
        message = (
            t"It turned the model's {errors[-1].type} into an ordinary reply. {outer.name}, "
            t"listed before it, saw no failure and never fell back."
        )
        example = format_order(index, inner, outer)
        if "ModelRetryMiddleware" in hook.class_names:
            example = 'ModelRetryMiddleware(on_failure="error")'
        text = t"Let the last failure out, or list this middleware before {outer.name}."
        yield Violation(inner, message, Fix(text, example), ("except.*",))


def _is_fallback(index: TraceIndex, step: Step) -> bool:
    """Return whether `step` is the built-in fallback, or names an exception and `model=`."""
    hook = index.get_hook(step)
    has_exception = any(name.endswith(("Error", "Exception")) for name in hook.identifiers)
    # A router, which has already chosen a model for this call, is no fallback.
    models = [index.store.get_field(part.request, "model") for part in (step, step.calls[0])]
    is_own = has_exception and "model=" in hook.identifiers and models[0] == models[1]
    return (is_own and not hook.is_library) or "ModelFallbackMiddleware" in hook.class_names


def _find_catching_step(step: Step) -> Step | None:
    """Return the inner layer that made up a reply after its `handler` had raised."""
    while step.calls and not step.calls[-1].raised and step.calls[-1].steps:
        step = step.calls[-1].steps[-1]
    has_own_model = any(isinstance(part, Step) and not part.raised for part in step.inner)
    has_caught = step.calls and step.calls[-1].raised and step.result is not None
    return step if has_caught and not has_own_model else None
