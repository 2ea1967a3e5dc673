"""The unit of work: a change, its audit entries and its events commit together."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from django.db import transaction

from apps.core.actors import SYSTEM, Actor
from apps.core.errors import Refusal
from apps.core.tenancy import current_database, current_org_id

P = ParamSpec("P")
T = TypeVar("T")

refusal_listeners: list[Callable[[Actor, str, Refusal], None]] = []


@dataclass
class _Unit:
    database: str
    deferred: list[tuple[Callable[[list[Any]], None], Any]] = field(default_factory=list)

    def flush(self) -> None:
        batches = defaultdict(list)
        for write, item in self.deferred:
            batches[write].append(item)
        for write, items in batches.items():
            write(items)


_current: ContextVar[_Unit | None] = ContextVar("unit_of_work", default=None)


def _open_unit() -> _Unit | None:
    current = _current.get()
    return current if current and current.database == current_database() else None


@contextmanager
def unit() -> Iterator[None]:
    """Open a unit of work, or a savepoint in the one that is open."""
    outer = _open_unit()
    current = outer or _Unit(current_database())
    kept = len(current.deferred)
    token = _current.set(current)
    try:
        with transaction.atomic(using=current.database):
            yield
            if outer is None:
                current.flush()
    except BaseException:
        del current.deferred[kept:]
        raise
    finally:
        _current.reset(token)


def before_commit(write: Callable[[list[T]], None], item: T) -> None:
    """Hand `item` to `write`, with its fellows, as the last act of the outermost unit."""
    if (current := _open_unit()) is None:
        raise RuntimeError("This must run inside a unit of work.")
    current.deferred.append((write, item))


def record_refusal(actor: Actor, attempted: str, refusal: Refusal) -> None:
    """Put a refusal on the chain, once, and only after whatever it stopped has rolled back."""
    if refusal.recorded or _current.get() is not None or current_org_id() is None:
        return
    refusal.recorded = True
    with unit():
        for listener in refusal_listeners:
            listener(actor, attempted, refusal)


def records_refusals(service: Callable[P, T]) -> Callable[P, T]:
    """For a service that opens its own units, because it calls git or the network between."""

    @wraps(service)
    def recording(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return service(*args, **kwargs)
        except Refusal as refusal:
            actor: Any = kwargs.get("actor", SYSTEM)
            record_refusal(actor, service.__name__, refusal)
            raise

    return recording


def unit_of_work(service: Callable[P, T]) -> Callable[P, T]:
    """Run a service in one unit. Its `actor` answers for any refusal."""
    return records_refusals(unit()(service))
