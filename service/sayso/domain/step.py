"""A step: one model exchange or tool call in a run's journal."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from sayso.wire.base import Object
from sayso.wire.steps import StepKind


class StepBody(Struct, frozen=True, kw_only=True):
    call_id: str | None = None
    arguments: str | None = None
    output: str | None = None
    data: Object | None = None


class Step(Struct, frozen=True, kw_only=True):
    id: str
    leg: int
    key: str
    kind: StepKind
    name: str
    approval_id: str | None
    # The lease that last started the step: the only one whose report of it counts.
    lease: str
    # Whether the step may start again if it never reports.
    repeatable: bool
    started_at: datetime
    finished_at: datetime | None = None
    # By workers that never reported a result.
    earlier_starts: list[datetime] = []
    raised: str | None = None
    # What an admin said of a call that never reported.
    resolution: Literal["done", "skip"] | None = None
    # None if it was not loaded, or is erased. Saving None leaves a stored body as it is.
    body: StepBody | None = None

    @property
    def output(self) -> str | None:
        return self.body.output if self.body else None

    @property
    def is_in_doubt(self) -> bool:
        """Whether it may have taken effect, and may not start again."""
        return self.finished_at is None and not self.repeatable
