"""What a worker posts: a new run, and the end of an attempt."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import TypeVar

import asyncpg

from sayso.domain import views
from sayso.domain.change import RunChange
from sayso.domain.formats.snapshots import Interruption
from sayso.domain.rules.apply import Rulebook
from sayso.domain.rules.origin import Origin
from sayso.domain.runs import endings, pausing, recovery, request_keys, starting
from sayso.domain.runs.transcript import Transcript
from sayso.domain.sessions import provider_conversation
from sayso.errors import ApiError
from sayso.store.commands import budgets
from sayso.store.core import transcripts
from sayso.store.core.load import RUN, RUN_AND_POLICY, RUN_BY_KEY, Loaded, for_new_run, load, lock
from sayso.store.core.perform import (
    Decided,
    once,
    perform,
    perform_holding,
    perform_with,
    save,
    save_change,
    showing_run,
)
from sayso.store.db.connection import Compute, Db
from sayso.wire.runs import Complete, Enqueue, Fail, Pause, Release, Run, Start, Started, Submit

T = TypeVar("T")


async def _begin(db: Db, body: Enqueue, show: Callable[[RunChange], T]) -> T:
    target = for_new_run(body.session_id, body.tenant, db.caller)

    async def read_last_run(loaded: Loaded) -> Transcript | None:
        memo = body.memo if isinstance(body, Start) else {}
        if body.session_id and provider_conversation.is_continued_by(memo):
            return await transcripts.of_newest_turn(db, loaded.session)
        return None

    def decide(loaded: Loaded, last_run: Transcript | None) -> Decided[T]:
        change = starting.start(
            body,
            loaded.context,
            session=loaded.found_session,
            open_run=loaded.found_run,
            last_run=last_run,
        )
        return Decided(change=change, reply=show(change))

    async def supersede_and_begin() -> T:
        async with db.transaction():
            await lock(db, target)
            loaded = await load(db, target)
            open_run = loaded.found_run
            if open_run and (ended := starting.supersede(open_run, loaded.session, loaded.context)):
                await save_change(db, ended)
                loaded = await load(db, target)
            return await save(db, decide(loaded, await read_last_run(loaded)))

    if body.on_busy == "supersede" and body.session_id:
        return await once(db, supersede_and_begin)
    return await perform_with(db, target, read_last_run, decide)


async def start(db: Db, body: Start) -> Started:
    return await _begin(db, body, views.started)


async def enqueue(db: Db, body: Enqueue) -> Run:
    return await _begin(db, body, views.run)


def _for_rules(interruption: Interruption) -> Compute | None:
    """Rules take longer on many calls, or long ones, than other requests should wait."""
    calls = interruption.calls
    is_much = len(calls) > 4 or sum(len(call.arguments_raw) for call in calls) > 2000
    return asyncio.to_thread if is_much else None


async def _asked_before(db: Db, body: Submit, interruption: Interruption) -> Run | None:
    if body.key is None:
        return None

    def decide(loaded: Loaded) -> Decided[Run]:
        assert loaded.found_run is not None
        request_keys.require_same(loaded.found_run.run, body, interruption, db.caller)
        return Decided(change=None, reply=views.run(RunChange.of(loaded.run, loaded.context)))

    key = request_keys.hashed(body.key, db.caller.require_tenant(body.tenant), db.vault.keyed_hash)
    target = RUN_BY_KEY.of(key=key)
    return await perform(db, target, decide) if (await load(db, target)).found_run else None


async def submit(db: Db, body: Submit, interruption: Interruption) -> Run:
    if earlier := await _asked_before(db, body, interruption):
        return earlier
    try:
        return await _submit_anew(db, body, interruption)
    except (asyncpg.UniqueViolationError, ApiError):  # another request may just have taken the key
        if earlier := await _asked_before(db, body, interruption):
            return earlier
        raise


async def _submit_anew(db: Db, body: Submit, interruption: Interruption) -> Run:
    def rules(loaded: Loaded) -> AbstractAsyncContextManager[Rulebook]:
        origin = Origin(
            agent=body.agent,
            requested_by=body.requested_by,
            tenant=db.caller.tenant_meant(body.tenant),
            metadata=body.metadata,
        )
        return budgets.rulebook(db, loaded.policy, origin, interruption.calls_by(body.agent))

    def decide(loaded: Loaded, rulebook: Rulebook) -> Decided[Run]:
        change = starting.submit(
            body,
            interruption,
            context=loaded.context,
            rulebook=rulebook,
            session=loaded.found_session,
            open_run=loaded.found_run,
        )
        return showing_run(change)

    target = for_new_run(body.session_id, body.tenant, db.caller)
    return await perform_holding(db, target, rules, decide, _for_rules(interruption))


async def pause(db: Db, run_id: str, body: Pause, interruption: Interruption) -> Run:
    def rules(loaded: Loaded) -> AbstractAsyncContextManager[Rulebook]:
        run = loaded.run.run
        return budgets.rulebook(db, loaded.policy, Origin.of(run), interruption.calls_by(run.agent))

    def decide(loaded: Loaded, rulebook: Rulebook) -> Decided[Run]:
        return showing_run(pausing.pause(loaded.run, loaded.context, body, interruption, rulebook))

    target = RUN_AND_POLICY.of(run_id=run_id, reports=body.steps)
    return await perform_holding(db, target, rules, decide, _for_rules(interruption))


async def complete(db: Db, run_id: str, body: Complete) -> Run:
    def decide(loaded: Loaded) -> Decided[Run]:
        return showing_run(endings.complete(loaded.run, loaded.context, body))

    return await perform(db, RUN.of(run_id=run_id, reports=body.steps), decide)


async def fail(db: Db, run_id: str, body: Fail) -> Run:
    def decide(loaded: Loaded) -> Decided[Run]:
        return showing_run(recovery.fail(loaded.run, loaded.context, body))

    return await perform(db, RUN.of(run_id=run_id, reports=body.steps), decide)


async def release(db: Db, run_id: str, body: Release) -> Run:
    def decide(loaded: Loaded) -> Decided[Run]:
        return showing_run(recovery.release(loaded.run, loaded.context, body))

    return await perform(db, RUN.of(run_id=run_id, reports=body.steps), decide)
