"""Ending a run, however that comes about, and erasing one that has ended."""

from collections.abc import Sequence

from msgspec.structs import replace

from sayso.domain.caller import RequestContext
from sayso.domain.change import RunChange, RunRecord
from sayso.domain.gate import restores
from sayso.domain.runs import journal, transitions
from sayso.domain.runs.run import CANCELLED_BY, NO_OUTCOME, Details, Outcome
from sayso.errors import ApiError
from sayso.wire.base import Object
from sayso.wire.runs import Cancel, Complete


def complete(record: RunRecord, context: RequestContext, body: Complete) -> RunChange:
    change = journal.end_attempt(record, context, body)
    journal.close_leg(change)
    change.notes = body.notes
    end(change, transitions.COMPLETE, Outcome(output=body.output), items=body.items)
    return change


def cancel(record: RunRecord, context: RequestContext, body: Cancel) -> RunChange:
    """A running run is only asked to stop: it ends once its calls in flight have reported."""
    change = RunChange.of(record, context)
    run = change.run
    if run.status in ("completed", "failed"):
        raise ApiError("run_ended", f"Run {run.id} has already {run.status}.")
    if run.status == "cancelled" or run.cancel_requested:
        return change
    ending = f": {body.reason}" if body.reason else "."
    outcome = Outcome(
        error=f"{CANCELLED_BY} {context.caller.name}{ending}", cancelled_by=context.caller.name
    )
    if run.status == "running":
        change.update(cancel_requested=True, outcome=outcome, updated_at=context.now)
        change.emit("run.cancel_requested")
    else:
        end(change, transitions.CANCEL, outcome)
    return change


def end(
    change: RunChange,
    transition: transitions.Transition,
    outcome: Outcome = NO_OUTCOME,
    *,
    items: Sequence[Object] = (),
) -> None:
    """A run that was asked to cancel ends as cancelled, however its leg went.

    Calls that it leaves open in its history are for `history_repair`, before the change is saved.
    """
    if change.run.cancel_requested:
        transition = transitions.CANCEL
        outcome = replace(change.run.outcome, output=outcome.output)
    since = restores.unaccounted_since(change.run, change.context)
    if since and transition is transitions.CANCEL:
        restores.doubt_open_calls(change, since=since)
    for approval in change.pause:
        if approval.status == "pending":
            change.approvals[approval.id] = replace(
                approval, status="cancelled", settled_at=change.context.now
            )
            change.emit_about("approval.cancelled", approval, decided_by=[])
    commit_items(change, items)
    _leave_session(change)
    transitions.move(change, transition, outcome=outcome)


def _leave_session(change: RunChange) -> None:
    """The session is saved even if nobody waits, so that a turn joining just now is not missed."""
    if (history := change.edit_history()) is None:
        return
    waiting = [run_id for run_id in history.session.waiting if run_id != change.run.id]
    if waiting and not change.run.queued_behind:
        change.next_run_id = waiting.pop(0)
    history.set_waiting(waiting)


def commit_items(change: RunChange, items: Sequence[Object]) -> None:
    if not items:
        return
    if (history := change.edit_history()) is None:
        raise ApiError(
            "invalid_request",
            "`items` go into a session's history, and this run has no `session_id`. "
            "Leave them out.",
        )
    history.append(items)


def erase(record: RunRecord, context: RequestContext, kept: Outcome = NO_OUTCOME) -> RunChange:
    """Erase content. Who asked, who decided, on which tool, and when, all stay."""
    change = RunChange.of(record, context)
    run = change.run
    if run.ended_at is None:
        raise ApiError("run_open", f"Run {run.id} is {run.status}. Cancel it before you erase it.")
    if run.subjects:
        raise ApiError(
            "run_open",
            f"A call of run {run.id} is in doubt, and keeps others on its subject from starting. "
            "Resolve it before you erase the run.",
        )
    if run.erased_at is None:
        # The id of a response fetches its content from the provider.
        progress = run.progress and replace(run.progress, last_response_id=None)
        change.update(details=Details(), outcome=kept, progress=progress, erased_at=context.now)
        # A step's key is a hash of content.
        change.update(draft=None)
        change.emit("run.erased")
    return change
