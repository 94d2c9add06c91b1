"""Applying the numbered SQL files."""

from pathlib import Path
from typing import TYPE_CHECKING

from sayso.errors import SaysoError

if TYPE_CHECKING:
    from sayso.store.db import Connection

_PACKAGE = Path(__file__).parents[1]
# Inside the package in a wheel, at the top of a checkout.
_FOLDER = next(path for path in (_PACKAGE / "migrations", _PACKAGE.parents[1] / "migrations") if path.is_dir())


async def migrate(db: "Connection") -> None:
    """Bring the schema up to date in one transaction. Replicas that start together take turns."""
    if (major := db.get_server_version().major) < 15:
        raise SaysoError(f"Sayso needs PostgreSQL 15 or newer; this server is version {major}.")
    async with db.transaction(isolation="read_committed"):
        await db.execute("SELECT pg_advisory_xact_lock(hashtext('sayso.migrate'))")
        await db.execute(
            "CREATE TABLE IF NOT EXISTS sayso_migrations"
            " (name text PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now())"
        )
        applied = {row["name"] for row in await db.fetch("SELECT name FROM sayso_migrations")}
        files = {path.name: path for path in sorted(_FOLDER.glob("*.sql"))}
        if unknown := sorted(applied - files.keys()):
            raise SaysoError(f"A newer Sayso has migrated this database ({unknown[-1]}). Upgrade this one.")
        for name, path in files.items():
            if name not in applied:
                await db.execute(path.read_text(encoding="utf-8"))
                await db.execute("INSERT INTO sayso_migrations (name) VALUES ($1)", name)
