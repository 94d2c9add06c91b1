"""Pass 1: the current code against the recorded responses."""

from collections.abc import Sequence
from dataclasses import dataclass

from sayso.replay import clock, coverage
from sayso.replay.compare import differences
from sayso.replay.difference import Difference
from sayso.replay.rerun import as_recorded, rerun
from sayso.replay.tape import Tape
from sayso.replay.trace import Trace
from sayso.worker.assignment import Assignment
from sayso.worker.openai_agents.registry import Registration
from sayso.worker.openai_agents.sayso import Sayso

# The OpenAI client will not be built without a key, although none is used.
UNUSED_KEY = ("OPENAI_API_KEY", "unused-in-an-offline-replay")


@dataclass(kw_only=True)
class Verdict:
    """`whole` says that the replay reached the recording's end, so `trace` can replace it."""

    trace: Trace
    differences: list[Difference]
    whole: bool
    not_checked: set[str]
    # The parts of the application that the run could reach.
    present: set[str]


class _TimedTape(Tape):
    """While today's code prepares a request, the clock shows when that was recorded."""

    def __init__(
        self,
        registration: Registration,
        assignment: Assignment,
        trace: Trace,
        number: int,
        set_clock: clock.SetClock,
    ) -> None:
        super().__init__(registration, assignment, trace, number)
        self._set_clock = set_clock
        self.after_request()

    def after_request(self) -> None:
        if self.next_asked_at:
            self._set_clock(self.next_asked_at)


async def replay(app: Sayso, trace: Trace, ignore: Sequence[str] = ()) -> Verdict:
    registration = app._registry.find(trace.agent)
    with clock.stopped_at(trace.recorded_at) as set_clock:
        again = await rerun(
            registration,
            trace,
            lambda assignment, n: _TimedTape(registration, assignment, trace, n, set_clock),
            as_recorded(trace),
        )
    new, stopped_by = again.trace, again.stopped_by
    # What stops a replay cannot be ignored: the rest of the trace would pass untested.
    found = [
        each
        for each in differences(trace, new, stopped_by)
        if each is stopped_by or not each.is_ignored(ignore)
    ]
    whole = (
        stopped_by is None
        and len(new.exchanges) == len(trace.exchanges)
        and bool(new.error) <= bool(trace.error)
    )
    ignored = {f"what --ignore covers: {pattern}" for pattern in ignore}
    return Verdict(
        trace=new,
        differences=found,
        whole=whole,
        not_checked=again.not_checked | ignored | set(coverage.not_recorded(trace)),
        present=again.present,
    )
