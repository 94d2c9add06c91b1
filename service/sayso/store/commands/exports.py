"""Reading a run whole, for traces and the upgrade check. Each read is an event."""

from datetime import datetime

from asyncpg import Record
from msgspec import Struct

from sayso.domain import views
from sayso.domain.change import RunChange
from sayso.domain.runs.transcript import Transcript
from sayso.errors import ApiError
from sayso.store.content.large_values import opened
from sayso.store.content.vault import Vault
from sayso.store.core import transcripts
from sayso.store.core.load import ATTEMPT, JOURNAL, Loaded
from sayso.store.core.perform import Decided, perform, perform_with
from sayso.store.db.connection import Db
from sayso.store.db.statement import Statement
from sayso.store.queries.listing import Equals, Listing, Window
from sayso.text import label
from sayso.wire.base import Page, encode, member
from sayso.wire.exports import Export, LegRecord, Outline
from sayso.wire.runs import PYTHON_SDK, Claim

_OUTLINES = Listing(
    name="list recorded runs",
    columns="""id, CASE WHEN status = 'failed' THEN outcome END AS outcome, ARRAY(
        SELECT kind || ':' || name || coalesce(':' || raised, '') FROM steps WHERE run_id = runs.id
        UNION SELECT 'blocked:' || blocked_by FROM steps
            WHERE run_id = runs.id AND blocked_by IS NOT NULL
        UNION SELECT status || ':' || tool FROM approvals WHERE run_id = runs.id
        UNION SELECT 'pauses:' || leg) AS features""",
    source="runs",
    condition=f"""CASE WHEN format <> '{PYTHON_SDK}' THEN :other_formats ELSE NOT :other_formats
        AND (SELECT notes IS NOT NULL FROM legs WHERE run_id = runs.id AND leg = runs.leg) END""",
    filters={
        "status": Equals("status", ":status"),
        "agent": Equals("agent", ":agent"),
        "since": "created_at >= :since",
        "until": "created_at < :until",
    },
)
# Only the snapshot that the run began with belongs in a trace.
_LEGS = Statement(
    "a run's legs",
    """SELECT run_id, leg, start, notes,
              CASE WHEN leg = min(leg) OVER () THEN snapshot END AS snapshot
       FROM legs WHERE run_id = :run_id ORDER BY leg""",
)


class _LegRow(Struct):
    run_id: str
    leg: int
    start: bytes | None
    notes: bytes | None
    snapshot: bytes | None

    def view(self, vault: Vault) -> LegRecord:
        place = (self.run_id, self.leg)
        snapshot = vault.unpack(self.snapshot, "legs.snapshot", *place)
        return LegRecord(
            leg=self.leg,
            start=vault.unpack(self.start, "legs.start", *place),
            snapshot=encode(snapshot).decode() if snapshot else None,
            notes=vault.unpack(self.notes, "legs.notes", *place),
        )


def _outline(record: Record, vault: Vault) -> Outline:
    features = list(record["features"])
    if error := member(vault.unpack(record["outcome"], "runs.outcome", record["id"]), "error"):
        features.append(f"error:{label(error.partition(':')[0][:100])}")
    return Outline(run_id=record["id"], features=sorted(features))


async def outlines(
    db: Db,
    window: Window,
    *,
    status: str,
    agent: str | None,
    since: datetime | None,
    until: datetime | None,
    other_formats: bool,
) -> Page[Outline]:
    found = await _OUTLINES.page(
        db,
        window,
        status=status,
        agent=agent,
        since=since,
        until=until,
        other_formats=other_formats,
    )
    return await found.read(db, _outline)


async def export(db: Db, run_id: str) -> Export:
    async def read_all(loaded: Loaded) -> tuple[Transcript, list[LegRecord]]:
        if loaded.run.run.erased_at:
            raise ApiError(
                "run_ended", f"The content of run {run_id} has been erased, so it has no trace."
            )
        rows = await db.rows(_LegRow, _LEGS, run_id=run_id)
        legs = await opened(db, lambda vault: [row.view(vault) for row in rows])
        return await transcripts.of_run(db, loaded.run), legs

    def decide(loaded: Loaded, whole: tuple[Transcript, list[LegRecord]]) -> Decided[Export]:
        change = RunChange.of(loaded.run, loaded.context)
        change.emit("snapshot.read", purpose="export")
        return Decided(change=change, reply=views.export(change, *whole))

    return await perform_with(db, JOURNAL.of(run_id=run_id), read_all, decide)


async def inspect(db: Db, run_id: str) -> Claim:
    def decide(loaded: Loaded) -> Decided[Claim]:
        change = RunChange.of(loaded.run, loaded.context)
        if change.run.ended_at:
            raise ApiError("run_ended", f"Run {run_id} has ended, so it needs no check.")
        change.emit("snapshot.read", purpose="check")
        return Decided(change=change, reply=views.claim(change, loaded.leg, inspecting=True))

    return await perform(db, ATTEMPT.of(run_id=run_id), decide)
