"""The secret of the search terms, and giving terms to the runs from before an upgrade."""

import asyncio
import secrets

import structlog
from asyncpg import Record

from sayso.errors import ApiError
from sayso.store.content.search_terms import Hasher
from sayso.store.core.parts.part import as_json
from sayso.store.db.connection import Db
from sayso.store.db.statement import Statement
from sayso.wire.base import Object, member

log = structlog.get_logger()
_PLACE = ("search_index.secret", True)
_BATCH = 1000

_SECRET = Statement("the search secret", "SELECT secret FROM search_index WHERE id FOR UPDATE")
_STORE_SECRET = Statement(
    "store the search secret", "UPDATE search_index SET secret = :secret WHERE id"
)
_UNINDEXED_BELOW = "SELECT unindexed_below FROM search_index WHERE id"
_LEFT = Statement("runs still to index", _UNINDEXED_BELOW)
_TAKE_TURN = Statement(
    "take a turn at indexing",
    f"{_UNINDEXED_BELOW} AND unindexed_below IS NOT NULL FOR UPDATE SKIP LOCKED",
)
# The lock keeps a run from being erased between the reading of its metadata and the writing.
_NEXT_RUNS = Statement(
    "the next runs to index",
    f"""SELECT id, number, requested_by, details,
               (SELECT name FROM sessions WHERE id = session_id) AS session_id,
               ARRAY(SELECT number FROM approvals WHERE run_id = runs.id) AS calls
        FROM runs WHERE number < :below ORDER BY number DESC LIMIT {_BATCH} FOR SHARE""",
)
_ADD = Statement(
    "index earlier runs",
    """WITH moved AS (UPDATE search_index SET unindexed_below = :below WHERE id)
       INSERT INTO search_terms (term, number, run_id, is_content)
       SELECT decode(term, 'base64'), number, run_id, is_content
       FROM json_to_recordset(:rows) AS new (term text, number bigint, run_id text, is_content bool)
       ON CONFLICT DO NOTHING""",
)


async def load_secret(db: Db) -> None:
    """Before this process saves a run. With a key set, a secret in the clear is encrypted."""
    vault = db.vault
    async with db.transaction():
        stored = await db.value(_SECRET)
        vault.search_secret = vault.open(stored, *_PLACE) if stored else secrets.token_bytes(32)
        if stored is None or (vault.key_id and not vault.is_encrypted(stored)):
            await db.execute(_STORE_SECRET, secret=vault.seal(vault.search_secret, *_PLACE))


async def require_complete(db: Db) -> None:
    if left := await db.value(_LEFT):
        raise ApiError(
            "unavailable",
            f"Runs from before the upgrade are being indexed, with up to {left:,} to go, "
            "so this search would miss some. Try again shortly.",
        )


def _metadata(db: Db, run: Record) -> Object:
    try:
        return member(db.vault.unpack(run["details"], "runs.details", run["id"]), "metadata") or {}
    except Exception:
        log.exception("metadata_not_indexed", run_id=run["id"])
        return {}


def _rows(db: Db, run: Record) -> list[Object]:
    metadata = _metadata(db, run)
    rows = []
    for hasher, numbers in (
        (Hasher(db.vault.search_secret, "run"), [run["number"]]),
        (Hasher(db.vault.search_secret, "call"), run["calls"]),
    ):
        terms = hasher.terms(
            requested_by=run["requested_by"], session_id=run["session_id"], metadata=metadata
        )
        rows += [
            {"term": term, "number": number, "run_id": run["id"], "is_content": is_content}
            for number in numbers
            for its_terms, is_content in ((terms.lasting, False), (terms.content, True))
            for term in its_terms
        ]
    return rows


async def index_earlier_runs(db: Db) -> bool:
    """Index a batch, newest first. Gives whether more are left for this replica."""
    async with db.transaction():
        if (below := await db.value(_TAKE_TURN)) is None:
            return False
        runs = await db.records(_NEXT_RUNS, below=below)
        rows = await asyncio.to_thread(lambda: [row for run in runs for row in _rows(db, run)])
        more = len(runs) == _BATCH
        await db.execute(_ADD, rows=as_json(rows), below=runs[-1]["number"] if more else None)
        return more
