"""What is worth keeping in a remark, a summary or a test run. It needs no model."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from apps.core.text import printable
from apps.memory.models import MAX_TEXT_CHARACTERS, Kind

MAX_LESSONS = 5
_FEWEST_BYTES = 15
_MAX_READ = 20_000
_CODE_BLOCK = re.compile(r"^ *```.*?(?:^ *```|\Z)", re.MULTILINE | re.DOTALL)
_POINT = re.compile(r"\n\s*\n|^ *(?:[-*•]|\d+[.)]) +", re.MULTILINE)
_SENTENCE = re.compile(r"(?<=[.!?]) +(?=[A-Z`])|(?<=。)")
_CUES = {
    Kind.FRAGILE: r"fragile|brittle|flaky|easy to break|breaks easily",
    Kind.FAILED_APPROACH: r"did(?: not|n't) work|(?:I|we) (?:first )?tried|dead end",
    Kind.DECISION: r"(?:I|we) (?:chose|decided|opted|went with)|decided (?:to|on|against)",
    Kind.CONVENTION: r"convention|always|never|house style|we use|in this (?:repo|project)",
}
_ASSENT = re.compile(
    r"\b(?:lgtm|looks?|good|great|fine|nice|work|to me|thanks?|you|ship it|go ahead|approved?|ok"
    r"|okay|please|try again|retry|changes requested)\b|^(?:\S+: ){1,2}",
    re.IGNORECASE,
)


class Lesson(NamedTuple):
    kind: Kind
    text: str


def from_a_remark(remark: str) -> list[Lesson]:
    """Each point that a person makes is kept, unless it is mere assent."""
    points = (each for each in _points_in(remark) if _has_substance(each))
    return [Lesson(_kind_of(each) or Kind.PREFERENCE, each) for each in points][:MAX_LESSONS]


def from_a_summary(summary: str, *, verdict: str, is_a_review: bool) -> list[Lesson]:
    """Of a pass, only the sentences that say they are lessons. Of a failure, each point."""
    if verdict == "failed":
        usual = Kind.PREFERENCE if is_a_review else Kind.FAILED_APPROACH
        points = filter(_has_substance, _points_in(summary))
        return [Lesson(_kind_of(each) or usual, each) for each in points][:MAX_LESSONS]
    sentences = (each for point in _points_in(summary) for each in _SENTENCE.split(point))
    cued = (Lesson(kind, each) for each in sentences if (kind := _kind_of(each)))
    return [lesson for lesson in cued if _has_substance(lesson.text)][:MAX_LESSONS]


def from_a_failed_test(changed: Sequence[str], failures: Sequence[str]) -> list[Lesson]:
    if not (changed and failures):
        return []
    return [Lesson(Kind.FRAGILE, f"A change to {_listed(changed)} broke {_listed(failures)}.")]


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + " and others" * (len(names) > 3)


def _points_in(text: str) -> Iterator[str]:
    """Paragraphs and items. One that is too long to keep is divided between sentences."""
    prose = _CODE_BLOCK.sub("\n\n", printable(text[:_MAX_READ]).removeprefix("\ufeff"))
    for point in _POINT.split(prose):
        held = ""
        for sentence in _SENTENCE.split(" ".join(point.split())):
            if held and len(held) + len(sentence) >= MAX_TEXT_CHARACTERS:
                yield held
                held = ""
            held = f"{held} {sentence}".strip()
        yield held


def _has_substance(point: str) -> bool:
    """In bytes, since some scripts say in five characters what others do in fifteen."""
    rest = " ".join(re.findall(r"\w+", _ASSENT.sub("", point)))
    return len(rest.encode()) >= _FEWEST_BYTES and not point.endswith(":")


def _kind_of(text: str) -> Kind | None:
    cued = (kind for kind, cue in _CUES.items() if re.search(rf"(?i)\b(?:{cue})\b", text))
    return next(cued, None)
