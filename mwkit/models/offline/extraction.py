"""Extract values and facts from text. Quantifiers are bounded to limit backtracking."""

import re
from collections.abc import Iterable


def compile_regex(source: str) -> re.Pattern[str]:
    """Compile `source` ignoring case, with a word boundary between ASCII and Chinese text."""
    return re.compile(source, re.IGNORECASE | re.ASCII)


QUOTED = compile_regex(r"""(?:"|“|(?<!\w)')([^"“”]{1,2000}?)(?:"|”|'(?!\w))""")
NUMBER = compile_regex(r"(?<![\w.])-?\d+(?:\.\d+)?")
EMAIL_ADDRESS = compile_regex(r"(?<![\w.+-])[\w.+-]+@[\w*-]+(?:\.[\w-]+)+|\[\w*email\w*\]")
ORDER_ID = compile_regex(r"\b[a-z]-?\d{2,}\b|(?:(?<=order )|(?<=#))\d+")
PATH = compile_regex(r"(?<!\S)(?:/[\w./-]*\w|[\w/-]+\.\w+)")
_EXPRESSION = compile_regex(
    r"(?<![\w.])[-(]{0,20}\d[\d.]*\)*(?: *[-+*/]+ *[-(]{0,20}\d+(?:\.\d+)?\)*)+"
)

_DATE = compile_regex(r"\d{4}-\d\d-\d\d|\b\d{3,}(?:-\d{3,})+")  # Also phone and card numbers.
_OPERATORS = {"plus": "+", "minus": "-", "times": "*", "divided by": "/", "×": "*", "÷": "/"}
_OPERATORS |= {"加": "+", "减": "-", "乘以": "*", "乘": "*", "除以": "/"}
_OPERATOR_WORD = compile_regex("|".join(_OPERATORS))

_CITY_LIST_RULES = (
    compile_regex(
        r"\b(?:weather|forecast|temperature|rain\w*|sunny|hot|cold|warm)\b[^.?!]{0,60}?"
        r"\b(?:in|for|at|of) +((?:\bSt\.|[^.?!;:\n])+)"
    ),
    compile_regex(r"([\u4e00-\u9fff、，a-z ]{1,40}?)的?(?:天气|气温)"),
    compile_regex(r"\b(?:in|for) +((?-i:[A-Z])[^.?!;:\n]*)"),
    compile_regex(
        r"\b(?!(?:what|how|the|today|get|check)\b)((?-i:(?:[A-Z]\w+ ){0,3}[A-Z]\w+))(?:'s)? weather"
    ),
)
_CITY_LIST_AFFIX = compile_regex(
    r"^(?:today|tomorrow|tonight) +(?:in|for|at) +|"
    r"\b(?:today|tomorrow|tonight|now|right now|please|like|this|next|on|to|with|using|"
    r"in (?:celsius|fahrenheit)|what|how|where|is|send|e-?mail|calculate|refund|look|tell)\b.*"
)
_CITY_STOP_WORDS = compile_regex(
    r"^(?:in|for|the weather in) |^(?:here|my \w+|the)$|"
    r"你好|请问|请|帮我|告诉我|查询|查一下|查|我想知道|今天|明天|现在|的"
)
_CITY_SEPARATOR = compile_regex(r",|&|\band\b|\bor\b|、|，|(?<!呼)和|与")

_VALUE = r"(?P<value>[^\n]{1,200}?)(?=[.!?,;](?:\s|$)|[。，！]| and |\n|$)"
_RESIDENCE = r"\b(?:I live|I am|I'm|the user lives|the user is) in |我住在(?!哪)"
# Maps the pattern of a statement to its fact's name. An empty name is taken from the group `name`.
_FACT_RULES = {
    compile_regex(rf"\b(?:my|the user's) (?P<name>\w+(?: \w+){{0,2}}?) is {_VALUE}"): "",
    compile_regex(rf"(?:\bcall me |我叫|我的名字是)(?!什么){_VALUE}"): "name",
    compile_regex(r"\bI(?:'m| am) (?P<value>(?-i:[A-Z][a-z]+))\b"): "name",
    compile_regex(rf"(?:{_RESIDENCE}){_VALUE}"): "city",
    compile_regex(rf"\b(?:today|today's date|the date) is {_VALUE}"): "date",
}


def extract_cities(text: str) -> list[str]:
    for rule in _CITY_LIST_RULES:
        city_lists = [_CITY_LIST_AFFIX.sub("", city_list) for city_list in rule.findall(text)]
        parts = _CITY_SEPARATOR.split(",".join(city_lists))
        names = [_CITY_STOP_WORDS.sub("", part.strip()).strip(" \"'") for part in parts]
        if any(names):
            return [name for name in names if name]
    return []


def extract_expressions(text: str) -> list[str]:
    text = _OPERATOR_WORD.sub(lambda word: _OPERATORS[word[0].lower()], _DATE.sub("", text))
    return _EXPRESSION.findall(text)


def extract_facts(texts: Iterable[str]) -> dict[str, str]:
    """Return the facts about the user in `texts`. A later value replaces an earlier one."""
    return {
        name or match["name"].lower(): match["value"].strip()
        for text in texts
        for rule, name in _FACT_RULES.items()
        for match in rule.finditer(text)
    }


def extract_stems(text: str) -> set[str]:
    words = re.findall("[a-z0-9]+", text.lower())
    return {word.removesuffix("s") if len(word) > 3 else word for word in words}
