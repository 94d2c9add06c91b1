"""Applying the numbered SQL files."""

from pathlib import Path

import asyncpg

from sayso.errors import ApiError, SaysoError
from sayso.store.db.connection import Db
from sayso.store.db.statement import Statement

_PACKAGE = Path(__file__).parents[2]
# Inside the package in a wheel, at the top of a checkout.
_PLACES = (_PACKAGE / "migrations", _PACKAGE.parents[1] / "migrations")
_FOLDER = next(path for path in _PLACES if path.is_dir())

_FILES = {path.name: path for path in sorted(_FOLDER.glob("*.sql"))}
_NEWEST_KNOWN = max(_FILES)

# The schema's version.
NEWEST_APPLIED = "SELECT name FROM sayso_migrations ORDER BY name DESC LIMIT 1"
_PREPARE = """
SET LOCAL enable_seqscan = on;
SET LOCAL statement_timeout = 0;
SET LOCAL lock_timeout = 0;
SELECT pg_advisory_xact_lock(hashtext('sayso.migrate'))
"""
_IS_NEW = Statement("whether the database is new", "SELECT to_regclass('sayso_migrations') IS NULL")
_BEGIN_RECORD = """CREATE TABLE sayso_migrations (
    name text PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now())"""
_OWN_SCHEMA = (
    "Give Sayso a database of its own, or a schema: as an admin, run CREATE SCHEMA sayso "
    "AUTHORIZATION THE_ROLE, and add search_path=sayso to the query of SAYSO_DATABASE_URL."
)
_APPLIED = Statement("applied migrations", "SELECT name FROM sayso_migrations")
_NOTE = Statement("note a migration", "INSERT INTO sayso_migrations (name) VALUES (:name)")


async def migrate(db: Db) -> None:
    """Bring the schema up to date in one transaction. Replicas that start together take turns."""
    if (major := db.connection.get_server_version().major) < 15:
        raise SaysoError(f"Sayso needs PostgreSQL 15 or newer; this server is version {major}.")
    try:
        async with db.transaction():
            await _apply_missing(db)
    except (asyncpg.InsufficientPrivilegeError, asyncpg.InvalidSchemaNameError) as error:
        raise SaysoError(
            f"This role may not set up Sayso's tables: {error.args[0]}. {_OWN_SCHEMA}"
        ) from None
    except (asyncpg.DuplicateTableError, asyncpg.DuplicateFunctionError) as error:
        raise SaysoError(
            f"A name that Sayso needs is taken: {error.args[0]}. {_OWN_SCHEMA}"
        ) from None


def require_known(schema_version: str | None) -> None:
    if schema_version and schema_version > _NEWEST_KNOWN:
        raise ApiError(
            "unavailable",
            f"A newer Sayso has migrated this database ({schema_version}). Upgrade this one.",
        )


async def _apply_missing(db: Db) -> None:
    await db.script(_PREPARE)
    if await db.value(_IS_NEW):
        await db.script(_BEGIN_RECORD)
    applied = set(await db.values(_APPLIED))
    require_known(max(applied, default=None))
    for name, path in _FILES.items():
        if name not in applied:
            await db.script(path.read_text(encoding="utf-8"))
            await db.execute(_NOTE, name=name)
