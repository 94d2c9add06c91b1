"""Browser sign-ins: a key is exchanged for a cookie, so that the key itself stays out of the browser."""

import secrets

from sayso.store.db import Caller, Tx
from sayso.store.keys import caller_of, hashed

HOURS = 12


async def _create(tx: Tx, key_hash: bytes, one_time: bool) -> str:
    token = secrets.token_urlsafe(32)
    await tx.db.execute(
        "INSERT INTO sign_ins VALUES ($1, $2, $3, now() + make_interval(hours => $4))",
        *(hashed(token), key_hash, one_time, HOURS),
    )
    return token


async def create(tx: Tx, key: str, *, one_time: bool = False) -> str:
    return await _create(tx, hashed(key), one_time)


async def redeem(tx: Tx, token: str) -> str | None:
    """A cookie in exchange for a one-time token."""
    key_hash = await tx.db.fetchval(
        "DELETE FROM sign_ins WHERE hash = $1 AND one_time AND expires_at > now() RETURNING key_hash", hashed(token)
    )
    return await _create(tx, key_hash, one_time=False) if key_hash else None


async def authenticate(tx: Tx, cookie: str) -> Caller | None:
    row = await tx.db.fetchrow(
        """SELECT k.* FROM sign_ins s JOIN keys k ON k.hash = s.key_hash
           WHERE s.hash = $1 AND NOT s.one_time AND s.expires_at > now() AND k.revoked_at IS NULL""",
        hashed(cookie),
    )
    return caller_of(row) if row else None


async def end(tx: Tx, cookie: str) -> None:
    await tx.db.execute("DELETE FROM sign_ins WHERE hash = $1", hashed(cookie))


async def forget_old(tx: Tx) -> None:
    await tx.db.execute("DELETE FROM sign_ins WHERE expires_at <= now()")
