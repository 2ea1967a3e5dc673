"""Whose rows the code now running may see. The database enforces it; see `isolation`."""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any
from uuid import UUID

APP_DATABASE = "default"
OWNER_DATABASE = "owner"

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Scope:
    org_id: UUID | None = None
    database: str = APP_DATABASE


_NOBODY = _Scope()
_scope: ContextVar[_Scope] = ContextVar("tenant_scope", default=_NOBODY)


@contextmanager
def _entered(scope: _Scope) -> Iterator[None]:
    token = _scope.set(scope)
    try:
        yield
    finally:
        _scope.reset(token)


def tenant(org_id: UUID | str) -> AbstractContextManager[None]:
    """See and write one org's rows, and no other's."""
    return _entered(_Scope(UUID(str(org_id))))


def across_orgs(reason: str) -> AbstractContextManager[None]:
    """See every org, through the owner role. For operators, credential lookup and reconcilers."""
    logger.debug("Across orgs: %s", reason)
    return _entered(replace(_scope.get(), database=OWNER_DATABASE))


def current_org_id() -> UUID | None:
    return _scope.get().org_id


def require_org_id() -> UUID:
    if (org_id := current_org_id()) is None:
        raise RuntimeError("This must run inside `with tenant(org_id)`.")
    return org_id


def current_database() -> str:
    return _scope.get().database


class TenantRouter:
    """Send each query to the role that the current scope calls for."""

    def db_for_read(self, model: Any, **hints: Any) -> str:
        return current_database()

    db_for_write = db_for_read

    def allow_relation(self, first: Any, second: Any, **hints: Any) -> bool:
        return True

    def allow_migrate(self, db: str, app_label: str, **hints: Any) -> bool:
        return db == OWNER_DATABASE
