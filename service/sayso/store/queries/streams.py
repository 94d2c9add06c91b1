"""A run's stream: its changes of status, its steps and its text, in the order of its revisions."""

import re
from datetime import datetime

import msgspec

from sayso.domain import views
from sayso.errors import ApiError
from sayso.store.core.load import JOURNAL, load
from sayso.store.core.rows import StepRow
from sayso.store.db.connection import Db
from sayso.store.db.statement import Statement, columns
from sayso.wire.runs import ENDED
from sayso.wire.steps import Step
from sayso.wire.streams import Delta, Followed, StatusChange

_PAGE = 200
_STATUS_EVENTS = "'{run.paused,run.ready,run.stuck,run.completed,run.failed,run.cancelled}'"
_REFUSALS = "'{approval.rejected,approval.expired}'"
_STEP = columns(StepRow, "steps", body="NULL::bytea")
# Within one revision: text, then steps, then refusals and the status. An event's id is these three
# numbers.
_ENTRIES = Statement(
    "a run's stream",
    f"""SELECT revision, rank, number, status, step, refusal, delta FROM (
            SELECT revision, 0 AS rank, 0::bigint AS number,
                   NULL AS status, NULL::record AS step, NULL::record AS refusal, delta
            FROM deltas WHERE run_id = :run_id AND revision >= :revision
            UNION ALL
            SELECT revision, 1, number, NULL, ({_STEP}), NULL, NULL FROM steps
            WHERE run_id = :run_id
            UNION ALL
            SELECT run_revision, 2, sequence, substr(type, 5), NULL, NULL, NULL FROM events
            WHERE run_id = :run_id AND type = ANY ({_STATUS_EVENTS})
            UNION ALL
            SELECT run_revision, 2, sequence, NULL, NULL, (
                SELECT (a.id, a.leg, a.tool, a.settled_at) FROM approvals a
                WHERE a.id = data::json ->> 'approval_id'), NULL FROM events
            WHERE run_id = :run_id AND type = ANY ({_REFUSALS})
            UNION ALL
            SELECT unnest(leased_at), 2, 0, 'running', NULL, NULL, NULL FROM runs
            WHERE id = :run_id
        ) AS entries
        WHERE (revision, rank, number) > (:revision, :rank, :number)
        ORDER BY revision, rank, number LIMIT {_PAGE}""",
)


def _position(event_id: str | None) -> dict[str, int]:
    parts = re.fullmatch(r"([0-9]{1,18})-([0-2])-([0-9]{1,18})", (event_id or "0-0-0").strip())
    if parts is None:
        raise ApiError(
            "invalid_request", "Last-Event-ID must be the id of an event of this stream."
        )
    return {"revision": int(parts[1]), "rank": int(parts[2]), "number": int(parts[3])}


def _refused_step(approval_id: str, leg: int, tool: str, settled_at: datetime) -> Step:
    return Step(
        id=approval_id,
        leg=leg,
        key=approval_id,
        kind="tool",
        name=tool,
        status="finished",
        execution="not_started",
        refused=True,
        approval_id=approval_id,
        raised=None,
        resolution=None,
        started_at=settled_at,
        finished_at=settled_at,
    )


async def read(db: Db, run_id: str, after: str | None) -> list[Followed]:
    """The next events. The caller has checked that the run may be seen."""
    events = []
    for record in await db.records(_ENTRIES, run_id=run_id, **_position(after)):
        event_id = f"{record['revision']}-{record['rank']}-{record['number']}"
        if record["delta"]:
            stored = db.vault.unpack(record["delta"], "deltas.delta", run_id, record["revision"])
            events.append(Followed(event_id, "delta", msgspec.convert(stored, Delta)))
        elif record["step"]:
            step = StepRow(*record["step"]).value(db.vault)
            shown = views.step(step, current_lease=step.lease, with_data=False)
            events.append(Followed(event_id, "step", shown))
        elif record["refusal"]:
            events.append(Followed(event_id, "step", _refused_step(*record["refusal"])))
        elif record["status"] in ENDED:
            run = (await load(db, JOURNAL.of(run_id=run_id))).run.run
            error = views.error(run, db.caller)
            ending = StatusChange(run_id, record["status"], output=run.outcome.output, error=error)
            return [*events, Followed(event_id, "run", ending)]
        else:
            events.append(Followed(event_id, "run", StatusChange(run_id, record["status"])))
    return events
