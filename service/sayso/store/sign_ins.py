"""Browser sign-ins: a key is exchanged for a cookie, so the key stays out of the browser."""

import secrets
from collections.abc import Collection

from sayso.domain.caller import Caller
from sayso.store.connection import Db
from sayso.store.keys import hashed
from sayso.store.statement import Statement

HOURS = 12

_CREATE = Statement(
    "sign in",
    """INSERT INTO sign_ins (hash, key_hash, one_time, expires_at)
       VALUES (:hash, :key_hash, :one_time, now() + make_interval(hours => :hours))""",
)
_REDEEM = Statement(
    "use a sign-in link",
    """DELETE FROM sign_ins WHERE hash = :hash AND one_time AND expires_at > now()
       RETURNING key_hash""",
)
_AUTHENTICATE = Statement(
    "authenticate a cookie",
    """SELECT s.hash, name, role, groups, agents
       FROM sign_ins s JOIN api_keys k ON k.hash = key_hash
       WHERE s.hash = ANY (:hashes) AND NOT one_time AND expires_at > now()
         AND revoked_at IS NULL""",
)
_END = Statement("sign out", "DELETE FROM sign_ins WHERE hash = :hash")
_FORGET = Statement("forget old sign-ins", "DELETE FROM sign_ins WHERE expires_at <= now()")


async def _create(db: Db, key_hash: bytes, *, one_time: bool) -> str:
    token = secrets.token_urlsafe(32)
    await db.execute(_CREATE, hash=hashed(token), key_hash=key_hash, one_time=one_time, hours=HOURS)
    return token


async def create(db: Db, key: str, *, one_time: bool = False) -> str:
    return await _create(db, hashed(key), one_time=one_time)


async def redeem(db: Db, token: str) -> str | None:
    """A cookie in exchange for a one-time token."""
    key_hash = await db.value(_REDEEM, hash=hashed(token))
    return await _create(db, key_hash, one_time=False) if key_hash else None


async def authenticate(db: Db, hashes: Collection[bytes]) -> dict[bytes, Caller]:
    """The holders of those cookies that work."""
    records = await db.records(_AUTHENTICATE, hashes=list(hashes))
    return {cookie_hash: Caller(*holder) for cookie_hash, *holder in records}


async def end(db: Db, cookie: str) -> None:
    await db.execute(_END, hash=hashed(cookie))


async def forget_old(db: Db) -> None:
    await db.execute(_FORGET)
