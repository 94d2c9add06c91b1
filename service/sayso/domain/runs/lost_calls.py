"""Calls whose worker was lost: what the next worker is told, and results that come after all."""

from msgspec.structs import replace

from sayso.domain.change import RunChange
from sayso.domain.runs.step import Step, StepBody
from sayso.wire.approvals import Execution
from sayso.wire.steps import StepReport

CUT_OFF = (
    "This call was cut off before it gave a result. It may or may not have taken effect, "
    "and it was not run again."
)
_CONTRADICTIONS = (("skip", "finished"), ("done", "failed"))


def hand_over(change: RunChange) -> None:
    """For a claim: give up on the ungated calls that never reported, and fix every resolution."""
    for step in list(change.steps.values()):
        if step.leg != change.run.leg:
            continue
        if step.finished_at is None and step.if_lost == "go_on":
            step = replace(
                step,
                resolution="cut_off",
                finished_at=change.context.now,
                body=replace(step.body or StepBody(), output=CUT_OFF),
            )
        if step.resolution and not step.is_handed_over:
            change.steps[step.id] = replace(step, is_handed_over=True)


def keep_late_result(change: RunChange, step: Step, report: StepReport) -> None:
    """Keep the tool's own result beside the one that the model may already have read."""
    if step.late_execution:
        return
    execution: Execution = "failed" if report.raised else "finished"
    body = step.body and replace(step.body, late_output=report.output)
    change.steps[step.id] = replace(step, late_execution=execution, body=body)
    change.emit(
        "run.late_result",
        step_id=step.id,
        approval_id=step.approval_id,
        tool=step.name,
        execution=execution,
        contradicts=(step.resolution, execution) in _CONTRADICTIONS,
    )
