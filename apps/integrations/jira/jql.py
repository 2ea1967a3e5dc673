"""The searches that we make. Whatever a person typed goes in through `quoted`."""

import re
from datetime import datetime

_ORDER = "ORDER BY created ASC"
"""An issue that changes between two pages keeps its place."""


def quoted(value: str) -> str:
    escaped = re.sub(r'["\\]', r"\\\g<0>", value)
    return '"' + re.sub(r"[\x00-\x1f]", lambda found: f"\\u{ord(found[0]):04x}", escaped) + '"'


def waiting_for_us(project_id: str, label: str) -> str:
    ours = f"labels = {quoted(label)} OR assignee = currentUser()"
    return f"project = {int(project_id)} AND statusCategory != Done AND ({ours}) {_ORDER}"


def updated(project_id: str, since: datetime) -> str:
    """A bare number is epoch milliseconds. A date would be read in the account's time zone."""
    return f"project = {int(project_id)} AND updated >= {int(since.timestamp() * 1000)} {_ORDER}"


def children_of(issue_id: str) -> str:
    return f"parent = {int(issue_id)} {_ORDER}"
