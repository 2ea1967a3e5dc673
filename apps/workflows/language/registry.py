"""Every verb: ours, and those that installed packages add by entry point."""

import logging
import re
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points

from apps.workflows.language.actions import ACTIONS
from apps.workflows.language.signatures import Signature
from apps.workflows.plugins import Plugin

ENTRY_POINTS = "rensei.verbs"
OURS = "rensei"
_PINNED = re.compile(r"([\w-]+)@(\d{1,6}):(.+)")

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Installed:
    verbs: dict[str, Signature]
    majors: dict[str, int]
    broken: dict[str, str]
    """Why a plugin did not load. Only the workflows that name it are refused."""


@cache
def installed() -> Installed:
    majors = {name.partition(".")[0]: 1 for name in (OURS, *ACTIONS)}
    found = Installed(dict(ACTIONS), majors, {})
    for entry in sorted(entry_points(group=ENTRY_POINTS), key=lambda each: each.name):
        try:
            plugin = entry.load()
            if not isinstance(plugin, Plugin):
                raise TypeError(f"{entry.value} is no Plugin")
            if plugin.name in majors:
                raise ValueError(f"the name {plugin.name} is taken")
        except Exception as error:
            logger.warning("The plugin %s did not load: %r", entry.name, error)
            found.broken[entry.name] = repr(error)
        else:
            found.verbs.update(plugin.verbs)
            majors[plugin.name] = plugin.major
    return found


def unpinned(spelling: str) -> tuple[str, int | None]:
    """`acme@1:page` and `acme@1:acme.page` are the verb `acme.page`, at that major version."""
    if (pinned := _PINNED.fullmatch(spelling)) is None:
        return spelling, None
    plugin, major, verb = pinned.groups()
    is_whole = verb.startswith(f"{plugin}.") or (plugin == OURS and verb in ACTIONS)
    return verb if is_whole else f"{plugin}.{verb}", int(major)
