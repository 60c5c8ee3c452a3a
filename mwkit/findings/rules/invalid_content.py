"""A hook gave a message or the system prompt a value of the wrong type, or its repr."""

import re

from mwkit.findings.analyses.changes import (
    find_message_changes,
    find_request_changes,
    get_content_text,
)
from mwkit.findings.shared_fixes import APPEND_EXAMPLE, OPTIONAL_PROMPT_EDITS
from mwkit.findings.trace_index import TraceIndex
from mwkit.findings.violation import Fix, Violation, Violations
from mwkit.trace import Message

# The result of formatting a list of blocks, a whole message or None into a prompt.
_PROMPT_REPR = re.compile(r"\[\{'(type|text)': |additional_kwargs=\{|^None(\n| ?[A-Z])|\nNone$")
_PROMPT_TYPE_FIX = Fix(
    "Pass a `SystemMessage`.",
    "return handler(request.override(system_message=SystemMessage(text)))",
    {"(system_message=|'system_message': )(.*)": r"\1SystemMessage(\2)"},
)
_PROMPT_REPR_FIX = Fix("Use the prompt's text, if any.", APPEND_EXAMPLE, OPTIONAL_PROMPT_EDITS)
_CONTENT_TYPE_FIX = Fix(
    "Convert the value to a string.",
    'message = message.model_copy(update={"content": str(value)})',
    {r"('content': |content=|\S+\.content = )(.*)": r"\1str(\2)"},
)
_BLOCKS = "[{{**block, 'text': {}}} if 'text' in block else block for block in {}.content_blocks]"
_CONTENT_USE = r"(.*?)(\w[\w\[\]'-]*)\.content\b"
_EDITED_BLOCKS = r"\1" + _BLOCKS.format(r"\2block['text']\4", r"\3")
_BLOCKS_FIX = Fix(
    "Edit the text blocks, and keep the others.",
    "blocks = " + _BLOCKS.format("edit(block['text'])", "message"),
    {
        rf"('content': |content=){_CONTENT_USE}(.*)": _EDITED_BLOCKS,
        rf"(\w+Message\(){_CONTENT_USE}(.*?)(, \w+=.*)?\)": _EDITED_BLOCKS + r"\5)",
        rf"(\w+ = ){_CONTENT_USE}(.*)": _EDITED_BLOCKS,
    },
)


def find_violations(index: TraceIndex) -> Violations:
    for step, _, fields, _ in find_request_changes(index):
        old, new = map(get_content_text, fields.get("system_prompt", ("", "")))
        prompt_type = fields.get("prompt_type", (None, None))[1]
        if prompt_type not in (None, "dict", "tuple"):  # Models convert those to messages.
            yield Violation(
                step,
                t"It set `system_message` to a {prompt_type}, which LangChain does not convert to "
                t"a `SystemMessage`. A string reaches the model as a user message.",
                _PROMPT_TYPE_FIX,
            )
        elif _PROMPT_REPR.search(new) and not _PROMPT_REPR.search(old):
            message = (
                "It formatted a value that is not a string into the system prompt, so the model "
                "was sent Python syntax or the word `None`."
            )
            yield Violation(step, message, _PROMPT_REPR_FIX)
    if any(map(_is_suspect, index.store.messages)):
        yield from _check_messages(index)


def _check_messages(index: TraceIndex) -> Violations:
    for step, before, after in find_message_changes(index):
        for new in filter(_is_suspect, index.histories.get_added(before, after)):
            old = index.histories.find_version(before, new) or index.histories.get_last(before)
            if not isinstance(new.content, str):
                message = (
                    f"It set a message's content to a `{type(new.content).__name__}`. "
                    "Providers accept only a string or a list of blocks."
                )
                yield Violation(step, message, _CONTENT_TYPE_FIX)
            elif old and isinstance(old.content, list) and _has_repr(new.content, old.content):
                message = (
                    "It turned a list of content blocks into a string, so the model is sent "
                    "Python syntax, and no image or file that was attached."
                )
                yield Violation(step, message, _BLOCKS_FIX, (r".*\.content",))


def _has_repr(text: str, blocks: list[object]) -> bool:
    """Return whether `text` has the start of the repr of `blocks`, up to the first value."""
    return repr(blocks[:1]).partition(":")[0] + ":" in text


def _is_suspect(message: Message) -> bool:
    if isinstance(message.content, str):
        return "[{'" in message.content
    return message.role != "invalid" and not isinstance(message.content, list)
