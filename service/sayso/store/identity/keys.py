"""API keys. Only a hash is stored; a key has 256 random bits, so a fast hash is enough."""

import hashlib
import re
import secrets
from collections.abc import Collection

from asyncpg import Record

from sayso.domain.caller import Caller
from sayso.errors import ApiError, not_found
from sayso.store.core import holds
from sayso.store.db.connection import Db
from sayso.store.db.statement import Statement
from sayso.store.queries.listing import Listing, Window, without_cursor
from sayso.text import fold, visible
from sayso.wire.base import Page
from sayso.wire.events import KeyCreatedData, KeyData
from sayso.wire.keys import Key, NewKey

_SHOWN = "name, role, groups, agents, created_at, rotated_at, revoked_at"

# The fields of a `Caller` but `via`, for a row `k` of the view `working_keys`.
HOLDER = """k.name, k.role, k.groups, k.agents, k.person, k.folded AS key,
            coalesce((SELECT names FROM people WHERE id = k.person), '{}') AS names"""

_AUTHENTICATE = Statement(
    "authenticate", f"SELECT hash, {HOLDER} FROM working_keys k WHERE hash = ANY (:hashes)"
)
_CREATE = Statement(
    "create a key",
    f"""INSERT INTO api_keys (folded, name, role, groups, agents, hash)
        VALUES (:folded, :name, :role, :groups, :agents, :hash)
        ON CONFLICT DO NOTHING RETURNING {_SHOWN}""",
)
_ROTATE = Statement(
    "rotate a key",
    f"""UPDATE api_keys SET hash = :hash, rotated_at = now(), old_hash = hash,
            old_hash_until = now() + make_interval(secs => nullif(:overlap_seconds::float8, 0))
        WHERE folded = :folded AND revoked_at IS NULL RETURNING {_SHOWN}""",
)
_REVOKE = Statement(
    "revoke a key",
    f"""UPDATE api_keys SET revoked_at = now()
        WHERE folded = :folded AND revoked_at IS NULL RETURNING {_SHOWN}""",
)
_FIND = Statement("find a key", f"SELECT {_SHOWN} FROM api_keys WHERE folded = :folded")
_ANY = Statement("any key", "SELECT EXISTS (SELECT FROM api_keys WHERE revoked_at IS NULL)")
_LIST = Listing(name="list keys", columns=_SHOWN, source="api_keys")


def hashed(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="replace")).digest()


def _new_secret() -> str:
    return f"sayso_{secrets.token_urlsafe(32)}"


async def authenticate(db: Db, hashes: Collection[bytes]) -> dict[bytes, Caller]:
    """The holders of those keys that work."""
    return callers_by_hash(await db.records(_AUTHENTICATE, hashes=list(hashes)))


def callers_by_hash(records: list[Record]) -> dict[bytes, Caller]:
    """Each record has `hash`, and the fields of a `Caller`."""
    rows = (dict(record) for record in records)
    return {row.pop("hash"): Caller(**row) for row in rows}


async def create(db: Db, new: NewKey) -> Key:
    if not re.fullmatch(r"\w[\w .@+'-]*", new.name) or visible(new.name) != new.name:
        raise ApiError(
            "invalid_request", "A key's name holds letters, digits, spaces and . @ + ' _ - only."
        )
    if "@" in new.name and not new.name.isascii():
        raise ApiError(
            "invalid_request", "An address must be ASCII, or it could pass for another person's."
        )
    if new.agents is not None and new.role == "admin":
        raise ApiError(
            "invalid_request",
            "An admin key cannot be limited to agents. Choose another role, or name no agent.",
        )
    secret = _new_secret()
    key = await db.row(
        Key,
        _CREATE,
        folded=fold(new.name),
        name=new.name,
        role=new.role,
        groups=sorted({fold(group) for group in new.groups}),
        agents=new.agents,
        hash=hashed(secret),
    )
    if key is None:
        raise ApiError(
            "name_taken",
            f"The name {new.name!r} is taken, and names are never reused. "
            "Rotate that key or pick another name.",
        )
    created = KeyCreatedData(name=key.name, role=key.role, groups=key.groups, agents=key.agents)
    db.announce("key.created", created)
    key.key = secret
    return key


async def search(db: Db, window: Window) -> Page[Key]:
    found = await _LIST.page(db, window)
    return Page([Key(**without_cursor(record)) for record in found.records], found.next_cursor)


async def rotate(db: Db, name: str, overlap_seconds: float = 0) -> Key:
    secret = _new_secret()
    key = await db.row(
        Key, _ROTATE, folded=fold(name), hash=hashed(secret), overlap_seconds=overlap_seconds
    )
    if key is None:
        raise not_found("active key", name)
    db.announce("key.rotated", KeyData(key.name))
    key.key = secret
    return key


async def revoke(db: Db, name: str) -> Key:
    if key := await db.row(Key, _REVOKE, folded=fold(name)):
        await holds.close_gate(db)
        db.announce("key.revoked", KeyData(key.name))
    elif (key := await db.row(Key, _FIND, folded=fold(name))) is None:
        raise not_found("key", name)
    return key


async def any_exist(db: Db) -> bool:
    return bool(await db.value(_ANY))
