"""Where each thing lies in a folder. The command line reads this too, so it needs no Django."""

import re
from dataclasses import dataclass
from enum import StrEnum

MAX_FILES = 500
MAX_FOLDER_CHARACTERS = 2_000_000
MAX_PATH_CHARACTERS = 400

FOLDERS = ("policies", "profiles", "cards", "projects")
SUFFIXES = (".yaml", ".yml", ".cedar")
POLICY_STEM = r"\w[\w.-]{0,99}"
ADVICE = (
    "Files are policies/NAME.cedar, profiles/NAME.yaml, cards/NAME.yaml, "
    "projects/SLUG/workflows/NAME.yaml and projects/SLUG/deployments.yaml."
)


class Kind(StrEnum):
    POLICY = "policy"
    PROFILE = "profile"
    CARD = "card"
    WORKFLOW = "workflow"
    DEPLOYMENT = "deployment"
    STRAY = "file"


_PROJECT = r"projects/(?P<project>[\w-]+)"
_YAML = r"\.(?i:ya?ml)"
_PATHS = {
    Kind.POLICY: rf"policies/(?P<stem>{POLICY_STEM})\.cedar",
    Kind.PROFILE: rf"profiles/(?P<stem>[^/]+){_YAML}",
    Kind.CARD: rf"cards/(?P<stem>[^/]+){_YAML}",
    Kind.WORKFLOW: rf"{_PROJECT}/workflows/(?P<stem>[^/@]+)(@(?P<environment>[\w-]+))?{_YAML}",
    Kind.DEPLOYMENT: rf"{_PROJECT}/deployments{_YAML}",
}


@dataclass(frozen=True)
class Place:
    kind: Kind
    stem: str = ""
    project: str = ""
    environment: str = ""
    """Of a workflow's file that only this environment runs."""


def place_of(path: str) -> Place:
    for kind, pattern in _PATHS.items():
        if found := re.fullmatch(pattern, path):
            return Place(kind, **found.groupdict(default=""))
    return Place(Kind.STRAY)


def stem_for(name: str) -> str:
    """A file's name that is safe on any file system, whatever the thing is called."""
    return re.sub(r"[^a-z0-9_.]+", "-", name.lower())[:80].strip("-.") or "unnamed"


def plain(text: str) -> str:
    """Without what an editor or a checkout adds, which is no change."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n")
