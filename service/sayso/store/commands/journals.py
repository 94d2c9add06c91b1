"""What a worker posts while it holds a run: heartbeats, steps and text."""

from sayso.domain import views
from sayso.domain.change import RunChange
from sayso.domain.gate import subjects
from sayso.domain.gate.gate import Stopped
from sayso.domain.runs import claiming, recovery, streaming
from sayso.store.commands import stops
from sayso.store.core.load import JOURNAL, Loaded
from sayso.store.core.perform import Decided, perform, perform_with
from sayso.store.db.connection import Db
from sayso.store.db.statement import Statement
from sayso.wire.runs import Heartbeat, Leased
from sayso.wire.steps import Recorded, Steps, SubjectTaken, TakeSubject
from sayso.wire.streams import NewText

_HOLDER = Statement(
    "the run that has a subject",
    """SELECT run_id, (SELECT status = 'running' FROM runs WHERE id = run_id) AS is_running
       FROM subjects WHERE key = :key""",
)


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

    try:
        return await perform(db, JOURNAL.of(run_id=run_id, reports=body.steps), decide)
    except Stopped as stopped:
        await stops.stop(db, stopped)
        raise


async def take_subject(db: Db, run_id: str, body: TakeSubject) -> SubjectTaken:
    async def read_holder(loaded: Loaded) -> subjects.Holder | None:
        key = subjects.key_of(RunChange.of(loaded.run, loaded.context), body.subject)
        return await db.row(subjects.Holder, _HOLDER, key=key)

    def decide(loaded: Loaded, holder: subjects.Holder | None) -> Decided[SubjectTaken]:
        change, granted = recovery.take_subject(loaded.run, loaded.context, body, holder)
        return Decided(change=change, reply=SubjectTaken(granted))

    return await perform_with(db, JOURNAL.of(run_id=run_id), read_holder, decide)
