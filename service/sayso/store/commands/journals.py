"""What a worker posts while it holds a run: heartbeats, steps and text."""

from sayso.domain import views
from sayso.domain.runs import claiming, recovery, streaming
from sayso.store.core.load import JOURNAL, Loaded
from sayso.store.core.perform import Decided, perform
from sayso.store.db.connection import Db
from sayso.wire.runs import Heartbeat, Leased
from sayso.wire.steps import Recorded, Steps
from sayso.wire.streams import NewText


async def renew(db: Db, run_id: str, body: Leased | NewText) -> Heartbeat:
    """Text for the run's followers renews the lease too."""

    def decide(loaded: Loaded) -> Decided[Heartbeat]:
        change = claiming.renew(loaded.run, loaded.context, body.lease)
        if isinstance(body, NewText):
            streaming.add_text(change, body)
        reply = Heartbeat(
            lease_seconds=loaded.context.lease_seconds,
            cancel_requested=change.run.cancel_requested,
        )
        return Decided(change=change, reply=reply)

    return await perform(db, JOURNAL.of(run_id=run_id), decide)


async def record(db: Db, run_id: str, body: Steps) -> Recorded:
    def decide(loaded: Loaded) -> Decided[Recorded]:
        change, have_results = recovery.record_steps(loaded.run, loaded.context, body)
        reply = Recorded(
            finished=[
                views.step(step, current_lease=body.lease, with_data=True) for step in have_results
            ],
            cancel_requested=change.run.cancel_requested,
        )
        return Decided(change=change, reply=reply)

    return await perform(db, JOURNAL.of(run_id=run_id, reports=body.steps), decide)
