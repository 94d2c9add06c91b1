"""A step: one model exchange or tool call in a run's journal."""

from collections.abc import Mapping
from datetime import datetime
from typing import Literal

from msgspec import Struct

from sayso.wire.approvals import Execution
from sayso.wire.base import Object
from sayso.wire.steps import StepKind

# What becomes of a step that never reports: it starts again, an admin is asked, or the run goes on
# without its result.
IfLost = Literal["repeat", "ask", "go_on"]
# What stands for the result of such a step. An admin says `done` or `skip`.
Resolved = Literal["done", "skip", "cut_off"]


# In place of a lease, on a step that stands for a start which a restore may have lost.
BEFORE_A_RESTORE = "before a restore"


class StepBody(Struct, frozen=True, kw_only=True):
    call_id: str | None = None
    arguments: str | None = None
    output: str | None = None
    data: Object | None = None
    late_output: str | None = None
    facts: Object | None = None


class Step(Struct, frozen=True, kw_only=True):
    id: str
    leg: int
    key: str
    kind: StepKind
    name: str
    approval_id: str | None
    # The lease that last started the step: the only one whose report of it counts.
    lease: str
    if_lost: IfLost
    started_at: datetime
    finished_at: datetime | None = None
    # By workers that never reported a result.
    earlier_starts: list[datetime] = []
    raised: str | None = None
    # The input guardrail that kept the call from starting.
    blocked_by: str | None = None
    resolution: Resolved | None = None
    # Whether a worker has been handed the resolution, so that the model may have read it.
    is_handed_over: bool = False
    # How the call ended, if its worker said so only after that.
    late_execution: Execution | None = None
    # None if it was not loaded, or is erased. Saving None leaves a stored body as it is.
    body: StepBody | None = None

    @property
    def output(self) -> str | None:
        return self.body.output if self.body else None

    @property
    def is_in_doubt(self) -> bool:
        """Whether it may have taken effect, and only an admin can let the run go on."""
        return self.finished_at is None and self.if_lost == "ask"

    def execution(self, current_lease: str | None) -> Execution:
        """What became of it. `current_lease` is its run's."""
        if self.late_execution:
            return self.late_execution
        if self.blocked_by and self.earlier_starts:  # it was only the restart that was stopped
            return "unknown"
        if self.blocked_by or self.resolution == "skip":
            return "not_started"
        if self.resolution == "cut_off":
            return "unknown"
        if self.finished_at is None:
            return "started" if self.lease == current_lease else "unknown"
        return "failed" if self.raised else "finished"


def by_approval(steps: Mapping[str, Step]) -> dict[str | None, Step]:
    return {step.approval_id: step for step in steps.values()}
