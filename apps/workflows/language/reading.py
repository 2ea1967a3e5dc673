"""Reading a part of a file as a shape, and going on past its mistakes to find the others."""

import re
from copy import deepcopy
from typing import Any, TypeVar

import pydantic
from pydantic_core import ErrorDetails

from apps.workflows.language.mistakes import closest, suggest
from apps.workflows.language.shapes import AS_WRITTEN
from apps.workflows.language.source import Location, Source
from apps.workflows.language.types import ANY, Type, taken_by

M = TypeVar("M", bound=pydantic.BaseModel)

_ROUNDS = 4
_NAME_PATTERN = "^[A-Za-z_]"
_MUST_BE = {"model_type": "a mapping", "dict_type": "a mapping", "list_type": "a list"}


def read(source: Source, shape: type[M], data: Any, place: Location) -> tuple[M, dict[str, Any]]:
    """The shape, and the data as it was probably meant.

    After a mistake the shape holds only what was sound, and is good for nothing but more checks.
    """
    if not isinstance(data, dict):
        keys = ", ".join(list(taken_by(shape).fields)[:4])
        source.report(place, "invalid_value", "This must be a mapping.", f"Give it {keys}.")
        return shape.model_construct(), {}
    reading = _Reading(source, shape, deepcopy(data), place)
    for _ in range(_ROUNDS):
        try:
            return shape.model_validate(reading.data, context=AS_WRITTEN), reading.data
        except pydantic.ValidationError as error:
            if not reading.mend(error.errors()):
                break
    return reading.what_is_sound(), reading.data


class _Reading:
    def __init__(self, source: Source, shape: Any, data: dict[str, Any], place: Location) -> None:
        self.source, self.shape, self.data, self.place = source, shape, data, place
        self.unsound: set[str | int] = set()

    def mend(self, findings: list[ErrorDetails]) -> bool:
        """Returns whether a slip was put right. One makes others, such as a missing key."""
        mended = [self._mend_key(each) or self._mend_choice(each) for each in findings]
        if any(mended):
            return True
        for finding in findings:
            self._report(finding)
            self.unsound.update(finding["loc"][:1])
        return False

    def what_is_sound(self) -> Any:
        sound = self.shape.model_construct()
        for name, field in self.shape.model_fields.items():
            if (key := field.alias or name) in self.data and key not in self.unsound:
                adapter = pydantic.TypeAdapter(field.rebuild_annotation())
                try:
                    sound.__dict__[name] = adapter.validate_python(self.data[key])
                except pydantic.ValidationError:
                    continue
        return sound

    def _at(self, location: Location) -> tuple[Any, Type]:
        holder: Any = self.data
        known = taken_by(self.shape)
        for part in location:
            try:
                holder = holder[part]
            except (LookupError, TypeError):  # A value in its short form.
                return None, ANY
            known = known.fields.get(str(part), known.items or ANY)
        return holder, known

    def _mend_key(self, finding: ErrorDetails) -> bool:
        if finding["type"] != "extra_forbidden":
            return False
        holder, known = self._at(finding["loc"][:-1])
        key = str(finding["loc"][-1])
        if holder is None or key not in holder:
            return False
        free = [name for name in known.fields if name not in holder]
        advice = suggest(key, free, otherwise="Check its indent, or remove it.")
        location = (*self.place, *finding["loc"])
        self.source.report(location, "unknown_key", f"`{key}` is no key here.", advice, key=True)
        value = holder.pop(key)
        if meant := closest(key, free):
            holder[meant] = value
        return True

    def _mend_choice(self, finding: ErrorDetails) -> bool:
        if finding["type"] != "literal_error":
            return False
        holder, _ = self._at(finding["loc"][:-1])
        meant = closest(str(finding["input"]), _choices_of(finding))
        if not (meant and isinstance(holder, dict)):
            return False
        self._report(finding)
        holder[finding["loc"][-1]] = meant
        return True

    def _report(self, finding: ErrorDetails) -> None:
        location = tuple(part for part in finding["loc"] if part != "[key]")
        name = next((part for part in reversed(location) if isinstance(part, str)), "")
        self.source.report((*self.place, *location), *_said(finding, name))


def _choices_of(finding: ErrorDetails) -> list[str]:
    return re.findall("'([^']*)'", finding["ctx"]["expected"])


def _said(finding: ErrorDetails, name: str) -> tuple[str, str, str]:
    given = finding["input"]
    match kind := finding["type"]:
        case "missing":
            return "missing_key", f"`{name}` is missing.", "Add it."
        case "literal_error":
            code = "unknown_ref" if name == "$ref" else "invalid_value"
            return code, f"`{name}` cannot be `{given}`.", suggest(str(given), _choices_of(finding))
        case "value_error":
            message, _, advice = str(finding["ctx"]["error"]).partition(". ")
            return "invalid_value", f"{message.rstrip('.')}.", advice or "Correct it."
        case "string_pattern_mismatch" if finding["ctx"]["pattern"].startswith(_NAME_PATTERN):
            advice = "Use letters, digits and _, and start with a letter."
            return "invalid_value", f"`{given}` is no name.", advice
    message = f"must be {_MUST_BE[kind]}" if kind in _MUST_BE else finding["msg"]
    return "invalid_value", f"`{name}` {re.sub('^Input ', '', message)}.", "Correct it."
