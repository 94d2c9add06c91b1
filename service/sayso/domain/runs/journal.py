"""The journal's rules: who may start what, and which late reports still count.

This is where a call is kept from starting twice.
"""

from collections.abc import Sequence
from datetime import datetime

from msgspec.structs import replace

from sayso.domain.approvals.approval import Approval
from sayso.domain.caller import RequestContext
from sayso.domain.change import RunChange, RunRecord
from sayso.domain.gate import gate, subjects
from sayso.domain.runs import lost_calls, streaming
from sayso.domain.runs.run import Lease, Run
from sayso.domain.runs.step import IfLost, Step, StepBody
from sayso.errors import ApiError
from sayso.text import label
from sayso.wire.runs import Ending, Stuck
from sayso.wire.steps import StepReport


def _lease_lost(run: Run) -> ApiError:
    return ApiError(
        "lease_lost", f"This lease no longer holds run {run.id}, which is {run.status}. Stop."
    )


def require_lease(run: Run, token: str) -> Lease:
    if run.lease is None or run.lease.token != token:
        raise _lease_lost(run)
    return run.lease


def end_attempt(record: RunRecord, context: RequestContext, body: Ending) -> RunChange:
    """What every ending starts with: the lease is checked, and the last steps are recorded."""
    require_lease(record.run, body.lease)
    change = RunChange.of(record, context)
    change.update(lost_worker=False, progress=body.progress or change.run.progress)
    take_reports(change, body.lease, body.steps)
    return change


def take_reports(change: RunChange, lease: str, reports: Sequence[StepReport]) -> list[Step]:
    """Record a worker's reports. Gives the steps that it wants to start but that have a result."""
    have_results = []
    starts = []
    for report in reports:
        step = _find(change.steps, change.run.leg, lease, report)
        own = step is not None and step.lease == lease
        # From a lost lease, only the outcome of a step that it had started is taken.
        if not change.run.is_held_by(lease) and (report.status == "started" or not own):
            raise _lease_lost(change.run)
        if step and step.approval_id != report.approval_id:
            raise ApiError(
                "not_approved", f"Step {report.key} was recorded with a different approval."
            )

        if step and step.resolution and own and report.status == "finished":
            # The tool's own word counts over a person's, unless a model may have acted on that.
            if step.is_handed_over:
                lost_calls.keep_late_result(change, step, report)
            else:
                _write(change, step, lease, report)
        elif step and step.finished_at:
            if report.status == "started":
                have_results.append(step)
        elif report.status == "withdrawn":
            if step and own:
                _withdraw(change, step)
            subjects.let_go(change, done_with=report.key)
        else:
            if not own:
                _require_permission(change, step, report)
            if not own and report.status == "started" and report.kind == "tool":
                subjects.require_taken(change, report)
                starts.append(gate.Start.reported(report, is_restart=step is not None))
            _write(change, step, lease, report)
    gate.require_open(change, starts)
    change.passes_gate |= bool(starts)
    subjects.let_go(change)
    return have_results


def _find(steps: dict[str, Step], leg: int, lease: str, report: StepReport) -> Step | None:
    """A key names a step within a leg. That may be an earlier leg, for a lease that was lost."""
    with_key = [step for step in steps.values() if step.key == report.key]
    candidates = [
        *(step for step in with_key if step.lease == lease),
        *(step for step in with_key if step.leg == leg),
        *(
            step
            for step in steps.values()
            if report.approval_id and step.approval_id == report.approval_id
        ),
    ]
    return next(iter(candidates), None)


def _require_permission(change: RunChange, earlier: Step | None, report: StepReport) -> None:
    if report.status == "started" and change.run.cancel_requested:
        raise ApiError(
            "cancel_requested", "The run is being cancelled. Start nothing new, and release it."
        )
    if earlier and earlier.if_lost != "repeat":
        raise ApiError(
            "step_unfinished",
            f"Step {report.key} has started before and may not start again. "
            "Release the run, and an admin will be asked.",
        )
    if report.approval_id:
        approval = change.approvals.get(report.approval_id)
        if approval is None or approval.status != "approved" or approval.replaced_by:
            raise ApiError(
                "not_approved",
                f"{report.approval_id} is not an approved call of this run. Do not run it.",
            )


