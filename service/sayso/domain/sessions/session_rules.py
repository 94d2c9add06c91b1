"""Who may use a session, what keeps it busy, and writes from outside a run."""

import msgspec
from msgspec.structs import replace

from sayso.domain.caller import Caller, RequestContext
from sayso.domain.change import Change, RunRecord, latest_pause
from sayso.domain.runs.transcript import Transcript
from sayso.domain.sessions import history_repair
from sayso.domain.sessions.history_groups import Group
from sayso.domain.sessions.session import Items, Session, SessionEdit
from sayso.errors import ApiError, not_found
from sayso.wire.base import Object, SessionId
from sayso.wire.sessions import Blocker, NewItems, in_words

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
    If it is only open because that output was popped, the output comes back.
    """
    require_visible(session, caller, must_exist=False)
    try:
        msgspec.convert(session.name, SessionId)
    except msgspec.ValidationError:
        raise ApiError(
            "invalid_request",
            "A session id has at most 200 characters, with no control character or outer space.",
        ) from None
    if open_run:
        raise _busy(session, open_run)
    history = SessionEdit(_used_by(session, caller, agent, is_empty=not session.length))
    if new_turn:
        history.append(session.state.popped)
        if _open_calls(history.session):
            raise _busy(history.session, None)
    return history


def _open_calls(session: Session) -> list[Group]:
    return [each for each in session.groups if not each.background and each.type != "reasoning"]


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


def _busy(session: Session, open_run: RunRecord | None) -> ApiError:
    found = blockers(_open_calls(session), open_run)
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
        raise stale(session, body.version)
    history.append(body.items)
    return Change(context=context, history=history)


def stale(session: Session, version: int | None) -> ApiError:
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
    change = Change(context=context, history=history)
    if not stored:
        return change, []
    item = stored[max(stored)]
    if item.get("type") == "compaction":
        raise ApiError(
            "invalid_request",
            "The newest item is a summary, and all earlier turns would be lost with it. "
            "What has been compacted cannot be undone. To start afresh, clear the session.",
        )
    history.remove([max(stored)], stored)
    was_whole = session.state.popped or all(each.background for each in session.groups)
    is_whole = all(each.background for each in history.session.groups)
    history.update_state(popped=[item, *session.state.popped] if was_whole and not is_whole else [])
    change.emit_about_session("session.popped", history.session)
    return change, [item]


def clear(
    session: Session,
    open_run: RunRecord | None,
    context: RequestContext,
    event: str = "session.cleared",
) -> Change:
    history = enter(session, context.caller, open_run)
    history.clear()
    change = Change(context=context, history=history)
    change.emit_about_session(event, history.session)
    return change


def erase(session: Session, open_run: RunRecord | None, context: RequestContext) -> Change:
    require_visible(session, context.caller)
    return clear(session, open_run, context, "session.erased")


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
        history.append(session.state.popped)
        groups = history.session.groups
        fates = history_repair.left_by(last_run, groups, history.items(stored)) if last_run else {}
        history_repair.close(history, stored, groups, fates, before_messages=True)
        change.emit_about_session("session.repaired", history.session)
    return change
