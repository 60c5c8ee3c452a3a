"""Find the credentials in a text, by their format or by the name that precedes them."""

import re
import string
from collections.abc import Iterator
from functools import lru_cache
from urllib.parse import unquote

from mwkit.trace.redaction.names import (
    COMMON_WORD,
    MIN_SECRET_LENGTH,
    Sensitivity,
    get_sensitivity,
    is_credential,
    is_random,
)

type Span = tuple[int, int]

# Escape sequences are overwritten with as many neutral characters, so that offsets do not change
# and no other pattern needs to know about them.
_ESCAPES = re.compile(
    r"(?P<space>(?:\x1b|\\+(?:u001[bB]|x1[bB]|033|e))\[[\d;]{0,30}[A-Za-z]|\\++[tfb])"
    r"""|(?P<newline>\\++[nr])|(?P<quote>\\++["']|&quot;)|(?P<other>\\++(?:u\w{4}|x\w\w)?)"""
    r"|(?P<label>\[secret \d+\])"
)

_KEY_FORMATS = {
    "sk-": r"[\w-]{16,}",
    **dict.fromkeys(("sk_", "rk_"), r"(?:live|test)_\w{16,}"),
    **dict.fromkeys(("lsv2_", "gsk_", "pcsk_", "github_pat_"), r"\w{20,}"),
    **dict.fromkeys(("hf_", "r8_", "npm_", "xai-", "pplx-", "csk-"), r"[A-Za-z\d]{30,}"),
    **dict.fromkeys(("glpat-", "tvly-", "nvapi-", "GOCSPX-", "pypi-AgE", "ya29."), r"[\w-]{20,}"),
    "whsec_": r"[\w+/]{20,}=*",
    "gh": r"[pousr]_\w{30,}",
    "xox": r"[abeprs]-[\w-]{10,}",
    "xapp-": r"\d-[\w-]{10,}",
    "AKIA": r"[A-Z\d]{16}",
    "ASIA": r"(?=[A-Z]*+\d)[A-Z2-7]{16}\b",
    "AIza": r"[\w-]{35}",
    "eyJ": r"[\w-]{8,500}+\.[\w-]{8,}+\.[\w-]{8,}",
}
_FORMATS = {  # By a literal that every match contains. Group 1 is the credential.
    **{
        prefix: rf"({prefix}(?:(?<![A-Za-z\d]{prefix})|(?<=%\w\w{prefix})){rest})"
        for prefix, rest in _KEY_FORMATS.items()
    },
    "PRIVATE KEY": r"(-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----(?:[^-]++|-(?!-))*+"
    r"(?:-----END [A-Z ]*-----)?)",
    "Bearer ": r"Bearer +((?=[\w.~+/-]*\d)[\w.~+/%-]{12,}=*)",
    "@": r"://(?:[^\s/:@]{0,100}+:|(?<=https://)(?=\w{20,200}@)(?=(?:[A-Za-z_]*+\d++){2}))"
    r"([^\s/@\0]{1,200}+(?:@[\w!$%^*+~-]{0,200}+(?=@)){0,9})@",
    "://": r"=(?:(?<=[?&;]sig=)|(?<=[?&;]appid=)(?!\w{8}-)|(?<=[?&;-]Signature=))([\w%+/~-]{20,})",
    "hooks": r"://(?:hooks\.slack\.com/(?:\w++/){3,4}|discord[\w./]{1,30}/webhooks/\d++/)([\w-]{20,})",
    ":AA": r":(?<=\d{8}:)(AA[\w-]{30,})",  # Telegram
    "curl ": r"""curl (?:.|\n(?= )){0,300}?(?<= )(?:-u|--user) ["']?[\w.@-]{1,100}+:"""
    r"""((?![$/{<])[^\s"'`\0\x7f]{8,200})""",
}
_FORMAT_PATTERNS = {literal: re.compile(pattern, re.ASCII) for literal, pattern in _FORMATS.items()}

# Kinds of name.
_PASSWORD = r"(?i:passw(or)?d|passphrase|[_-]pass|pwd|secret)$"
_KEY = r"(?i:key|token|secret|passw|[_-]pass$|pwd)"
_KEY_END = r"(?i:key|token)$"
_VARIABLE = r"^[A-Z\d_]*(PASSWORD|PASSWD|_PASS|_PWD|KEY|TOKEN|SECRET)$"
_OPTION = r"^--(?!no-).*"

