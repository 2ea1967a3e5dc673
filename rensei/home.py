"""Where an installation keeps its state."""

import json
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import platformdirs

from apps.core.errors import Problem
from apps.core.filelocks import is_held


def cache_folder() -> Path:
    """For downloaded programs, which every home shares. PostgreSQL's user cannot enter root's."""
    if chosen := os.environ.get("RENSEI_CACHE"):
        return Path(chosen).expanduser().resolve()
    return (
        Path("/var/cache/rensei") if os.geteuid() == 0 else platformdirs.user_cache_path("rensei")
    )


def harness_folder() -> Path:
    return cache_folder() / "harnesses"


def embedder_folder() -> Path:
    chosen = os.environ.get("RENSEI_EMBEDDER")
    return Path(chosen).expanduser().resolve() if chosen else cache_folder() / "embedder"


def write_private(path: Path, text: str) -> None:
    """Readable by its owner alone, never seen half-written, and there after a power cut."""
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    Path(file.name).replace(path)
    sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    folder = os.open(path, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def current(cls) -> Self:
        chosen = os.environ.get("RENSEI_HOME") or platformdirs.user_data_path("rensei")
        return cls(Path(chosen).expanduser().resolve())

    @property
    def secrets(self) -> Path:
        return self.path / "secrets.json"

    @property
    def rotation(self) -> Path:
        """The old encryption key and the new, for as long as one is being changed for the other."""
        return self.path / "rotation.json"

    @property
    def restoring(self) -> Path:
        """There for as long as a restore has not finished."""
        return self.path / "restoring"

    @property
    def restored(self) -> Path:
        """Which backup the home was made from, until its first start puts that on the chains."""
        return self.path / "restored.json"

    @property
    def api_key(self) -> Path:
        """The first owner's key, with which the command line calls the stack."""
        return self.path / "api-key"

    @property
    def mark(self) -> Path:
        """Left by `rensei serve prepare`, with a fingerprint of the encryption key."""
        return self.path / "prepared"

    @property
    def postgres(self) -> Path:
        return self.path / "postgres"

    @property
    def logs(self) -> Path:
        return self.path / "logs"

    @property
    def lock(self) -> Path:
        """Locked for as long as the supervisor lives."""
        return self.path / "stack.lock"

    @property
    def state_file(self) -> Path:
        return self.path / "stack.json"

    def create(self) -> None:
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.logs.mkdir(mode=0o700, exist_ok=True)
            self.lock.touch()
        except OSError as error:
            message = f"Cannot write to {self.path} ({error.strerror}). Set RENSEI_HOME."
            raise Problem("no_home", message) from None

    def require_whole(self) -> None:
        if self.restoring.exists():
            said = f"A restore into {self.path} has not finished."
            raise Problem("restore_unfinished", f"{said} If it was cut short, run it again.")

    def read_secrets(self) -> dict[str, Any]:
        try:
            return json.loads(self.secrets.read_text())
        except (OSError, ValueError):
            message = f"{self.secrets} is missing or damaged, and the data needs it. Restore it."
            raise Problem("no_secrets", message) from None

    def state(self) -> dict[str, Any]:
        """What the last supervisor wrote: its URL, its processes and their settings."""
        try:
            return json.loads(self.state_file.read_text())
        except (OSError, ValueError):
            return {}

    def is_supervised(self) -> bool:
        return is_held(self.lock)

    def is_ready(self) -> bool:
        return self.is_supervised() and bool(self.state().get("ready"))
