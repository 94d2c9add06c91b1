"""What a release stored, kept in a file: its database, its replies, its traces and its rules."""

import io
from pathlib import Path

import asyncpg
import msgspec
import zstandard

from tests.support.server import ROOT

FOLDER = Path(__file__).with_name("releases")
RELEASES = ["92a4e77", "0bb6569"]
_TABLES = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
_SEQUENCES = "SELECT sequencename, last_value FROM pg_sequences WHERE last_value IS NOT NULL"


class Database(msgspec.Struct):
    """Rows in the format of COPY, which unlike a dump loads into any version of PostgreSQL."""

    migrations: list[str]
    tables: dict[str, str]
    sequences: dict[str, int]

    @classmethod
    async def dump(cls, dsn):
        db = await asyncpg.connect(dsn)
        tables = {}
        for (name,) in await db.fetch(_TABLES):
            await db.copy_from_table(name, output=(rows := io.BytesIO()))
            tables[name] = rows.getvalue().decode()
        migrations = [name for (name,) in await db.fetch("SELECT name FROM sayso_migrations")]
        sequences = dict(await db.fetch(_SEQUENCES))
        await db.close()
        return cls(migrations=sorted(migrations), tables=tables, sequences=sequences)

    async def restore(self, dsn):
        db = await asyncpg.connect(dsn)
        await db.execute("CREATE TABLE sayso_migrations (name text UNIQUE, applied_at timestamptz)")
        for name in self.migrations:
            await db.execute((ROOT / "migrations" / name).read_text())
        await db.execute("SET session_replication_role = replica")
        for name, rows in self.tables.items():
            await db.execute(f"DELETE FROM {name}")
            await db.copy_to_table(name, source=io.BytesIO(rows.encode()))
        for name, value in self.sequences.items():
            await db.execute("SELECT setval($1, $2)", name, value)
        await db.execute(
            "UPDATE runs SET lease_expires_at = now() + '1 hour' WHERE lease IS NOT NULL"
        )
        await db.close()


class Stored(msgspec.Struct, kw_only=True):
    """`keys` and `runs` are by the names that `record.py` gave them."""

    database: Database
    encryption_key: str
    keys: dict[str, str]
    runs: dict[str, str]
    replies: dict
    # By file name: traces that it exported, and those of its own test suite.
    exported_traces: dict[str, str]
    suite_traces: dict[str, str]
    policy_files: list[str]
    surface: list[str]

    @staticmethod
    def path(release, encrypted):
        return FOLDER / f"{release}-{'encrypted' if encrypted else 'clear'}.json.zst"

    @classmethod
    def load(cls, release, encrypted):
        packed = cls.path(release, encrypted).read_bytes()
        return msgspec.json.decode(zstandard.decompress(packed), type=cls)

    def save(self, release):
        packed = zstandard.compress(msgspec.json.encode(self), 19)
        self.path(release, bool(self.encryption_key)).write_bytes(packed)


async def read_everything(api):
    """Every reply that the API gives about what is stored, by its path."""
    replies = {}

    async def read(path, **query):
        replies[path] = await api.get(path, **query)
        return replies[path]

    for run in (await read("/v1/runs", limit=500))["items"]:
        await read(f"/v1/runs/{run['id']}/steps")
        if run["session_id"]:
            await read(f"/v1/sessions/{run['session_id']}")
            await read(f"/v1/sessions/{run['session_id']}/items")
    for approval in (await read("/v1/approvals", limit=500))["items"]:
        await read(f"/v1/approvals/{approval['id']}/context")
    for hook in (await read("/v1/webhooks"))["items"]:
        await read(f"/v1/webhooks/{hook['id']}/deliveries", limit=500)
    for path in ("/v1/keys", "/v1/policy", "/v1/traces"):
        await read(path)
    await read("/v1/events", limit=500)
    return replies