# Parts of an assignment. Repetitions that could span other names are bounded, to stay linear.
_NAME_END = r"""[ ]{0,8}+["']?\]?"""
_ASSIGN = (
    rf"""{_NAME_END}(?:: [\w |]{{1,30}}(?== ?(?:["']|\w++\()))?[ \t]{{0,40}}+[:=][ \t]{{0,40}}+"""
)
_NOT_PLACEHOLDER = r"""(?![{\[<=]|\$[{(]|\$[A-Z_]++(?![\w!@#$%])|-+BEGIN)"""
_NOT_CODE = (
    r"""(?![*%]?\(|[A-Za-z_][\w.]{0,200}+[(\[][\w\s"')*-]|https?://|/[a-z]{3,}+/"""
    r"|[&*!]{0,2}+[A-Za-z_]\w{0,60}+(?:\.[A-Za-z_]\w{0,60}+){1,9}+(?![!@#$%^&*+/=-]|\.\d))"
)
_QUOTE = rf"""(?:SecretStr\(|b)?(?P<quote>["']){_NOT_PLACEHOLDER}"""
_QUOTED = r"(?P<value>(?:(?!(?P=quote))[^\n\0]){6,4000}?) {0,8}+(?P=quote)"
_CHARACTER = r"""(?:(?![&;,][\w.;\[\]-]{1,60}+=)[^\0- "'`<\x7f-\U0010ffff])"""
_UNQUOTED = rf"{_NOT_PLACEHOLDER}(?P<value>{_CHARACTER}{{6,200}}(?<![.,;:?)\]}}>]))"
_HAS_SYMBOL = rf"(?={_CHARACTER}{{0,64}}?[\d!@#$%^&*])"
_TOKEN = r"(?P<value>(?:[.~|]?[\w+/-]++|%(?i:2b|2f|3d|7c)){1,200}+=*+)"
_WORD = (  # Not `required`, nor a variable such as `user_password`.
    rf"(?!{COMMON_WORD}(?![\w-])|(?=[a-z]*+[_A-Z]|[A-Z][a-z]++[A-Z])(?i:\w{{0,40}}?"
    r"(?:pass|pwd|secret|key|token|cred|auth|value|field)))"
    r"(?P<value>[A-Za-z][\w-]{5,200}+|[\w!@#$%^&*]{6,7}+)"
)
_START_OF_LINE = r"""(?:\A|[\n"'])[\d \t+-]*+(?!self\.|this\.)(?:[\w-]++\.)*+"""
_SCHEME = r"(?i:basic|bearer|token|bot|apikey) "
_ENCODED = rf"""["']?{_SCHEME}(?=\S{{6}})(?=\S{{0,99}}?(?:\d|[a-z][A-Z]))"""
_LAST_WORD = rf"""(?:{_SCHEME})?{_WORD}(?=[ \t]{{0,40}}+(?:[\r\n#"']|\Z))"""
_STRING = _QUOTE + _QUOTED
_NOT_PROSE = r"""(?=[^ "']*+ *+["']|[^"'\n]{0,200}?[\d!@#$%^&*])"""
_NOT_WORD = rf"{_NOT_CODE}(?={_CHARACTER}{{8}}){_HAS_SYMBOL}"
_KEY_ASSIGN = rf"(?:=|{_NAME_END}: *+){_NOT_WORD}"
_DELIMITED_TOKEN = r"[\w+/.-]{8}[\w+/.%=-]*+[&#*|(@,]"
_COOKIES = r"""["']?(?P<value>[\w.-]++=\w[^\s"';]*+(?:; ?[\w.-]++=[^\s"';]*+){0,50}+)"""
_END_OF_COMMAND = r"""(?=(?: [\w./]++)?(?: -| *+["'`)\r\n]|\Z))"""
_DEFAULT = rf"{_NAME_END}(?:, ?(?:default=)?|\) or ) *+{_STRING}"
_ASSIGNMENTS = {  # By example: a pattern for the text before the name, the name, and what follows.
    'DB_PASSWORD="two words"': ("", _VARIABLE, rf"= *+{_STRING}"),
    "API_KEY=letters": ("", _VARIABLE, rf"={_NOT_CODE}{_UNQUOTED}"),
    "DB_PASSWORD=with.dot": ("", r"^[A-Z\d_]*(PASSWORD|_PASS)$", rf"=(?![\w.]++[(\[]){_UNQUOTED}"),
    'api_key: "letters"': ("", _KEY, rf"{_ASSIGN}{_QUOTE}{_NOT_PROSE}{_QUOTED}"),
    "token=abc12345": ("", _KEY, rf"{_KEY_ASSIGN}(?=[\w+/.-]{{8}}){_TOKEN}"),
    "token=a!b@c#1234": ("", _KEY, rf"{_KEY_ASSIGN}(?!{_DELIMITED_TOKEN}){_UNQUOTED}"),
    "--token abc123": ("", _OPTION + _KEY, rf""" ["']?(?!-){_HAS_SYMBOL}{_UNQUOTED}"""),
    "--password letters": ("", _OPTION + _PASSWORD, rf"[ =]{_WORD}{_END_OF_COMMAND}"),
    "password = p@ssw0rd": ("", _PASSWORD, rf"{_ASSIGN}{_NOT_WORD}{_UNQUOTED}"),
    'password == "letters"': ("", _PASSWORD, rf" *+== *+{_STRING}"),
    "  password: letters": (_START_OF_LINE, _PASSWORD, rf" *+: *+{_LAST_WORD}"),
    "password=letters": (rf"{_START_OF_LINE}(?<![ \t])", _PASSWORD, rf" *= *{_LAST_WORD}"),
    "token: letters": (_START_OF_LINE, _KEY_END, rf" *[:=] *(?=(?:\w+ )?[\w-]{{16}}){_LAST_WORD}"),
    "--api-key letters": ("", _OPTION + _KEY_END, rf"[ =](?=[\w-]{{16}}){_WORD}{_END_OF_COMMAND}"),
    "user=ada;password=letters": (r"(?:[?&;]|\w=[^\s,()]++ )", _PASSWORD, rf"={_WORD}"),
    'getenv("API_KEY", "letters")': (
        r"""(?:get|env|setdefault|define)\( *["']""",
        f"{_PASSWORD}|{_VARIABLE}",
        _DEFAULT,
    ),
    "Authorization: Basic YTpi": ("", "", rf"(?:{_ASSIGN}|{_NAME_END}, *+){_ENCODED}{_UNQUOTED}"),
    'auth = "Basic letters"': ("", "", _ASSIGN + _QUOTE + _SCHEME + _NOT_PLACEHOLDER + _QUOTED),
    "Cookie: a=b; c=d": ("", "(?i:cookie)", _ASSIGN + _COOKIES),
}

