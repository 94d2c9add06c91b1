"""Writes to a session's history from outside a run."""

from sayso.domain import views
from sayso.domain.change import Change, RunRecord
from sayso.domain.runs.transcript import Transcript
from sayso.domain.sessions import compaction, session_rules
from sayso.domain.sessions.session import Items as Stored
from sayso.domain.sessions.session import SessionName
from sayso.store.core import transcripts
from sayso.store.core.load import SESSION, Loaded
from sayso.store.core.perform import Decided, perform, perform_with
from sayso.store.db.connection import Db
from sayso.wire.sessions import (
    Items,
    NewItems,
    Replacement,
    Session,
    SummaryFailure,
    SummaryStart,
    SummaryTurn,
)


def _showing_session(change: Change, open_run: RunRecord | None = None) -> Decided[Session]:
    return Decided(change=change, reply=views.session_after(change, open_run))


async def append(db: Db, name: SessionName, body: NewItems) -> Session:
    def decide(loaded: Loaded) -> Decided[Session]:
        change = session_rules.append(loaded.session, loaded.found_run, loaded.context, body)
        return _showing_session(change)

    return await perform(db, SESSION.named(name), decide)


async def clear(db: Db, name: SessionName) -> Session:
    def decide(loaded: Loaded) -> Decided[Session]:
        return _showing_session(
            session_rules.clear(loaded.session, loaded.found_run, loaded.context)
        )

    return await perform(db, SESSION.named(name), decide)


async def start_summary(db: Db, name: SessionName, body: SummaryStart) -> SummaryTurn:
    def decide(loaded: Loaded) -> Decided[SummaryTurn]:
        change = compaction.start(loaded.session, loaded.context, body)
        return Decided(change=change, reply=SummaryTurn(granted=change is not None))

    return await perform(db, SESSION.named(name), decide)


async def fail_summary(db: Db, name: SessionName, body: SummaryFailure) -> Session:
    def decide(loaded: Loaded) -> Decided[Session]:
        change = compaction.fail(loaded.session, loaded.context, body)
        return _showing_session(change, loaded.found_run)

    return await perform(db, SESSION.named(name), decide)


async def compact(db: Db, name: SessionName, body: Replacement) -> Session:
    async def read_items(loaded: Loaded) -> Stored:
        return await transcripts.items_of(db, loaded.session) if body.through else {}

    def decide(loaded: Loaded, stored: Stored) -> Decided[Session]:
        change = compaction.compact(loaded.session, loaded.found_run, loaded.context, body, stored)
        return _showing_session(change, loaded.found_run)

    return await perform_with(db, SESSION.named(name), read_items, decide)


async def pop(db: Db, name: SessionName) -> Items:
    async def read_items(loaded: Loaded) -> Stored:
        return await transcripts.items_of(db, loaded.session)

    def decide(loaded: Loaded, stored: Stored) -> Decided[Items]:
        change, popped = session_rules.pop(loaded.session, loaded.found_run, loaded.context, stored)
        version = views.session_after(change).version
        return Decided(change=change, reply=Items(items=popped, version=version))

    return await perform_with(db, SESSION.named(name), read_items, decide)


async def repair(db: Db, name: SessionName) -> Session:
    async def read_past(loaded: Loaded) -> tuple[Stored, Transcript | None]:
        last_run = await transcripts.of_newest_turn(db, loaded.session)
        return await transcripts.items_of(db, loaded.session), last_run

    def decide(loaded: Loaded, past: tuple[Stored, Transcript | None]) -> Decided[Session]:
        change = session_rules.repair(loaded.session, loaded.found_run, loaded.context, *past)
        return _showing_session(change)

    return await perform_with(db, SESSION.named(name), read_past, decide)
