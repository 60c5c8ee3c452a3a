"""Run every rule over a trace, and merge each hook's violations into one finding per code."""

import functools
import importlib
import pkgutil
from collections.abc import Callable

from mwkit.findings import rules
from mwkit.findings.finding import Finding
from mwkit.findings.fix_renderer import render_fix
from mwkit.findings.text import render_text
from mwkit.findings.trace_index import TraceIndex
from mwkit.findings.violation import Violation, Violations
from mwkit.trace import Step, Trace, collect_secrets, redact_text

RULES: dict[str, Callable[[TraceIndex], Violations]] = {
    name.replace("_", "-"): importlib.import_module(f"{rules.__name__}.{name}").find_violations
    for _, name, _ in pkgutil.iter_modules(rules.__path__)
}
"""The rule for each finding code. A code is the name of its module in `rules`."""


def run_rules(trace: Trace, *, redact: bool = False) -> list[Finding]:
    """Return the findings of `trace` and its sub-agents, ordered by their first steps.

    Pass `redact` for a raw trace. A finding then redacts its own text when that is first read,
    which requires one scan of the trace for secrets.
    """
    get_secrets = functools.cache(lambda: collect_secrets(trace))

    def redact_value(text: str) -> str:
        return redact_text(text, get_secrets()) if redact else text

    steps: list[Step] = []
    indexes = [TraceIndex(trace, redact_value)]
    indexes[0].add_steps(trace.steps, steps, indexes)
    groups: dict[object, tuple[str, TraceIndex, Violation, set[int]]] = {}
    for index in indexes:
        for code, rule in RULES.items():
            for violation in rule(index):
                step = violation if isinstance(violation, Step) else violation.step
                hook = index.get_hook(step)
                if group := groups.get((code, hook.key)):
                    group[3].add(id(step))
                elif isinstance(violation, Violation) and code not in hook.spec.ignored_findings:
                    groups[code, hook.key] = code, index, violation, {id(step)}
    step_indexes = {id(step): number for number, step in enumerate(steps)} if groups else {}
    findings = []
    for code, index, violation, ids in groups.values():
        numbers = tuple(sorted(step_indexes[key] for key in ids if key in step_indexes))
        create = functools.partial(_create_finding, code, index, violation, numbers)
        findings.append(Finding.defer(code, numbers, create) if redact else create())
    return sorted(findings, key=lambda finding: finding.steps[:1] or (len(steps),))


def _create_finding(
    code: str, index: TraceIndex, violation: Violation, steps: tuple[int, ...]
) -> Finding:
    step, message, fix, patterns, recorded_line = violation
    source, redact = index.get_source(step), index.redact
    fix = fix(index, step) if callable(fix) else fix
    example, edited_line = render_fix(source, fix)
    return Finding(
        code=code,
        middleware=redact(step.name),
        hook=redact(step.hook),
        file=redact(source.hook.source.file),
        line=edited_line or recorded_line or source.find_line(*patterns, *fix.edits),
        message=render_text(message, redact),
        fix=render_text(fix.text, redact),
        example=redact(example),
        steps=steps,
    )
