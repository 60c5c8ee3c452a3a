"""Select the tools that a sentence requests, by its topics or by their names."""

from collections.abc import Callable
from typing import Any

from mwkit.models.offline.extraction import compile_regex, extract_expressions, extract_stems

type Schema = dict[str, Any]

# For each topic, a predicate that is true for a sentence about it.
_TOPIC_PREDICATES: dict[str, Callable[[str], object]] = {
    "weather": compile_regex(
        r"\b(?:weather|forecast|temperature|raining|(?:it|how) (?:rain|sunny|hot|cold|warm))\b"
        r"|天气|气温"
    ).search,
    "arithmetic": extract_expressions,
    "refunds": compile_regex(r"\brefund\b(?! polic)|退款").search,
    "orders": compile_regex(r"(?s)(?!.*(?:refund|退款|cancel)).*(?:\borders?\b(?! to)|订单)").match,
    "email": compile_regex(
        r"\b(?:send|write)\b.{0,60}\be?-?mail\b|(?:^|please |and )e-?mail\b|发.{0,60}邮件"
    ).search,
}
# For each topic, the pattern of its tools' names.
_TOPIC_TOOLS = {
    "weather": compile_regex("weather|forecast"),
    "arithmetic": compile_regex("calc|math"),
    "refunds": compile_regex("refund"),
    "orders": compile_regex(r"^(?:(?:get|find|check|track|look_?up)_)?order(?:_status)?$"),
    "email": compile_regex("send_?e?mail"),
}
_STOP_WORDS = {"get", "fetch", "find", "look", "lookup", "up", "ask", "call", "tool"}


def detect_topics(sentence: str) -> list[str]:
    return [topic for topic, is_match in _TOPIC_PREDICATES.items() if is_match(sentence)]


def select_tools(sentence: str, tools: list[Schema]) -> list[Schema]:
    """Return the `tools` that `sentence` names exactly, or else those that fit its words."""
    if named := [tool for tool in tools if "_" in tool["name"] and tool["name"] in sentence]:
        return named
    # A sub-agent's tool has one parameter, and states its topic in the description.
    subagents = [tool for tool in tools if len(tool.get("parameters", {}).get("required", [])) == 1]
    labels = [(tool["name"], tool) for tool in tools]
    labels += [(tool.get("description", "").partition("\n")[0], tool) for tool in subagents]
    selected = []
    for topic in detect_topics(sentence):
        selected += [tool for label, tool in labels if _TOPIC_TOOLS[topic].search(label)][:1]
    sentence_stems = extract_stems(sentence)
    for tool in tools:
        has_topic = any(pattern.search(tool["name"]) for pattern in _TOPIC_TOOLS.values())
        name_stems = extract_stems(tool["name"]) - _STOP_WORDS
        if name_stems and name_stems <= sentence_stems and not has_topic:
            selected.append(tool)
    return list({tool["name"]: tool for tool in selected}.values())
