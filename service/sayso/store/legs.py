"""What a worker posts: a new run, and the end of an attempt."""

from sayso.domain import endings, pausing, provider_conversation, recovery, starting, views
from sayso.domain.pausing import Interruption
from sayso.store.connection import Db
from sayso.store.load import Loaded, Target, latest_run
from sayso.store.perform import Decided, perform, showing_run
from sayso.wire.runs import Complete, Enqueue, Fail, Pause, Release, Run, Start, Started, Submit


async def start(db: Db, body: Start) -> Started:
    last_run = None
    if body.session_id and provider_conversation.id_in(body.memo):
        last_run = await latest_run(db, body.session_id)

    def decide(loaded: Loaded) -> Decided[Started]:
        changes = starting.start(
            body,
            loaded.occasion,
            session=loaded.found_session,
            open_run=loaded.found_run,
            last_run=last_run,
        )
        return Decided(changes=changes, reply=views.started(changes[-1]))

    return await perform(db, Target.session(body.session_id), decide)


async def enqueue(db: Db, body: Enqueue) -> Run:
    def decide(loaded: Loaded) -> Decided[Run]:
        changes = starting.start(
            body, loaded.occasion, session=loaded.found_session, open_run=loaded.found_run
        )
        return Decided(changes=changes, reply=views.run(changes[-1]))

    return await perform(db, Target.session(body.session_id), decide)


async def submit(db: Db, body: Submit, interruption: Interruption) -> Run:
    def decide(loaded: Loaded) -> Decided[Run]:
        change = starting.submit(
            body,
            interruption,
            occasion=loaded.occasion,
            policy=loaded.policy,
            session=loaded.found_session,
            open_run=loaded.found_run,
        )
        return showing_run(change)

    db.is_heavy |= interruption.is_heavy
    return await perform(db, Target.session(body.session_id, with_policy=True), decide)


async def pause(db: Db, run_id: str, body: Pause, interruption: Interruption) -> Run:
    def decide(loaded: Loaded) -> Decided[Run]:
        change = pausing.pause(loaded.run, loaded.occasion, body, interruption, loaded.policy)
        return showing_run(change)

    db.is_heavy |= interruption.is_heavy
    return await perform(db, Target.run(run_id, reports=body.steps, with_policy=True), decide)


async def complete(db: Db, run_id: str, body: Complete) -> Run:
    def decide(loaded: Loaded) -> Decided[Run]:
        return showing_run(endings.complete(loaded.run, loaded.occasion, body))

    return await perform(db, Target.run(run_id, reports=body.steps), decide)


async def fail(db: Db, run_id: str, body: Fail) -> Run:
    def decide(loaded: Loaded) -> Decided[Run]:
        return showing_run(recovery.fail(loaded.run, loaded.occasion, body))

    return await perform(db, Target.run(run_id, reports=body.steps), decide)


async def release(db: Db, run_id: str, body: Release) -> Run:
    def decide(loaded: Loaded) -> Decided[Run]:
        return showing_run(recovery.release(loaded.run, loaded.occasion, body))

    return await perform(db, Target.run(run_id, reports=body.steps), decide)
