"""The words of an observation: which to search by, and whether two texts say the same."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import pairwise

from apps.core.text import digest

_WORD = re.compile(r"[^\W_]+")
_NAME = re.compile(r"\w+(?:\.\w+)*")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_UNSPACED = re.compile(r"[\u3040-\u30ff\u3400-\u9fff\u0e00-\u0e7f]{2,}")
_TOKEN = re.compile(r"\w+(?:[./]\w+)*|!?[+*/%<>=&|^~]+|[-!](?=\d)")
_LONGEST_TERM = 80
_FILLER = re.compile("a|an|the|please|kindly|just|really|also|here|that|this|is|are|be")
_TURNS = re.compile(
    "no|not|never|nor|none|t|cannot|without|avoid|stop|except|unless|only|instead|but|if|longer"
    "|dont|neither|nothing|nobody|nowhere|rarely|seldom|hardly|until|when|formerly|wrong"
)
_ENGLISH = re.compile(r"(?i)\b(?:the|and|with|from|that|this|should|must|always|every|each|use)\b")
_MOST_ADDED = 0.25


def terms_of(text: str) -> Iterator[str]:
    """Each word. A name such as `tax.rateFor` also counts whole, so that it outranks its parts."""
    for run in _UNSPACED.findall(text):
        yield from map("".join, pairwise(run))
    for name in _NAME.findall(_UNSPACED.sub(" ", text)):
        parts = _WORD.findall(_HUMP.sub(" ", name))
        wholes = ("".join(_WORD.findall(each)) for each in (name, *name.split(".")))
        terms = dict.fromkeys(term.lower() for term in (*wholes, *parts))
        yield from (term for term in terms if 0 < len(term) <= _LONGEST_TERM)


def _gist(text: str) -> list[str]:
    tokens = _TOKEN.findall(text.casefold())
    return [token for token in tokens if not _FILLER.fullmatch(token)] or [text]


def fingerprint(text: str) -> str:
    return digest(" ".join(_gist(text)))


def says_the_same(first: str, second: str) -> bool:
    """The one only adds a few plain words to the other.

    No measure of likeness will do: "use cents" and "never use cents" are very much alike. Only
    English negations are known, so in another language no word may be added.
    """
    shorter, longer = sorted((_gist(first), _gist(second)), key=len)
    added: list[str] = []
    for change, _, _, start, end in SequenceMatcher(None, shorter, longer, False).get_opcodes():
        if change not in ("equal", "insert"):
            return False
        added += longer[start:end] if change == "insert" else []
    are_plain = all(word.isalpha() and not _TURNS.fullmatch(word) for word in added)
    is_english = _ENGLISH.search(f"{first} {second}") and all(map(str.isascii, added))
    return are_plain and len(added) <= (_MOST_ADDED * len(shorter) if is_english else 0)
