"""The gate. Every way to start a call passes through `judge`."""

from dataclasses import dataclass
from typing import Self

from msgspec.structs import replace

from sayso.domain.approvals.approval import Approval
from sayso.domain.approvals.decisions import in_force
from sayso.domain.change import RunChange
from sayso.domain.gate import waits
from sayso.domain.gate.holds import ANY_TOOL, tools_of_step
from sayso.domain.runs.step import Step, by_approval
from sayso.errors import ApiError
from sayso.wire import facts
from sayso.wire.approvals import WhyAskedAgain
from sayso.wire.base import Object
from sayso.wire.steps import StepReport
from sayso.wire.worker_data import ToolData


@dataclass(frozen=True, kw_only=True)
class Start:
    """A call that is about to start."""

    tools: list[str]
    # The agent that makes it, which a handoff or a sub-agent makes another than the run's.
    agent: str | None = None
    approval_id: str | None = None
    is_restart: bool = False
    # A claim comes before the facts are read.
    has_read_facts: bool = False
    facts: Object | None = None
    edit_fault: str | None = None

    @classmethod
    def reported(cls, report: StepReport, *, is_restart: bool) -> Self:
        return cls(
            tools=tools_of_step(report.name),
            agent=ToolData.read(report.data).agent,
            approval_id=report.approval_id,
            is_restart=is_restart,
            has_read_facts=report.edit_fault is None,
            edit_fault=report.edit_fault,
            facts=report.facts,
        )

    @classmethod
    def approved(cls, approval: Approval, step: Step | None) -> Self:
        return cls(
            tools=[approval.tool],
            agent=approval.agent,
            approval_id=approval.id,
            is_restart=step is not None,
        )


# What a worker without a journal may do once it has a run.
UNSEEN_CALLS = Start(tools=[ANY_TOOL])


@dataclass(frozen=True)
class Wait:
    """Without a hold, the run has yet to stop for an admin after a restore."""

    hold_id: str | None


@dataclass(frozen=True, kw_only=True)
class AskAgain:
    reason: WhyAskedAgain
    detail: str


def judge(change: RunChange, start: Start) -> Wait | AskAgain | None:
    """None if the call may start."""
    if change.run.unaccounted_since:
        return Wait(None)
    approval = change.approvals.get(start.approval_id or "")
    tools = [*start.tools, approval.tool] if approval else start.tools
    agents = [change.run.agent, start.agent or "", approval.agent if approval else ""]
    for hold in change.context.holds:
        if hold.stops(tools, agents, change.run.tenant):
            return Wait(hold.id)
    # Its own effect may have changed its facts, so a call that has started is never replaced.
    if approval is None or start.is_restart:
        return None
    if start.edit_fault and approval.edited:
        detail = "The tool would not take the corrected arguments, so it has not run."
        return AskAgain(reason="invalid_edit", detail=f"{detail} {start.edit_fault}")
    if names := approval.lapsed_voters:
        detail = f"{', '.join(names)} approved this call, but may no longer do so."
        return AskAgain(reason="standing", detail=detail)
    if approval.valid_until and approval.valid_until <= change.context.now:
        seconds = approval.demand.valid_for_seconds
        detail = f"This call did not start within {seconds:g} seconds of its approval."
        return AskAgain(reason="too_old", detail=detail)
    if start.has_read_facts and (
        names := facts.changed_names(approval.known_call.facts, start.facts)
    ):
        detail = f"Since this call was approved, these facts have changed: {', '.join(names)}."
        return AskAgain(reason="facts", detail=detail)
    return None


class Stopped(ApiError):
    """Nothing of the request is saved. `stopping.stop` then does what the verdict asks for."""

    def __init__(self, change: RunChange, starts: list[Start], verdict: Wait | AskAgain) -> None:
        if isinstance(verdict, AskAgain):
            super().__init__("asked_again", "The approval no longer holds. Release the run.")
        else:
            detail = "A hold stops this call. Release the run: it goes on once that is lifted."
            super().__init__("held", detail, hold_id=verdict.hold_id)
        self.run_id = change.run.id
        self.lease = change.before.run.lease_token
        self.starts = starts


def require_open(change: RunChange, starts: list[Start]) -> None:
    """Raises Stopped unless all of them may start."""
    for start in starts:
        if verdict := judge(change, start):
            raise Stopped(change, starts, verdict)


def approved_starts(change: RunChange) -> list[Start]:
    """The approved calls that the next worker would run, with hosted ones of earlier pauses."""
    steps = by_approval(change.steps)
    starts = []
    for approval in in_force(change):
        step = steps.get(approval.id)
        is_due = approval.leg == change.run.leg or approval.kind == "hosted_mcp"
        if is_due and approval.status == "approved" and not (step and step.finished_at):
            starts.append(Start.approved(approval, step))
    return starts


def is_stopped_by(hold_id: str, change: RunChange) -> bool:
    """Whether this hold keeps a ready run waiting, or will once the others are lifted."""
    holds = {each.id: each for each in change.context.holds}
    if (hold := holds.get(hold_id)) is None:
        return False
    alone = RunChange.of(change.before, replace(change.context, holds=[hold]))
    if waits_for(alone) == hold_id:
        return True
    # All that is known of a call which needs no approval is which hold it has met.
    met = None if approved_starts(change) else holds.get(change.run.waits_for or "")
    return bool(met and hold.stops([met.tool or ANY_TOOL], [change.run.agent], change.run.tenant))


def waits_for(change: RunChange) -> str | None:
    """What keeps a ready run from its next worker, as far as can be told without one."""
    run = change.run
    if run.status != "ready":
        return None
    if run.waits_for and waits.kind_of(run.waits_for) != "hold":
        return run.waits_for
    if any(hold.id == run.waits_for for hold in change.context.holds):
        return run.waits_for
    if not change.context.holds:
        return None
    verdicts = (judge(change, start) for start in approved_starts(change))
    return next((each.hold_id for each in verdicts if isinstance(each, Wait)), None)
