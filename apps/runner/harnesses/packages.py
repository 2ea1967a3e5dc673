"""Where each pinned program is installed. We fetch them from their makers, and ship none."""

import platform
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

COMPLETE = ".complete"
ARCHITECTURE = "arm64" if platform.machine() in ("aarch64", "arm64") else "x64"
SYSTEM = f"{sys.platform}-{ARCHITECTURE}"


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    installer: Literal["npm", "pip", "conda"]
    requirement: str
    """As the installer spells it, with `{version}` to fill in."""
    needs: tuple["Package", ...] = ()

    def folder(self, within: Path) -> Path:
        return within / f"{self.name}-{self.version}"

    def is_installed(self, within: Path) -> bool:
        return all((each.folder(within) / COMPLETE).exists() for each in (self, *self.needs))


NODE = Package("node", "24", "conda", "nodejs {version}.*")
