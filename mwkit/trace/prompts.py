"""Attribute each part of a system prompt to the middleware that wrote it."""

import re
from functools import cache
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from mwkit.trace.content import get_prompt_text
from mwkit.trace.schema import Step, Trace
from mwkit.trace.traversal import get_children

_SENTENCE = re.compile(r"\s*\S.*?(?:[.!?](?=\s)|。|$)|\s+", re.MULTILINE)


class PromptPart(NamedTuple):
    text: str
    author: str | None = None
    """None for the agent's own `system_prompt`."""


type Prompt = tuple[PromptPart, ...]


def update_prompt(parts: Prompt, text: str, author: str) -> Prompt:
    """Split `text`, which `author` made from `parts`. An edited sentence becomes the editor's."""
    old_text = "".join(part.text for part in parts)
    if (start := text.find(old_text)) >= 0:
        prefix, suffix = text[:start], text[start + len(old_text) :]
        updated = [PromptPart(prefix, author), *parts, PromptPart(suffix, author)]
    else:
        authors = {s.strip(): part.author for part in parts for s in _SENTENCE.findall(part.text)}
        updated = [PromptPart(s, authors.get(s.strip(), author)) for s in _SENTENCE.findall(text)]
    groups = groupby((part for part in updated if part.text), attrgetter("author"))
    return tuple(PromptPart("".join(part.text for part in group), name) for name, group in groups)


def attribute_prompts(root: Trace) -> dict[int, Prompt]:
    """Return the prompt of each model step that has one, by the step's `id()`."""
    prompts: dict[int, Prompt] = {}
    mutated: dict[str, Prompt] = {}  # An in-place edit remains in later requests.
    update = cache(update_prompt)  # Each round usually repeats the same edits.

    def visit_agent(trace: Trace) -> None:
        for step in trace.steps:
            text = get_prompt_text(trace.store, step.request) or ""
            visit_step(trace, step, mutated.get(text, (PromptPart(text),) if text else ()))

    def visit_step(trace: Trace, step: Step, received: Prompt) -> None:
        if step.hook == "model" and received:
            prompts[id(step)] = received
        for child in get_children(step):
            if isinstance(child, Trace):
                visit_agent(child)
                continue
            parts = received
            if child.request != step.request:
                text = get_prompt_text(trace.store, child.request) or ""
                parts = mutated.get(text) or update(received, text, step.name)
                if step.edited_prompt:
                    mutated[text] = parts
            for inner in [child] if isinstance(child, Step) else child.steps:
                visit_step(trace, inner, parts)

    visit_agent(root)
    return prompts
