"""What a program has drawn, kept so that it can be drawn again for a late viewer."""

import re
import unicodedata
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from itertools import groupby
from typing import Any

import pyte
from pyte.graphics import BG_AIXTERM, BG_ANSI, FG_AIXTERM, FG_ANSI
from pyte.screens import Char

from apps.runner.protocol import Size
from apps.runner.terminal.escapes import without_escapes

_HISTORY_LINES = 300
_LONGEST_CELL = 8
_STYLES = {"bold": 1, "blink": 2, "italics": 3, "underscore": 4, "reverse": 7, "strikethrough": 9}
_FOREGROUNDS = {name: code for code, name in (FG_ANSI | FG_AIXTERM).items()}
_BACKGROUNDS = {name: code for code, name in (BG_ANSI | BG_AIXTERM).items()}
_SECOND_SCREEN = {47, 1047, 1049}
_KEYBOARD_MODES = (1, 2004)
_UNKNOWN_TO_PYTE = re.compile(r"\x1b\[(?:[\d;]*:[\d;:]*m|\d? q)")
_SETS_A_STYLE = re.compile(r"\x1b\[[\d;]+m")
_STYLE_CODE = re.compile(r"[345]8;(?:5;\d+|2(?:;\d+){3})|\d+")
_FAINT_AS_BLINKING = {"2": "5", "22": "22;25", "5": "25"}


def _keeping_faintness(style: re.Match[str]) -> str:
    """pyte knows no faint text, which tells a hint from what was typed. Blinking stands for it."""
    return _STYLE_CODE.sub(lambda code: _FAINT_AS_BLINKING.get(code[0], code[0]), style[0])


def _colour(name: str, named: Mapping[str, int], exact: int) -> str:
    if re.fullmatch("[0-9a-f]{6}", name):
        return ";".join(map(str, [exact, 2, *bytes.fromhex(name)]))
    return str(named.get(name, exact + 1))


def _style_of(cell: Char) -> str:
    codes = [code for name, code in _STYLES.items() if getattr(cell, name)]
    colours = [_colour(cell.fg, _FOREGROUNDS, 38), _colour(cell.bg, _BACKGROUNDS, 48)]
    return f"\x1b[{';'.join(map(str, [0, *codes, *colours]))}m"


class _Grid(pyte.Screen):
    """With what pyte lacks: lines that have scrolled away, a second screen, and scrolling."""

    def __init__(self, size: Size) -> None:
        self.history: deque[str] = deque(maxlen=_HISTORY_LINES)
        self.first_screen: tuple[dict[int, Any], int, int] | None = None
        super().__init__(*size)

    def row(self, y: int) -> str:
        line = self.buffer[y]
        cells = [line[x] for x in range(min(max(line, default=-1) + 1, self.columns))]
        runs = (list(run) for _, run in groupby(cells, lambda cell: cell[1:]))
        return "".join(_style_of(run[0]) + "".join(c.data for c in run) for run in runs) + "\x1b[m"

    def draw(self, data: str) -> None:
        """pyte stops at a joiner, and slows with each accent that is heaped on one letter."""
        if data.isascii():
            super().draw(data)
            return
        for character in data:
            if not unicodedata.combining(character) or self._has_room_for_an_accent:
                super().draw(character)

    @property
    def _has_room_for_an_accent(self) -> bool:
        x, y = self.cursor.x, self.cursor.y
        return x > 0 and len(self.buffer[y][x - 1].data) < _LONGEST_CELL

    @property
    def _region(self) -> tuple[int, int]:
        return self.margins or (0, self.lines - 1)

    def index(self) -> None:
        if self._region == (0, self.cursor.y) and not self.first_screen:
            self.history.append(self.row(0))
        super().index()

    def scroll_up(self, lines: int = 1) -> None:
        y, self.cursor.y = self.cursor.y, self._region[1]
        for _ in range(min(lines or 1, self.lines)):
            self.index()
        self.cursor.y = y

    def scroll_down(self, lines: int = 1) -> None:
        y, self.cursor.y = self.cursor.y, self._region[0]
        for _ in range(min(lines or 1, self.lines)):
            self.reverse_index()
        self.cursor.y = y

    def set_mode(self, *modes: int, **options: Any) -> None:
        if _SECOND_SCREEN.intersection(modes) and not self.first_screen:
            self.first_screen = (dict(self.buffer), self.cursor.x, self.cursor.y)
            self.buffer.clear()
        super().set_mode(*modes, **options)

    def reset_mode(self, *modes: int, **options: Any) -> None:
        if _SECOND_SCREEN.intersection(modes) and self.first_screen:
            (lines, self.cursor.x, self.cursor.y), self.first_screen = self.first_screen, None
            self.buffer.clear()
            self.buffer.update(lines)
            self.ensure_hbounds()
            self.ensure_vbounds()
        super().reset_mode(*modes, **options)


class _Parser(pyte.Stream):
    csi = pyte.Stream.csi | {
        "S": "scroll_up",
        "T": "scroll_down",
        "`": "cursor_to_column",
    }
    events = pyte.Stream.events | set(csi.values())


class Screen:
    def __init__(self, size: Size) -> None:
        self._grid = _Grid(size)
        self._parser = _Parser(self._grid)

    def feed(self, text: str) -> None:
        text = _UNKNOWN_TO_PYTE.sub("", text).replace("\x1b[s", "\x1b7").replace("\x1b[u", "\x1b8")
        text = _SETS_A_STYLE.sub(_keeping_faintness, text)
        with suppress(Exception):  # pyte has many answers to an odd parameter, and recovers.
            self._parser.feed(text)

    def resize(self, size: Size) -> None:
        grid = self._grid
        grid.set_margins()
        scrolled = max(0, grid.cursor.y + 1 - size.rows)
        if scrolled:
            grid.scroll_up(scrolled)
            grid.cursor.y -= scrolled
        for y in range(size.rows, grid.lines):
            grid.buffer.pop(y, None)
        grid.lines = size.rows  # pyte would drop lines from the top, though the bottom be empty.
        grid.resize(columns=size.columns)

    @property
    def cursor(self) -> str:
        return f"{self._grid.cursor.y + 1};{min(self._grid.cursor.x + 1, self._grid.columns)}"

    @property
    def text(self) -> str:
        rows = (without_escapes(self._grid.row(y)).rstrip() for y in range(self._grid.lines))
        return "\n".join(rows).strip("\n")

    def drawing(self) -> str:
        """What brings an empty terminal of this size to the same state."""
        grid = self._grid
        rows = [grid.row(y) for y in range(grid.lines)]
        parts = ["\x1b[?1049h", "\r\n".join(rows)]
        if not grid.first_screen:
            parts = ["\r\n".join([*grid.history, *rows])]
        if grid.margins:
            parts.append(f"\x1b[{grid.margins.top + 1};{grid.margins.bottom + 1}r")
        parts += [f"\x1b[?{mode}h" for mode in _KEYBOARD_MODES if mode << 5 in grid.mode]
        parts += [f"\x1b[{self.cursor}H", _style_of(grid.cursor.attrs)]
        return "".join(parts) + "\x1b[?25l" * grid.cursor.hidden
