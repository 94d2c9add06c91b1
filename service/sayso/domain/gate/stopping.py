"""What becomes of a run that the gate has stopped: it waits, or its calls are asked again."""

from msgspec.structs import replace

from sayso.domain.approvals.approval import Approval
from sayso.domain.approvals.calls import Call
from sayso.domain.caller import SYSTEM, RequestContext
from sayso.domain.change import RunChange, RunRecord
from sayso.domain.gate import gate, restores
from sayso.domain.gate.gate import AskAgain, Start, Stopped, Wait
from sayso.domain.rules.apply import Rulebook
from sayso.domain.runs import journal, pausing, transitions
from sayso.wire.approvals import AskedAgain

# From this asking on, reviewers are told that a fact may never stay the same.
OFTEN = 3


def _verdicts(change: RunChange, stopped: Stopped) -> list[tuple[Start, Wait | AskAgain]]:
    """As of now. The run may have moved on since it was stopped."""
    run = change.run
    if run.status not in ("ready", "running") or run.lease_token != stopped.lease:
        return []
    found = []
    for start in stopped.starts:
        approval = change.approvals.get(start.approval_id or "")
        step = approval and change.step_for(approval.id)
        is_outdated = approval and (approval.replaced_by or bool(step) != start.is_restart)
        if not is_outdated and (verdict := gate.judge(change, start)):
            found.append((start, verdict))
    return found


def _asked_again(approval: Approval, start: Start, verdict: AskAgain) -> Call:
    call = approval.known_call
    times = call.asked_again.times + 1 if call.asked_again else 2
    detail = verdict.detail
    if verdict.reason == "facts" and times >= OFTEN:
        detail += (
            f" It has now been asked {times} times. If a fact always moves, "
            "the application should put it under `info`."
        )
    why = AskedAgain(
        replaces=approval.id,
        reason=verdict.reason,
        detail=detail,
        times=times,
        facts_before=call.facts if verdict.reason == "facts" else None,
    )
    return replace(
        call,
        asked_again=why,
        settled_by_rules=call.settled_by_rules + 1 if approval.is_settled_by_rule else 0,
        facts=start.facts if start.has_read_facts else call.facts,
        facts_error=None if start.has_read_facts else call.facts_error,
    )


def calls_to_ask(change: RunChange, stopped: Stopped) -> dict[str, Call]:
    """By the id of the approval that no longer holds. Under a hold, nobody is asked yet."""
    verdicts = _verdicts(change, stopped)
    if any(isinstance(verdict, Wait) for _, verdict in verdicts):
        return {}
    return {
        start.approval_id: _asked_again(change.approvals[start.approval_id], start, verdict)
        for start, verdict in verdicts
        if start.approval_id and isinstance(verdict, AskAgain)
    }


def stop(
    record: RunRecord, context: RequestContext, stopped: Stopped, rulebook: Rulebook
) -> RunChange:
    """A running run stays with its worker, which still has calls in flight to report."""
    change = RunChange.of(record, context)
    if change.run.unaccounted_since:
        return restores.put_in_doubt(record, context)
    for _, verdict in _verdicts(change, stopped):
        if isinstance(verdict, Wait):
            if change.run.waits_for != verdict.hold_id:
                change.update(waits_for=verdict.hold_id)
                change.emit("run.held", actor=SYSTEM.name, hold_id=verdict.hold_id)
            return change
    if not change.run.cancel_requested:
        _ask_again(change, calls_to_ask(change, stopped), rulebook)
    return change


def _ask_again(change: RunChange, calls: dict[str, Call], rulebook: Rulebook) -> None:
    # The snapshot already says yes to a hosted call of an earlier pause.
    askable = {id: call for id, call in calls.items() if change.approvals[id].leg == change.run.leg}
    new_ids = pausing.replace_approvals(change, askable, rulebook)
    for approval_id, call in calls.items():
        assert call.asked_again is not None
        approval = change.approvals[approval_id]
        if approval_id not in new_ids:
            journal.skip(change, approval, f"The call did not run. {call.asked_again.detail}")
            change.set_need("journal", needed=True)
        change.emit_about(
            "approval.replaced",
            approval,
            actor=SYSTEM.name,
            reason=call.asked_again.reason,
            replaced_by=new_ids.get(approval_id),
        )
    if change.run.status == "ready" and change.has_pending_calls:
        transitions.move(change, transitions.ASK_AGAIN)
