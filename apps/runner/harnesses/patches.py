"""The files that an `apply_patch` would change. Codex and OpenCode share its format."""

import re

from apps.runner.protocol import ToolCall

_HEADER = re.compile(r"^\s*\*\*\* (Add File|Update File|Delete File|Move to):(.*)$", re.MULTILINE)


def writes_in(patch: str) -> list[ToolCall]:
    writes = [
        ToolCall("file.write", path.strip(), "edit" if change == "Update File" else "write")
        for change, path in _HEADER.findall(patch)
    ]
    return writes or [ToolCall("unknown", "apply_patch")]
