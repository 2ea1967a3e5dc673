"""Passing on only the escape sequences that draw.

The rest could reach a viewer's clipboard, title or links, or make each viewer answer a query.
"""

import re
from collections.abc import Callable

SEQUENCE = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]"
    r"|\x1b[\]PX^_][^\x07\x1b\x9c]*(?:\x07|\x9c|\x1b\\)?"
    r"|\x1b[ -/]*[0-~]"
    r"|[\x00-\x07\x0e-\x1f\x7f-\x9f]"
)
_UNFINISHED = re.compile(r"\x1b(?:\[[0-?]*[ -/]*|[\]PX^_][^\x07\x1b\x9c]*\x1b?|[ -/]*)\Z")
_DRAWS = re.compile(
    r"\x1b\[[\d;:]{0,80}m"
    r"|\x1b\[\d{0,3}(?:;\d{0,3})?[@A-HJ-MPSTX`adefrsu]"
    r"|\x1b\[(?:\d? q|4[hl])"
    r"|\x1b(?:[78DEMc=>]|\([0B])"
)
_SETS_MODES = re.compile(r"\x1b\[\?([\d;]{1,80})([hl])")
_MODES = {"1", "6", "7", "25", "47", "1047", "1049", "2004", "2026"}
_LONGEST_HELD = 200


def without_escapes(text: str) -> str:
    return SEQUENCE.sub("", text)


class EscapeFilter:
    """However the text is cut into pieces, each piece that comes out holds whole sequences."""

    def __init__(self, on_dropped: Callable[[str], None] = lambda sequence: None) -> None:
        self._on_dropped = on_dropped
        self._held = ""

    def feed(self, text: str) -> str:
        text, self._held = self._held + text, ""
        if unfinished := _UNFINISHED.search(text):
            text, held = text[: unfinished.start()], unfinished[0]
            # Its first and last characters say where it ends. One so long is dropped anyway.
            self._held = held[:_LONGEST_HELD] + held[_LONGEST_HELD:][-1:]
        return SEQUENCE.sub(self._vetted, text)

    def _vetted(self, found: re.Match[str]) -> str:
        if _DRAWS.fullmatch(found[0]):
            return found[0]
        if setting := _SETS_MODES.fullmatch(found[0]):
            modes = (mode for mode in setting[1].split(";") if mode in _MODES)
            return "".join(f"\x1b[?{mode}{setting[2]}" for mode in modes)
        self._on_dropped(found[0])
        return ""
