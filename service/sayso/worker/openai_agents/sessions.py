"""SDK `Session`s on the service's history."""

import copy
from collections.abc import Awaitable, Callable
from typing import Any, NoReturn
from weakref import WeakKeyDictionary

from agents import RunContextWrapper, SessionSettings
from agents.models.fake_id import FAKE_RESPONSES_ID
from pydantic_core import to_jsonable_python

from sayso.client.session_routes import SessionRoutes
from sayso.errors import ApiError, SaysoError
from sayso.wire.base import Object
from sayso.wire.sessions import Items, NewItems, Session

Wrapper = RunContextWrapper[Any] | None

# The session that each of the application's own runs wrote to, for `submit`.
used_by: WeakKeyDictionary[RunContextWrapper[Any], SessionRoutes] = WeakKeyDictionary()


class SaysoSession:
    """History in the service, for a plain `Runner`.

    Writes raise `SessionBusy` while a Sayso run is open.
    """

    def __init__(self, routes: SessionRoutes, settings: SessionSettings | None = None) -> None:
        self._routes = routes
        self._send = routes.send
        self.session_id = routes.session_id
        self.session_settings = settings

    async def get_items(self, limit: int | None = None, *, wrapper: Wrapper = None) -> list[Any]:
        if wrapper is not None:
            used_by[wrapper] = self._routes
        if limit is None and self.session_settings:
            limit = self.session_settings.limit
        limit = limit and min(max(limit, 0), 2**31 - 1)
        found = await self._send("GET", "/items", Items, limit=limit)
        if found.is_partly_undone and wrapper is not None:
            # A runner reads before it writes, and would send a hosted approval without its call.
            await self._send("POST", "/items", Session, NewItems([], new_turn=True))
            found = await self._send("GET", "/items", Items, limit=limit)
        return found.items

    async def add_items(self, items: list[Any], *, wrapper: Wrapper = None) -> None:
        if wrapper is not None:
            used_by[wrapper] = self._routes
        if items:
            # A runner's new turn must not land between a call and its output, even before that run
            # is submitted.
            new_turn = items[0].get("role") == "user"
            await self._send("POST", "/items", Session, NewItems(items, new_turn))

    async def pop_item(self, *, wrapper: Wrapper = None) -> Any:
        return next(iter((await self._send("POST", "/items/pop", Items)).items), None)

    async def clear_session(self, *, wrapper: Wrapper = None) -> None:
        await self._send("DELETE", "/items", Session)

    # OpenAIResponsesCompactionSession looks for these two before it falls back to clearing and
    # refilling.
    async def _atomic_replace_items(self, *_: object) -> NoReturn:
        raise SaysoError(
            "OpenAIResponsesCompactionSession cannot compact a Sayso session: "
            "it would overwrite what other processes "
            "wrote meanwhile. Use sayso.register(agent, compaction=Compaction()) or "
            "sayso.compact(agent, session_id)."
        )

    _get_compaction_snapshot = _atomic_replace_items


async def import_history(routes: SessionRoutes, source: Any) -> Session:
    """Append what the source has beyond this history. One of the two must begin with the other."""
    theirs = to_jsonable_python(await source.get_items(limit=2**31 - 1))
    while True:
        ours = await routes.send("GET", "/items", Items)
        shared = min(len(theirs), len(ours.items))
        if theirs[:shared] != ours.items[:shared]:
            raise SaysoError(
                f"Session {routes.session_id!r} already has another history, or has been compacted "
                "since it was imported. Nothing was changed."
            )
        if ours.items and shared == len(theirs):
            return await routes.send("GET", "", Session)
        try:
            return await routes.send(
                "POST", "/items", Session, NewItems(theirs[shared:], version=ours.version)
            )
        except ApiError as error:
            if error.code != "stale_version":
                raise


def _identity(item: Object) -> tuple[str, str] | None:
    """What stays the same in a redacted copy of an item. A plain message has no such thing."""
    id = item.get("call_id") or item.get("id") or item.get("approval_request_id")
    has_own_id = id not in (None, FAKE_RESPONSES_ID) and item.get("role") != "user"
    return (str(item.get("type")), str(id)) if has_own_id else None


class Buffer:
    """A leg's session. What the SDK writes is committed when the leg ends, or not at all."""

    session_settings: SessionSettings | None = None

    def __init__(
        self,
        session_id: str,
        read: Callable[[int | None], Awaitable[list[Any]]],
        *,
        is_first_leg: bool,
    ) -> None:
        self._awaits_input = is_first_leg
        self.session_id = session_id
        self._read = read
        self.items: list[Object] = []
        # The most that the SDK has read of the history from before this leg, for a trace.
        self.prior: list[Object] = []

    async def get_items(self, limit: int | None = None) -> list[Any]:
        if limit is not None and limit <= len(self.items):
            return copy.deepcopy(self.items[len(self.items) - max(limit, 0) :])
        stored = await self._read(limit and limit - len(self.items))
        self.prior = max(self.prior, stored, key=len)
        return copy.deepcopy([*stored, *self.items])

    async def add_items(self, items: list[Any]) -> None:
        if self._awaits_input:
            # The SDK takes for new input whatever a `session_input_callback` has copied or changed.
            stored = set(filter(None, map(_identity, self.prior)))
            items = [item for item in items if _identity(item) not in stored]
        self._awaits_input = False
        self.items += copy.deepcopy(items)

    async def pop_item(self) -> Any:
        """The SDK only takes back what it has just written, before it retries a request."""
        return self.items.pop() if self.items else None

    async def clear_session(self) -> None:
        raise SaysoError(
            "A session cannot be cleared from inside one of its runs. Do it when the run has ended."
        )
