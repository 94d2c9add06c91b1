"""Who may use a session, when it may be compacted, and writes from outside a run."""

from itertools import pairwise

import msgspec
from msgspec.structs import replace

from sayso.domain.caller import Caller, RequestContext
from sayso.domain.change import Change, RunRecord, latest_pause
from sayso.domain.runs.transcript import Transcript
from sayso.domain.sessions import history_repair
from sayso.domain.sessions.history_groups import Group
from sayso.domain.sessions.session import Items, Session, SessionEdit
from sayso.errors import ApiError, not_found
from sayso.wire import events
from sayso.wire.base import Object, SessionId
from sayso.wire.sessions import Blocker, NewItems, Replacement, in_words

MOST_WAITING = 100
SUPERSEDABLE = ("paused", "ready")


def blockers(groups: list[Group], open_run: RunRecord | None) -> list[Blocker]:
    """Why a history may not be compacted now."""
    run_id = open_run.run.id if open_run else None
    found = [
        Blocker(
            reason="open_reasoning" if group.type == "reasoning" else "open_call",
            run_id=run_id,
            call_id=group.call_id,
            tool=group.tool,
        )
        for group in groups
    ]
    if open_run is None:
        return found
    for approval in latest_pause(open_run.run, open_run.approvals):
        call = approval.known_call
        for blocker in found:
            if (
                blocker.call_id == call.call_id
                and blocker.tool in (None, call.tool)
                and blocker.approval_id is None
            ):
                blocker.tool = call.tool
                blocker.approval_id = approval.id
                break
        else:  # a held call, a sub-agent's, or one whose history is kept elsewhere
            found.append(
                Blocker(
                    reason="open_call",
                    run_id=run_id,
                    call_id=call.call_id,
                    tool=call.tool,
                    approval_id=approval.id,
                )
            )
    return [*found, Blocker(reason="open_run", run_id=run_id)]


def require_visible(session: Session, caller: Caller, *, must_exist: bool = True) -> None:
    if (must_exist and session.revision == 0) or not session.is_visible_to(caller):
        raise not_found("session", session.name)


def enter(
    session: Session,
    caller: Caller,
    open_run: RunRecord | None,
    *,
    agent: str | None = None,
    new_turn: bool = False,
) -> SessionEdit:
    """Begin to write to an idle session, for a run of `agent` if given.

    A `new_turn` is also refused while a call is open, as it would land before that call's output.
    """
    require_visible(session, caller, must_exist=False)
    try:
        msgspec.convert(session.name, SessionId)
    except msgspec.ValidationError:
        raise ApiError(
            "invalid_request",
            "A session id has at most 200 characters, with no control character or outer space.",
        ) from None
    open_calls = [
        group for group in session.groups if not group.background and group.type != "reasoning"
    ]
    if open_run or (new_turn and open_calls):
        raise _busy(session, open_calls, open_run)
    return SessionEdit(_used_by(session, caller, agent, is_empty=not session.length))


def _used_by(session: Session, caller: Caller, agent: str | None, *, is_empty: bool) -> Session:
    """Only a session that `is_empty`, and that no run is about to write to, changes hands."""
    if session.belongs_to_nobody:
        return replace(
            session, agents=[agent] if agent else caller.agents or [], opened_for=caller.agents
        )
    if agent is None or agent in session.agents:
        return session
    if session.opened_for is None or agent in session.opened_for:
        return replace(session, agents=[*session.agents, agent])
    if not is_empty:
        raise ApiError(
            "session_busy",
            f"Session {session.name!r} holds history from a key that may not run {agent!r}. "
            "Use another session id, or have an admin erase this one.",
        )
    return replace(session, agents=[agent], opened_for=caller.agents)


def _busy(session: Session, open_calls: list[Group], open_run: RunRecord | None) -> ApiError:
    found = blockers(open_calls, open_run)
    if open_run is None:
        remedy = "Submit the run that made the call, or have an admin run: sayso sessions repair ID"
    else:
        remedy = f"The run is {open_run.run.status}: wait for it, or cancel it."
        if open_run.run.status in SUPERSEDABLE and not session.waiting:
            remedy += ' A new turn can do that with on_busy="supersede".'
        remedy += ' With on_busy="queue", it waits its turn.'
    return ApiError(
        "session_busy",
        f"Session {session.name!r} is busy: {in_words(found)}. {remedy}",
        run_id=open_run.run.id if open_run else None,
        approval_ids=[blocker.approval_id for blocker in found if blocker.approval_id],
    )


