"""API keys. Only a hash is stored; a key has 256 random bits, so a fast hash is enough."""

import hashlib
import re
import secrets
from collections.abc import Collection

from asyncpg import Record
from msgspec import UNSET
from msgspec.structs import replace

from sayso.domain.caller import Caller
from sayso.errors import ApiError, not_found
from sayso.store.core import holds
from sayso.store.db.connection import Db
from sayso.store.db.scope import is_opened_by
from sayso.store.db.statement import Statement
from sayso.store.queries import lookup
from sayso.store.queries.listing import Listing, Window, without_cursor
from sayso.text import fold, folded, visible
from sayso.wire.base import Page
from sayso.wire.events import KeyData, KeyRightsData
from sayso.wire.keys import Key, KeyChange, NewKey, Role

_SHOWN = "name, role, groups, agents, tenants, created_at, rotated_at, revoked_at"

# The fields of a `Caller` but `via`, for a row `k` of the view `usable_keys`.
HOLDER = """k.name, k.role, k.groups, k.agents, k.tenants, k.person, k.folded AS key,
            coalesce((SELECT names FROM people WHERE id = k.person), '{}') AS names"""

_AUTHENTICATE = Statement(
    "authenticate",
    f"""SELECT given AS hash, {HOLDER} FROM unnest(:hashes::bytea[]) AS given, LATERAL (
            SELECT * FROM usable_keys WHERE {is_opened_by("given")} OFFSET 0) AS k""",
)
_CREATE = Statement(
    "create a key",
    f"""INSERT INTO api_keys (folded, name, role, groups, agents, tenants, hash)
        VALUES (:folded, :name, :role, :groups, :agents, :tenants, :hash)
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
_LOCK = Statement(
    "lock a key",
    f"SELECT {_SHOWN} FROM api_keys WHERE folded = :folded AND revoked_at IS NULL FOR UPDATE",
)
_UPDATE = Statement(
    "change a key",
    """UPDATE api_keys SET groups = :groups, agents = :agents, tenants = :tenants
       WHERE folded = :folded""",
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


def _require_no_limit_on_an_admin(
    role: Role, agents: list[str] | None, tenants: list[str] | None
) -> None:
    if role == "admin" and (agents or tenants):
        raise ApiError(
            "invalid_request",
            "An admin key cannot be limited to agents or tenants. "
            "Choose another role, or name none.",
        )


def _rights_of(key: Key) -> KeyRightsData:
    return KeyRightsData(
        name=key.name, role=key.role, groups=key.groups, agents=key.agents, tenants=key.tenants
    )


async def create(db: Db, new: NewKey) -> Key:
    if not re.fullmatch(r"\w[\w .@+'-]*", new.name) or visible(new.name) != new.name:
        raise ApiError(
            "invalid_request", "A key's name holds letters, digits, spaces and . @ + ' _ - only."
        )
    if "@" in new.name and not new.name.isascii():
        raise ApiError(
            "invalid_request", "An address must be ASCII, or it could pass for another person's."
        )
    _require_no_limit_on_an_admin(new.role, new.agents, new.tenants)
    await lookup.refuse_misspelt_agents(db, new.agents or [])
    secret = _new_secret()
    key = await db.row(
        Key,
        _CREATE,
        folded=fold(new.name),
        name=new.name,
        role=new.role,
        groups=folded(new.groups),
        agents=new.agents,
        tenants=folded(new.tenants),
        hash=hashed(secret),
    )
    if key is None:
        raise ApiError(
            "name_taken",
            f"The name {new.name!r} is taken, and names are never reused. "
            "Rotate that key or pick another name.",
        )
    db.announce("key.created", _rights_of(key))
    key.key = secret
    return key


async def update(db: Db, name: str, change: KeyChange) -> Key:
    """Calls that it has approved are asked again if they now lie outside its rights."""
    if (was := await db.row(Key, _LOCK, folded=fold(name))) is None:
        raise not_found("active key", name)
    await lookup.refuse_misspelt_agents(db, change.agents or [])
    key = replace(
        was,
        groups=was.groups if change.groups is UNSET else folded(change.groups),
        agents=was.agents if change.agents is UNSET else change.agents,
        tenants=was.tenants if change.tenants is UNSET else folded(change.tenants),
    )
    _require_no_limit_on_an_admin(key.role, key.agents, key.tenants)
    if key != was:
        await db.execute(
            _UPDATE, folded=fold(name), groups=key.groups, agents=key.agents, tenants=key.tenants
        )
        await holds.close_gate(db)
        db.announce("key.updated", _rights_of(key))
    return key


async def search(db: Db, window: Window) -> Page[Key]:
    db.caller.require_unlimited("the keys are")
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
