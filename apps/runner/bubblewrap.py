"""Turning a list of mounts into a bubblewrap command line, and finding out whether one can run."""

import subprocess
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

_WALLS = ["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
_AS_NOBODY = ["--unshare-user", "--uid", "65534", "--gid", "65534"]
_SYSTEM = ["usr", "bin", "sbin", "lib", "lib32", "lib64", "libx32", "nix/store"]
# Never all of /etc: under root, the sandbox could read /etc/shadow and the host's keys.
_SYSTEM_SETTINGS = [
    "alternatives",
    "ca-certificates",
    "debian_version",
    "fonts",
    "group",
    "hosts",
    "java*",
    "ld.so.*",
    "localtime",
    "maven/m2.conf",
    "mime.types",
    "nsswitch.conf",
    "os-release",
    "passwd",
    "php",
    "pki/ca-trust",
    "pki/tls/certs",
    "protocols",
    "python3*",
    "services",
    "ssl/cert.pem",
    "ssl/certs",
    "ssl/openssl.cnf",
]
_PROBE_TIMEOUT_SECONDS = 10


@dataclass(frozen=True)
class Mount:
    """Read-only, unless it is one of the kinds below."""

    source: Path
    target: Path

    def arguments(self) -> list[str]:
        return ["--ro-bind-try", str(self.source), str(self.target)]


class Writable(Mount):
    def arguments(self) -> list[str]:
        return ["--bind", str(self.source), str(self.target)]


class Hidden(Mount):
    def arguments(self) -> list[str]:
        return ["--tmpfs", str(self.target)]


@dataclass(frozen=True)
class Layered(Mount):
    """Looks writable, but the changes land in `layer` and the source is never touched."""

    layer: Path

    def arguments(self) -> list[str]:
        changes, scratch = self.layer / "changes", self.layer / "scratch"
        changes.mkdir(parents=True, exist_ok=True)
        scratch.mkdir(exist_ok=True)
        paths = map(str, (changes, scratch, self.target))
        return ["--overlay-src", str(self.source), "--overlay", *paths]


class Watched(Mount):
    """Read-only here, while agents in other sandboxes write it."""


class Glimpsed(Layered):
    """A layer that another sandbox has mounted. It shows, and what is changed here is dropped."""

    def arguments(self) -> list[str]:
        (changes := self.layer / "changes").mkdir(parents=True, exist_ok=True)
        below = ["--overlay-src", str(self.source), "--overlay-src", str(changes)]
        return [*below, "--tmp-overlay", str(self.target)]


def command_line(bwrap: str, mounts: Iterable[Mount], *, as_nobody: bool = False) -> list[str]:
    arguments = [bwrap, *_WALLS, *_system(), "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
    arguments += _AS_NOBODY if as_nobody else []
    placed: list[Mount] = []
    for mount in sorted(mounts, key=lambda mount: len(mount.target.parts)):
        if not _crosses_a_planted_link(mount, placed):
            arguments += mount.arguments()
            placed.append(mount)
    return [*arguments, "--"]


def _system() -> Iterator[str]:
    for path in (Path("/", name) for name in _SYSTEM):
        if path.is_symlink():
            yield from ("--symlink", str(path.readlink()), str(path))
        else:
            yield from Mount(path, path).arguments()
    for pattern in _SYSTEM_SETTINGS:
        for path in Path("/etc").glob(pattern):
            yield from Mount(path, path).arguments()


def _crosses_a_planted_link(mount: Mount, placed: list[Mount]) -> bool:
    """bubblewrap follows links as it makes a mount point, and an agent may have left one."""
    around = [outer for outer in placed if mount.target.is_relative_to(outer.target)]
    if not around:
        return False
    outer = around[-1]
    if isinstance(outer, Layered):
        path = outer.layer / "changes"
    elif isinstance(outer, Writable | Watched):
        path = outer.source
    else:
        return False
    for part in mount.target.relative_to(outer.target).parts:
        path /= part
        if path.is_symlink():
            return True
    return False


def probe(bwrap: str, mounts: Iterable[Mount] = ()) -> str | None:
    """Start an empty sandbox. Returns what went wrong, or None if nothing did."""
    try:
        result = subprocess.run(
            [*command_line(bwrap, mounts), "/bin/sh", "-c", ":"],
            capture_output=True,
            text=True,
            timeout=_PROBE_TIMEOUT_SECONDS,
            env={},
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    return (result.stderr.strip() or "it failed silently") if result.returncode else None
