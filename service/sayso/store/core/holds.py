"""Writing the row of a hold, for a person's and for Sayso's own."""

from sayso.store.db.connection import Db, new_id
from sayso.store.db.statement import Statement
from sayso.text import fold
from sayso.wire.events import HoldData, HoldLiftedData
from sayso.wire.holds import Lift, NewHold

_CLOSE_GATE = Statement("close the gate", "SELECT sayso_close_gate()")
_INSERT = Statement(
    "place a hold",
    """INSERT INTO holds (id, tool, agent, tenant, reason, placed_by, placed_at)
       VALUES (:id, :tool, :agent, :tenant, :reason, :placed_by, clock_timestamp())""",
)
_LIFT = Statement(
    "lift a hold",
    """UPDATE holds SET lifted_by = :lifted_by, lifted_at = clock_timestamp(), comment = :comment,
           nothing_lost = :nothing_lost
       WHERE id = :id RETURNING tool, agent, tenant""",
)


async def close_gate(db: Db) -> None:
    """In a transaction. Once that has committed, no call starts on what was true before it."""
    await db.execute(_CLOSE_GATE)


async def place(db: Db, new: NewHold) -> str:
    """In a transaction. Gives the hold's id."""
    hold_id = new_id("hold")
    tenant = new.tenant and fold(new.tenant)
    await close_gate(db)
    await db.execute(
        _INSERT,
        id=hold_id,
        tool=new.tool,
        agent=new.agent,
        tenant=tenant,
        reason=db.vault.pack(new.reason.strip(), "holds.reason", hold_id),
        placed_by=db.caller.name,
    )
    data = HoldData(hold_id=hold_id, tool=new.tool, agent=new.agent, tenant=tenant)
    db.announce("hold.placed", data, agent=new.agent, tenant=tenant)
    return hold_id


async def lift(db: Db, hold_id: str, body: Lift) -> None:
    """In a transaction that has locked the hold, and found it in force."""
    (scope,) = await db.records(
        _LIFT,
        id=hold_id,
        lifted_by=db.caller.name,
        comment=db.vault.pack(body.comment, "holds.comment", hold_id),
        nothing_lost=body.nothing_lost,
    )
    data = HoldLiftedData(hold_id=hold_id, nothing_lost=body.nothing_lost, **scope)
    db.announce("hold.lifted", data, agent=data.agent, tenant=data.tenant)
