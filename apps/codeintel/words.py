"""Code as words: `parseHTTPHeaders` and "parsing an http header" have the same three."""

import re
from functools import lru_cache

_RUN = re.compile(r"[^\W_]+")
_HUMP = re.compile(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_UNSPACED = re.compile("([\u3040-\u30ff\u3400-\u9fff])")
_PLURAL = re.compile(r"(?<=\w\w[^su])s$")
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ied|ie|ed|e|y)$")


def words_in(text: str) -> list[str]:
    return [word for run in _RUN.findall(text) for word in _parts_of(run)]


@lru_cache(maxsize=50_000)
def _parts_of(run: str) -> tuple[str, ...]:
    """In scripts that have no spaces, each character is a word."""
    parts = _UNSPACED.sub(r" \1 ", _HUMP.sub(" ", run)).casefold().split()
    return tuple(_ENDING.sub("", _PLURAL.sub("", each)) for each in parts)
