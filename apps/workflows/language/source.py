"""Reading a YAML file, within limits, and remembering where each value stands in it."""

import re
import warnings
from collections.abc import Callable
from importlib.resources import files
from typing import Any

from ruamel.yaml import YAML, events, nodes
from ruamel.yaml.error import ReusedAnchorWarning, YAMLError

from apps.core.errors import Invalid
from apps.core.text import one_line, storable
from apps.workflows.language.mistakes import BadFile, Mistake, suggest

DEFAULT_TEMPLATE = "ticket"
MAX_CHARACTERS = 200_000
MAX_NESTING = 20
MAX_VALUES = 20_000
MAX_EXPANDED_CHARACTERS = 2_000_000

Location = tuple[str | int, ...]

_TAG = "tag:yaml.org,2002:"
_READ_AS_TEXT = ("str", "timestamp", "value", "merge")
_PROBABLE_CAUSES = {
    r"^ *\t": "Indent with spaces, not tabs.",
    r"^(<{7}|={7}|>{7})": "Resolve the merge conflict.",
    r"^```": "Remove the code fence.",
    r"[:-] +\{\{": 'Put quotes around an expression: "{{ ... }}".',
    r"[“”‘’]": "Use straight quotes.",  # noqa: RUF001
}

warnings.filterwarnings("ignore", category=ReusedAnchorWarning)  # YAML allows it.


def templates() -> dict[str, Callable[[str], str]]:
    catalog = sorted(files("apps.workflows").joinpath("catalog").iterdir(), key=str)
    return {file.name.removesuffix(".yaml"): file.read_text for file in catalog}


def template(name: str) -> str:
    if name not in (known := templates()):
        message = f"There is no template {one_line(name, 60)!r}. {suggest(name, known)}"
        raise Invalid("unknown_template", message)
    return known[name]("utf-8")


