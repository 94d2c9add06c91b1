"""Every way in which a run's status can change. Nothing else sets one."""

from collections.abc import Callable
from dataclasses import dataclass

from msgspec.structs import replace

from sayso.domain.change import RunChange
from sayso.domain.gate import subjects
from sayso.domain.runs import streaming
from sayso.domain.runs.run import NO_OUTCOME, Lease, Outcome
from sayso.domain.runs.step import by_approval
from sayso.wire.events import ExecutionData
from sayso.wire.runs import ENDED, OPEN, RunStatus


@dataclass(frozen=True, kw_only=True)
class Transition:
    """With no `sources`, it begins a run. `when` says in words what `precondition` checks."""

    sources: tuple[RunStatus, ...]
    target: RunStatus
    when: str
    precondition: Callable[[RunChange], bool] = lambda change: True


def _nothing_pending(change: RunChange) -> bool:
    return not change.has_pending_calls


def _not_cancelled(change: RunChange) -> bool:
    return not change.run.cancel_requested


def _may_go_on(change: RunChange) -> bool:
    return _not_cancelled(change) and not change.steps_in_doubt


def _is_due(change: RunChange) -> bool:
    run = change.run
    return not run.queued_behind and run.ready_at is not None and run.ready_at <= change.context.now


START = Transition(sources=(), target="running", when="a worker starts it")
ENQUEUE = Transition(sources=(), target="ready", when="it is enqueued")
SUBMIT = Transition(sources=(), target="paused", when="a worker submits it")
PAUSE = Transition(
    sources=("running",), target="paused", when="calls need approval", precondition=_may_go_on
)
SETTLE = Transition(
    sources=("paused",), target="ready", when="no call is pending", precondition=_nothing_pending
)
CLAIM = Transition(
    sources=("ready",), target="running", when="a worker claims it", precondition=_is_due
)
RETRY = Transition(
    sources=("running",),
    target="ready",
    when="the attempt is lost and no call is in doubt",
    precondition=_may_go_on,
)
STOP = Transition(
    sources=("running",), target="stuck", when="it needs a person", precondition=_not_cancelled
)
RESOLVE = Transition(
    sources=("stuck",), target="ready", when="no call is in doubt any more", precondition=_may_go_on
)
ASK_AGAIN = Transition(
    sources=("ready", "running", "stuck"),
    target="paused",
    when="a call is asked again",
    precondition=_may_go_on,
)
DOUBT = Transition(
    sources=OPEN,
    target="stuck",
    when="a restore lost what it did",
    precondition=_not_cancelled,
)
COMPLETE = Transition(
    sources=("running",), target="completed", when="it has its output", precondition=_may_go_on
)
FAIL = Transition(
    sources=("running",), target="failed", when="an error is final", precondition=_not_cancelled
)
CANCEL = Transition(
    sources=OPEN,
    target="cancelled",
    when="cancel",
    precondition=_nothing_pending,
)


class IllegalTransition(Exception):
    """A fault in Sayso. Nothing is saved."""


def allows(change: RunChange, transition: Transition) -> bool:
    return change.run.status in transition.sources and transition.precondition(change)


def move(
    change: RunChange,
    transition: Transition,
    *,
    outcome: Outcome = NO_OUTCOME,
    lease: Lease | None = None,
    delay_seconds: float = 0,
) -> None:
    """Make the transition, and write the event that is named after its target.

    `lease` is for a run that will be running. `delay_seconds` holds back one that will be ready.
    """
    if not allows(change, transition):
        raise IllegalTransition(
            f"Run {change.run.id} is {change.run.status}, and may become {transition.target} only "
            f"when {transition.when}."
        )
    streaming.discard_draft(change)
    context = change.context
    target = transition.target
    change.run = replace(
        change.run,
        status=target,
        outcome=outcome,
        lease=lease,
        ready_at=context.after(delay_seconds) if target == "ready" else None,
        ended_at=context.now if target in ENDED else None,
        updated_at=context.now,
        waits_for=change.run.waits_for if transition is RETRY else None,
    )
    subjects.let_go(change)
    if outcome.stuck:
        change.emit("run.stuck", reason=outcome.stuck.reason, executions=_executions(change))
    elif target == "ready":
        change.emit("run.ready")
    elif target != "running":  # `run.resumed` comes once for a pause, not for each claim
        change.emit(f"run.{target}", actor=outcome.cancelled_by, executions=_executions(change))


def _executions(change: RunChange) -> list[ExecutionData]:
    """Of this leg's approved calls. A hosted one may have been approved at an earlier pause."""
    steps = by_approval(change.steps)
    found = []
    for approval in change.approvals.values():
        step = steps.get(approval.id)
        is_of_this_leg = change.run.leg in (approval.leg, step.leg if step else None)
        if approval.status == "approved" and is_of_this_leg and not approval.replaced_by:
            execution = step.execution(None) if step else "not_started"
            found.append(ExecutionData(approval.id, approval.tool, execution))
    return found
