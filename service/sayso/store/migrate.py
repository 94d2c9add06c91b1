"""Applying the numbered SQL files."""

from contextlib import suppress
from pathlib import Path

import asyncpg

from sayso.errors import SaysoError
from sayso.store.connection import Db
from sayso.store.statement import Statement

_PACKAGE = Path(__file__).parents[1]
# Inside the package in a wheel, at the top of a checkout.
_PLACES = (_PACKAGE / "migrations", _PACKAGE.parents[1] / "migrations")
_FOLDER = next(path for path in _PLACES if path.is_dir())
_NO_HURRY = 24 * 3600

_PREPARE = """
SET LOCAL enable_seqscan = on;
SELECT pg_advisory_xact_lock(hashtext('sayso.migrate'));
CREATE TABLE IF NOT EXISTS sayso_migrations (
    name text PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now())
"""
_APPLIED = Statement("applied migrations", "SELECT name FROM sayso_migrations")
_NOTE = Statement("note a migration", "INSERT INTO sayso_migrations (name) VALUES (:name)")


async def migrate(db: Db) -> None:
    """Bring the schema up to date in one transaction. Replicas that start together take turns."""
    if (major := db.connection.get_server_version().major) < 15:
        raise SaysoError(f"Sayso needs PostgreSQL 15 or newer; this server is version {major}.")
    while True:
        # An older replica that is still serving takes its locks in another order.
        with suppress(asyncpg.DeadlockDetectedError):
            async with db.transaction():
                return await _apply_missing(db)


async def _apply_missing(db: Db) -> None:
    await db.connection.execute(_PREPARE, timeout=_NO_HURRY)
    applied = set(await db.values(_APPLIED))
    files = {path.name: path for path in sorted(_FOLDER.glob("*.sql"))}
    if unknown := applied - files.keys():
        raise SaysoError(
            f"A newer Sayso has migrated this database ({max(unknown)}). Upgrade this one."
        )
    for name, path in files.items():
        if name not in applied:
            await db.connection.execute(path.read_text(encoding="utf-8"), timeout=_NO_HURRY)
            await db.execute(_NOTE, name=name)