_ASSIGNED_TOKEN = re.compile(rf"""{_ASSIGN}(?:= *)?["']?{_TOKEN}(?![(\[:])""", re.ASCII)

# What may separate a name from a random token: punctuation, markup or a few connecting words.
_GAP = (
    r"(?:[:(|] *+(?:\r?\n *+){1,2}+|```\w*+ *\n|%3[ad]|\s{1,40}+(?=\W?value\b)|[ \t]{1,40}+|- "
    r"|[^\w\n+/.;!}\]-]|(?<![\w-])(?:is|was|provided|value|default|or|str|[brf]|bearer|token|basic)"
    r"(?![\w-])){1,16}+"
)
_NEXT_TOKEN = re.compile(rf"(?P<gap>{_GAP})(?=\S{{16}}){_TOKEN}", re.ASCII | re.IGNORECASE)
_NEXT_ITEM = re.compile(rf"(?:, ?| *+\r?\n[ \t]{{0,40}}+- ){_TOKEN}", re.ASCII)
_PASSWORD_TAIL = re.compile(r"(?:[!@#$%^&*?~]++[\w+/-]++){0,20}+", re.ASCII)
_BRACKETS = re.compile(rf"{_ASSIGN}[\w.]{{0,40}}+([(\[{{][^()\[\]{{}}]{{0,2000}}+)", re.ASCII)
_STRING_LITERAL = re.compile(
    rf"""(?P<id>(?:\b|_)(?i:id|address)\W{{2,8}})?["']{_TOKEN}(?= *["'](?!:))"""
)
_ID = re.compile(r"[\da-f]{8}(-[\da-f]{4}){3}-|(call|toolu|msg|req|run|chatcmpl)[_-]|0x\w{40}\Z")
_LETTERS = r"(?:[A-Z]{0,3}+[a-z]{2,}+)*+"
# Words and a number, such as `b64decode`.
_READABLE = re.compile(rf"\D++|{_LETTERS}[A-Z]{{0,6}}+[a-z]?\d++{_LETTERS}")

_NAME_PARTS = (b"key", b"token", b"secret", b"pass", b"pwd", b"auth", b"cookie", b"cred")
_NAME_PATTERNS = {part: re.compile(part + rb"[\w-]{0,60}+") for part in _NAME_PARTS}
_NAME_CHARACTERS = string.ascii_letters + string.digits + "_-"


def detect_credentials(text: str, sensitivity: Sensitivity | None = None) -> list[Span]:
    """Return the spans of credentials in `text`, which is under a name of that `sensitivity`."""
    spans = _find_in_short_text(text) if len(text) < 100 else _find_in_text(text)
    if not (sensitivity and is_credential(text, sensitivity)):
        return spans
    start = text.rfind(" ") + 1  # The token may follow a scheme, such as "Bearer".
    return [*spans, (0, len(text)), (start if is_random(text[start:]) else 0, len(text))]


