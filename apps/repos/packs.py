"""What a runner on another machine lacks of a mirror: a line of JSON, and then a git pack."""

import json
import re
import shutil
import tempfile
from typing import IO

from apps.core.errors import Invalid
from apps.repos.git import git, streamed
from apps.repos.mirror import Mirror
from apps.runner.protocol import MAX_KNOWN_COMMITS, Wants

_COMMIT = re.compile("[0-9a-f]{40}")


def write_pack(mirror: Mirror, wants: Wants, into: IO[bytes]) -> None:
    named = [*wants.commits, *wants.known]
    if len(named) > 2 * MAX_KNOWN_COMMITS or not all(map(_COMMIT.fullmatch, named)):
        raise Invalid("invalid", "Name a few commits, each by its whole id.")
    with _lines(named) as asked:
        answers = git(mirror.path, "cat-file", "--batch-check", stdin=asked).splitlines()
    here = {line.split()[0] for line in answers if line.split()[1] == "commit"}
    if missing := set(wants.commits) - here:
        raise Invalid("no_commit", f"The repository has no commit {min(missing)[:12]}.")
    listed = git(mirror.path, "for-each-ref", "--format=%(refname) %(objectname)", "refs/tags")
    tags = dict(line.rsplit(" ", 1) for line in listed.split("\n") if line)
    shallow = mirror.path / "shallow"
    history = {"tags": tags, "shallow": shallow.read_text().split() if shallow.exists() else []}
    into.write(f"{json.dumps(history)}\n".encode())
    revisions = [*wants.commits, *tags.values(), *(f"^{c}" for c in wants.known if c in here)]
    packing = ["pack-objects", "--quiet", "--revs", "--delta-base-offset", "--stdout"]
    with _lines(revisions) as asked, streamed(mirror.path, *packing, stdin=asked) as pack:
        shutil.copyfileobj(pack, into)


def _lines(lines: list[str]) -> IO[bytes]:
    file = tempfile.TemporaryFile()  # noqa: SIM115 (the caller closes it)
    file.write("".join(f"{line}\n" for line in lines).encode())
    file.seek(0)
    return file
