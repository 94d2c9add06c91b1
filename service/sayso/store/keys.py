"""API keys. Only a hash is stored; a key has 256 random bits, so a fast hash is enough."""

import hashlib
import re
import secrets

from sayso.errors import ApiError, not_found
from sayso.store.db import Caller, Row, Tx
from sayso.store.listing import Window, page
from sayso.text import fold, visible
from sayso.wire.base import Page
from sayso.wire.keys import Key, NewKey


def hashed(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="replace")).digest()


def _secret() -> str:
    return f"sayso_{secrets.token_urlsafe(32)}"


def _key(row: Row, secret: str | None = None) -> Key:
    return Key(**{field: row[field] for field in Key.__struct_fields__ if field != "key"}, key=secret)


def caller_of(row: Row) -> Caller:
    return Caller(row["name"], row["role"], row["groups"], row["agents"])


async def authenticate(tx: Tx, secret: str) -> Caller | None:
    row = await tx.db.fetchrow(
        "SELECT name, role, groups, agents FROM keys WHERE hash = $1 AND revoked_at IS NULL", hashed(secret)
    )
    return caller_of(row) if row else None


async def create(tx: Tx, new: NewKey) -> Key:
    if not re.fullmatch(r"\w[\w .@+'-]*", new.name) or visible(new.name) != new.name:
        raise ApiError("invalid_request", "A key's name holds letters, digits, spaces and . @ + ' _ - only.")
    if new.agents is not None and new.role != "worker":
        raise ApiError("invalid_request", "Only a worker key can be limited to agents.")
    secret, groups = _secret(), sorted({fold(group) for group in new.groups})
    row = await tx.db.fetchrow(
        """INSERT INTO keys (folded, name, role, groups, agents, hash) VALUES ($1, $2, $3, $4, $5, $6)
           ON CONFLICT DO NOTHING RETURNING *""",
        *(fold(new.name), new.name, new.role, groups, new.agents, hashed(secret)),
    )
    if row is None:
        raise ApiError(
            "name_taken",
            f"The name {new.name!r} is taken, and names are never reused. Rotate that key or pick another name.",
        )
    tx.emit("key.created", name=new.name, role=new.role, groups=groups, agents=new.agents)
    return _key(row, secret)


async def search(tx: Tx, window: Window) -> Page[Key]:
    rows, cursor = await page(tx, "SELECT * FROM keys", {}, window)
    return Page([_key(row) for row in rows], cursor)


async def rotate(tx: Tx, name: str) -> Key:
    secret = _secret()
    row = await tx.db.fetchrow(
        "UPDATE keys SET hash = $2, rotated_at = now() WHERE folded = $1 AND revoked_at IS NULL RETURNING *",
        fold(name),
        hashed(secret),
    )
    if row is None:
        raise not_found("active key", name)
    tx.emit("key.rotated", name=row["name"])
    return _key(row, secret)


async def revoke(tx: Tx, name: str) -> Key:
    row = await tx.db.fetchrow("SELECT * FROM keys WHERE folded = $1 FOR UPDATE", fold(name))
    if row is None:
        raise not_found("key", name)
    if row["revoked_at"] is None:
        row = await tx.one("UPDATE keys SET revoked_at = now() WHERE folded = $1 RETURNING *", fold(name))
        tx.emit("key.revoked", name=row["name"])
    return _key(row)


async def any_exist(tx: Tx) -> bool:
    return bool(await tx.db.fetchval("SELECT EXISTS (SELECT FROM keys WHERE revoked_at IS NULL)"))
