"""The application role's backend: it tells PostgreSQL the org with every statement.

`SET LOCAL` travels in the same message as the statement. It costs no round trip, needs no
open transaction, and cannot stay behind on a pooled connection.
"""

import re
from collections.abc import Callable
from typing import Any

from django.db.backends.postgresql import base

from apps.core.tenancy import current_org_id

_TOUCHES_ROWS = re.compile(r"[\s(]*(SELECT|INSERT|UPDATE|DELETE|WITH)\b", re.IGNORECASE)


def _name_the_org(
    execute: Callable[..., Any], sql: str, params: Any, many: bool, context: dict[str, Any]
) -> Any:
    if not _TOUCHES_ROWS.match(sql):
        return execute(sql, params, many, context)
    org = current_org_id() or ""
    result = execute(f"SET LOCAL rensei.org = '{org}'; {sql}", params, many, context)
    context["cursor"].nextset()
    return result


class DatabaseWrapper(base.DatabaseWrapper):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.execute_wrappers.append(_name_the_org)
