"""The journal: what each leg has started and finished."""

from sayso.errors import ApiError
from sayso.store import runs
from sayso.store.db import Row, Tx, new_id
from sayso.store.listing import Window, page
from sayso.text import label
from sayso.wire.base import Page
from sayso.wire.steps import Step, StepReport

_COLUMNS = ("id", "leg", "key", "kind", "name", "approval_id", "raised", "resolution", "started_at", "finished_at")


def step_of(tx: Tx, row: Row, *, with_data: bool) -> Step:
    body = tx.vault.unpack(row["body"], "steps.body", row["id"]) or {}
    if not with_data:
        body.pop("data", None)
    status = "finished" if row["finished_at"] else "started"
    return Step(**{name: row[name] for name in _COLUMNS}, **{"status": status, **body})


async def of_leg(tx: Tx, run: Row) -> list[Step]:
    rows = await tx.db.fetch(
        "SELECT * FROM steps WHERE run_id = $1 AND leg = $2 ORDER BY number", run["id"], run["leg"]
    )
    return [step_of(tx, row, with_data=True) for row in rows]


async def search(tx: Tx, run_id: str, window: Window) -> Page[Step]:
    await runs.find(tx, run_id)
    rows, cursor = await page(tx, "SELECT * FROM steps", {"run_id = ?": run_id}, window)
    return Page([step_of(tx, row, with_data=False) for row in rows], cursor)


async def unknown(tx: Tx, run: Row) -> list[Row]:
    """Steps that may have taken effect and may not start again."""
    return await tx.db.fetch(
        """SELECT * FROM steps WHERE run_id = $1 AND leg = $2 AND finished_at IS NULL AND NOT repeatable
           ORDER BY number""",
        *(run["id"], run["leg"]),
    )


async def write(
    tx: Tx, run: Row, existing: Row | None, lease: str, report: StepReport, resolution: str | None = None
) -> None:
    """Insert or overwrite a step of the locked run. The caller has checked that this is allowed."""
    id = existing["id"] if existing else new_id("stp")
    body = {name: getattr(report, name) for name in ("call_id", "arguments", "output", "data")}
    await tx.db.execute(
        """INSERT INTO steps (id, run_id, leg, key, kind, name, approval_id, lease, repeatable, raised,
                              resolution, body, finished_at)
           VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, CASE WHEN $13 THEN now() END)
           ON CONFLICT (id) DO UPDATE SET lease = $8, repeatable = $9, raised = $10, resolution = $11, body = $12,
               finished_at = excluded.finished_at,
               started_at = CASE WHEN $13 THEN steps.started_at ELSE now() END""",
        *(id, run["id"], run["leg"], report.key, report.kind, label(report.name), report.approval_id, lease),
        *(
            report.repeatable,
            report.raised,
            resolution,
            tx.vault.pack(None if run["erased_at"] else body, "steps.body", id),
        ),
        report.status == "finished",
    )


async def presume_started(tx: Tx, run: Row) -> None:
    """A worker without a journal never says when a call starts, so its claim counts as starting them all."""
    await tx.db.execute(
        """INSERT INTO steps (id, run_id, leg, key, kind, name, approval_id, lease, repeatable)
           SELECT 'stp' || substr(id, 4), run_id, leg, id, 'tool', tool, id, $3, false FROM approvals
           WHERE run_id = $1 AND leg = $2 AND status = 'approved' ORDER BY position
           ON CONFLICT (approval_id) WHERE approval_id IS NOT NULL
           DO UPDATE SET lease = $3, repeatable = false, started_at = now() WHERE steps.finished_at IS NULL""",
        *(run["id"], run["leg"], run["lease"]),
    )


async def withdraw_presumed(tx: Tx, run: Row) -> None:
    if not run["journal"]:
        await tx.db.execute(
            "DELETE FROM steps WHERE run_id = $1 AND lease = $2 AND finished_at IS NULL", run["id"], run["lease"]
        )


async def close_leg(tx: Tx, run: Row) -> None:
    """A leg that reached its end has no call in doubt."""
    if not run["journal"]:
        await tx.db.execute(
            "UPDATE steps SET finished_at = now() WHERE run_id = $1 AND lease = $2 AND finished_at IS NULL",
            *(run["id"], run["lease"]),
        )
    elif open_steps := await unknown(tx, run):
        raise ApiError("step_unfinished", f"Step {open_steps[0]['key']} has not finished. Report it, or fail the leg.")
