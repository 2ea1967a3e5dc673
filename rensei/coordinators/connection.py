"""A coordinator's spawn key and its host, in a private file of their own."""

import json
import os
import re
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from apps.core.errors import Problem
from rensei.home import Home, write_private

KEY_VARIABLE = "RENSEI_SPAWN_KEY"


def _folder() -> Path:
    return Home.current().path / "coordinators"


def file_of(program: str) -> Path:
    return _folder() / f"{program}.json"


def checked_key(text: str) -> str:
    if not re.fullmatch(r"rensei_spawn_[!-~]+", key := text.strip()):
        raise Problem(
            "wrong_call", "That is no spawn key. Make one with `rensei keys create NAME --spawn`."
        )
    return key


@dataclass(frozen=True)
class Connection:
    url: str
    key: str = field(repr=False)
    handle: str = ""
    order: dict[str, Any] | None = None
    """What the key was made with, for its renewal. None for a key that was made elsewhere."""

    @classmethod
    def stored_in(cls, path: Path) -> Self:
        try:
            return cls(**json.loads(path.read_text()))
        except (OSError, ValueError, TypeError):
            advice = "Delete it if it is there, and run `rensei coordinator setup` again."
            raise Problem("not_set_up", f"Cannot read a key from {path}. {advice}") from None

    @classmethod
    def all_stored(cls) -> list[Self]:
        return list(map(cls.stored_in, sorted(_folder().glob("*.json"))))

    @classmethod
    def in_force(cls, path: Path) -> Self:
        """The variable gives one session a key, and so a mailbox, of its own."""
        stored, key = cls.stored_in(path), os.environ.get(KEY_VARIABLE)
        return replace(stored, key=checked_key(key)) if key else stored

    def save(self, path: Path) -> None:
        """The key that it replaces is set aside, so that its children's work can be fetched."""
        Home.current().create()
        path.parent.mkdir(mode=0o700, exist_ok=True)
        (path.parent / ".gitignore").write_text("*\n")  # Some keep their whole home in git.
        if path.exists() and (old := self.stored_in(path)).key != self.key:
            path.replace(path.with_name(f"earlier-{old.handle}.json"))
        write_private(path, json.dumps(asdict(self), indent=2))
