"""The trailer by which a commit names its run, and text that cannot pass for one."""

import re
from uuid import UUID

from apps.core.text import one_line

_OUR_KEYS = re.compile(r"rensei(?=-(?:run|agent)\s*:)", re.IGNORECASE)
# Git stops looking for trailers at a line that starts a patch, and at its scissors.
_ENDS_A_MESSAGE = re.compile(r"^(?=---|# -+ >8)", re.MULTILINE)


def without_trailers(text: str) -> str:
    """It reads the same, but neither git nor a search of the log finds a trailer of ours in it."""
    text = _OUR_KEYS.sub("\\g<0>\N{WORD JOINER}", text)
    return _ENDS_A_MESSAGE.sub("\N{WORD JOINER}", text)


def with_trailers(text: str, *, run_id: UUID | None, agent: str = "") -> str:
    trailers = {"Rensei-Agent": one_line(agent), "Rensei-Run": run_id}
    lines = "".join(f"{key}: {value}\n" for key, value in trailers.items() if value)
    return f"{without_trailers(text)}\n\n{lines}"