def _write(change: RunChange, earlier: Step | None, lease: str, report: StepReport) -> None:
    now = change.context.now
    finished = report.status == "finished"
    # A step that this very request withdrew still has its row.
    same = earlier or _find(change.before.steps, change.run.leg, lease, report)
    body = StepBody(
        call_id=report.call_id,
        arguments=report.arguments,
        output=report.output,
        data=report.data,
        facts=report.facts,
    )
    step = Step(
        id=same.id if same else change.context.new_id("stp"),
        leg=same.leg if same else change.run.leg,
        key=same.key if same else report.key,
        kind=report.kind,
        name=label(report.name),
        approval_id=report.approval_id,
        lease=lease,
        if_lost=_if_lost(report),
        raised=report.raised,
        blocked_by=report.blocked_by if finished else None,
        body=None if change.run.erased_at else body,
        started_at=earlier.started_at if earlier and earlier.lease == lease else now,
        earlier_starts=_starts_before(earlier, lease),
        finished_at=now if finished else None,
    )
    change.steps[step.id] = step
    if finished:
        streaming.keep_draft(change, report.key)
    if step.blocked_by and step.approval_id:
        approval = change.approvals[step.approval_id]
        change.emit_about("approval.blocked", approval, guardrail=step.blocked_by)
    if step.kind == "tool" and not step.approval_id and change.run.worker_keeps_journal:
        # Any other worker would ask the model again, and so repeat the call.
        change.set_need("journal", needed=True)


def _if_lost(report: StepReport) -> IfLost:
    if report.repeatable:
        return "repeat"
    return "go_on" if report.ungated and not report.approval_id else "ask"


def _starts_before(earlier: Step | None, lease: str) -> list[datetime]:
    """A report that comes again under the same lease is no new start."""
    if earlier is None:
        return []
    if earlier.lease == lease:
        return earlier.earlier_starts
    return [*earlier.earlier_starts, earlier.started_at]


def _withdraw(change: RunChange, step: Step) -> None:
    """Take back the latest start. An earlier one stays on record, with its leave to start again."""
    if not step.earlier_starts:
        del change.steps[step.id]
        return
    *before, last = step.earlier_starts
    change.steps[step.id] = replace(
        step, lease="", if_lost="repeat", started_at=last, earlier_starts=before
    )


def step_of_approval(change: RunChange, approval: Approval, lease: str) -> Step:
    """The call's step under this lease, for a call that no worker has reported."""
    if earlier := change.step_for(approval.id):
        return replace(earlier, lease=lease, if_lost="ask")
    return Step(
        id=change.context.new_id("stp"),
        leg=change.run.leg,
        key=approval.id,
        kind="tool",
        name=approval.tool,
        approval_id=approval.id,
        lease=lease,
        if_lost="ask",
        started_at=change.context.now,
    )


def in_doubt(steps: list[Step], *, detail: str) -> Stuck:
    return Stuck(
        reason="outcome_unknown",
        detail=detail,
        step_ids=[step.id for step in steps],
        approval_ids=[step.approval_id for step in steps if step.approval_id],
    )


def skip(change: RunChange, approval: Approval, reason: str) -> None:
    """The model reads `reason` in place of the call's result, unless it has one."""
    step = step_of_approval(change, approval, lease="")
    if step.finished_at is None:
        change.steps[step.id] = replace(
            step, resolution="skip", finished_at=change.context.now, body=StepBody(output=reason)
        )


def presume_started(change: RunChange, lease: str) -> None:
    """A worker with no journal never says when a call starts, so its claim starts them all."""
    for approval in change.pause:
        if approval.status == "approved":
            step = step_of_approval(change, approval, lease)
            if step.finished_at is None:
                starts = _starts_before(change.step_for(approval.id), lease)
                change.steps[step.id] = replace(
                    step, started_at=change.context.now, earlier_starts=starts
                )


def _presumed(change: RunChange) -> list[Step]:
    if change.run.worker_keeps_journal:
        return []
    return [
        step
        for step in change.steps.values()
        if change.run.is_held_by(step.lease) and step.finished_at is None
    ]


def withdraw_presumed(change: RunChange) -> None:
    """For a worker with no journal that vouches that it has started nothing."""
    for step in _presumed(change):
        _withdraw(change, step)


def close_leg(change: RunChange) -> None:
    """A leg that has reached its end may have no call in doubt."""
    for step in _presumed(change):
        change.steps[step.id] = replace(step, finished_at=change.context.now)
    if change.has_pending_calls:
        raise ApiError("asked_again", "A call of this leg is being asked again. Release the run.")
    if unfinished := change.steps_in_doubt:
        raise ApiError(
            "step_unfinished",
            f"Step {unfinished[0].key} has not finished. Report it, or fail the leg.",
        )
