"""Pass 1: the current code against the recorded responses."""

from collections.abc import Sequence
from dataclasses import dataclass

from sayso.replay.compare import Difference, differences
from sayso.replay.rerun import as_recorded, rerun
from sayso.replay.tape import Tape
from sayso.replay.trace import Trace
from sayso.worker.openai_agents.sayso import Sayso

# The OpenAI client will not be built without a key, although none is used.
UNUSED_KEY = ("OPENAI_API_KEY", "unused-in-an-offline-replay")


@dataclass
class Verdict:
    """`whole` says that the replay reached the recording's end, so `trace` can replace it."""

    trace: Trace
    differences: list[Difference]
    whole: bool = True


async def replay(app: Sayso, trace: Trace, ignore: Sequence[str] = ()) -> Verdict:
    registration = app._registry.find(trace.agent)
    new, stopped_by = await rerun(
        registration,
        trace,
        lambda assignment, n: Tape(registration, assignment, trace, n),
        as_recorded(trace),
    )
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
    return Verdict(new, found, whole)
