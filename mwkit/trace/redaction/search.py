"""Find the occurrences of known credentials, in time that does not depend on their number."""

import json
import re
from collections.abc import Iterator, Sequence
from urllib.parse import quote

from mwkit.trace.redaction.names import COMMON_WORD, MIN_SECRET_LENGTH, SECRET_LABEL, is_ordinary
from mwkit.trace.redaction.patterns import Span
from mwkit.trace.store import Secrets

_MAX_SEPARATE_SEARCHES = 100
_is_too_common = re.compile(rf"{COMMON_WORD}|postgres|(.)\1*").fullmatch
_CREDENTIAL_CONTEXT = re.compile(
    r"(?i)(?:pass(?:word|phrase|code)?|pwd|secret|key|token)(?:(?: \w+){,3} (?:is|was))?\W{1,6}\Z"
)
# In a URL or a table, what follows "%" or "|" may not be part of the credential.
_TOKEN_PREFIX = re.compile(r"\A(?=[\w+/.-]*?\d)[\w+/.-]++(?=[%|])")


def add_credential(secrets: Secrets, credential: str) -> None:
    """Add a detected `credential` to `secrets`, if it is long enough to search for."""
    for value in (credential, *_TOKEN_PREFIX.findall(credential)):
        if len(value) >= MIN_SECRET_LENGTH:
            (secrets.words if is_ordinary(value) else secrets).add(value)


def get_index(secret_sets: list[Secrets]) -> SecretIndex:
    """Return an index of `secret_sets`. That of one conversation is reused until it grows."""
    distinct = list({id(secrets): secrets for secrets in secret_sets}.values())
    if len(distinct) != 1:
        return SecretIndex(distinct)
    [secrets] = distinct
    if secrets.cached_index is None or secrets.cached_index[0] != secrets.version:
        secrets.cached_index = secrets.version, SecretIndex(distinct)
    index: SecretIndex = secrets.cached_index[1]
    return index


class SecretIndex:
    """A snapshot of `secret_sets`, indexed by prefix."""

    def __init__(self, secret_sets: list[Secrets]) -> None:
        values = set[str]().union(*secret_sets)
        self.secrets = {value for value in values if value and not SECRET_LABEL.fullmatch(value)}
        self.cache_key = object()
        self._forms = {form for secret in self.secrets for form in _get_escaped_forms(secret)}
        self._words = set[str]().union(*(secrets.words for secrets in secret_sets))
        self._lengths_by_prefix: dict[str, set[int]] = {}
        for form in self._forms | self._words:
            if len(form) >= MIN_SECRET_LENGTH and not _is_too_common(form):
                self._lengths_by_prefix.setdefault(form[:MIN_SECRET_LENGTH], set()).add(len(form))

    def occurs_in(self, strings: Sequence[str]) -> bool:
        if not self.secrets.isdisjoint(strings):
            return True
        return bool(self._lengths_by_prefix) and any(self.find("\0".join(strings)))

    def find(self, text: str) -> Iterator[Span]:
        for start in self._find_prefixes(text):
            for length in self._lengths_by_prefix[text[start : start + MIN_SECRET_LENGTH]]:
                candidate = text[start : start + length]
                if candidate in self._forms or (
                    candidate in self._words
                    and _CREDENTIAL_CONTEXT.search(text, max(start - 60, 0), start)
                ):
                    yield start, start + len(candidate)

    def _find_prefixes(self, text: str) -> Iterator[int]:
        prefixes = self._lengths_by_prefix
        if len(prefixes) > _MAX_SEPARATE_SEARCHES:
            yield from (i for i in range(len(text)) if text[i : i + MIN_SECRET_LENGTH] in prefixes)
            return
        for prefix in filter(text.__contains__, prefixes):
            start = -1
            while (start := text.find(prefix, start + 1)) >= 0:
                yield start


def _get_escaped_forms(secret: str) -> set[str]:
    """Return `secret` as it appears in plain text, an error message, JSON and a URL."""
    secret = secret.strip()
    if len(secret) < MIN_SECRET_LENGTH:
        return set()
    in_json = (json.dumps(secret, ensure_ascii=flag)[1:-1] for flag in (True, False))
    return {secret, repr(secret)[1:-1], *in_json, quote(secret, safe="", errors="replace")}
