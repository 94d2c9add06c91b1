"""A recorded run, as it is exported."""

from msgspec import Struct

from sayso.wire.approvals import Approval, Decision
from sayso.wire.base import Object
from sayso.wire.runs import Run
from sayso.wire.steps import Step


class Outline(Struct):
    """What sets a recorded run apart: the agents, tools, errors and decisions in it."""

    run_id: str
    features: list[str]


class LegRecord(Struct):
    leg: int
    start: Object | None
    snapshot: str | None
    notes: Object | None


class Export(Struct):
    """All that is recorded of a run. `decisions` go with `approvals`, in order."""

    run: Run
    legs: list[LegRecord]
    steps: list[Step]
    approvals: list[Approval]
    decisions: list[Decision]
