"""A policy's text as statements. Cedar says neither where one stands nor how it is annotated."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import cedarpy

USUAL_ASK_SECONDS = 600
LONGEST_ASK_SECONDS = 1500

_STRING, _COMMENT = r'"(?:\\.|[^"\\])*+"?', r"//[^\r\n]*+"
_BLANK = rf"(?:\s|{_COMMENT})*+"
_STATEMENT = re.compile(rf"{_BLANK}((?:{_STRING}|{_COMMENT}|[^;])*+;?)", re.DOTALL)
_ANNOTATIONS = re.compile(
    rf"(?:@{_BLANK}\w+{_BLANK}(?:\({_BLANK}{_STRING}{_BLANK}\){_BLANK})?)*+", re.DOTALL
)
_INERT = re.compile(f"{_STRING}|{_COMMENT}", re.DOTALL)


@dataclass(frozen=True)
class Statement:
    """Only `text`, `offset` and `line` mean anything until Cedar has accepted it."""

    text: str
    offset: int
    line: int

    @cached_property
    def _body(self) -> str:
        return _ANNOTATIONS.sub("", self.text, count=1)

    @cached_property
    def annotations(self) -> dict[str, str]:
        """Cedar reads their escapes. A long condition's JSON would be nested too deep to load."""
        if not (written := self.text.removesuffix(self._body)):
            return {}
        stub = cedarpy.policies_to_json_str(f"{written} permit (principal, action, resource);")
        [policy] = json.loads(stub)["staticPolicies"].values()
        return {name: value or "" for name, value in policy["annotations"].items()}

    def name_in(self, layer: str) -> str:
        return self.annotations.get("id") or f"{layer}-line-{self.line}"

    @property
    def permits(self) -> bool:
        return self._body.startswith("permit")

    @property
    def is_a_template(self) -> bool:
        return "?" in code_in(self._body)

    @property
    def ask_seconds(self) -> int:
        """Zero unless it asks a person, for a time that can be kept."""
        if (time := self.annotations.get("ask")) == "":
            return USUAL_ASK_SECONDS
        if not (given := re.fullmatch(r"([0-9]{1,6}) ?([sm])", time or "")):
            return 0
        seconds = int(given[1]) * (60 if given[2] == "m" else 1)
        return seconds if seconds <= LONGEST_ASK_SECONDS else 0


def code_in(text: str) -> str:
    """With a space for each string and each comment."""
    return _INERT.sub(" ", text)


def statements_in(text: str) -> Iterator[Statement]:
    line, counted_to = 1, 0
    for found in _STATEMENT.finditer(text, int(text.startswith("\ufeff"))):
        if found[1]:
            line += text.count("\n", counted_to, found.start(1))
            counted_to = found.start(1)
            yield Statement(found[1], counted_to, line)
