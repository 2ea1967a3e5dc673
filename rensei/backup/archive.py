"""The file: a ZIP archive, whose manifest has the digest of every other member."""

import hashlib
import json
import os
import re
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from pydantic import BaseModel

from apps.core.errors import Invalid
from apps.core.text import one_line
from rensei.home import sync_folder

FORMAT = 1
MANIFEST = "manifest.json"
KEYS = "keys.json"
API_KEY = "api-key"
FOLDERS = ("recordings", "coordinators")
"""Of the home. Their files are members, under the same names."""
_KIND = "rensei-backup"
_NAME = r"(?!\.\.?(?:/|$))[^/\\\0]{1,255}"
_MEMBER = re.compile(
    rf"{re.escape(KEYS)}|{API_KEY}|database/{_NAME}|mirrors/{_NAME}/(?:pack|refs|shallow)"
    rf"|(?:{'|'.join(FOLDERS)})(?:/{_NAME})+"
)
_MAX_MANIFEST_BYTES = 2**30
_CHUNK = 2**20


class Database(BaseModel):
    migrations: list[tuple[str, str]]
    tables: dict[str, list[str]]
    """The columns of each, in the order of its member."""
    sequences: dict[str, int]


class Manifest(BaseModel):
    kind: str = _KIND
    format: int = FORMAT
    release: str
    made_at: str
    """The moment that the database is shown at."""
    key_name: str
    """Tells the encryption key from another, and gives nothing of it away."""
    database: Database
    members: dict[str, str] = {}


def chunks_of(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(stream.read, _CHUNK), b"")


class Writer:
    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._digests: dict[str, str] = {}

    def add(self, name: str, chunks: Iterable[bytes | bytearray | memoryview]) -> None:
        digest = hashlib.sha256()
        with self._archive.open(name, "w", force_zip64=True) as member:
            for chunk in chunks:
                digest.update(chunk)
                member.write(chunk)
        self._digests[name] = digest.hexdigest()

    def seal(self, manifest: Manifest) -> None:
        manifest.members = self._digests
        self._archive.writestr(MANIFEST, manifest.model_dump_json())


@contextmanager
def writing(path: Path) -> Iterator[Writer]:
    """The file appears whole or not at all, and only its owner can read it."""
    descriptor, draft = tempfile.mkstemp(".part", f".{path.name[:100]}.", path.parent)
    try:
        with open(descriptor, "wb") as file:
            with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
                yield Writer(archive)
            file.flush()
            os.fsync(descriptor)
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
    sync_folder(path.parent)


class Reader:
    """It exists only for a file that is whole, and that this release can read."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self.manifest = self._read_manifest()
        self._check_members()

    def __contains__(self, name: str) -> bool:
        return name in self.manifest.members

    def names_in(self, folder: str) -> list[str]:
        return [name for name in self.manifest.members if name.startswith(f"{folder}/")]

    def read(self, name: str) -> bytes:
        return self._archive.read(name)

    def chunks(self, name: str) -> Iterator[bytes]:
        with self._archive.open(name) as member:
            yield from chunks_of(member)

    def extract(self, name: str, *, into: Path) -> Path:
        path = into / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.writelines(self.chunks(name))
        return path

    def _read_manifest(self) -> Manifest:
        if MANIFEST not in self._archive.namelist():
            raise ValueError("it has no manifest")
        with self._archive.open(MANIFEST) as member:
            content = json.loads(member.read(_MAX_MANIFEST_BYTES))
        match content:
            case {"kind": kind, "format": int(number), "release": str(release)} if kind == _KIND:
                if number > FORMAT:
                    raise from_a_newer(release)
                return Manifest.model_validate(content)
        raise ValueError("its manifest is not Rensei's")

    def _check_members(self) -> None:
        names, listed = self._archive.namelist(), self.manifest.members
        names.remove(MANIFEST)
        if stray := next((name for name in names if not _MEMBER.fullmatch(name)), None):
            raise ValueError(f"{stray} has no place in a home")
        needed = {KEYS, *listed, *(f"database/{table}" for table in self.manifest.database.tables)}
        if missing := needed.difference(names):
            raise ValueError(f"{min(missing)} is missing")
        if len(names) != len(listed):
            raise ValueError("it holds more than its manifest lists")
        for name in names:
            digest = hashlib.sha256()
            for chunk in self.chunks(name):
                digest.update(chunk)
            if digest.hexdigest() != listed[name]:
                raise ValueError(f"{name} does not match its digest")


def from_a_newer(release: str) -> Invalid:
    said = f"The backup is from a newer Rensei ({one_line(release, 40)}), and nothing was restored."
    return Invalid("newer_backup", f"{said} Upgrade this one first.")


@contextmanager
def reading(file: IO[bytes]) -> Iterator[Reader]:
    try:
        archive = ZipFile(file)
        reader = Reader(archive)
    # zipfile takes a flipped bit for a password, another method, or a place before the start.
    except (BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, OSError) as error:
        raise Invalid(
            "damaged_backup",
            f"The file is damaged, cut short or no backup of Rensei ({one_line(str(error))}). "
            "Nothing was restored. Use another copy.",
        ) from None
    with archive:
        yield reader
