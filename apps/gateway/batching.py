"""One reading of the database for all who ask at the same moment."""

import asyncio
from collections.abc import Callable, Collection, Mapping
from typing import Generic, TypeVar

from apps.core.threads import in_thread

T = TypeVar("T")

_QUIET_SECONDS, _MOST_WAITS = 0.001, 5


class Batched(Generic[T]):
    """Nothing is cached: each answer comes from a reading that began after the question."""

    def __init__(self, read: Callable[[Collection[str]], Mapping[str, T]]) -> None:
        self._read = read
        self._turn = asyncio.Lock()
        self._keys: set[str] = set()
        self._reading: asyncio.Task[Mapping[str, T]] | None = None

    async def get(self, key: str) -> T | None:
        self._keys.add(key)
        self._reading = self._reading or asyncio.create_task(self._read_in_turn())
        return (await asyncio.shield(self._reading)).get(key)

    async def _read_in_turn(self) -> Mapping[str, T]:
        async with self._turn:
            await self._let_a_burst_arrive()
            keys, self._keys, self._reading = self._keys, set(), None
            return await in_thread(self._read, keys)

    async def _let_a_burst_arrive(self) -> None:
        """Or its first would be read alone, and all the rest would wait for two readings."""
        for _ in range(_MOST_WAITS):
            asked = len(self._keys)
            await asyncio.sleep(_QUIET_SECONDS)
            if len(self._keys) == asked:
                return
