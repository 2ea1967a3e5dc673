"""Putting our table into a person's config.toml, and changing no other byte of it.

The table has no closing marker, since Codex adds tables of its own before a file's last comment.
"""

import re
import tomllib
from pathlib import Path
from typing import Any

from apps.core.errors import Problem

_BOM = "\ufeff"
_HEADER = re.compile(r"""^\ufeff?[ \t]*\[ *mcp_servers *\. *["']?rensei["']? *]""", re.MULTILINE)
_STRING = r"""(?:"(?:[^"\\\n]|\\.)*"|'[^'\n]*')"""
_WHERE_WE_ARE = {"command": _STRING, "args": rf"\[(?:{_STRING}|[\s,])*]"}


def with_table(path: Path, content: bytes, table: str) -> bytes:
    """In a table that is already there, what the person has set stays as it is."""
    try:
        text = content.decode()
        expected = _parsed(text)
    except ValueError as error:
        message = f"{path} is not TOML in UTF-8, so Codex cannot read it either ({error})."
        raise Problem("bad_config", f"{message} Correct it, and run this again.") from None
    ours = tomllib.loads(table)["mcp_servers"]["rensei"]
    servers = expected.setdefault("mcp_servers", {})
    if not isinstance(servers, dict):
        raise _by_hand(path)
    if "rensei" not in servers:
        servers["rensei"], edited = ours, _appended(text, table)
    elif "rensei.coordinators" in repr(servers["rensei"]):
        servers["rensei"] |= {name: ours[name] for name in _WHERE_WE_ARE}
        edited = text if _means(text, expected) else _repointed(text, table)
    else:
        advice = "Rename or remove it, and run this again."
        raise Problem("name_taken", f"{path} has another MCP server named rensei. {advice}")
    if not _means(edited, expected):
        raise _by_hand(path)
    return edited.encode()


def _parsed(text: str) -> dict[str, Any]:
    return tomllib.loads(text.removeprefix(_BOM))


def _means(text: str, expected: dict[str, Any]) -> bool:
    try:
        return _parsed(text) == expected
    except ValueError:
        return False


def _appended(text: str, table: str) -> str:
    gap = "" if not text.removeprefix(_BOM) else "\n" if text.endswith("\n") else "\n\n"
    return text + (gap + table).replace("\n", "\r\n" if "\r\n" in text else "\n")


def _repointed(text: str, table: str) -> str:
    start = header.end() if (header := _HEADER.search(text)) else len(text)
    for name, value in _WHERE_WE_ARE.items():
        setting = re.compile(rf"^[ \t]*{name}[ \t]*=[ \t]*({value})", re.MULTILINE)
        if (old := setting.search(text, start)) and (new := setting.search(table)):
            text = text[: old.start(1)] + new[1] + text[old.end(1) :]
    return text


def _by_hand(path: Path) -> Problem:
    advice = "Write each as a table, [mcp_servers.NAME], and run this again."
    return Problem("bad_config", f"{path} lists its MCP servers in a form that is closed. {advice}")
