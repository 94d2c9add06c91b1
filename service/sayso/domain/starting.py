"""A new run: started under a lease, or submitted when it has already paused."""

from typing import Any

from sayso.domain import endings, pausing, provider_conversation, sessions, transitions
from sayso.domain.caller import Occasion
from sayso.domain.change import RunChange, RunRecord
from sayso.domain.pausing import Interruption
from sayso.domain.run import Details, Lease, Leg, LegStart, Outcome
from sayso.domain.session import Session, SessionEdit
from sayso.errors import ApiError
from sayso.wire.policy import Policy
from sayso.wire.runs import Start, Submit
from sayso.wire.worker_data import Memo


def start(
    body: Start,
    occasion: Occasion,
    *,
    session: Session | None,
    open_run: RunRecord | None,
    last_run: RunRecord | None,
) -> list[RunChange]:
    """The new run comes last, after the cancellation of one that it supersedes.

    `last_run` is the session's newest, and is given only for a conversation at the provider.
    """
    occasion.caller.require_agent(body.agent)
    changes = []
    if open_run and body.on_busy == "supersede" and _may_supersede(open_run, occasion):
        superseded = RunChange.of(open_run, occasion)
        endings.end(
            superseded,
            transitions.CANCEL,
            Outcome(error="Superseded by a new turn in the session."),
        )
        changes.append(superseded)
        open_run = None
        if superseded.history:
            session = superseded.history.as_saved()
    history = None
    if session:
        history = sessions.enter(
            session, occasion.caller, open_run, agent=body.agent, new_turn=True
        )
    change = _create(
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
    memo = body.memo
    if last_run and occasion.caller.may_run(last_run.run.agent):
        ended = RunChange.of(last_run, occasion)
        if unsent := provider_conversation.unsent_outputs(ended, provider_conversation.id_in(memo)):
            memo = memo | Memo(unsent=unsent).written()
    change.new_leg = Leg(
        start=LegStart(input=body.input, context=body.context, max_turns=body.max_turns, memo=memo)
    )
    return [*changes, change]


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
        transitions.SUBMIT, body, occasion, history, leg=1, keeps_history=keeps_history
    )
    change.emit("run.paused")
    pausing.ask_for_approvals(change, body, interruption, policy)
    return change


def _may_supersede(open_run: RunRecord, occasion: Occasion) -> bool:
    return open_run.run.status in sessions.SUPERSEDABLE and occasion.caller.may_run(
        open_run.run.agent
    )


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
            "The session's history has no open call: this pause has been answered.",
        )
    return True


def _create(
    transition: transitions.Transition,
    body: Start | Submit,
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
        session_id=body.session_id,
        requested_by=body.requested_by,
        details=Details(metadata=body.metadata, expires_in_seconds=body.expires_in_seconds),
        created_at=occasion.now,
        updated_at=occasion.now,
        **fields,
    )
    change = RunChange.of(RunRecord(run=run), occasion)
    change.history = history
    change.emit("run.started", requested_by=body.requested_by)
    return change
