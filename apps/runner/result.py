"""Reading the verdict that an agent wrote to `RENSEI_RESULT`. The file is not to be trusted."""

import json
import os
import stat
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from apps.runner.protocol import Verdict, as_json_text

FILE_NAME = "result.json"
_MAX_BYTES = 2**20
_SHAPE = 'Write {"verdict": "passed" | "failed" | "blocked", "summary": "..."}.'


@dataclass(frozen=True)
class Result:
    verdict: Verdict | None = None
    summary: str = ""
    complaint: str = ""
    data: str = ""


def read(outbox: Path) -> Result:
    try:
        # A link would lead us to a host file, and a pipe would never end.
        descriptor = os.open(outbox / FILE_NAME, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except FileNotFoundError:
        return Result()
    except OSError:
        return Result(complaint=f"The result is not a plain file. {_SHAPE}")
    try:
        details = os.fstat(descriptor)
        if not stat.S_ISREG(details.st_mode) or details.st_size > _MAX_BYTES:
            return Result(complaint=f"The result is not a plain file of at most 1 MiB. {_SHAPE}")
        return _parse(os.read(descriptor, _MAX_BYTES))
    finally:
        os.close(descriptor)


def _parse(content: bytes) -> Result:
    try:
        text = content.decode(json.detect_encoding(content), errors="replace")
        result = json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return Result(complaint=f"The result is not JSON. {_SHAPE}")
    if not isinstance(result, dict) or result.get("verdict") not in get_args(Verdict):
        return Result(complaint=f"The result holds no verdict. {_SHAPE}")
    summary, data = str(result.get("summary") or ""), as_json_text(result.get("data"))
    return Result(result["verdict"], summary, data=data)
