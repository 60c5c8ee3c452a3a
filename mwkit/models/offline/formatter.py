"""Format a reply in the language and style that the system prompt specifies."""

import re
import tomllib
from collections.abc import Callable
from importlib.resources import files

from langchain_core.messages import ToolMessage

from mwkit.models.offline.extraction import compile_regex, extract_facts
from mwkit.models.offline.negation import remove_negated_clauses
from mwkit.models.offline.selection import detect_topics

_PHRASES = tomllib.loads(files(__package__).joinpath("phrases.toml").read_text(encoding="utf-8"))
_LANGUAGE = compile_regex(rf"\b(?:in|speak|use) ({'|'.join(_PHRASES)})\b|中文")
_BRIEF = compile_regex(r"\b(?:brief(?:ly)?|concise(?:ly)?|short|terse|one sentence)\b|简短|简洁")
_MODEL_NAME = compile_regex(r"\b(?:your name is|you are called|you are) ((?-i:[A-Z])\w*)")
_SENTENCE_END = compile_regex(r"(?<=[.!?]) |(?<=[。！？])")
_CELSIUS = compile_regex(r"(-?\d+(?:\.\d+)?) ?°C")
_WEATHER_RESULT = compile_regex(r"([^:\n]+): ([^,:\n]+), (-?[\d.]+°[CF])")
# HumanInTheLoopMiddleware prepends this to the result of an edited call. Its start is configurable.
_EDIT_NOTICE = compile_regex(
    r"(?s)\A.*? Executed instead: \S+ with arguments [^\n]*(?:\n\nTool response:|\Z)"
)
_GREETING = compile_regex(
    r"^(?:hello|hi|hey|good (?:morning|afternoon|evening)|bonjour)\b|^[你您]好"
)
_THANKS = compile_regex(r"\bthanks?\b|谢谢")
_IDENTITY = compile_regex(r"\bwho are you|\bwhat(?: is|'s) your name|你是谁")
# Maps a fact's name to the pattern of a question about it. An empty name is taken from group 1.
_FACT_QUESTIONS = {
    "name": r"\bwho am I\b|我叫什么|我的名字是什么|我是谁",
    "city": r"\bwhere (?:do I live|am I)\b|我住在哪",
    "date": r"\bwhat(?: is|'s) (?:the|today's) date|\bwhat day is|今天几号",
    "": r"\b(?:what(?: is|'s| was)|remember|tell me) my (\w+(?: \w+){0,2}) *(?:[?.]|$)",
}
# Maps the pattern of an instruction to a function of the reply text and the instruction's match.
_STYLE_RULES: dict[str, Callable[[str, re.Match[str]], str]] = {
    "fahrenheit|华氏": lambda text, _: _CELSIUS.sub(_convert_to_fahrenheit, text),
    r"\bpirate\b": lambda text, _: f"Arr! {text}",
    r"\b(?:upper.?case|capitals|capital letters|all caps)\b": lambda text, _: text.upper(),
    r"""\b(?:start|begin)\b[^.\n]* with (["'])(.+?)\1""": lambda text, match: f"{match[2]} {text}",
    r"""\b(?:end|sign)\b[^.\n]* with (["'])(.+?)\1""": lambda text, match: f"{text} {match[2]}",
}


class ReplyFormatter:
    """Formats the text of one reply to `question` under `system_prompt`."""

    def __init__(self, system_prompt: str, question: str, facts: dict[str, str]) -> None:
        self._prompt, self._question, self._facts = system_prompt, question, facts
        languages = ["chinese" if re.search(r"[\u4e00-\u9fff]", question) else "english"]
        languages += [name.lower() or "chinese" for name in _LANGUAGE.findall(system_prompt)]
        self._phrases = _PHRASES[languages[-1]]
        # Skip list items: in long prompts, "short" there describes something other than the reply.
        self._is_brief = bool(_BRIEF.search(re.sub("(?m)^-.*", "", system_prompt)))

    def format_phrase(self, key: str, **values: str) -> str:
        """Return the template `key` of phrases.toml, filled with the translated `values`."""
        words = self._phrases["words"]
        translated = {name: words.get(value, value) for name, value in values.items()}
        text: str = self._phrases[key].format_map(translated)
        is_shortened = self._is_brief and key in ("greeting", "help")
        return _SENTENCE_END.split(text)[0] if is_shortened else text

    def format_result(self, tool_name: str, result: ToolMessage) -> str:
        text = _get_result_text(result)
        if is_error_result(result):
            return self.format_phrase("tool_error", tool=tool_name, error=text)
        if not (weather := _WEATHER_RESULT.fullmatch(text)):
            return text or self.format_phrase("empty_result", tool=tool_name)
        city, condition, degrees = weather.groups()
        if self._is_brief:
            return f"{city}: {degrees}."
        condition = condition.lower()
        return self.format_phrase("weather", city=city, condition=condition, degrees=degrees)

    def format_answer(self, tool_names: list[str]) -> str:
        """Return the answer to a question that calls none of the tools."""
        question = self._question
        for fact, pattern in _FACT_QUESTIONS.items():
            if match := compile_regex(pattern).search(question):
                return self._format_fact(fact or match[1].lower())
        if topics := detect_topics(remove_negated_clauses(question)):
            return self.format_phrase("missing_tool", topic=topics[0])
        if detect_topics(question):
            return self.format_phrase("negated")
        if _IDENTITY.search(question):
            names = ["a scripted model", *_MODEL_NAME.findall(self._prompt)]
            return self.format_phrase("identity", name=names[-1])
        if _GREETING.search(question):
            name = f", {self._facts['name']}" if "name" in self._facts else ""
            return self.format_phrase("greeting", name=name)
        if new_facts := extract_facts([question]):
            return " ".join([self.format_phrase("noted"), *map(self._format_fact, new_facts)])
        if _THANKS.search(question):
            return self.format_phrase("thanks")
        return self.format_phrase("help", tools=", ".join(tool_names) or "none")

    def apply_styles(self, text: str) -> str:
        for instruction, apply_style in _STYLE_RULES.items():
            if match := compile_regex(instruction).search(self._prompt):
                text = apply_style(text, match)
        return text

    def _format_fact(self, fact: str) -> str:
        key = "date" if fact == "date" else "fact"
        if fact not in self._facts:
            return self.format_phrase(f"unknown_{key}", fact=fact)
        return self.format_phrase(key, fact=fact, value=self._facts[fact])


def is_error_result(result: ToolMessage) -> bool:
    return result.status == "error" or _get_result_text(result).startswith("Error")


def _get_result_text(result: ToolMessage) -> str:
    return _EDIT_NOTICE.sub("", result.text).strip()


def _convert_to_fahrenheit(celsius: re.Match[str]) -> str:
    return f"{float(celsius[1]) * 9 / 5 + 32:.0f}°F"
