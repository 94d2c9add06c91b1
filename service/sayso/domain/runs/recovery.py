"""When an attempt does not reach the end of its leg: try again, or stop for a person."""

from collections.abc import Sequence

from msgspec.structs import replace

from sayso.domain.caller import RequestContext
from sayso.domain.change import RunChange, RunRecord
from sayso.domain.gate import restores, subjects
from sayso.domain.runs import endings, journal, transitions
from sayso.domain.runs.run import Outcome
from sayso.domain.runs.step import Step
from sayso.wire.base import Object
from sayso.wire.runs import Fail, Release, Stuck
from sayso.wire.steps import Steps, TakeSubject

_LONGEST_BACKOFF_SECONDS = 3600


def fail(record: RunRecord, context: RequestContext, body: Fail) -> RunChange:
    change = journal.end_attempt(record, context, body)
    if body.nothing_started or (body.stuck and body.nothing_started is None):
        journal.withdraw_presumed(change)
    is_final = not (body.retryable or body.stuck)
    if is_final and not (change.run.worker_keeps_journal and change.steps_in_doubt):
        change.notes = body.notes
        endings.end(change, transitions.FAIL, Outcome(error=body.error), items=body.items)
        return change
    named = {approval.id for approval in change.pause} & set(body.approval_ids)
    current_tools = {name: tool for name, tool in body.current_tools.items() if name in named}
    stuck = None
    if body.stuck:
        _give_up_restarts(change, body.approval_ids)
        stuck = Stuck(
            reason=body.stuck,
            detail=body.error,
            approval_ids=body.approval_ids,
            reviewable=bool(current_tools),
        )
    backoff = min(context.retry_seconds * 3**change.run.attempts, _LONGEST_BACKOFF_SECONDS)
    delay = max(backoff, body.retry_after_seconds)
    _after_attempt(change, error=body.error, items=body.items, stuck=stuck, delay_seconds=delay)
    if stuck and change.run.outcome.stuck is stuck:
        change.update(outcome=replace(change.run.outcome, current_tools=current_tools))
    return change


def _give_up_restarts(change: RunChange, approval_ids: list[str]) -> None:
    """Those of these calls that have started cannot start again, and may have taken effect."""
    for step in list(change.steps.values()):
        if step.approval_id in approval_ids and step.leg == change.run.leg and not step.finished_at:
            change.steps[step.id] = replace(step, if_lost="ask")


def release(record: RunRecord, context: RequestContext, body: Release) -> RunChange:
    """The worker gives the run back. That costs no attempt."""
    change = journal.end_attempt(record, context, body)
    if body.nothing_started:
        journal.withdraw_presumed(change)
    _after_attempt(change, error=None, items=body.items)
    return change


def expire_lease(record: RunRecord, context: RequestContext) -> RunChange:
    """Take the run from a worker that has gone silent."""
    change = RunChange.of(record, context)
    if change.run.lease and change.run.lease.expires_at <= context.now:
        change.update(lost_worker=True)
        _after_attempt(change, error="The worker was lost: its lease ran out.")
    return change


def _after_attempt(
    change: RunChange,
    *,
    error: str | None,
    items: Sequence[Object] = (),
    stuck: Stuck | None = None,
    delay_seconds: float = 0,
) -> None:
    if change.run.cancel_requested:
        endings.end(change, transitions.CANCEL, items=items)
        return
    change.unfinished_items = list(items)
    if error is not None:
        change.update(attempts=change.run.attempts + 1)
        if stuck is None and change.run.attempts >= change.context.max_attempts:
            detail = f"Gave up after {change.run.attempts} attempts. The last: {error}"
            stuck = Stuck(reason="attempts_exhausted", detail=detail)
    if change.steps_in_doubt:
        stuck = _outcome_unknown(change.steps_in_doubt)
    if stuck:
        transitions.move(change, transitions.STOP, outcome=Outcome(error=error, stuck=stuck))
    elif change.has_pending_calls:
        transitions.move(change, transitions.ASK_AGAIN)
    else:
        transitions.move(
            change, transitions.RETRY, outcome=Outcome(error=error), delay_seconds=delay_seconds
        )


def _outcome_unknown(steps: list[Step]) -> Stuck:
    names = ", ".join(dict.fromkeys(repr(step.name) for step in steps))
    calls = f"A call to {names}" if len(steps) == 1 else f"{len(steps)} calls to {names}"
    detail = "started but reported no result. Check what took effect before you resolve the run."
    return journal.in_doubt(steps, detail=f"{calls} {detail}")


def take_subject(
    record: RunRecord, context: RequestContext, body: TakeSubject, holder: subjects.Holder | None
) -> tuple[RunChange, bool]:
    """Also gives whether the step has the subject now."""
    journal.require_lease(record.run, body.lease)
    change = RunChange.of(record, context)
    return change, subjects.take(change, body.key, body.subject, holder)


def record_steps(
    record: RunRecord, context: RequestContext, body: Steps
) -> tuple[RunChange, list[Step]]:
    """Write to the journal. Also gives the steps that may not start because they have a result.

    A result that comes after its lease ran out can free the run.
    """
    change = RunChange.of(record, context)
    in_doubt = change.steps_in_doubt
    have_results = journal.take_reports(change, body.lease, body.steps)
    if change.steps_in_doubt != in_doubt:
        reconsider(change)
    return change, have_results


def reconsider(change: RunChange) -> None:
    """After a call in doubt is settled: carry on if it was the last."""
    subjects.let_go(change)
    outcome = change.run.outcome
    if outcome.stuck is None or outcome.stuck.reason != "outcome_unknown":
        return
    if change.steps_in_doubt:
        stuck = _outcome_unknown(change.steps_in_doubt)
        outcome = replace(outcome, stuck=stuck, is_partly_answered=True)
        change.update(outcome=outcome, updated_at=change.context.now)
    else:
        make_ready(change)


def make_ready(change: RunChange) -> None:
    """A stuck run starts afresh, with all its attempts."""
    change.update(attempts=0)
    restores.apply_answers(change)
    has_to_ask = change.has_pending_calls
    transitions.move(change, transitions.ASK_AGAIN if has_to_ask else transitions.RESOLVE)
