"""Approvals: reading them. `intake.py` creates them and `votes.py` settles them."""

import json
from collections.abc import Sequence

import msgspec

from sayso.errors import not_found
from sayso.store.db import Row, Tx
from sayso.store.listing import Window, page
from sayso.wire.approvals import Approval, Execution, Vote
from sayso.wire.base import Object, Page
from sayso.wire.calls import Call

# An approval with its votes, and the step that says what became of the call.
SELECT = """
SELECT a.*, r.requested_by,
       s.id AS step_id, s.finished_at, s.raised, s.resolution, s.lease = r.lease AS in_flight,
       ARRAY(SELECT (voter, note, approve, created_at, always, standing,
                     EXISTS (SELECT FROM keys WHERE name = voter AND name <> ALL (a.decided_by)
                                                AND revoked_at < coalesce(a.settled_at, 'infinity')))
             FROM votes WHERE approval_id = a.id ORDER BY created_at) AS votes
FROM approvals a JOIN runs r ON r.id = a.run_id LEFT JOIN steps s ON s.approval_id = a.id
"""


def call_of(tx: Tx, row: Row) -> Call:
    stored = tx.vault.unpack(row["call"], "approvals.call", row["id"])
    if stored is None:  # erased
        return Call(row["kind"], "", row["agent"], row["tool"], None, None, "")
    return msgspec.convert(stored, Call)


def groups_of(row: Row) -> list[str]:
    """Every group whose members may approve. Empty means any reviewer."""
    return sorted({group for groups in json.loads(row["group_sets"]) for group in groups})


def facts(row: Row) -> Object:
    """What an event says about an approval."""
    return {
        "approval_id": row["id"],
        **{name: row[name] for name in ("kind", "tool", "digest", "rule", "policy_version")},
    }


def _execution(row: Row) -> Execution:
    if row["step_id"] is None or row["resolution"] == "skip":
        return "not_started"
    if row["finished_at"] is None:
        return "started" if row["in_flight"] else "unknown"
    return "failed" if row["raised"] else "finished"


def approval_of(tx: Tx, row: Row) -> Approval:
    call = call_of(tx, row)
    arguments, error = call.arguments() if row["call"] else (None, "The content of this call was erased.")
    own = ("id", "run_id", "leg", "position", "digest", "status", "decided_by", "requested_by")
    asked = ("quorum", "rule", "rule_error", "policy_version")
    return Approval(
        **{name: row[name] for name in (*own, *asked, "created_at", "expires_at", "settled_at")},
        groups=groups_of(row),
        kind=call.kind,
        call_id=call.call_id,
        agent=call.agent,
        tool=call.tool,
        namespace=call.namespace,
        server=call.server,
        arguments=arguments,
        arguments_raw=call.arguments_raw,
        arguments_error=error,
        annotations=call.annotations,
        execution=_execution(row),
        votes=[
            Vote(voter, *vote, **(tx.vault.unpack(note, "votes.note", row["id"], voter) or {}))
            for voter, note, *vote in row["votes"]
        ],
    )


async def row_of(tx: Tx, id: str) -> Row:
    row = await tx.db.fetchrow(f"{SELECT} WHERE a.id = $1", id)
    if row is None:
        raise not_found("approval", id)
    return row


async def get(tx: Tx, id: str) -> Approval:
    return approval_of(tx, await row_of(tx, id))


async def rows_of_run(tx: Tx, run_id: str) -> list[Row]:
    return await tx.db.fetch(f"{SELECT} WHERE a.run_id = $1 ORDER BY a.leg, a.position", run_id)


async def of_pause(tx: Tx, run_id: str, leg: int) -> list[Approval]:
    if not leg:
        return []
    rows = await tx.db.fetch(f"{SELECT} WHERE a.run_id = $1 AND a.leg = $2 ORDER BY a.position", run_id, leg)
    return [approval_of(tx, row) for row in rows]


async def of_pauses(tx: Tx, runs: Sequence[Row]) -> dict[str, list[Approval]]:
    """Those of each run's latest pause, by the run's id."""
    asked: dict[str, list[Approval]] = {run["id"]: [] for run in runs}
    for row in await tx.db.fetch(
        f"""{SELECT} JOIN unnest($1::text[], $2::int[]) AS pause (run_id, leg)
            ON (a.run_id, a.leg) = (pause.run_id, pause.leg) ORDER BY a.position""",
        *(list(asked), [run["leg"] for run in runs]),
    ):
        asked[row["run_id"]].append(approval_of(tx, row))
    return asked


async def search(
    tx: Tx,
    window: Window,
    status: str | None = None,
    run_id: str | None = None,
    agent: str | None = None,
    tool: str | None = None,
    newest_first: bool = False,
) -> Page[Approval]:
    filters = {"a.run_id = ?": run_id, "a.status = ?": status, "a.agent = ?": agent, "a.tool = ?": tool}
    rows, cursor = await page(tx, SELECT, filters, window, by="a.number", newest_first=newest_first)
    return Page([approval_of(tx, row) for row in rows], cursor)
