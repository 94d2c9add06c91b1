"""Idempotency: a request that is sent again gets its first result."""

import hashlib
import json
import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from sayso.errors import ApiError
from sayso.store.db import Caller, Store, Tx
from sayso.wire.base import encode

KEEP_HOURS = 24


@dataclass(frozen=True)
class Repeatable:
    """A request that may come again.

    Its reply can hold a new secret, so it is encrypted under the caller's own key, which is not stored.
    """

    secret: str
    key: str
    request: bytes
    subject: str | None = None

    @property
    def id(self) -> bytes:
        return hashlib.sha256(encode(["reply id", self.secret, self.key])).digest()

    @property
    def cipher(self) -> AESGCM:
        return AESGCM(hashlib.sha256(encode(["reply cipher", self.secret, self.key])).digest())


async def once(store: Store, caller: Caller, request: Repeatable, work: Callable[[Tx], Awaitable[Any]]) -> Any:
    """Do the work and keep its result; or, if that has been done before, roll back and give that result."""
    try:
        async with store.write(caller) as tx:
            result = await work(tx)
            nonce = os.urandom(12)
            subject = request.subject or getattr(getattr(result, "run", result), "id", None)
            if not await tx.db.fetchval(
                """INSERT INTO replies (id, request, subject, reply) VALUES ($1, $2, $3, $4)
                   ON CONFLICT DO NOTHING RETURNING true""",
                *(request.id, request.request, subject),
                nonce + request.cipher.encrypt(nonce, encode(result), None),
            ):
                raise ApiError("unavailable", "The first result of this request has just expired. Send it again.")
        return result
    except ApiError:
        async with store.read() as tx:
            first = await tx.db.fetchrow("SELECT request, reply FROM replies WHERE id = $1", request.id)
        if first is None:
            raise
    if first["request"] != request.request:
        raise ApiError("idempotency_mismatch", "This Idempotency-Key was used for a different request.")
    if first["reply"] is None:
        raise ApiError("run_ended", "This request was carried out before, and its result has been erased.")
    return json.loads(request.cipher.decrypt(first["reply"][:12], first["reply"][12:], None))


async def forget_old(tx: Tx) -> None:
    await tx.db.execute(
        """DELETE FROM replies WHERE id = ANY (ARRAY (
               SELECT id FROM replies WHERE created_at < now() - make_interval(hours => $1)
               ORDER BY created_at LIMIT 10000 FOR UPDATE SKIP LOCKED))""",
        KEEP_HOURS,
    )