def join_queue(session: Session, caller: Caller, agent: str) -> SessionEdit:
    require_visible(session, caller)
    if len(session.waiting) >= MOST_WAITING:
        raise ApiError(
            "session_busy",
            f"{MOST_WAITING} turns already wait in session {session.name!r}, which is the limit. "
            "Send it later, or cancel some.",
        )
    return SessionEdit(_used_by(session, caller, agent, is_empty=False))


def holder(open_run: RunRecord | None) -> RunRecord | None:
    """The run that keeps a history from being compacted. One that has not begun does not."""
    return None if open_run and open_run.run.unstarted else open_run


def append(
    session: Session, open_run: RunRecord | None, context: RequestContext, body: NewItems
) -> Change:
    history = enter(session, context.caller, open_run, new_turn=body.new_turn)
    if body.version not in (None, session.version):
        raise _stale(session, body.version)
    history.append(body.items)
    return Change(context=context, history=history)


def _stale(session: Session, version: int | None) -> ApiError:
    return ApiError(
        "stale_version",
        f"The history has changed since version {version}, and is left as it is. Read it again.",
        version=session.version,
    )


def pop(
    session: Session, open_run: RunRecord | None, context: RequestContext, stored: Items
) -> tuple[Change, list[Object]]:
    """Remove the newest item. Also gives it, if there was one."""
    history = enter(session, context.caller, open_run)
    popped = []
    if stored:
        popped.append(stored[max(stored)])
        history.remove([max(stored)], stored)
    return Change(context=context, history=history), popped


def clear(session: Session, open_run: RunRecord | None, context: RequestContext) -> Change:
    history = enter(session, context.caller, open_run)
    history.clear()
    return Change(context=context, history=history)


def erase(session: Session, open_run: RunRecord | None, context: RequestContext) -> Change:
    require_visible(session, context.caller)
    change = clear(session, open_run, context)
    change.announce("session.erased", events.SessionData(session.name))
    return change


def repair(
    session: Session,
    open_run: RunRecord | None,
    context: RequestContext,
    stored: Items,
    last_run: Transcript | None,
) -> Change:
    """Close open calls: from the last run's journal if it made them, or else as unknown."""
    require_visible(session, context.caller)
    history = enter(session, context.caller, open_run)
    change = Change(context=context, history=history)
    if session.groups:
        fates = history_repair.left_by(last_run, session.groups, stored) if last_run else {}
        history_repair.close(history, stored, session.groups, fates, before_messages=True)
        change.announce("session.repaired", events.SessionData(session.name))
    return change


def compact(
    session: Session, open_run: RunRecord | None, context: RequestContext, body: Replacement
) -> Change:
    """Replace a history that is unchanged and has nothing open, with one that has nothing open."""
    require_visible(session, context.caller)
    if body.version != session.version:
        raise _stale(session, body.version)
    open_run = holder(open_run)
    if found := blockers(session.groups, open_run):
        raise ApiError(
            "compaction_blocked", f"Compaction must wait: {in_words(found)}.", blockers=found
        )
    if session.length and not body.items:
        raise ApiError(
            "invalid_request",
            "An empty replacement would lose the history. To clear it, DELETE its items.",
        )
    history = enter(session, context.caller, open_run)
    history.clear()
    history.append(body.items)
    if found := blockers(history.session.groups + _cut_off_reasoning(body.items), None):
        raise ApiError("unpaired_item", f"In the replacement, {in_words(found)}.", blockers=found)
    change = Change(context=context, history=history)
    compacted = events.SessionCompactedData(
        session_id=session.name,
        version=history.session.version,
        before=session.length,
        after=history.session.length,
    )
    change.announce("session.compacted", compacted)
    return change


def _cut_off_reasoning(items: list[Object]) -> list[Group]:
    return [
        Group(type="reasoning", call_id=item.get("id"), tool=None, position=position)
        for position, (item, following) in enumerate(pairwise(items))
        if item.get("type") == "reasoning"
        and (following.get("role") == "user" or following.get("type") == "compaction")
    ]
