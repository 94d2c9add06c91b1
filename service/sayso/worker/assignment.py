"""What one attempt at a leg starts from. A claim gives that, and so does a trace."""

from dataclasses import dataclass, field
from typing import Any, Self

from sayso.domain.formats import run_state
from sayso.wire.approvals import Approval, Decision, Kind
from sayso.wire.base import Object
from sayso.wire.large_values import from_envelope
from sayso.wire.runs import Claim, Run
from sayso.wire.steps import Step
from sayso.wire.worker_data import Memo


@dataclass(frozen=True, kw_only=True)
class DecidedCall:
    """A call of the pause that the leg resumes from."""

    kind: Kind
    agent: str
    tool: str
    call_id: str
    # What is to run and, after an edit, what the model had asked for.
    arguments_raw: str
    original_arguments_raw: str | None
    decision: Decision
    # As they were when it was asked.
    facts: Object | None = None

    @property
    def approval_id(self) -> str:
        return self.decision.approval_id

    @classmethod
    def of(cls, approval: Approval, decision: Decision) -> Self:
        return cls(
            kind=approval.kind,
            agent=approval.agent,
            tool=approval.tool,
            call_id=approval.call_id,
            arguments_raw=approval.arguments_raw,
            original_arguments_raw=approval.original_arguments_raw,
            decision=decision,
            facts=approval.facts,
        )


def saved_by(run: Run) -> str:
    code = f"version {run.agent_version}" if run.agent_version else "the code"
    sdk = run.sdk_version or f"(any that reads schema {run.schema_version})"
    return f"openai-agents {sdk} and {code} of {run.agent!r} that saved it"


@dataclass(frozen=True, kw_only=True)
class Assignment:
    run_id: str
    session_id: str | None
    metadata: Object
    memo: Memo
    tenant: str | None = None
    leg: int = 0
    # Empty in a replay, which posts nothing.
    lease: str = ""
    # In words: what could finish the run, if this code cannot.
    saved_by: str = "the code that recorded it"
    stream: bool = False
    # A first leg starts from these.
    input: str | list[Object] | None = None
    context: Any = None
    max_turns: int | None = None
    start_with: str | None = None
    # A later one starts from these. `calls` are in the snapshot's order.
    snapshot: str | Object | None = None
    calls: list[DecidedCall] = field(default_factory=list)
    # Hosted calls that were approved at an earlier pause, and have not been sent.
    carried: list[Decision] = field(default_factory=list)
    # What earlier attempts at the leg recorded.
    steps: list[Step] = field(default_factory=list)

    @classmethod
    def of(cls, claim: Claim) -> Self:
        run = claim.run
        packed = claim.packed_snapshot
        return cls(
            run_id=run.id,
            session_id=run.session_id,
            tenant=run.tenant,
            metadata=run.metadata,
            memo=Memo.read(claim.memo),
            leg=run.leg,
            lease=claim.lease,
            saved_by=saved_by(run),
            stream=claim.stream,
            input=claim.input,
            context=claim.context,
            max_turns=claim.max_turns,
            start_with=claim.start_with,
            snapshot=from_envelope(packed) if packed else claim.snapshot,
            calls=[
                DecidedCall.of(*each) for each in zip(run.approvals, claim.decisions, strict=True)
            ],
            carried=claim.carried,
            steps=claim.steps,
        )

    @property
    def is_first_leg(self) -> bool:
        return self.snapshot is None

    def parsed_snapshot(self) -> Object | None:
        return None if self.snapshot is None else run_state.load(self.snapshot)

    def call_of(self, approval_id: str | None) -> DecidedCall | None:
        return next((each for each in self.calls if each.approval_id == approval_id), None)

    def unedited_arguments(self, approval_id: str | None) -> str | None:
        """None unless a reviewer has edited the call."""
        call = self.call_of(approval_id)
        return call.original_arguments_raw if call else None

    def calls_named(self, agent: str, call_id: str) -> list[DecidedCall]:
        return [each for each in self.calls if (each.agent, each.call_id) == (agent, call_id)]
