"""Format texts, values and messages for display."""

import json
import re
from collections.abc import Sequence

from mwkit.trace import Json, Message

_MAX_LISTED_ITEMS = 3
_USAGE_TOTALS = {
    "cache_read_tokens": "input_tokens",
    "cache_creation_tokens": "input_tokens",
    "reasoning_tokens": "output_tokens",
}
_CONTROL_CHARACTERS = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f"  # C0 except tab and newline, DEL, and C1
    r"\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069"  # bidi controls and line separators
    r"\ud800-\udfff]"  # lone surrogates, which cannot be encoded
)


def escape_control_characters(text: str) -> str:
    """Return `text` with each control character except tab and newline as a Python escape."""
    return _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text)


def shorten_text(text: str, width: int = 70) -> str:
    """Return `text` as one line of at most `width` characters, with control characters escaped."""
    line = escape_control_characters(" ".join(text[: width * 4].split()))
    return line if len(line) <= width and len(text) <= width * 4 else f"{line[: width - 1]}…"


def quote_text(text: str, width: int = 90) -> str:
    return f'"{shorten_text(text, width)}"'


def end_sentence(text: str) -> str:
    """Append a full stop, unless `text` or its final quotation already ends a sentence."""
    return text if text.rstrip('"').endswith((".", "!", "?", "。", "…")) else f"{text}."


def format_json(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False)


def format_value(value: Json) -> str:
    """Return a string unchanged, and any other value as JSON."""
    return value if isinstance(value, str) else format_json(value)


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_list(items: Sequence[str]) -> str:
    """Return `items` as "a, b and c". The tail of a long list is replaced by its count."""
    if len(items) < 2:
        return "".join(items)
    if len(items) > _MAX_LISTED_ITEMS + 1:
        items = [*items[:_MAX_LISTED_ITEMS], f"{len(items) - _MAX_LISTED_ITEMS:,} more"]
    return f"{', '.join(items[:-1])} and {items[-1]}"


def format_call(name: str, args: Json) -> str:
    if not isinstance(args, dict):
        return f"{name}({format_json(args)})"
    return f"{name}({', '.join(f'{key}={format_json(value)}' for key, value in args.items())})"


def format_message(message: Message) -> str:
    """Return the full text of `message`, followed by its tool calls."""
    if message.role == "remove":
        return "every message" if message.id == "__remove_all__" else "one message, by its id"
    calls = [format_call(call.name, call.args) for call in message.tool_calls]
    invalid_calls = [f"invalid call: {call}" for call in format_invalid_calls(message)]
    return "\n".join(filter(None, [message.text, *calls, *invalid_calls]))


def format_invalid_calls(message: Message) -> list[str]:
    """Return the tool calls of `message` whose arguments could not be parsed, as received."""
    calls = message.extra.get("invalid_tool_calls")
    return [
        f"{call.get('name') or ''}({call.get('args') or ''})"
        for call in (calls if isinstance(calls, list) else ())
        if isinstance(call, dict)
    ]


def is_error_result(message: Message) -> bool:
    return message.role == "tool" and message.extra.get("status") == "error"


def format_usage(usage: dict[str, int]) -> str:
    """Return token counts, with cached and reasoning tokens after the count that includes them."""
    counts = {
        key: f"{n:,} {key.removesuffix('_tokens').replace('_', ' ')}" for key, n in usage.items()
    }
    for key, total in _USAGE_TOTALS.items():
        if key in counts and total in counts:
            counts[total] += f" ({counts.pop(key)})"
    return ", ".join(counts.values())
