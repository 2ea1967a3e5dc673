"""Encrypting every stored value anew, with the key that is now in the settings."""

from collections import Counter
from typing import Any

from apps.core import crypto, sealed
from apps.core.sealed import SealedColumn


class Resealing:
    """Run it across orgs, in a unit of work. What the new key already opens is left alone."""

    def __init__(self, *, old_key: str) -> None:
        self._old_key = old_key
        self.values = 0
        self.unreadable: Counter[SealedColumn] = Counter()
        """Those that neither key opens. They are left as they are."""

    def run(self) -> None:
        for column in sealed.columns():
            rows = column.model._base_manager
            for pk, stored in rows.select_for_update().values_list("pk", column.field):
                bound_to = pk if column.bound_to is None else column.bound_to
                if (anew := self._anew(stored, column, bound_to)) != stored:
                    rows.filter(pk=pk).update(**{column.field: anew})

    def _anew(self, stored: Any, column: SealedColumn, bound_to: object) -> Any:
        match stored:
            case dict():
                return {name: self._anew(each, column, bound_to) for name, each in stored.items()}
            case list():
                return [self._anew(each, column, bound_to) for each in stored]
            case str() if crypto.is_encrypted(stored):
                if (plain := crypto.opened(stored, self._old_key, bound_to=bound_to)) is not None:
                    self.values += 1
                    return crypto.encrypt(plain, bound_to=bound_to)
                if crypto.opened(stored, crypto.current_key(), bound_to=bound_to) is None:
                    self.unreadable[column] += 1
        return stored
