"""The folders of one work area, and what the pool tells its runner about the host."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from apps.runner.protocol import Toolchain


@dataclass(frozen=True)
class Layout:
    root: Path
    shared_tree: Path | None = None

    @property
    def tree(self) -> Path:
        return self.shared_tree or self.root / "tree"

    @property
    def home(self) -> Path:
        return self.root / "home"

    @property
    def inbox(self) -> Path:
        """Read-only in the sandbox: the brief, its attachments and the door."""
        return self.root / "in"

    @property
    def outbox(self) -> Path:
        """Writable in the sandbox, for the agent's result."""
        return self.root / "out"

    @property
    def delivery(self) -> Path:
        """A git directory that no agent ever sees. Work is committed and bundled from it."""
        return self.root / "delivery"

    @property
    def layers(self) -> Path:
        return self.root / "layers"

    @property
    def draft(self) -> Path:
        """A copy of what set-up made, on its way into the cache."""
        return self.root / "draft"

    @property
    def spool(self) -> Path:
        return self.root / "activity.jsonl"

    @property
    def lock(self) -> Path:
        """Locked for as long as the runner lives. It holds the runner's process id."""
        return self.root / "runner.lock"

    @property
    def log(self) -> Path:
        return self.root / "runner.log"


@dataclass(frozen=True)
class Host:
    work_area: str
    bwrap: str
    """Empty to run with no sandbox."""
    harnesses: str
    """The folder that harness programs are installed in."""
    hidden: list[str]
    """Folders to keep out of the sandbox even if they lie inside a toolchain."""
    programs: str = ""
    """The folder that PostgreSQL and Redis are installed in."""
    setup_cache: str = ""
    """Where set-up's results are kept, on the work area's file system. Empty to keep none."""
    shared_tree: str = ""
    """The tree of the job's `shared_area`."""
    containers: bool = False
    """Commands run in containers beside the runner's, and `bwrap` is not used."""
    mirrors: str = ""
    """Where to keep copies of the platform's mirrors. Empty on the platform's own host."""
    toolchain: Toolchain | None = None
    """With `mirrors`: what this machine lends, in place of what the platform's host would."""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        lent = data.get("toolchain")
        fields: dict[str, Any] = data | {"toolchain": lent and Toolchain(**lent)}
        return cls(**fields)
