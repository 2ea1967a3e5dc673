"""Each mirror in a backup: its refs, and one pack of all that they reach.

History goes too, so that a restore needs no forge, and no branch that a forge has since dropped.
"""

import re
from pathlib import Path

from apps.core.errors import Invalid
from apps.repos.git import git, streamed
from rensei.backup.archive import Reader, Writer, chunks_of

_REF = re.compile(r"([0-9a-f]{40}) (refs(?:/[^./\0][^/\0]*)+)")


def save(mirror: Path, archive: Writer) -> None:
    """A mirror only grows, so a pack that is made after the list holds all that is listed."""
    refs = git(mirror, "for-each-ref", "--format=%(objectname) %(refname)")
    archive.add(f"mirrors/{mirror.name}/refs", [refs.encode()])
    with streamed(mirror, "pack-objects", "--all", "--quiet", "--stdout") as pack:
        archive.add(f"mirrors/{mirror.name}/pack", chunks_of(pack))
    if (mirror / "shallow").exists():
        archive.add(f"mirrors/{mirror.name}/shallow", [(mirror / "shallow").read_bytes()])


def load_all(archive: Reader, home: Path) -> None:
    for folder in {name.rpartition("/")[0] for name in archive.names_in("mirrors")}:
        if not (f"{folder}/pack" in archive and f"{folder}/refs" in archive):
            raise Invalid("damaged_backup", f"The backup lacks part of {folder}. Use another copy.")
        _load(archive, folder, home)


def _load(archive: Reader, folder: str, home: Path) -> None:
    mirror = home / folder
    git(home, "init", "--quiet", "--bare", "--template=", folder)
    if f"{folder}/shallow" in archive:
        archive.extract(f"{folder}/shallow", into=home)
    with archive.extract(f"{folder}/pack", into=home).open("rb") as pack:
        (mirror / "pack").unlink()
        git(mirror, "index-pack", "--stdin", stdin=pack)
    for line in filter(None, archive.read(f"{folder}/refs").decode(errors="replace").split("\n")):
        if not (match := _REF.fullmatch(line)):
            raise Invalid("damaged_backup", f"{folder} has a bad ref. Use another copy.")
        ref = mirror / match[2]  # A file each, which is how `Mirror` and work areas look for them.
        ref.parent.mkdir(parents=True, exist_ok=True)
        ref.write_text(f"{match[1]}\n")
