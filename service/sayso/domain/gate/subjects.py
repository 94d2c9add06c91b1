"""Calls with one subject run one at a time, across all runs."""

from msgspec import Struct

from sayso.domain.change import RunChange
from sayso.domain.gate import waits
from sayso.errors import ApiError
from sayso.text import fold
from sayso.wire import facts
from sayso.wire.steps import StepReport
from sayso.wire.worker_data import ToolData


class Holder(Struct, frozen=True):
    run_id: str
    is_running: bool


def key_of(change: RunChange, subject: str) -> str:
    return change.context.keyed_hash("subject", fold(change.run.tenant or ""), fold(subject))


def take(change: RunChange, step_key: str, subject: str, holder: Holder | None) -> bool:
    """Whether the step has the subject now. If not, the run waits for it once it is released."""
    run = change.run
    key = key_of(change, subject)
    if holder and run.subjects.get(step_key) != key:
        # A step that waits keeps nothing, or two that want each other's would wait for ever.
        subjects = {each: own for each, own in run.subjects.items() if each != step_key}
        kind = waits.SUBJECT if holder.is_running else waits.SUBJECT_IN_DOUBT
        change.update(subjects=subjects, waits_for=kind + key)
        return False
    was_waiting = (run.waits_for or "").endswith(key)
    change.update(
        subjects=run.subjects | {step_key: key}, waits_for=None if was_waiting else run.waits_for
    )
    return True


def require_taken(change: RunChange, report: StepReport) -> None:
    subject = None if ToolData.read(report.data).sub_agent else facts.subject_of(report.facts)
    if subject and change.run.subjects.get(report.key) != key_of(change, subject):
        raise ApiError(
            "subject_not_taken",
            f"The facts of step {report.key} have a subject. Take it, read them again and start.",
        )


def let_go(change: RunChange, *, done_with: str | None = None) -> None:
    """Keep a subject only for a step that is under way, may start again or is in doubt.

    One that has yet to start keeps it while the lease lasts, unless the worker is `done_with` it.
    """
    run = change.run
    if not run.subjects:
        return
    steps = {step.key: step for step in change.steps.values() if step.leg == run.leg}
    kept = {}
    for step_key, key in run.subjects.items():
        if (step := steps.get(step_key)) is None:
            is_needed = run.lease is not None and step_key != done_with
        else:
            is_needed = step.is_in_doubt or not (step.finished_at or run.ended_at)
        if is_needed:
            kept[step_key] = key
    change.update(subjects=kept)
    # Only a new attempt frees these, and the run that this one waits for may be waiting for them.
    if kept and run.status == "ready" and run.waits_for and waits.kind_of(run.waits_for) != "hold":
        change.update(waits_for=None)
