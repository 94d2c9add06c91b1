"""A new run: started under a lease, or submitted when it has already paused."""

from typing import Any

from msgspec.structs import replace

from sayso.domain.caller import RequestContext
from sayso.domain.change import RunChange, RunRecord
from sayso.domain.formats.snapshots import Interruption
from sayso.domain.gate import gate, restores
from sayso.domain.rules.apply import Rulebook
from sayso.domain.runs import endings, pausing, request_keys, transitions
from sayso.domain.runs.run import Details, Lease, Leg, LegStart, Outcome, Run
from sayso.domain.runs.transcript import Transcript
from sayso.domain.sessions import provider_conversation, session_rules
from sayso.domain.sessions.session import Session, SessionEdit
from sayso.errors import ApiError
from sayso.wire.base import Object
from sayso.wire.runs import ONLY_CALLS, PYTHON_SDK, UNSEEN_RUN, Enqueue, Start, Submit
from sayso.wire.worker_data import Memo


def supersede(open_run: RunRecord, session: Session, context: RequestContext) -> RunChange | None:
    """Cancel the session's open run, if a new turn may take its place."""
    run = open_run.run
    if session.waiting or run.status not in session_rules.SUPERSEDABLE:
        return None
    if not context.caller.may_run(run.agent) or restores.unaccounted_since(run, context):
        return None
    change = RunChange.of(open_run, context)
    outcome = Outcome(error="Superseded by a new turn in the session.")
    endings.end(change, transitions.CANCEL, outcome)
    return change


def start(
    body: Enqueue,
    context: RequestContext,
    *,
    session: Session | None,
    open_run: RunRecord | None,
    last_run: Transcript | None,
) -> RunChange:
    """A `Start` is leased to its sender unless it is queued.

    `last_run` is the session's newest, and is given only for a conversation at the provider.
    """
    caller = context.caller
    caller.require_agent(body.agent)
    if caller.role == "app":
        _require_user_messages(body.input)
    memo = _memo(body, context, last_run)
    if session and open_run and body.on_busy == "queue":
        history = session_rules.join_queue(session, caller, body.agent)
        sees_all = all(map(caller.may_run, session.agents))
        behind = [open_run.run.id, *session.waiting][-1] if sees_all else UNSEEN_RUN
        change = _enqueue(body, context, history, behind=behind)
        history.set_waiting([*session.waiting, change.run.id])
    else:
        idle = (
            session_rules.enter(session, caller, open_run, agent=body.agent, new_turn=True)
            if session
            else None
        )
        change = (
            _lease(body, context, idle)
            if isinstance(body, Start)
            else _enqueue(body, context, idle)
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


def _memo(body: Enqueue, context: RequestContext, last_run: Transcript | None) -> Object:
    memo = body.memo if isinstance(body, Start) else {}
    if provider_conversation.id_in(memo) and body.on_busy == "queue":
        raise ApiError(
            "invalid_request",
            "A turn on the provider's conversation_id cannot be queued. Use a session_id alone.",
        )
    if last_run and last_run.run.ended_at and context.caller.may_run(last_run.run.agent):
        unsent = provider_conversation.unsent_outputs(last_run, memo)
        return memo | Memo(unsent=unsent).written()
    return memo


def _lease(body: Start, context: RequestContext, history: SessionEdit | None) -> RunChange:
    change = _create(
        transitions.START,
        body,
        context,
        history,
        lease=Lease(token=context.new_id("lease"), expires_at=context.after(context.lease_seconds)),
        worker_keeps_journal=body.journal,
        keeps_history=history is not None,
    )
    if not body.journal:
        change.passes_gate = True
        if isinstance(verdict := gate.judge(change, gate.UNSEEN_CALLS), gate.Wait):
            raise ApiError(
                "held",
                "A hold is in force, and a worker without a journal could not be stopped at its "
                "calls. Enqueue the run, or start it once the hold is lifted.",
                hold_id=verdict.hold_id,
            )
    return change


def _enqueue(
    body: Enqueue,
    context: RequestContext,
    history: SessionEdit | None,
    *,
    behind: str | None = None,
) -> RunChange:
    change = _create(
        transitions.ENQUEUE,
        body,
        context,
        history,
        ready_at=context.now,
        unstarted=True,
        queued_behind=behind,
        keeps_history=history is not None,
    )
    change.emit("run.ready")
    return change


def submit(
    body: Submit,
    interruption: Interruption,
    context: RequestContext,
    rulebook: Rulebook,
    session: Session | None,
    open_run: RunRecord | None,
) -> RunChange:
    context.caller.require_agent(body.agent)
    history = None
    if session:
        history = session_rules.enter(session, context.caller, open_run, agent=body.agent)
    keeps_history = session is not None and _has_written_here(session, body, interruption)
    change = _create(
        transitions.SUBMIT,
        body,
        context,
        history,
        leg=1,
        keeps_history=keeps_history,
        progress=body.progress,
        format=body.format or (PYTHON_SDK if body.calls is None else ONLY_CALLS),
    )
    if body.key:
        tenant = change.run.tenant
        change.key = request_keys.hashed(body.key, tenant, context.keyed_hash)
        digest = request_keys.digest_of(body, interruption)
        change.update(details=replace(change.run.details, request_digest=digest))
    change.emit("run.paused")
    pausing.ask_for_approvals(change, body, interruption, rulebook)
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
    context: RequestContext,
    history: SessionEdit | None,
    **fields: Any,
) -> RunChange:
    # A submitted run has been writing to its history already.
    history_from = history.session.next_position if history and isinstance(body, Enqueue) else 0
    run = Run(
        status=transition.target,
        id=context.new_id("run"),
        agent=body.agent,
        agent_version=body.agent_version,
        sdk_version=body.sdk_version,
        session_id=history.session.id if history else None,
        session_name=body.session_id,
        requested_by=body.requested_by,
        tenant=context.caller.require_tenant(body.tenant),
        details=Details(
            metadata=body.metadata,
            expires_in_seconds=body.expires_in_seconds,
            history_from=history_from,
            traceparent=context.traceparent,
        ),
        stream=body.stream,
        created_at=context.now,
        updated_at=context.now,
        **fields,
    )
    change = RunChange.of(RunRecord(run=run), context)
    change.history = history
    change.emit("run.started", requested_by=body.requested_by)
    return change
