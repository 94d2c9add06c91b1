"""A run's journal: writing to it, and listing it."""

from msgspec.structs import replace

from sayso.domain import recovery, views
from sayso.store.connection import Db
from sayso.store.large_values import opened
from sayso.store.listing import Listing, Window, without_cursor
from sayso.store.load import Loaded, Target, load
from sayso.store.perform import Decided, perform
from sayso.store.records import Depth
from sayso.store.rows import StepRow
from sayso.store.statement import columns
from sayso.wire.base import Page
from sayso.wire.steps import Recorded, Step, Steps

_LIST = Listing(
    name="list steps",
    columns=columns(StepRow, "steps"),
    source="steps",
    filters={"run_id": "run_id = :run_id"},
)


async def record(db: Db, run_id: str, body: Steps) -> Recorded:
    def decide(loaded: Loaded) -> Decided[Recorded]:
        change, have_results = recovery.record_steps(loaded.run, loaded.occasion, body)
        reply = Recorded(
            finished=[
                views.step(step, current_lease=body.lease, with_data=True) for step in have_results
            ],
            cancel_requested=change.run.cancel_requested,
        )
        return Decided(changes=[change], reply=reply)

    return await perform(db, Target.run(run_id, depth=Depth.JOURNAL, reports=body.steps), decide)


async def search(db: Db, run_id: str, window: Window) -> Page[Step]:
    visible = (await load(db, Target.run(run_id, depth=Depth.JOURNAL))).run
    found = await _LIST.page(db, window, run_id=visible.run.id)
    rows = [StepRow(**without_cursor(record)) for record in found.records]
    steps = await opened(db, lambda vault: [row.value(vault) for row in rows])
    if db.caller.role == "app":  # a step's content is from before the guardrails
        steps = [replace(step, body=None) for step in steps]
    lease = visible.run.lease_token
    shown = [views.step(step, current_lease=lease, with_data=False) for step in steps]
    return Page(shown, found.next_cursor)
