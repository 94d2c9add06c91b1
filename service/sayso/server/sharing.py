"""Letting many watchers that wake together ask the database once."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from typing import Any, TypeVar

K = TypeVar("K")
T = TypeVar("T")

_GATHER_SECONDS = 0.01


class Sharing:
    """Nobody joins work that has begun, so an answer is never older than its question."""

    def __init__(self) -> None:
        self._gathering: dict[Hashable, tuple[set[Any], asyncio.Task[Any]]] = {}

    async def together(
        self, question: Hashable, member: K, work: Callable[[set[K]], Awaitable[T]]
    ) -> T:
        """`work` is done once for all who ask `question` in a moment, and gets their members."""

        async def gather_then_work(members: set[K]) -> T:
            await asyncio.sleep(_GATHER_SECONDS)
            del self._gathering[question]
            return await work(members)

        if question not in self._gathering:
            members: set[K] = set()
            self._gathering[question] = (members, asyncio.create_task(gather_then_work(members)))
        members, task = self._gathering[question]
        members.add(member)
        result: T = await asyncio.shield(task)
        return result
