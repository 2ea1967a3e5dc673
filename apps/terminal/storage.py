"""A recording's parts, as files in `STORAGES["recordings"]`. Each line of one is a moment."""

import json
import logging
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

from django.core.files.base import ContentFile
from django.core.files.storage import Storage, storages

from apps.core.errors import Unavailable
from apps.runner.protocol import Moment
from apps.terminal.models import Recording

_READERS = 8

logger = logging.getLogger(__name__)


@contextmanager
def _storage() -> Iterator[Storage]:
    try:
        yield storages["recordings"]
    except Exception as error:  # Each backend has errors of its own, with no common base.
        logger.warning("The storage of recordings failed: %r", error)
        message = "The storage of recordings failed. Try again, or have an operator read the logs."
        raise Unavailable(message, code="storage_failed") from error


def _name(recording: Recording, number: int) -> str:
    return f"{recording.org_id}/{recording.session_id}.{number:06}.jsonl"


def as_lines(values: Iterable[object]) -> bytes:
    return "".join(f"{json.dumps(value)}\n" for value in values).encode()


def write_part(recording: Recording, number: int, content: bytes) -> None:
    with _storage() as storage:
        storage.save(_name(recording, number), ContentFile(content))


def _read_part(recording: Recording, number: int) -> list[Moment]:
    with _storage() as storage, storage.open(_name(recording, number)) as file:
        return [json.loads(line) for line in file.read().splitlines()]


def read_moments(recording: Recording) -> list[Moment]:
    """In order of time. Input and output are held back apart, so the parts are not."""
    with ThreadPoolExecutor(_READERS) as readers:
        parts = readers.map(partial(_read_part, recording), range(1, recording.parts + 1))
        return sorted((moment for part in parts for moment in part), key=lambda each: each[0])


def delete_parts(recording: Recording) -> None:
    """And one more, which may have been written and never counted."""
    with _storage() as storage:
        for number in range(1, recording.parts + 2):
            storage.delete(_name(recording, number))
