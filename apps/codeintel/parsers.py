"""Reading imports in a process apart, so that no file can crash or stall the one that asked.

A parser is kept for the next file. It has no environment, and ends when its owner does.
"""

import json
import resource
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from apps.codeintel.errors import EditRefused
from apps.codeintel.imports import imports_in
from apps.codeintel.sources import Source

SECONDS_FOR_A_FILE = 5
_MAX_MEMORY = 2**30
_MAX_REPLY_BYTES = 2**22
_START = (
    "import sys; sys.path.insert(0, sys.argv[1]);from apps.codeintel.parsers import serve; serve()"
)
_idle: list["subprocess.Popen[bytes]"] = []


class ParserDied(Exception):
    pass


def imports_apart(path: str, content: bytes) -> list[Any] | None:
    """Each as the fields of an `Import`. None if the file is past a limit of the parser's."""
    parser = _free_parser()
    assert parser.stdin
    assert parser.stdout
    try:
        parser.stdin.write(f"{json.dumps([path, len(content)])}\n".encode() + content)
        parser.stdin.flush()
        imports = json.loads(parser.stdout.readline(_MAX_REPLY_BYTES))
    except (OSError, ValueError):
        with suppress(OSError), parser:
            parser.kill()
        raise ParserDied from None
    _idle.append(parser)
    return imports


def _free_parser() -> "subprocess.Popen[bytes]":
    with suppress(IndexError):
        while (parser := _idle.pop()).poll() is not None:
            parser.communicate()
        return parser
    command = [sys.executable, "-I", "-c", _START, str(Path(__file__).parents[2])]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, env={}, stdin=pipe, stdout=pipe, start_new_session=True)


def serve() -> None:
    with suppress(ValueError, OSError):  # It is lower already, or the system has no such limit.
        resource.setrlimit(resource.RLIMIT_AS, (_MAX_MEMORY, _MAX_MEMORY))
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    while order := sys.stdin.buffer.readline():
        path, size = json.loads(order)
        content, imports = sys.stdin.buffer.read(size), None
        signal.alarm(SECONDS_FOR_A_FILE)
        with suppress(EditRefused):
            imports = imports_in(Source.read(path, content))
        signal.alarm(0)
        print(json.dumps(imports), flush=True)
