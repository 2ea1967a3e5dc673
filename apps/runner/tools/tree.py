"""The tree's files, as git lists them."""

import os
import subprocess
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress

from apps.codeintel.entities import is_supported
from apps.core.text import storable
from apps.runner.tools.base import content_of, resolved
from apps.runner.tools.platform import ToolError

# Others may be using the index, and none of our calls needs to refresh it.
_GIT = ["git", "--literal-pathspecs", "--no-optional-locks", "-c", "core.quotePath=false"]
_GIT += ["-c", "core.fsmonitor=false"]  # In a shared tree, the configuration is anybody's.
_GIT_SECONDS = 120


def git(*arguments: str) -> bytes:
    try:
        done = subprocess.run(
            [*_GIT, *arguments], stdin=subprocess.DEVNULL, capture_output=True, timeout=_GIT_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise ToolError(f"git took over {_GIT_SECONDS} s. Name a narrower path.") from None
    if done.returncode:
        raise ToolError(done.stderr.decode(errors="replace").strip()[:1000], code="git_failed")
    return done.stdout


def paths_from(*arguments: str) -> list[str]:
    """A name that is not UTF-8 is left out, since no policy could be asked about it."""
    listed = set(os.fsdecode(git(*arguments)).split("\0")[:-1])
    return sorted(path for path in listed if storable(path) == path)


def files_in(folder: str) -> list[str]:
    listed = paths_from("ls-files", "-coz", "--exclude-standard", "--", folder)
    return list(filter(os.path.lexists, listed))


def sources_in(folder: str, *, holding: Collection[str] = ("",)) -> list[str]:
    """The files with entities that have any of these words. They have yet to be screened."""
    words = [word.encode(errors="replace") for word in holding]
    found = contents_of(filter(is_supported, files_in(folder)))
    return [path for path, content in found if any(word in content for word in words)]


def contents_of(paths: Iterable[str]) -> Iterator[tuple[str, bytes]]:
    """Links are passed over: what they lead to is listed, and screened, under its own name."""
    for path in paths:
        with suppress(ToolError, OSError):
            if resolved(path) == path:
                yield path, content_of(path)
