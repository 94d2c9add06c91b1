"""Storing each large value once, reading it back, and deleting it with its last use."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import msgspec

from sayso.errors import ApiError
from sayso.store.content.vault import PACKED, ReadingVault, Vault
from sayso.store.db.connection import Db
from sayso.store.db.statement import Statement
from sayso.wire.base import encode
from sayso.wire.large_values import Packer, references

T = TypeVar("T")

# Keeps a value from being deleted between the look at it and the record of its new use.
_LOCK = Statement(
    "lock an owner's large values",
    "SELECT pg_advisory_xact_lock(hashtext('sayso.values'), hashtext(:owner))",
)
_STORED = Statement("stored large values", "SELECT id FROM large_values WHERE id = ANY (:ids)")
_INSERT = Statement(
    "save large values",
    """WITH new_values AS (
           INSERT INTO large_values (id, owner, refers_to, content)
           SELECT id, :owner, string_to_array(refers_to, ' '), content
           FROM unnest(:ids::text[], :refers_to::text[], :contents::bytea[])
           AS new (id, refers_to, content))
       INSERT INTO large_value_uses (owner, run_id, position, ids)
       SELECT :owner, run_id, position, ids
       FROM json_to_recordset(:uses) AS new (run_id text, position int, ids text[])""",
)
_RELEASE = Statement(
    "release large values",
    """DELETE FROM large_value_uses WHERE owner = :owner
       AND (run_id = :run_id OR position = ANY (:positions) OR (:cleared AND run_id IS NULL))""",
)
_REACHED = """
WITH RECURSIVE reached (id) AS (
    {start} UNION
    SELECT unnest((SELECT refers_to FROM large_values v WHERE v.id = reached.id)) FROM reached)"""
_DELETE_UNUSED = Statement(
    "delete unused large values",
    _REACHED.format(start="SELECT unnest(ids) FROM large_value_uses WHERE owner = :owner")
    + " DELETE FROM large_values WHERE owner = :owner AND id NOT IN (SELECT id FROM reached)",
)
_READ = Statement(
    "read large values",
    _REACHED.format(start="SELECT unnest(:ids::text[])")
    + " SELECT id, content FROM large_values WHERE id = ANY (ARRAY(SELECT id FROM reached))",
)


@dataclass(kw_only=True)
class LargeValues:
    """What one save sets aside, and which earlier uses it ends."""

    vault: Vault
    run_id: str | None
    session_id: str | None
    erases_run: bool = False
    clears_history: bool = False
    removed_positions: list[int] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._owner = f"session {self.session_id}" if self.session_id else f"run {self.run_id}"
        self._packer = Packer(salt=self._owner, group_conversations=self.session_id is not None)
        # By the position of the history item. None is the run.
        self._uses: dict[int | None, set[str]] = {}

    def seal(self, value: Any, *place: object, position: int | None = None) -> bytes | None:
        """As `Vault.pack`, with the large values set aside. `position` is a history item's."""
        if value is None:
            return None
        packed = self._packer.pack(msgspec.to_builtins(value))
        if used := self._packer.values and references(packed):
            self._uses.setdefault(position, set()).update(used)
        return self.vault.seal((PACKED if used else b"") + encode(packed), *place)

    @property
    def _releases(self) -> bool:
        return self.erases_run or self.clears_history or bool(self.removed_positions)

    @property
    def need_writing(self) -> bool:
        return self._releases or bool(self._uses)

    async def write(self, db: Db) -> None:
        """In the transaction that saves the rows."""
        await db.execute(_LOCK, owner=self._owner)
        if self._releases:
            await db.execute(
                _RELEASE,
                owner=self._owner,
                run_id=self.run_id if self.erases_run else None,
                positions=self.removed_positions,
                cleared=self.clears_history,
            )
        if self._uses:
            await self._insert(db)
        if self._releases:
            await db.execute(_DELETE_UNUSED, owner=self._owner)

    async def _insert(self, db: Db) -> None:
        values = self._packer.values
        stored = set(await db.values(_STORED, ids=list(values)))
        new = {value_id: value for value_id, value in values.items() if value_id not in stored}
        contents = await asyncio.to_thread(
            lambda: [self.vault.pack(new[each], "large_values.content", each) for each in new]
        )
        uses = [
            {"run_id": self.run_id if position is None else None, "position": position, "ids": ids}
            for position, ids in self._uses.items()
        ]
        await db.execute(
            _INSERT,
            owner=self._owner,
            ids=list(new),
            refers_to=[
                "" if isinstance(value, str) else " ".join(references(value))
                for value in new.values()
            ],
            contents=contents,
            uses=msgspec.json.encode(uses).decode(),
        )


async def opened(db: Db, read: Callable[[ReadingVault], T]) -> T:
    """What `read` makes of rows that may refer to large values. If some do, it is called twice."""
    vault = db.vault.for_reading()
    result = read(vault)
    if not vault.wanted:
        return result
    records = await db.records(_READ, ids=list(vault.wanted))

    def read_again() -> T:
        vault.wanted.clear()
        while records:
            value_id, content = records.pop()
            vault.values[value_id] = vault.unpack(content, "large_values.content", value_id)
        return read(vault)

    result = await asyncio.to_thread(read_again)
    if vault.wanted:
        raise ApiError("unavailable", "This content was being erased or replaced. Ask again.")
    return result
