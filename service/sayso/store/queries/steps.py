"""Listing a run's journal."""

from asyncpg import Record
from msgspec.structs import replace

from sayso.domain import views
from sayso.store.content.vault import Vault
from sayso.store.core.load import JOURNAL, load
from sayso.store.core.rows import StepRow
from sayso.store.db.connection import Db
from sayso.store.db.statement import columns
from sayso.store.queries.listing import Equals, Listing, Window, without_cursor
from sayso.wire.base import Page
from sayso.wire.steps import Step

_LIST = Listing(
    name="list steps",
    columns=columns(StepRow, "steps"),
    source="steps",
    size="length(body)",
    filters={"run_id": Equals("run_id", ":run_id")},
)


async def search(db: Db, run_id: str, window: Window) -> Page[Step]:
    visible = (await load(db, JOURNAL.of(run_id=run_id))).run
    found = await _LIST.page(db, window, run_id=visible.run.id)

    def view(record: Record, vault: Vault) -> Step:
        step = StepRow(**without_cursor(record)).value(vault)
        if db.caller.role == "app":  # a step's content is from before the guardrails
            step = replace(step, body=None)
        return views.step_for_staff(step, db.caller, current_lease=visible.run.lease_token)

    return await found.read(db, view)
