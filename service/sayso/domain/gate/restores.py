"""A run that was open in a state that the database has gone back to. It may have gone on since."""

from datetime import datetime

from msgspec.structs import replace

from sayso.domain.approvals import voting
from sayso.domain.caller import RequestContext
from sayso.domain.change import RunChange, RunRecord
from sayso.domain.gate import gate
from sayso.domain.runs import journal, transitions
from sayso.domain.runs.run import Outcome, Run
from sayso.domain.runs.step import BEFORE_A_RESTORE

_DETAIL = (
    "The database went back in time while this run was open, so it may have gone on since, "
    "even to calls that are not listed here. Check what took effect before you resolve it."
)


def unaccounted_since(run: Run, context: RequestContext) -> datetime | None:
    """When the state was found after which it is still unknown what became of the run."""
    found = (hold.covers_until for hold in context.holds if hold.covers_until)
    return run.unaccounted_since or next((at for at in found if run.created_at <= at), None)


def doubt_open_calls(change: RunChange, *, since: datetime) -> None:
    """Each call that was open in that state gets a step that an admin must answer for.

    That includes one which has expired or been rejected since.
    """
    open_ids = [start.approval_id for start in gate.approved_starts(change)]
    open_ids += [each.id for each in change.pause if (each.settled_at or since) >= since]
    for approval in (change.approvals[id] for id in open_ids if id):
        if change.step_for(approval.id) is None:
            step = journal.step_of_approval(change, approval, lease=BEFORE_A_RESTORE)
            change.steps[step.id] = step
    for step in list(change.steps.values()):
        if step.kind == "tool" and step.leg == change.run.leg and step.finished_at is None:
            change.steps[step.id] = replace(step, if_lost="ask")


def put_in_doubt(record: RunRecord, context: RequestContext) -> RunChange:
    """A run that is being cancelled does not stop, but ends with its calls in doubt."""
    change = RunChange.of(record, context)
    change.update(unaccounted_since=None)
    if record.run.unaccounted_since is None or record.run.ended_at:
        return change
    doubt_open_calls(change, since=record.run.unaccounted_since)
    if transitions.allows(change, transitions.DOUBT):
        stuck = journal.in_doubt(change.steps_in_doubt, detail=_DETAIL)
        transitions.move(change, transitions.DOUBT, outcome=Outcome(stuck=stuck))
    return change


def apply_answers(change: RunChange) -> None:
    """For a run that is about to go on. A retry approves nothing, and passes the whole gate."""
    for step in list(change.steps.values()):
        if step.lease != BEFORE_A_RESTORE or step.approval_id is None:
            continue
        approval = change.approvals[step.approval_id]
        if step.finished_at is None:
            del change.steps[step.id]
        elif approval.status == "pending":
            voting.settle(change, approval, "cancelled", decided_by=[])
