"""Which keys the database needs, and moving all content to the newest."""

from dataclasses import dataclass

from sayso.errors import SaysoError
from sayso.store.content.vault import Vault
from sayso.store.db.connection import Db
from sayso.store.db.statement import Statement


@dataclass(frozen=True, kw_only=True)
class SealedTable:
    name: str
    key: tuple[str, ...]
    # The columns that go through the vault.
    columns: tuple[str, ...]


SEALED = (
    SealedTable(name="runs", key=("id",), columns=("details", "outcome")),
    SealedTable(
        name="legs", key=("run_id", "leg"), columns=("start", "snapshot", "notes", "items")
    ),
    SealedTable(name="approvals", key=("id",), columns=("call",)),
    SealedTable(name="votes", key=("approval_id", "voter"), columns=("note",)),
    SealedTable(name="steps", key=("id",), columns=("body",)),
    SealedTable(name="sessions", key=("id",), columns=("groups", "state")),
    SealedTable(name="items", key=("session_id", "position"), columns=("item",)),
    SealedTable(name="large_values", key=("id",), columns=("content",)),
    SealedTable(name="uploads", key=("id", "part"), columns=("content",)),
    SealedTable(name="slack_clicks", key=("id",), columns=("click",)),
    SealedTable(name="deltas", key=("run_id", "revision"), columns=("delta",)),
    SealedTable(name="search_index", key=("id",), columns=("secret",)),
    SealedTable(name="holds", key=("id",), columns=("reason", "comment")),
    SealedTable(name="webhooks", key=("id",), columns=("endpoint",)),
)

_IN_USE = Statement("encryption keys in use", "SELECT id FROM encryption_keys")
_DECLARE = Statement(
    "declare an encryption key",
    "INSERT INTO encryption_keys (id) VALUES (:id) ON CONFLICT DO NOTHING",
)
_FORGET_OTHERS = Statement(
    "forget other encryption keys", "DELETE FROM encryption_keys WHERE id <> :id"
)
_OTHER_WRITERS = Statement(
    "replicas with another key",
    """SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()
       AND application_name LIKE 'sayso with key %' AND application_name <> :own_name""",
)


def connection_name(vault: Vault) -> str:
    """Tells a rotation which key a process writes with."""
    return f"sayso with key {vault.key_id.hex() if vault.key_id else 'none'}"


async def missing_keys(db: Db) -> set[bytes]:
    return set(await db.values(_IN_USE)) - db.vault.ciphers.keys()


async def admit_keys(db: Db) -> None:
    """Refuse to start without a key that is in use."""
    if missing := await missing_keys(db):
        raise SaysoError(
            f"The database is encrypted with a key (id {min(missing).hex()}) that "
            "SAYSO_ENCRYPTION_KEY does not hold. Set it to that key. To change keys, list both, "
            "the new one first, and run: sayso encryption rotate"
        )


async def declare_key(db: Db) -> None:
    """Before this process writes any content."""
    if db.vault.key_id:
        await db.execute(_DECLARE, id=db.vault.key_id)


async def _reseal_column(db: Db, table: SealedTable, column: str) -> int:
    key = ", ".join(table.key)
    given_key = ", ".join(f":{name}" for name in table.key)
    select = f"SELECT {key}, {column} AS stored FROM {table.name} WHERE {column} IS NOT NULL"
    first_batch = Statement("first sealed values", f"{select} ORDER BY {key} LIMIT 50")
    next_batch = Statement(
        "next sealed values", f"{select} AND ({key}) > ({given_key}) ORDER BY {key} LIMIT 50"
    )
    # Only if unchanged: what a replica has written since is under the new key already.
    reseal = Statement(
        "reseal a value",
        f"""UPDATE {table.name} SET {column} = :resealed
            WHERE ({key}) = ({given_key}) AND {column} = :stored""",
    )
    count = 0
    batch = await db.records(first_batch)
    while batch:
        for record in batch:
            if not db.vault.is_current(record["stored"]):
                place = (f"{table.name}.{column}", *(record[name] for name in table.key))
                resealed = db.vault.seal(db.vault.open(record["stored"], *place), *place)
                await db.execute(reseal, resealed=resealed, **record)
                count += 1
        batch = await db.records(next_batch, **batch[-1])
    return count


async def _reseal_all(db: Db) -> int:
    count = 0
    for table in SEALED:
        for column in table.columns:
            count += await _reseal_column(db, table, column)
    return count


async def rotate(db: Db) -> int:
    """Encrypt all content with the first key, row by row. Gives the number of values."""
    if db.vault.key_id is None:
        raise SaysoError("Set SAYSO_ENCRYPTION_KEY first. To make a key: openssl rand -base64 32")
    own_name = connection_name(db.vault)
    behind = SaysoError(
        "A replica still writes with another key, or none. "
        "Give them all this SAYSO_ENCRYPTION_KEY, then retry."
    )
    if await db.value(_OTHER_WRITERS, own_name=own_name):
        raise behind
    await declare_key(db)
    count = await _reseal_all(db)
    if await _reseal_all(db) or await db.value(_OTHER_WRITERS, own_name=own_name):
        raise behind
    await db.execute(_FORGET_OTHERS, id=db.vault.key_id)
    return count
