"""A request that is sent again gets its first result.

A reply can hold a new secret, so it is encrypted under the caller's own key, which is not stored.
"""

import hashlib
import json
import os
from typing import Any

from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from msgspec import Struct

from sayso.errors import ApiError
from sayso.store.core.parts.events import InsertReply
from sayso.store.core.save import Save
from sayso.store.db.connection import Db, Repeatable
from sayso.store.db.statement import Statement
from sayso.wire.base import encode

KEEP_HOURS = 24
_NONCE_BYTES = 12

_FIND = Statement("first reply", "SELECT request, reply FROM replies WHERE id = :id")
_ERASE = Statement(
    "erase replies",
    "UPDATE replies SET reply = NULL, request = '', subject = NULL WHERE subject = :subject",
)
_FORGET = Statement(
    "forget old replies",
    """DELETE FROM replies WHERE id = ANY (ARRAY (
           SELECT id FROM replies WHERE created_at < now() - make_interval(hours => :hours)
           ORDER BY created_at LIMIT 10000 FOR UPDATE SKIP LOCKED))""",
)


class _Row(Struct):
    request: bytes
    reply: bytes | None


def _derive(purpose: str, request: Repeatable) -> bytes:
    return hashlib.sha256(encode([purpose, request.secret, request.key])).digest()


def keep(save: Save, request: Repeatable, reply: Any) -> None:
    """The reply is saved with the change. If one is there already, neither is saved."""
    nonce = os.urandom(_NONCE_BYTES)
    sealed = AESGCM(_derive("reply cipher", request)).encrypt(nonce, encode(reply), None)
    about = getattr(reply, "run", reply)
    save.add(
        InsertReply(
            reply_id=_derive("reply id", request),
            request_digest=request.digest,
            subject=request.subject or getattr(about, "id", None),
            reply=nonce + sealed,
        )
    )


async def first_reply(db: Db) -> Any:
    """The reply as JSON values, or None if this request has not been carried out before."""
    if (request := db.repeatable) is None:
        return None
    if (first := await db.row(_Row, _FIND, id=_derive("reply id", request))) is None:
        return None
    if first.reply is None:
        raise ApiError(
            "run_ended",
            "This request was carried out before, and its result has been erased. "
            "Do not send it again.",
        )
    if first.request != request.digest:
        raise ApiError(
            "idempotency_mismatch",
            "This Idempotency-Key was used for a different request. "
            "Make a new one for each request.",
        )
    nonce = first.reply[:_NONCE_BYTES]
    sealed = first.reply[_NONCE_BYTES:]
    return json.loads(AESGCM(_derive("reply cipher", request)).decrypt(nonce, sealed, None))


async def erase_about(db: Db, subject: str) -> None:
    await db.execute(_ERASE, subject=subject)


async def forget_old(db: Db) -> None:
    await db.execute(_FORGET, hours=KEEP_HOURS)
