"""The session of an `as_tool(session=...)` agent, which is in the application's own store.

A retry enters the agent again, and the SDK then writes again what an earlier attempt wrote.
"""

from typing import Any

from pydantic_core import to_jsonable_python

from sayso.wire.base import checksum
from sayso.wire.worker_data import SessionMark
from sayso.worker.openai_agents import sdk_private

_EVERY_ITEM = 2**31 - 1


async def _ask(session: Any, method: str, wrapper: Any, *args: Any, **kwargs: Any) -> Any:
    """Some sessions take the run's context, as to find their tenant."""
    wrapper = sdk_private.private("_get_session_wrapper")(session, wrapper)
    call = sdk_private.private("_call_session_method")
    return await call(getattr(session, method), *args, wrapper=wrapper, **kwargs)


async def all_items(session: Any, wrapper: Any) -> list[Any]:
    return list(to_jsonable_python(await _ask(session, "get_items", wrapper, limit=_EVERY_ITEM)))


def mark_of(items: list[Any]) -> SessionMark:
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
        self.session_settings = getattr(session, "session_settings", None)
        # After a compaction, nothing tells which items are from before the mark.
        is_intact = checksum(stored[: mark.length]) == mark.checksum
        self._visible = stored[: mark.length] if is_intact else list(stored)
        self._stored_since = stored[mark.length :] if is_intact else list(stored)

    async def get_items(self, limit: int | None = None, *, wrapper: Any = None) -> list[Any]:
        if limit is None and self.session_settings:
            limit = self.session_settings.limit
        start = 0 if limit is None else max(len(self._visible) - limit, 0)
        return self._visible[start:]

    async def add_items(self, items: list[Any], *, wrapper: Any = None) -> None:
        new = []
        for item in to_jsonable_python(items):
            self._visible.append(item)
            if item in self._stored_since:
                self._stored_since.remove(item)
            elif not self._has_finished:
                new.append(item)
        if new:
            await _ask(self._session, "add_items", wrapper, new)

    async def pop_item(self, *, wrapper: Any = None) -> Any:
        """The SDK takes back only what it has just written, and writes it again at once."""
        if not self._visible:
            return None
        self._stored_since.insert(0, self._visible.pop())
        return self._stored_since[0]

    async def clear_session(self, *, wrapper: Any = None) -> None:
        self._visible.clear()
        await _ask(self._session, "clear_session", wrapper)
