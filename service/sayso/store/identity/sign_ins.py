"""Browser sign-ins: a cookie stands for a key, or for a person as they last signed in."""

import secrets
from collections.abc import Collection

from sayso.domain.caller import Caller
from sayso.store.db.connection import Db
from sayso.store.db.statement import Statement
from sayso.store.identity.keys import HOLDER, callers_by_hash, hashed

HOURS = 12

_CREATE = Statement(
    "sign in",
    """INSERT INTO sign_ins (hash, key_hash, person, one_time, expires_at)
       VALUES (:hash, :key_hash, :person, :one_time, now() + make_interval(hours => :hours))""",
)
_REDEEM = Statement(
    "use a sign-in link",
    """DELETE FROM sign_ins WHERE hash = :hash AND one_time AND expires_at > now()
       RETURNING key_hash""",
)
_AUTHENTICATE = Statement(
    "authenticate a cookie",
    f"""SELECT s.hash, {HOLDER}, 'key' AS via FROM sign_ins s, LATERAL (
            SELECT name, role, groups, agents, tenants, person, folded FROM usable_keys
            WHERE hash = s.key_hash LIMIT 1) AS k
        WHERE s.hash = ANY (:hashes) AND NOT one_time AND expires_at > now()
        UNION ALL
        SELECT s.hash, p.name, p.role, p.groups, p.agents, p.tenants, p.id, NULL, p.names, 'sso'
        FROM sign_ins s, LATERAL (
            SELECT id, name, names, role, groups, agents, tenants FROM people
            WHERE id = s.person AND NOT disabled AND role IS NOT NULL LIMIT 1) AS p
        WHERE s.hash = ANY (:hashes) AND expires_at > now()""",
)
_END_ALL = Statement(
    "end a person's sign-ins",
    """DELETE FROM sign_ins WHERE expires_at > now()
       AND (person = :person OR key_hash IN (SELECT hash FROM api_keys WHERE person = :person))""",
)
_END = Statement("sign out", "DELETE FROM sign_ins WHERE hash = :hash")
_FORGET = Statement("forget old sign-ins", "DELETE FROM sign_ins WHERE expires_at <= now()")


async def _create(
    db: Db, *, key_hash: bytes | None = None, person_id: str | None = None, one_time: bool = False
) -> str:
    token = secrets.token_urlsafe(32)
    await db.execute(
        _CREATE,
        hash=hashed(token),
        key_hash=key_hash,
        person=person_id,
        one_time=one_time,
        hours=HOURS,
    )
    return token


async def create(db: Db, key: str, *, one_time: bool = False) -> str:
    return await _create(db, key_hash=hashed(key), one_time=one_time)


async def create_for(db: Db, person_id: str) -> str:
    return await _create(db, person_id=person_id)


async def end_all(db: Db, person_id: str) -> None:
    await db.execute(_END_ALL, person=person_id)


async def redeem(db: Db, token: str) -> str | None:
    """A cookie in exchange for a one-time token."""
    key_hash = await db.value(_REDEEM, hash=hashed(token))
    return await _create(db, key_hash=key_hash) if key_hash else None


async def authenticate(db: Db, hashes: Collection[bytes]) -> dict[bytes, Caller]:
    """The holders of those cookies that work."""
    return callers_by_hash(await db.records(_AUTHENTICATE, hashes=list(hashes)))


async def end(db: Db, cookie: str) -> None:
    await db.execute(_END, hash=hashed(cookie))


async def forget_old(db: Db) -> None:
    await db.execute(_FORGET)
