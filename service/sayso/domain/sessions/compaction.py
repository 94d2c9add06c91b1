"""Replacing a history, or its start, with a summary.

Nothing is replaced while a call is open or a run is under way. A summary of the start can wait.
"""

from itertools import pairwise

from sayso.domain.caller import RequestContext
from sayso.domain.change import Change, RunRecord
from sayso.domain.sessions.history_groups import Group, whole_prefixes
from sayso.domain.sessions.session import Items, Session, SessionEdit, Summary
from sayso.domain.sessions.session_rules import blockers, holder, require_visible, stale
from sayso.errors import ApiError
from sayso.wire.base import Object, objects
from sayso.wire.sessions import Replacement, SummaryFailure, SummaryStart, in_words

_FIRST_BACKOFF_SECONDS = 30
_LONGEST_BACKOFF_SECONDS = 3600


def _has_only_grown_since(session: Session, version: int) -> bool:
    return session.state.rewritten_version <= version <= session.version


def start(session: Session, context: RequestContext, body: SummaryStart) -> Change | None:
    """None if it is not this worker's turn to make a summary."""
    require_visible(session, context.caller)
    state = session.state
    is_taken = any(at and at > context.now for at in (state.summarising_until, state.retry_at))
    if is_taken or state.waiting_summary or not _has_only_grown_since(session, body.version):
        return None
    history = SessionEdit(session)
    history.update_state(summarising_until=context.after(body.seconds))
    return Change(context=context, history=history)


def fail(session: Session, context: RequestContext, body: SummaryFailure) -> Change:
    require_visible(session, context.caller)
    failures = session.state.failures
    backoff = min(_FIRST_BACKOFF_SECONDS * 2 ** min(failures, 20), _LONGEST_BACKOFF_SECONDS)
    history = SessionEdit(session)
    history.update_state(summarising_until=None)
    change = Change(context=context, history=history)
    if body.error is not None:
        history.update_state(
            failures=failures + 1, last_error=body.error, retry_at=context.after(backoff)
        )
        change.emit_about_session("session.compaction_failed", session)
    return change


def compact(
    session: Session,
    open_run: RunRecord | None,
    context: RequestContext,
    body: Replacement,
    stored: Items,
) -> Change:
    require_visible(session, context.caller)
    still_fits = body.version == session.version or (
        body.through and _has_only_grown_since(session, body.version)
    )
    if not still_fits or body.history_id not in (None, session.id):
        raise stale(session, body.version)
    open_run = holder(open_run)
    can_wait = bool(body.through and open_run)
    if (found := blockers(session.groups, open_run)) and not can_wait:
        raise ApiError(
            "compaction_blocked", f"Compaction must wait: {in_words(found)}.", blockers=found
        )
    if body.through and body.through not in whole_prefixes(list(stored.values())):
        raise ApiError(
            "invalid_request",
            "`through` must count leading items of the history, and part no call from its output.",
        )
    _require_a_whole_summary(session, body.items)
    history = SessionEdit(session)
    history.update_state(
        summarising_until=None,
        summary_tokens=session.state.summary_tokens + body.total_tokens,
        failures=0,
        last_error=None,
        retry_at=None,
    )
    change = Change(context=context, history=history)
    if body.through:
        last_position = list(stored)[body.through - 1]
        history.update_state(waiting_summary=Summary(items=body.items, last_position=last_position))
        if not can_wait:
            apply_waiting(change, history, stored)
    else:
        history.clear()
        history.append(body.items)
        _note_compacted(change, history, length_before=session.length)
    return change


def apply_waiting(change: Change, history: SessionEdit, stored: Items) -> None:
    """For a session that no run is under way in."""
    session = history.session
    if (summary := session.state.waiting_summary) and not session.groups:
        history.replace_start(summary, stored)
        _note_compacted(change, history, length_before=session.length)


def _note_compacted(change: Change, history: SessionEdit, *, length_before: int) -> None:
    history.update_state(compacted_at=change.context.now)
    session = history.session
    change.emit_about_session(
        "session.compacted",
        session,
        version=session.version,
        before=length_before,
        after=session.length,
    )


def _says_something(item: Object) -> bool:
    if item.get("type") == "compaction":
        return bool(item.get("encrypted_content"))
    if "role" not in item:
        return "type" in item
    content = item.get("content")
    if isinstance(content, str):
        return bool(content.strip())
    return any(str(part.get("text", "an image or a file")).strip() for part in objects(content))


def _require_a_whole_summary(session: Session, items: list[Object]) -> None:
    # Messages can be kept as they were, and some of those may be empty.
    is_broken = not all(_says_something(item) for item in items if "role" not in item)
    if session.length and (is_broken or not any(map(_says_something, items))):
        raise ApiError(
            "invalid_request",
            "An empty replacement would lose the history. To clear it, DELETE its items.",
        )
    alone = SessionEdit(Session(id=session.id, name=session.name))
    alone.append(items)
    if found := blockers(alone.session.groups + _cut_off_reasoning(items), None):
        raise ApiError("unpaired_item", f"In the replacement, {in_words(found)}.", blockers=found)


def _cut_off_reasoning(items: list[Object]) -> list[Group]:
    return [
        Group(type="reasoning", call_id=item.get("id"), tool=None, position=position)
        for position, (item, following) in enumerate(pairwise(items))
        if item.get("type") == "reasoning"
        and (following.get("role") == "user" or following.get("type") == "compaction")
    ]
