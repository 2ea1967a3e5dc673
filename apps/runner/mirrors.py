"""A machine's own copy of the platform's mirror, which stays warm between sessions."""

import fcntl
import json
import re
import subprocess
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path

from apps.runner import git
from apps.runner.layout import Host
from apps.runner.platform import Platform
from apps.runner.protocol import MAX_KNOWN_COMMITS, Job, Toolchain, Wants

_MAX_PACKS = 50
_TAG = re.compile(r"refs/tags(/[^./][^/]*)+")


def as_seen_from(host: Host, job: Job) -> Job:
    """Away from the platform's host, its mirror and the folders that it lends are not there."""
    if not host.mirrors:
        return job
    mirror = Path(host.mirrors) / Path(job.checkout.mirror).name
    toolchain = host.toolchain or Toolchain()
    return replace(
        job,
        checkout=replace(job.checkout, mirror=str(mirror)),
        toolchain=replace(toolchain, registries=[*job.toolchain.registries, *toolchain.registries]),
    )


class WarmMirror:
    def __init__(self, path: Path, platform: Platform) -> None:
        self._path = path
        self._platform = platform
        self._kept = path / "refs/kept"

    def fetch(self, commits: Iterable[str]) -> None:
        self._kept.mkdir(parents=True, exist_ok=True)
        with (self._path / "fetch.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if lacking := sorted({c for c in commits if c and not (self._kept / c).exists()}):
                self._fetch(lacking)

    def _fetch(self, commits: list[str]) -> None:
        known = sorted(self._kept.iterdir(), key=lambda ref: ref.stat().st_mtime, reverse=True)
        if not known:
            self._git("init", "--quiet", "--bare", "--template=")
        wants = Wants(commits, [ref.name for ref in known[:MAX_KNOWN_COMMITS]])
        download = self._path / "download"
        self._platform.download("objects", asdict(wants), download)
        with download.open("rb", buffering=0) as file:  # Git reads on from where we stop.
            history = json.loads(file.readline())
            self._git("index-pack", "--stdin", stdin=file.fileno())
        download.unlink()
        if history["shallow"]:
            self._write("shallow", "\n".join(history["shallow"]))
        for name, target in history["tags"].items():
            if _TAG.fullmatch(name):
                self._write(name, target)
        for commit in commits:
            self._write(f"refs/kept/{commit}", commit)
        if len(list(self._path.glob("objects/pack/*.pack"))) > _MAX_PACKS:
            self._git("repack", "--quiet", "-a", "-d", "-n", "--no-write-bitmap-index")

    def _write(self, name: str, text: str) -> None:
        (self._path / name).parent.mkdir(parents=True, exist_ok=True)
        (self._path / "draft").write_text(f"{text}\n")
        (self._path / "draft").replace(self._path / name)

    def _git(self, *arguments: str, stdin: int = subprocess.DEVNULL) -> None:
        done = subprocess.run(
            [git.EXECUTABLE, "--git-dir", str(self._path), *arguments],
            env=git.ISOLATED,
            stdin=stdin,
            capture_output=True,
            text=True,
            errors="replace",
        )
        if done.returncode:
            raise OSError(f"git could not update the mirror: {done.stderr.strip()}")