def _find_in_text(text: str) -> list[Span]:
    if len(text) < MIN_SECRET_LENGTH:
        return []
    if "\\" in text or "\x1b" in text or "&quot;" in text or "[secret " in text:
        text = _ESCAPES.sub(_overwrite_escape, text)
    spans = [
        match.span(1)
        for literal in filter(text.__contains__, _FORMAT_PATTERNS)
        for match in _FORMAT_PATTERNS[literal].finditer(text)
    ]
    lower = text.encode("ascii", "replace").lower()  # Unlike `str.lower`, this keeps offsets.
    parts = filter(lower.__contains__, _NAME_PARTS)
    for end in {match.end() for part in parts for match in _NAME_PATTERNS[part].finditer(lower)}:
        name = _get_name_before(text, end)
        if get_sensitivity(name):
            spans += _find_assigned_values(text, name, end)
            spans += _find_random_tokens(text, name, end)
    return spans


_find_in_short_text = lru_cache(maxsize=4096)(_find_in_text)


def _overwrite_escape(match: re.Match[str]) -> str:
    length = len(match[0])
    match match.lastgroup:
        case "newline":
            return "\n" * length
        case "quote":
            return ("'" if match[0].endswith("'") else '"').rjust(length)
    return {"space": " ", "label": "\0", "other": "\x7f"}[match.lastgroup or ""] * length


def _get_name_before(text: str, end: int) -> str:
    window = text[max(end - 200, 0) : end]
    return window[len(window.rstrip(_NAME_CHARACTERS)) :]


@lru_cache(maxsize=1024)
def _select_assignments(name: str) -> list[tuple[re.Pattern[str] | None, re.Pattern[str]]]:
    return [
        (re.compile(before + r"\Z") if before else None, re.compile(after, re.ASCII))
        for before, name_pattern, after in _ASSIGNMENTS.values()
        if re.search(name_pattern, name)
    ]


def _find_assigned_values(text: str, name: str, end: int) -> Iterator[Span]:
    """Yield the values assigned to `name`, which ends at index `end`."""
    start = end - len(name)
    for before, after in _select_assignments(name):
        if match := after.match(text, end):
            in_context = not before or before.search(text[max(start - 100, 0) : start])
            if in_context and is_credential(unquote(match["value"]), get_sensitivity(name)):
                yield match.span("value")
    match = _ASSIGNED_TOKEN.match(text, end)
    if match and is_random(match["value"]) and is_credential(match["value"], get_sensitivity(name)):
        yield match.span("value")


def _find_random_tokens(text: str, name: str, end: int) -> Iterator[Span]:
    """Yield the random-looking tokens after `name`, in any syntax: prose, XML, a call or a list."""
    is_bare = name.lower() == "key"
    if is_bare:  # It may be the end of "API key".
        name = f"{_get_name_before(text, max(end - 4, 0))} {name}"
    is_password = re.search(_PASSWORD, name)
    is_key = get_sensitivity(name) is Sensitivity.ANY and re.search(
        r"(?i)(key|token|secret)s?$", name
    )
    tokens: list[re.Match[str]] = []
    token = _NEXT_TOKEN.match(text, end)
    if token and not is_key:  # In prose or a log, a row's key or a commit hash may come next.
        operator = r"[:=]" if is_bare else r"""[:=>"'`]|%3|\b(is|was)\b"""
        is_adjacent = token["gap"].isspace() and (
            is_password or name.lower() == "token" or name[0] == "-"
        )
        token = token if is_adjacent or re.search(operator, token["gap"]) else None
    while token and len(tokens) < 20:
        tokens.append(token)
        token = _NEXT_ITEM.match(text, token.end()) if name.endswith(("s", "S")) else None
    if not is_bare and (brackets := _BRACKETS.match(text, end)):
        literals = _STRING_LITERAL.finditer(text, *brackets.span(1))
        tokens += [literal for literal in literals if not literal["id"]]
    for token in tokens:
        if _is_random_token(token["value"]) and (is_key or not _ID.match(token["value"])):
            tail = _PASSWORD_TAIL.match(text, token.end()) if is_password else None
            yield token.start("value"), (tail or token).end()


@lru_cache(maxsize=64)
def _is_random_token(token: str) -> bool:
    """Return False for `gpt-4o-mini-2024-07-18`, `base64.b64decode` or an encoded timestamp."""
    decoded = re.sub(r"[~|]", "/", unquote(token))
    segments = re.findall(r"[A-Za-z\d]{8,}", decoded)
    return bool(is_random(decoded)) and not all(map(_READABLE.fullmatch, segments))
