"""Placing and lifting holds."""

from contextlib import suppress

from msgspec.structs import replace

from sayso.errors import ApiError
from sayso.store.commands import stops
from sayso.store.core import holds as rows
from sayso.store.core.load import UnreadableRun
from sayso.store.core.perform import transact
from sayso.store.db.connection import Db
from sayso.store.db.statement import Statement
from sayso.store.queries import holds, lookup
from sayso.wire.holds import Hold, Lift, NewHold
from sayso.wire.runs import OPEN

_LOCK = Statement("lock a hold", "SELECT FROM holds WHERE id = :id FOR UPDATE")
_MARK_OPEN_RUNS = Statement(
    "mark the runs that were open in a state that lost writes",
    """UPDATE runs SET unaccounted_since = covers_until, revision = revision + 1 FROM holds
       WHERE holds.id = :id AND status = ANY (:statuses) AND created_at <= covers_until""",
)


async def _place(db: Db, new: NewHold) -> str:
    if new.agent:
        new = replace(new, agent=await lookup.agent_as_registered(db, new.agent))
    if db.caller.agents is not None:
        if new.agent is None:
            raise ApiError(
                "forbidden",
                f"You are limited to some agents. Name one of them: {', '.join(db.caller.agents)}.",
            )
        db.caller.require_agent(new.agent)
    return await rows.place(db, replace(new, tenant=db.caller.require_tenant(new.tenant)))


async def place(db: Db, new: NewHold) -> Hold:
    """Its calls are read after the commit, since every start waits for that."""
    hold_id = await transact(db, lambda db: _place(db, new))
    return await holds.with_calls(db, hold_id)


async def _lift(db: Db, hold_id: str, body: Lift) -> Hold:
    await db.execute(_LOCK, id=hold_id)
    hold = await holds.get(db, hold_id)
    if hold.is_automatic and body.nothing_lost is None:
        raise ApiError(
            "invalid_request",
            "The database may have gone back in time, so say what is true. If nothing was lost, "
            "lift it with `nothing_lost: true` (--nothing-lost). Otherwise give false (--lost), "
            "and each run that was open stops for an admin.",
        )
    if not hold.is_automatic and body.nothing_lost is not None:
        raise ApiError("invalid_request", "`nothing_lost` is only for a hold that Sayso placed.")
    if hold.lifted_at:
        if hold.nothing_lost != body.nothing_lost:
            raise ApiError(
                "already_resolved", f"{hold.lifted_by} has lifted this hold, and said the opposite."
            )
        return hold
    if body.nothing_lost is False:
        await db.execute(_MARK_OPEN_RUNS, id=hold_id, statuses=OPEN)
    await rows.lift(db, hold_id, body)
    return await holds.get(db, hold_id)


async def lift(db: Db, hold_id: str, body: Lift) -> Hold:
    """The first runs go on or stop before the reply. A job sees to the others."""
    hold = await transact(db, lambda db: _lift(db, hold_id, body))
    db.repeatable = None
    for run_id in await stops.runs_to_doubt(db, but=[]):
        with suppress(UnreadableRun):  # the job reports it
            await stops.put_in_doubt(db, run_id)
    await stops.let_runs_go_on(db)
    return hold
