"""Which keys the database needs, and moving all content to the newest."""

from typing import TYPE_CHECKING

from sayso.errors import SaysoError
from sayso.store.vault import Vault

if TYPE_CHECKING:
    from sayso.store.db import Tx

# Every column that goes through the vault, by table, after the table's primary key.
SEALED = {
    "runs": (("id",), ("details", "outcome")),
    "legs": (("run_id", "leg"), ("start", "snapshot", "notes", "items")),
    "approvals": (("id",), ("call",)),
    "votes": (("approval_id", "voter"), ("note",)),
    "steps": (("id",), ("body",)),
    "sessions": (("id",), ("groups",)),
    "items": (("session_id", "position"), ("item",)),
    "webhooks": (("id",), ("endpoint",)),
}


def connection_name(vault: Vault) -> str:
    """Tells a rotation which key each connected process writes with."""
    return f"sayso, key {vault.key_id.hex() if vault.key_id else 'none'}"


async def admit_keys(tx: "Tx") -> None:
    """Refuse to start without a key that is in use."""
    needed = {row["id"] for row in await tx.db.fetch("SELECT id FROM encryption_keys")}
    if missing := needed - tx.vault.ciphers.keys():
        raise SaysoError(
            f"The database is encrypted with a key (id {min(missing).hex()}) that SAYSO_ENCRYPTION_KEY does not hold. "
            "Set it to that key. To change keys, list both, the new one first, and run: sayso encryption rotate"
        )


async def declare_key(tx: "Tx") -> None:
    """Before this process writes any content."""
    if tx.vault.key_id:
        await tx.db.execute("INSERT INTO encryption_keys VALUES ($1) ON CONFLICT DO NOTHING", tx.vault.key_id)


async def _reseal(tx: "Tx", table: str, key: tuple[str, ...], column: str) -> int:
    names, marks = ", ".join(key), ", ".join(f"${n}" for n in range(1, len(key) + 1))
    count, after = 0, tuple[object, ...]()
    while rows := await tx.db.fetch(
        f"SELECT {names}, {column} FROM {table} WHERE {column} IS NOT NULL"
        f"{f' AND ({names}) > ({marks})' if after else ''} ORDER BY {names} LIMIT 50",
        *after,
    ):
        for *row_key, stored in rows:
            if not tx.vault.is_current(stored):
                place = (f"{table}.{column}", *row_key)
                # Only if unchanged: a value that a replica has written since is under the new key already.
                await tx.db.execute(
                    f"""UPDATE {table} SET {column} = ${len(key) + 1}
                        WHERE ({names}) = ({marks}) AND {column} = ${len(key) + 2}""",
                    *(*row_key, tx.vault.seal(tx.vault.open(stored, *place), *place), stored),
                )
                count += 1
        after = tuple(rows[-1])[:-1]
    return count


async def rotate(tx: "Tx") -> int:
    """Encrypt all content with the first key, row by row and outside any transaction. Returns how many values."""
    if tx.vault.key_id is None:
        raise SaysoError("Set SAYSO_ENCRYPTION_KEY first. To make a key: openssl rand -base64 32")

    async def sweep() -> int:
        return sum(
            [await _reseal(tx, table, key, each) for table, (key, columns) in SEALED.items() for each in columns]
        )

    async def other_writers() -> bool:
        return bool(
            await tx.db.fetchval(
                """SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()
                   AND application_name LIKE 'sayso, key %' AND application_name <> $1""",
                connection_name(tx.vault),
            )
        )

    behind = "A replica still writes with another key, or none. Give them all this SAYSO_ENCRYPTION_KEY, then retry."
    if await other_writers():
        raise SaysoError(behind)
    await declare_key(tx)
    count = await sweep()
    if await sweep() or await other_writers():
        raise SaysoError(behind)
    await tx.db.execute("DELETE FROM encryption_keys WHERE id <> $1", tx.vault.key_id)
    return count
