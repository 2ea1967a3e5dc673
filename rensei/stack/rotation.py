"""Changing the encryption key, so that a crash at any point loses nothing.

Both keys are written to the home first. The supervisor then stops our processes, has every value
encrypted anew in one transaction, sets the old key aside, keeps the new one, and last of all
deletes that file. A start that finds the file does the same, and each step can be repeated.
"""

import fcntl
import json
import secrets
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from apps.core.errors import Invalid, Problem
from apps.core.text import digest
from rensei.home import Home, write_private
from rensei.identity import identity_from
from rensei.stack import processes

NEW_KEY_VARIABLE = "RENSEI_NEW_ENCRYPTION_KEY"
SHORTEST_KEY = 32
_PATIENCE_SECONDS = 3600


@dataclass(frozen=True)
class Rotation:
    old: str = field(repr=False)
    new: str = field(repr=False)
    database: str
    """Tells the database that it is meant for from another that the home may be started with."""
    is_kept_in_the_home: bool

    @classmethod
    def pending(cls, home: Home) -> Self | None:
        try:
            return cls(**json.loads(home.rotation.read_text()))
        except FileNotFoundError:
            return None

    def old_key_file(self, home: Home) -> Path | None:
        """Backups and other databases still need it. A key from outside stays out of the home."""
        name = f"old-encryption-key-{digest(self.old)[:8]}.txt"
        return home.path / name if self.is_kept_in_the_home else None

    def finish(self, home: Home) -> None:
        """Once the database has committed."""
        kept = json.loads(home.secrets.read_text())
        kept.setdefault("identity", identity_from(self.old))
        if aside := self.old_key_file(home):
            write_private(aside, self.old)
            kept["encryption_key"] = self.new
        write_private(home.secrets, json.dumps(kept))
        home.rotation.unlink()


def rotate(home: Home, *, given_key: str) -> Rotation:
    """Have the running stack change its key, and wait until it is ready again."""
    with home.rotation.with_suffix(".lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # A second order must not replace the first.
        if home.rotation.exists() or not home.is_ready():
            raise Problem(
                "rotation_pending",
                "The key is already being changed. If that was begun with another DATABASE_URL, "
                "start Rensei with that one, which finishes it.",
            )
        rotation = _order(home, given_key)

    def is_done() -> bool:
        return not home.rotation.exists() and home.is_ready()

    processes.wait_until(lambda: is_done() or not home.is_supervised(), seconds=_PATIENCE_SECONDS)
    if not is_done():
        raise Problem(
            "rotation_unfinished",
            f"Rensei stopped before it had changed the key (see {home.logs / 'prepare.log'}). "
            "Nothing is lost: `rensei up` finishes the change.",
        )
    return rotation


def _order(home: Home, given_key: str) -> Rotation:
    state = home.state()
    if "database" not in state:
        raise Problem("restart_first", "An older Rensei is running. Run `rensei down` first.")
    old = state["settings"]["RENSEI_ENCRYPTION_KEY"]
    if not (given_key or state["keeps_its_key"]):
        raise Invalid(
            "no_new_key",
            f"This key comes from RENSEI_ENCRYPTION_KEY. Put the new one in {NEW_KEY_VARIABLE}.",
        )
    if given_key and len(given_key) < SHORTEST_KEY:
        advice = "Make one with `openssl rand -hex 32`."
        raise Invalid("weak_key", f"A key has at least {SHORTEST_KEY} characters. {advice}")
    if given_key == old:
        raise Invalid("same_key", f"{NEW_KEY_VARIABLE} holds the key that is already in use.")
    new = given_key or secrets.token_hex(32)
    rotation = Rotation(old, new, state["database"], state["keeps_its_key"])
    write_private(home.rotation, json.dumps(asdict(rotation)))
    return rotation
