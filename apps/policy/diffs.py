"""A diff that is fit for a prompt. Even the deletion of a secret file would quote it."""

import re

from apps.policy.paths import is_secret


def without_secret_files(diff: str) -> str:
    """Each keeps its header, so that a reviewer still sees that it changed."""
    return "".join(map(_shown, re.split(r"(?m)^(?=diff --git )", diff)))


def _shown(section: str) -> str:
    header, has_hunks, _ = section.partition("\n@@")
    names = re.split(r'"? "?b/', header.partition("\n")[0].removesuffix('"'))
    if has_hunks and any(map(is_secret, names)):
        return f"{header}\n[Its lines are left out, since it may hold secrets.]\n"
    return section
