"""The session of an `as_tool(session=...)` agent, which is in the application's own store.

A retry enters the agent again, and the SDK then writes again what an earlier attempt wrote.
"""

from typing import Any

from pydantic_core import to_jsonable_python

from sayso.wire.base import checksum
from sayso.wire.worker_data import SessionMark

_EVERY_ITEM = 2**31 - 1


async def _all_items(session: Any) -> list[Any]:
    return list(to_jsonable_python(await session.get_items(limit=_EVERY_ITEM)))


async def mark_of(session: Any) -> SessionMark:
    items = await _all_items(session)
    return SessionMark(length=len(items), checksum=checksum(items))


class RewoundSession:
    """The session as it was at `mark`. What has been stored since is not stored a second time.

    `has_finished` says that the call has ended before, so all that it writes is stored already.
    """

    def __init__(
        self, session: Any, stored: list[Any], mark: SessionMark, *, has_finished: bool
    ) -> None:
        self._session = session
        self._has_finished = has_finished
        self.session_id = session.session_id
        self.session_settings = session.session_settings
        # After a compaction, nothing tells which items are from before the mark.
        is_intact = checksum(stored[: mark.length]) == mark.checksum
        self._visible = stored[: mark.length] if is_intact else list(stored)
        self._stored_since = stored[mark.length :] if is_intact else list(stored)

    @classmethod
    async def of(cls, session: Any, mark: SessionMark, *, has_finished: bool) -> "RewoundSession":
        return cls(session, await _all_items(session), mark, has_finished=has_finished)

    async def get_items(self, limit: int | None = None) -> list[Any]:
        if limit is None and self.session_settings:
            limit = self.session_settings.limit
        start = 0 if limit is None else max(len(self._visible) - limit, 0)
        return self._visible[start:]

    async def add_items(self, items: list[Any]) -> None:
        new = []
        for item in to_jsonable_python(items):
            self._visible.append(item)
            if item in self._stored_since:
                self._stored_since.remove(item)
            elif not self._has_finished:
                new.append(item)
        if new:
            await self._session.add_items(new)

    async def pop_item(self) -> Any:
        """The SDK takes back only what it has just written, and writes it again at once."""
        if not self._visible:
            return None
        self._stored_since.insert(0, self._visible.pop())
        return self._stored_since[0]

    async def clear_session(self) -> None:
        self._visible.clear()
        await self._session.clear_session()
