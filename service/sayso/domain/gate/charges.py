"""From when a call counts against its budgets, and when its amount is given back."""

from datetime import datetime

from msgspec import Struct

from sayso.domain.approvals.approval import Approval
from sayso.domain.change import RunChange
from sayso.domain.runs.run import Run
from sayso.domain.runs.step import BEFORE_A_RESTORE, Step, by_approval


class ChargeState(Struct, frozen=True, kw_only=True):
    """A charge counts until a window after `started_at`, and for as long as that is None."""

    started_at: datetime | None = None
    is_given_back: bool = False


def state_of(approval: Approval, step: Step | None, run: Run) -> ChargeState:
    """It is given back only when the call is known never to have run."""
    if step is None:
        may_yet_start = approval.status in ("pending", "approved") and not approval.replaced_by
        return ChargeState(is_given_back=not may_yet_start or run.ended_at is not None)
    # While the run is stuck, an admin can still correct their answer.
    is_open_to_correction = run.status == "stuck"
    # The worker that started it can still report that it ran.
    may_report_late = step.resolution == "skip" and step.lease not in ("", BEFORE_A_RESTORE)
    if step.execution(None) == "not_started" and not (is_open_to_correction or may_report_late):
        return ChargeState(is_given_back=True)
    # A worker without a journal can still say that it started nothing.
    is_only_presumed = step.lease == run.lease_token and not run.worker_keeps_journal
    return ChargeState(started_at=None if is_only_presumed else step.started_at)


def changed_by(change: RunChange) -> dict[str, ChargeState]:
    """By the id of an approval that was charged before this change."""
    before = change.before
    steps_before = by_approval(before.steps)
    found = {}
    for was in (each for each in before.approvals.values() if each.demand.is_charged):
        state = state_of(change.approvals[was.id], change.step_for(was.id), change.run)
        if state != state_of(was, steps_before.get(was.id), before.run):
            found[was.id] = state
    return found
