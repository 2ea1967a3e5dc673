"""What logs, metrics and traces are told. Unlike an event, it is not stored and may be lost."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from types import MappingProxyType
from typing import Any, TypeVar
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from apps.core.tenancy import current_database

T = TypeVar("T")

logger = logging.getLogger(__name__)

_watchers: dict[type, list[Callable[[Any], None]]] = defaultdict(list)
_ids: ContextVar[Mapping[str, UUID]] = ContextVar("concerning", default=MappingProxyType({}))


@dataclass(frozen=True)
class Timing:
    began: datetime
    ended: datetime = field(default_factory=timezone.now)

    @property
    def seconds(self) -> float:
        return max((self.ended - self.began).total_seconds(), 0)


def watch(kind: type[T]) -> Callable[[Callable[[T], None]], Callable[[T], None]]:
    """Subscribe a watcher. It runs in the process that saw the thing, and must be quick."""

    def subscribe(watcher: Callable[[T], None]) -> Callable[[T], None]:
        _watchers[kind].append(watcher)
        return watcher

    return subscribe


def tell(fact: object) -> None:
    """Show it to its watchers, once the open unit of work, if any, has committed."""
    if type(fact) in _watchers:
        transaction.on_commit(partial(_show, fact), using=current_database())


def _show(fact: object) -> None:
    for watcher in _watchers[type(fact)]:
        try:
            watcher(fact)
        except Exception:  # The work is done, and its caller must hear so.
            logger.exception("%s could not note a %s", watcher.__module__, type(fact).__name__)


@contextmanager
def concerning(**ids: UUID) -> Iterator[None]:
    """Give these ids to each line that is logged inside, and to an error that gets out."""
    token = _ids.set({**_ids.get(), **ids})
    try:
        yield
    except Exception as error:
        vars(error).setdefault("concerning", _ids.get())
        raise
    finally:
        _ids.reset(token)


def concerned_ids(error: BaseException | None = None) -> dict[str, UUID]:
    return {**_ids.get(), **getattr(error, "concerning", {})}
