"""Results go to standard output, as text or as one JSON value. Progress goes to standard error."""

import codecs
import json
import sys
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import typer

from apps.core.errors import Problem
from apps.core.text import one_line, printable

_WRONG_CALLS = {"wrong_call", "no_test_command"}
_as_json = False


class WrongCall(Problem):
    def __init__(self, message: str) -> None:
        super().__init__("wrong_call", message)


def _choose_json(asked: bool) -> bool:
    global _as_json
    _as_json = _as_json or asked
    return asked


Json = Annotated[bool, typer.Option("--json", callback=_choose_json, help="Print one JSON value.")]


def option(metavar: str, description: str) -> Any:
    return typer.Option(metavar=metavar, help=description, show_default=False)


def wants_json() -> bool:
    return _as_json


def say(text: str = "") -> None:
    print(printable(text), file=sys.stderr, flush=True)


def result(value: Any, text: str) -> None:
    print(json.dumps(value, indent=2) if _as_json else printable(text), flush=True)


def fail(problem: Problem) -> int:
    """Report a problem in one line. Returns the exit code."""
    say(one_line(problem.message, 1000))
    if _as_json:
        result(problem.as_json(), "")
    return 2 if problem.code in _WRONG_CALLS else 1


def opened(path: Path) -> BinaryIO:
    """A file, or standard input for `-`."""
    try:
        return sys.stdin.buffer if str(path) == "-" else path.open("rb")
    except OSError as error:
        raise WrongCall(f"Cannot read {path} ({error.strerror}). Check the path.") from None


def read_text(path: Path, *, limit: int) -> str:
    """A text file as any editor saves it."""
    return read_as_saved(path, limit=limit).removeprefix("\ufeff").replace("\r\n", "\n")


def read_as_saved(path: Path, *, limit: int) -> str:
    """With its line ends, and with its byte order mark if it is in UTF-8."""
    with opened(path) as file:
        content = file.read(4 * limit + 1)
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = content.decode("utf-16" if wide else "utf-8")
    except UnicodeDecodeError:
        say(f"{path} is not all UTF-8. The rest is read as Windows-1252.")
        text = content.decode("utf-8", errors="rensei-windows")
    if len(text) > limit or len(content) > 4 * limit:
        raise Problem("too_large", f"{path} holds more than {limit:,} characters. Shorten it.")
    return text


def _as_windows_text(error: Any) -> tuple[str, int]:
    return error.object[error.start : error.end].decode("cp1252", errors="replace"), error.end


codecs.register_error("rensei-windows", _as_windows_text)
