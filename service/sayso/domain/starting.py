"""A new run: started under a lease, or submitted when it has already paused."""

from typing import Any

from sayso.domain import endings, pausing, provider_conversation, sessions, transitions
from sayso.domain.caller import Occasion
from sayso.domain.change import RunChange, RunRecord
from sayso.domain.formats.snapshots import Interruption
from sayso.domain.run import Details, Lease, Leg, LegStart, Outcome
from sayso.domain.session import Session, SessionEdit
from sayso.domain.transcript import Transcript
from sayso.errors import ApiError
from sayso.wire.base import Object
from sayso.wire.policy import Policy
from sayso.wire.runs import Enqueue, Start, Submit
from sayso.wire.worker_data import Memo


def supersede(open_run: RunRecord, session: Session, occasion: Occasion) -> RunChange | None:
    """Cancel the session's open run, if a new turn may take its place."""
    run = open_run.run
    if session.waiting or run.status not in sessions.SUPERSEDABLE:
        return None
    if not occasion.caller.may_run(run.agent):
        return None
    change = RunChange.of(open_run, occasion)
    outcome = Outcome(error="Superseded by a new turn in the session.")
    endings.end(change, transitions.CANCEL, outcome)
    return change


def start(
    body: Enqueue,
    occasion: Occasion,
    *,
    session: Session | None,
    open_run: RunRecord | None,
    last_run: Transcript | None,
) -> RunChange:
    """A `Start` is leased to its sender unless it is queued.

    `last_run` is the session's newest, and is given only for a conversation at the provider.
    """
    caller = occasion.caller
    caller.require_agent(body.agent)
    if caller.role == "app":
        _require_user_messages(body.input)
    memo = _memo(body, occasion, last_run)
    if session and open_run and body.on_busy == "queue":
        history = sessions.join_queue(session, caller, body.agent)
        change = _enqueue(body, occasion, history, behind=[open_run.run.id, *session.waiting][-1])
        history.set_waiting([*session.waiting, change.run.id])
    else:
        idle = (
            sessions.enter(session, caller, open_run, agent=body.agent, new_turn=True)
            if session
            else None
        )
        change = (
            _lease(body, occasion, idle)
            if isinstance(body, Start)
            else _enqueue(body, occasion, idle)
        )
    change.set_need("start_with", needed=body.start_with is not None)
    leg_start = LegStart(
        input=body.input,
        context=body.context,
        max_turns=body.max_turns,
        start_with=body.start_with,
        memo=memo,
    )
    change.new_leg = Leg(start=leg_start)
    return change


def _require_user_messages(input: str | list[Object]) -> None:
    """Other items could instruct the agent as its developer, or approve a hosted call."""
    for item in [] if isinstance(input, str) else input:
        is_message = item.get("type", "message") == "message" and item.keys() <= {
            "type",
            "role",
            "content",
        }
        if not is_message or item.get("role") != "user":
            raise ApiError("forbidden", "An app key may send only user messages as `input`.")


def _memo(body: Enqueue, occasion: Occasion, last_run: Transcript | None) -> Object:
    memo = body.memo if isinstance(body, Start) else {}
    conversation_id = provider_conversation.id_in(memo)
    if conversation_id and body.on_busy == "queue":
        raise ApiError(
            "invalid_request",
            "A turn on the provider's conversation_id cannot be queued. Use a session_id alone.",
        )
    if last_run and occasion.caller.may_run(last_run.run.agent):
        unsent = provider_conversation.unsent_outputs(last_run, conversation_id)
        return memo | Memo(unsent=unsent).written()
    return memo


def _lease(body: Start, occasion: Occasion, history: SessionEdit | None) -> RunChange:
    return _create(
        transitions.START,
        body,
        occasion,
        history,
        lease=Lease(
            token=occasion.new_id("lease"), expires_at=occasion.after(occasion.lease_seconds)
        ),
        worker_keeps_journal=body.journal,
        keeps_history=history is not None,
    )


def _enqueue(
    body: Enqueue, occasion: Occasion, history: SessionEdit | None, *, behind: str | None = None
) -> RunChange:
    change = _create(
        transitions.ENQUEUE,
        body,
        occasion,
        history,
        ready_at=occasion.now,
        unstarted=True,
        queued_behind=behind,
        keeps_history=history is not None,
    )
    change.emit("run.ready")
    return change


def submit(
    body: Submit,
    interruption: Interruption,
    occasion: Occasion,
    policy: Policy,
    session: Session | None,
    open_run: RunRecord | None,
) -> RunChange:
    occasion.caller.require_agent(body.agent)
    history = None
    if session:
        history = sessions.enter(session, occasion.caller, open_run, agent=body.agent)
    keeps_history = session is not None and _has_written_here(session, body, interruption)
    change = _create(
        transitions.SUBMIT,
        body,
        occasion,
        history,
        leg=1,
        keeps_history=keeps_history,
        progress=body.progress,
    )
    change.emit("run.paused")
    pausing.ask_for_approvals(change, body, interruption, policy)
    return change


def _has_written_here(session: Session, body: Submit, interruption: Interruption) -> bool:
    """Whether a submitted run has been writing to this history.

    If not, its session is only a gate.
    """
    if body.items:
        return True
    if not (interruption.used_a_session and session.length):
        return False
    if not (session.groups or interruption.held_items):
        raise ApiError(
            "no_pending_call",
            "The session's history has no open call: this pause has been answered. "
            "Submit the newest result, and only once.",
        )
    return True


def _create(
    transition: transitions.Transition,
    body: Enqueue | Submit,
    occasion: Occasion,
    history: SessionEdit | None,
    **fields: Any,
) -> RunChange:
    run = transitions.begin(
        transition,
        id=occasion.new_id("run"),
        agent=body.agent,
        agent_version=body.agent_version,
        sdk_version=body.sdk_version,
        session_id=history.session.id if history else None,
        session_name=body.session_id,
        requested_by=body.requested_by,
        details=Details(metadata=body.metadata, expires_in_seconds=body.expires_in_seconds),
        stream=body.stream,
        created_at=occasion.now,
        updated_at=occasion.now,
        **fields,
    )
    change = RunChange.of(RunRecord(run=run), occasion)
    change.history = history
    change.emit("run.started", requested_by=body.requested_by)
    return change
