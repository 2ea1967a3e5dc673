"""Values as YAML, the way that a person would write them."""

import json
import re
from typing import Any

_WIDTH = 100
_PLAIN = re.compile(r"[A-Za-z_$]([\w$./@ -]|:(?=\w))*(?<! )", re.ASCII)
_NOT_TEXT = {"true", "false", "null", "yes", "no", "on", "off", "y", "n"}


def quoted(text: str) -> str:
    written = json.dumps(text, ensure_ascii=False)
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in written)


def as_key(name: str) -> str:
    return name if _PLAIN.fullmatch(name) else quoted(name)


def in_flow(value: Any) -> str:
    match value:
        case dict():
            return "{" + ", ".join(f"{as_key(k)}: {in_flow(v)}" for k, v in value.items()) + "}"
        case list():
            return f"[{', '.join(map(in_flow, value))}]"
        case str():
            return quoted(value) if value.lower() in _NOT_TEXT else as_key(value)
    return json.dumps(value)


def as_literal(value: Any, column: int) -> str | None:
    """Several lines of text under a `|`, if they can be written so. `column` is their key's."""
    if not isinstance(value, str) or "\n" not in (body := value.removesuffix("\n")):
        return None
    if body != body.strip() or not body.replace("\n", "").isprintable():
        return None
    lines = (line and " " * (column + 2) + line for line in body.split("\n"))
    return "\n".join(["|-" if body == value else "|", *lines])


def as_entry(name: str, value: Any, column: int, *, unfold: bool = False) -> str:
    """A key and its value, in a block whose keys stand at `column`."""
    short = f"{as_key(name)}: {as_literal(value, column) or in_flow(value)}"
    fits = column + len(short) <= _WIDTH and "\\n" not in short and "[{" not in short
    if value and isinstance(value, dict) and (unfold or not fits):
        members = [as_entry(key, each, column + 2) for key, each in value.items()]
    elif value and isinstance(value, list) and not fits:
        members = [as_item(each, column + 2) for each in value]
    else:
        return short
    return ("\n" + " " * (column + 2)).join([f"{as_key(name)}:", *members])


def as_item(value: Any, column: int) -> str:
    """A member of a block list whose dashes stand at `column`."""
    if not (value and isinstance(value, dict)):
        return f"- {in_flow(value)}"
    entries = (as_entry(key, each, column + 2, unfold=True) for key, each in value.items())
    return "- " + ("\n" + " " * (column + 2)).join(entries)
