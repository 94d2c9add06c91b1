"""Sessions as the API has them: the gate, and writes from outside a run."""

from itertools import pairwise

from sayso.errors import ApiError, not_found
from sayso.store import approvals, closing
from sayso.store.db import Row, Tx
from sayso.store.history import SELECT_SESSION, History, groups_of, item_of, may_see
from sayso.wire.groups import Group
from sayso.wire.sessions import Blocker, Gate, Held, Items, NewItems, Replacement, Session, in_words

SUPERSEDABLE = ("paused", "ready")
OPEN_RUN = "SELECT * FROM runs WHERE session_id = $1 AND ended_at IS NULL"


async def _blockers(tx: Tx, groups: list[Group], run: Row | None) -> list[Blocker]:
    run_id = run["id"] if run else None
    blockers = [
        Blocker("open_reasoning" if each.type == "reasoning" else "open_call", run_id, each.call_id, each.tool)
        for each in groups
    ]
    if run is None:
        return blockers
    for approval in await approvals.of_pause(tx, run["id"], run["leg"]):
        same = (b for b in blockers if b.call_id == approval.call_id and b.tool in (None, approval.tool))
        # A held call, a sub-agent's, or one whose history is kept elsewhere, has no group here.
        if (blocker := next((each for each in same if each.approval_id is None), None)) is None:
            blockers.append(blocker := Blocker("open_call", run_id, approval.call_id))
        blocker.tool, blocker.approval_id = approval.tool, approval.id
    return [*blockers, Blocker("open_run", run_id)]


async def get(tx: Tx, id: str) -> Session:
    row = await tx.db.fetchrow(SELECT_SESSION, id)
    if row is None or not may_see(tx, row):
        raise not_found("session", id)
    run = await tx.db.fetchrow(OPEN_RUN, id)
    blockers = await _blockers(tx, groups_of(tx, row), run)
    held = Held(run["id"], run["held"]) if run and run["held"] else None
    return Session(id, row["version"], row["length"], run["id"] if run else None, held, Gate(not blockers, blockers))


async def require_idle(history: History, *, closed: bool = False) -> None:
    """Refuse while a run is open; with `closed`, also while a call is."""
    tx = history.tx
    run = await tx.db.fetchrow(OPEN_RUN, history.id)
    groups = [each for each in history.groups if not each.background and each.type != "reasoning"]
    if run is None and not (closed and groups):
        return
    blockers = await _blockers(tx, groups, run)
    if run is None:
        remedy = "Submit the run that made the call, or have an admin run: sayso sessions repair ID"
    else:
        remedy = f"The run is {run['status']}: wait for it, or cancel it."
        if run["status"] in SUPERSEDABLE:
            remedy += ' A new turn can do that with on_busy="supersede".'
    raise ApiError(
        "session_busy",
        f"Session {history.id!r} is busy: {in_words(blockers)}. {remedy}",
        run_id=run["id"] if run else None,
        approval_ids=[each.approval_id for each in blockers if each.approval_id],
    )


async def _lock_idle(tx: Tx, id: str) -> History:
    history = await History.lock(tx, id)
    await require_idle(history)
    return history


async def read(tx: Tx, id: str, limit: int | None) -> Items:
    # One statement, so that the version is that of these items.
    row = await tx.db.fetchrow(
        f"""SELECT *, ARRAY(SELECT (position, item) FROM items WHERE session_id = $1
                            ORDER BY position DESC LIMIT $2) AS newest
            FROM ({SELECT_SESSION}) AS session""",
        *(id, limit),
    )
    if row is None:
        return Items([], 0)
    if not may_see(tx, row):
        raise not_found("session", id)
    return Items([item_of(tx, id, position, item) for position, item in reversed(row["newest"])], row["version"])


async def append(tx: Tx, id: str, body: NewItems) -> Session:
    history = await History.lock(tx, id)
    await require_idle(history, closed=body.new_turn)
    await history.append(body.items)
    return await get(tx, id)


async def pop(tx: Tx, id: str) -> Items:
    history = await _lock_idle(tx, id)
    items = await history.read()
    last = list(items.items())[-1:]
    if last:
        await history.remove(items, [last[0][0]])
    return Items([item for _, item in last], history.version)


async def clear(tx: Tx, id: str) -> Session:
    await (await _lock_idle(tx, id)).clear()
    return await get(tx, id)


async def compact(tx: Tx, id: str, body: Replacement) -> Session:
    history = await History.lock(tx, id, create=False)
    if body.version != history.version:
        raise ApiError(
            "stale_version",
            f"The history has changed since version {body.version}, and was not replaced. Read it again.",
            version=history.version,
        )
    if blockers := await _blockers(tx, history.groups, await tx.db.fetchrow(OPEN_RUN, id)):
        raise ApiError("compaction_blocked", f"Compaction must wait: {in_words(blockers)}.", blockers=blockers)
    before = history.length
    if before and not body.items:
        raise ApiError("invalid_request", "An empty replacement would lose the history. To clear it, DELETE its items.")
    await history.clear()
    await history.append(body.items)
    cut_off = [
        Group("reasoning", item.get("id"), None, 0)
        for item, following in pairwise(body.items)
        if item.get("type") == "reasoning"
        and (following.get("role") == "user" or following.get("type") == "compaction")
    ]
    if blockers := await _blockers(tx, history.groups + cut_off, None):
        raise ApiError("unpaired_item", f"In the replacement, {in_words(blockers)}.", blockers=blockers)
    tx.emit("session.compacted", session_id=id, version=history.version, before=before, after=history.length)
    return await get(tx, id)


async def repair(tx: Tx, id: str) -> Session:
    history = await History.lock(tx, id, create=False)
    await require_idle(history)
    if groups := list(history.groups):
        await closing.close(history, groups, {})
        tx.emit("session.repaired", session_id=id)
    return await get(tx, id)
