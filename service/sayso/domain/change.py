"""What a decision starts from, and what it gives back to be saved."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Self

from msgspec import Struct
from msgspec.structs import replace

from sayso.domain.approvals.approval import Approval
from sayso.domain.caller import RequestContext
from sayso.domain.rules.budgets import Charge
from sayso.domain.runs.run import Leg, Run
from sayso.domain.runs.step import Step
from sayso.domain.sessions.session import Session, SessionEdit
from sayso.text import fold
from sayso.wire import events
from sayso.wire.base import Object
from sayso.wire.streams import Delta


class Resolution(Struct, frozen=True):
    """What an admin chose for a stuck run."""

    actor: str
    action: str
    step_id: str | None
    created_at: datetime


class RunRecord(Struct, frozen=True, kw_only=True):
    """A stored run, with the approvals and steps that a request can change or depend on."""

    run: Run
    # Rises with every save, so that two requests cannot both act on what they read. 0 is unsaved.
    revision: int = 0
    # How many events the run has.
    event_count: int = 0
    approvals: dict[str, Approval] = {}
    steps: dict[str, Step] = {}
    session: Session | None = None


def latest_pause(run: Run, approvals: dict[str, Approval]) -> list[Approval]:
    """In the order of the snapshot's calls."""
    current = [each for each in approvals.values() if each.leg == run.leg and not each.replaced_by]
    return sorted(current, key=lambda each: each.position)


class NewEvent(Struct, frozen=True, kw_only=True):
    id: str
    type: str
    actor: str
    data: Struct
    run_id: str | None = None
    # Counts a run's events from 1.
    sequence: int | None = None
    # The run's agent, or those of the session. Webhooks filter by them.
    agents: list[str] = []
    # Folded. Webhooks filter by it too.
    tenant: str | None = None
    # Only on an event about a session.
    session_id: str | None = None
    # The one webhook that is to get it, whatever that subscribes to.
    only_for: str | None = None


@dataclass(kw_only=True)
class Change:
    """What one request changes outside any run."""

    context: RequestContext
    events: list[NewEvent] = field(default_factory=list)
    history: SessionEdit | None = None

    def emit_about_session(self, type: str, session: Session, /, **data: Any) -> None:
        event = NewEvent(
            id=self.context.new_id("evt"),
            type=type,
            actor=self.context.caller.name,
            data=events.DATA[type](session_id=session.name, tenant=session.tenant, **data),
            agents=session.agents,
            tenant=session.tenant,
            session_id=session.id,
        )
        self.events.append(event)


@dataclass(kw_only=True)
class RunChange(Change):
    """A run as a request leaves it. Values are replaced, so the store sees what differs."""

    before: RunRecord
    run: Run
    approvals: dict[str, Approval]
    steps: dict[str, Step]
    # The leg that this change begins.
    new_leg: Leg | None = None
    # For the leg that was current before: the worker's notes, and items that may yet be needed.
    notes: Object | None = None
    unfinished_items: list[Object] = field(default_factory=list)
    # For the run's followers.
    delta: Delta | None = None
    # The queued run whose turn has come, now that this one has ended.
    next_run_id: str | None = None
    # Of a new run: a hash of the `key` that it can be found by again.
    key: str | None = None
    # Whether a call may start on the strength of this change.
    passes_gate: bool = False
    # By the id of a new approval.
    charges: dict[str, list[Charge]] = field(default_factory=dict)

    @classmethod
    def of(cls, record: RunRecord, context: RequestContext) -> Self:
        return cls(
            context=context,
            before=record,
            run=record.run,
            approvals=dict(record.approvals),
            steps=dict(record.steps),
        )

    def update(self, **fields: Any) -> None:
        """Change fields of the run. Its status is for `transitions` to set."""
        if "status" in fields:
            raise TypeError("A run's status changes only through a transition.")
        self.run = replace(self.run, **fields)

    def set_need(self, feature: str, *, needed: bool) -> None:
        others = [each for each in self.run.needs if each != feature]
        self.update(needs=[*others, feature] if needed else others)

    def emit(self, type: str, /, *, actor: str | None = None, **data: Any) -> None:
        """Add an event about the run. `data` are the fields that its type has beyond `RunData`."""
        run = self.run
        earlier = sum(event.run_id is not None for event in self.events)
        event = NewEvent(
            id=self.context.new_id("evt"),
            type=type,
            actor=actor or self.context.caller.name,
            data=events.DATA[type](
                run_id=run.id,
                agent=run.agent,
                session_id=run.session_name,
                tenant=run.tenant,
                **data,
            ),
            run_id=run.id,
            sequence=self.before.event_count + earlier + 1,
            agents=[run.agent],
            tenant=run.tenant and fold(run.tenant),
        )
        self.events.append(event)

    def emit_about(
        self, type: str, approval: Approval, /, *, actor: str | None = None, **data: Any
    ) -> None:
        self.emit(
            type,
            actor=actor,
            approval_id=approval.id,
            kind=approval.kind,
            tool=approval.tool,
            digest=approval.digest,
            rule=approval.demand.rule,
            policy_version=approval.demand.policy_version,
            **data,
        )

    @property
    def pause(self) -> list[Approval]:
        """The approvals of the run's latest pause."""
        return latest_pause(self.run, self.approvals)

    @property
    def has_pending_calls(self) -> bool:
        return any(approval.status == "pending" for approval in self.pause)

    @property
    def steps_in_doubt(self) -> list[Step]:
        return [
            step for step in self.steps.values() if step.leg == self.run.leg and step.is_in_doubt
        ]

    @property
    def unanswered_steps(self) -> list[Step]:
        """The calls in doubt that wait for an admin, as no worker has the run any more."""
        return [] if self.run.lease else self.steps_in_doubt

    def step_for(self, approval_id: str) -> Step | None:
        return next((step for step in self.steps.values() if step.approval_id == approval_id), None)

    def edit_history(self) -> SessionEdit | None:
        """None if the run has no session."""
        if self.history is None and self.before.session is not None:
            self.history = SessionEdit(self.before.session)
        return self.history
