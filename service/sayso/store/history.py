"""A session's items, and the open groups that every write keeps up to date."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import msgspec

from sayso.errors import ApiError, not_found
from sayso.store.db import Row, Tx
from sayso.wire.base import Object, SessionId
from sayso.wire.groups import Group, advance

SELECT_SESSION = """
SELECT *, length = 0 AND NOT EXISTS (SELECT FROM runs WHERE session_id = sessions.id) AS unused
FROM sessions WHERE id = $1
"""


def may_see(tx: Tx, row: Row) -> bool:
    """A session with no history and no run belongs to nobody."""
    return tx.caller.agents is None or row["unused"] or bool(set(tx.caller.agents) & set(row["agents"]))


async def _note_user(tx: Tx, row: Row, agent: str | None) -> None:
    agents, opened_for = row["agents"], row["opened_for"]
    if row["unused"]:
        agents, opened_for = [agent] if agent else tx.caller.agents or [], tx.caller.agents
    elif agent and opened_for is not None and agent not in opened_for:
        if row["length"]:
            raise ApiError(
                "session_busy",
                f"Session {row['id']!r} holds history from a key that may not run {agent!r}. "
                "Use another session id, or have an admin erase this one.",
            )
        agents, opened_for = [agent], tx.caller.agents
    elif agent and agent not in agents:
        agents = [*agents, agent]
    if (agents, opened_for) != (row["agents"], row["opened_for"]):
        await tx.db.execute(
            "UPDATE sessions SET agents = $2, opened_for = $3 WHERE id = $1", row["id"], agents, opened_for
        )


def groups_of(tx: Tx, row: Row) -> list[Group]:
    return msgspec.convert(tx.vault.unpack(row["groups"], "sessions.groups", row["id"]) or [], list[Group])


def item_of(tx: Tx, session_id: str, position: int, stored: bytes) -> Object:
    item: Object = tx.vault.unpack(stored, "items.item", session_id, position)
    return item


@dataclass
class History:
    """A locked session."""

    tx: Tx
    id: str
    version: int
    length: int
    next_position: int
    groups: list[Group]

    @classmethod
    async def lock(cls, tx: Tx, id: str, agent: str | None = None, *, create: bool = True) -> Self:
        """`agent` is one that is about to use the session."""
        exists = await tx.db.fetchval("SELECT true FROM sessions WHERE id = $1 FOR UPDATE", id)
        if not exists and create:
            try:
                msgspec.convert(id, SessionId)
            except msgspec.ValidationError:
                raise ApiError(
                    "invalid_request",
                    "A session id has at most 200 characters, with no control character or outer space.",
                ) from None
            await tx.db.execute(
                "INSERT INTO sessions (id, agents) VALUES ($1, '{}') ON CONFLICT (id) DO UPDATE SET id = excluded.id",
                id,
            )
        row = await tx.db.fetchrow(SELECT_SESSION, id)
        if row is None or not may_see(tx, row):
            raise not_found("session", id)
        await _note_user(tx, row, agent)
        return cls(tx, id, row["version"], row["length"], row["next_position"], groups_of(tx, row))

    async def _save(self) -> None:
        self.version += 1
        await self.tx.db.execute(
            """UPDATE sessions SET version = $2, length = $3, next_position = $4, groups = $5, updated_at = now()
               WHERE id = $1""",
            *(self.id, self.version, self.length, self.next_position),
            self.tx.vault.pack(self.groups or None, "sessions.groups", self.id),
        )

    async def append(self, items: Sequence[Object]) -> None:
        if not items:
            return
        positions = range(self.next_position, self.next_position + len(items))
        for index, (position, item) in enumerate(zip(positions, items, strict=True)):
            if not advance(self.groups, item, position):
                call_id = item.get("call_id") or item.get("approval_request_id")
                raise ApiError(
                    "unpaired_item",
                    f"Item {index} ({item['type']}) answers {call_id!r}, but no call with that id is open.",
                )
        await self.tx.db.execute(
            "INSERT INTO items (session_id, position, item) SELECT $1, * FROM unnest($2::int[], $3::bytea[])",
            *(self.id, list(positions)),
            [self.tx.vault.pack(item, "items.item", self.id, at) for at, item in zip(positions, items, strict=True)],
        )
        self.length += len(items)
        self.next_position = positions.stop
        await self._save()

    async def clear(self) -> None:
        await self.tx.db.execute("DELETE FROM items WHERE session_id = $1", self.id)
        self.length, self.next_position, self.groups = 0, 0, []
        await self._save()

    async def read(self) -> dict[int, Object]:
        """The whole history by position."""
        rows = await self.tx.db.fetch("SELECT * FROM items WHERE session_id = $1 ORDER BY position", self.id)
        return {row["position"]: item_of(self.tx, self.id, row["position"], row["item"]) for row in rows}

    async def remove(self, items: dict[int, Object], positions: Sequence[int]) -> None:
        """`items` is the whole history: taking an output away opens its call again, however far back that is."""
        await self.tx.db.execute("DELETE FROM items WHERE session_id = $1 AND position = ANY ($2)", self.id, positions)
        for position in positions:
            del items[position]
        self.length, self.groups = len(items), []
        for position, item in items.items():
            advance(self.groups, item, position)
        await self._save()
