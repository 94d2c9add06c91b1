"""The parts of a body that is too large for one request.

Only the key that sent them can use them.
"""

import asyncio

from sayso.errors import ApiError
from sayso.store.db.connection import Db
from sayso.store.db.statement import Statement
from sayso.wire.base import checksum

_INSERT = Statement(
    "save part of an upload",
    """INSERT INTO uploads (id, part, content) VALUES (:id, :part, :content)
       ON CONFLICT (id, part) DO UPDATE SET content = excluded.content, created_at = now()""",
)
_TAKE = Statement("take an upload", "DELETE FROM uploads WHERE id = :id RETURNING part, content")
_FORGET = Statement(
    "forget old uploads", "DELETE FROM uploads WHERE created_at < now() - interval '1 hour'"
)


def _own_id(db: Db, upload_id: str) -> str:
    return checksum([db.caller.name, upload_id])


async def add_part(db: Db, upload_id: str, part: int, content: bytes) -> None:
    own_id = _own_id(db, upload_id)
    sealed = await asyncio.to_thread(db.vault.seal, content, "uploads.content", own_id, part)
    await db.execute(_INSERT, id=own_id, part=part, content=sealed)


async def take(db: Db, upload_id: str, parts: int) -> bytes:
    """The whole body. Its parts are deleted, so that no copy outlives the request."""
    own_id = _own_id(db, upload_id)
    stored = dict(map(tuple, await db.records(_TAKE, id=own_id)))
    if len(stored) != parts or sorted(stored) != list(range(parts)):
        raise ApiError(
            "upload_missing", "The upload is incomplete or was used. Send its parts again."
        )

    def join() -> bytes:
        return b"".join(
            db.vault.open(stored.pop(part), "uploads.content", own_id, part)
            for part in range(parts)
        )

    return await asyncio.to_thread(join)


async def forget_old(db: Db) -> None:
    await db.execute(_FORGET)