class Source:
    """A file's data, and the mistakes found in it so far. Raises `BadFile` if it is no YAML."""

    def __init__(self, text: str, *, noun: str = "workflow") -> None:
        self._noun, self._text = noun, text.removeprefix("\ufeff")
        self._yaml = YAML(typ="safe", pure=True)
        self._marks: dict[tuple[Location, bool], Any] = {}
        self.mistakes: list[Mistake] = []
        if len(text) > MAX_CHARACTERS:
            message = f"It holds more than {MAX_CHARACTERS:,} characters."
            raise self._refuse_at(None, "too_large", message, "Shorten it.")
        try:
            self._check_limits()
            self.data = self._only_document()
        except (YAMLError, ValueError, AssertionError) as error:
            raise self._unreadable(error) from None

    def report(
        self, location: Location, code: str, message: str, suggestion: str, *, key: bool = False
    ) -> None:
        """Note a mistake in the value at `location`, or in as much of it as the file has."""
        while location and (location, key) not in self._marks:
            location, key = location[:-1], True
        self._note(self._marks.get((location, key)), code, message, suggestion)

    def raise_mistakes(self) -> None:
        if self.mistakes:
            raise self.refusal()

    def refusal(self) -> BadFile:
        """A space that only looks like one causes all sorts of mistakes, so it is named alone."""
        if odd := re.search(
            r"^ *(?:- )?(?:\w+:)?[\xa0\u2000-\u200b\u3000]", self._text, re.MULTILINE
        ):
            line = self._text.count("\n", 0, odd.end()) + 1
            message = f"What looks like a space is U+{ord(odd[0][-1]):04X}."
            self.mistakes = [Mistake(line, len(odd[0]), "not_yaml", message, "Use plain spaces.")]
        return BadFile(self.mistakes, noun=self._noun)

    def _note(self, mark: Any, code: str, message: str, suggestion: str) -> None:
        line, column = (mark.line + 1, mark.column + 1) if mark else (1, 1)
        said = one_line(message, 400), one_line(suggestion, 400)
        self.mistakes.append(Mistake(line, column, code, *said))

    def _refuse_at(self, mark: Any, code: str, message: str, suggestion: str) -> BadFile:
        self._note(mark, code, message, suggestion)
        return self.refusal()

    def _unreadable(self, error: Exception) -> BadFile:
        if (position := getattr(error, "position", None)) is not None:
            before = self._text[:position].split("\n")
            message = f"It holds the character U+{ord(self._text[position]):04X}."
            advice = "Remove it, and save the file as UTF-8."
            mistake = Mistake(len(before), len(before[-1]) + 1, "not_yaml", message, advice)
            return BadFile([mistake], noun=self._noun)
        mark = getattr(error, "problem_mark", None)
        near = self._text.split("\n")[max(mark.line - 1, 0) : mark.line + 1] if mark else []
        causes = (
            advice
            for line in reversed(near)
            for sign, advice in _PROBABLE_CAUSES.items()
            if re.search(sign, line)
        )
        advice = next(causes, "Check the indent, the quotes and the brackets up to here.")
        problem = getattr(error, "problem", None) or str(error)
        return self._refuse_at(mark, "not_yaml", f"This is not valid YAML: {problem}.", advice)

    def _check_limits(self) -> None:
        """Before anything is built. An alias counts as all that it stands for."""
        values = characters = 0
        opened: list[tuple[str | None, int, int]] = []
        sizes: dict[str | None, tuple[int, int]] = {}
        for event in YAML(typ="safe", pure=True).parse(self._text):
            size = (1, 0)
            if isinstance(event, events.CollectionStartEvent):
                opened.append((event.anchor, values, characters))
                sizes[event.anchor] = (MAX_VALUES, 0)  # An alias inside its own anchor never ends.
            elif isinstance(event, events.CollectionEndEvent):
                anchor, values_before, characters_before = opened.pop()
                sizes[anchor] = (values - values_before, characters - characters_before)
            elif isinstance(event, events.ScalarEvent):
                size = sizes[event.anchor] = (1, len(event.value))
            elif isinstance(event, events.AliasEvent):
                size = sizes.get(event.anchor, size)
            values, characters = values + size[0], characters + size[1]
            self._require_nesting(len(opened), event.start_mark)
            if values > MAX_VALUES or characters > MAX_EXPANDED_CHARACTERS:
                message = (
                    f"With its aliases written out, it holds more than {MAX_VALUES:,} values "
                    f"or {MAX_EXPANDED_CHARACTERS:,} characters."
                )
                raise self._refuse_at(event.start_mark, "too_large", message, "Shorten it.")

    def _require_nesting(self, depth: int, mark: Any) -> None:
        if depth > MAX_NESTING:
            message = f"It is nested more than {MAX_NESTING} deep."
            raise self._refuse_at(mark, "too_deep", message, "Flatten it.")

    def _only_document(self) -> Any:
        documents = [each for each in self._yaml.compose_all(self._text) if each.value != ""]
        if len(documents) > 1:
            advice = f"Keep one {self._noun} to a file."
            raise self._refuse_at(documents[1].start_mark, "not_yaml", "A second document.", advice)
        return self._read(documents[0], (), depth=0) if documents else None

    def _read(self, node: Any, location: Location, *, depth: int) -> Any:
        self._require_nesting(depth, node.start_mark)
        self._marks[location, False] = node.start_mark
        self._marks.setdefault((location, True), node.start_mark)
        if isinstance(node, nodes.MappingNode):
            entries = self._entries(node, depth=depth)
            self._marks |= {((*location, k), True): key.start_mark for k, (key, _) in entries}
            return {k: self._read(v, (*location, k), depth=depth + 1) for k, (_, v) in entries}
        if isinstance(node, nodes.SequenceNode):
            items = enumerate(node.value)
            return [self._read(each, (*location, n), depth=depth + 1) for n, each in items]
        return self._scalar(node)

    def _entries(self, node: Any, *, depth: int) -> list[tuple[str, tuple[Any, Any]]]:
        """A key is text as it was written, so that `yes` and `on` stay what they are."""
        self._require_nesting(depth, node.start_mark)
        own: dict[str, tuple[Any, Any]] = {}
        merged: dict[str, tuple[Any, Any]] = {}
        for key, value in node.value:
            if not isinstance(key, nodes.ScalarNode):
                message, advice = "YAML reads this as a mapping.", 'Write "{{ ... }}" in quotes.'
                self._note(node.start_mark, "unquoted_expression", message, advice)
            elif key.tag == f"{_TAG}merge":
                for each in value.value if isinstance(value, nodes.SequenceNode) else [value]:
                    if not isinstance(each, nodes.MappingNode):
                        message, advice = "`<<` merges only mappings.", "Give it an alias of one."
                        raise self._refuse_at(key.start_mark, "not_yaml", message, advice)
                    merged = dict(self._entries(each, depth=depth + 1)) | merged
            elif (name := _text_of(key)) in own:
                advice = f"Keep this one, or the one on line {own[name][0].start_mark.line + 1}."
                self._note(key.start_mark, "duplicate_key", f"`{name}` is a duplicate key.", advice)
            else:
                own[name] = (key, value)
        return list((merged | own).items())

    def _scalar(self, node: Any) -> Any:
        kind = str(node.tag).removeprefix(_TAG)
        if kind in _READ_AS_TEXT:
            return _text_of(node)
        try:
            if kind in ("null", "bool", "int", "float"):
                return self._yaml.constructor.construct_object(node)
        except (LookupError, ValueError):
            pass
        message, advice = f"This is not valid YAML: it cannot be read as {kind}.", "Quote it."
        raise self._refuse_at(node.start_mark, "not_yaml", message, advice)


def _text_of(node: Any) -> str:
    """JSON writes an emoji as two escapes, which YAML leaves apart."""
    return storable(node.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
