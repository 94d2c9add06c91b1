"""Adding up what the replays of a suite leave open."""

from sayso.replay import coverage
from sayso.replay.offline import Verdict
from sayso.replay.report import Gaps
from sayso.worker.openai_agents.sayso import Sayso


class GapFinder:
    def __init__(self, app: Sayso) -> None:
        self._not_checked: set[str] = set()
        self._present: set[str] = set()
        self._exercised: set[str] = set()
        # Of an agent's versions, a replay uses the newest.
        for registration in {each.name: each for each in app._registry.all}.values():
            self._present |= coverage.parts_of(registration)

    def add(self, verdict: Verdict) -> None:
        self._not_checked |= verdict.not_checked
        self._present |= verdict.present
        self._exercised |= coverage.exercised_by(verdict.trace)

    def gaps(self) -> Gaps:
        return Gaps(
            not_checked=sorted(self._not_checked),
            not_exercised=sorted(self._present - self._exercised),
        )
