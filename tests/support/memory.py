"""One run kept in memory, so that the domain's functions can be tried without a database."""

import itertools
from datetime import UTC, datetime, timedelta

from sayso.domain.caller import Caller, RequestContext
from sayso.domain.change import RunRecord
from sayso.domain.formats.snapshots import Interruption
from sayso.domain.rules.apply import Rulebook
from sayso.domain.rules.budgets import Spending
from sayso.domain.runs import starting
from sayso.wire.policy import Policy
from sayso.wire.runs import Submit
from tests.support.server import snapshot

WORKER = Caller("worker", "worker")


def named(*parts):
    return " ".join(parts)


class Memory:
    """Stands where the store does: it gives a record to a decision, and keeps the change."""

    def __init__(self, name="parallel", rules=(), **fields):
        self.now = datetime(2026, 1, 1, tzinfo=UTC)
        self.events = []
        self.policy = Rulebook(Policy(version=1, rules=list(rules)), Spending(keyed_hash=named))
        self.holds = []
        self.record = None
        self._ids = itertools.count()
        body = Submit(agent="support", snapshot=snapshot(name), **fields)
        submitted = starting.submit(
            body,
            Interruption.read(body),
            context=self.context(),
            rulebook=self.policy,
            session=None,
            open_run=None,
        )
        self.keep(submitted)

    def context(self, caller=WORKER):
        return RequestContext(
            caller=caller,
            now=self.now,
            new_id=lambda prefix: f"{prefix}_{next(self._ids)}",
            lease_seconds=30,
            max_attempts=3,
            retry_seconds=1,
            keyed_hash=named,
            holds=self.holds,
        )

    def wait(self, seconds):
        self.now += timedelta(seconds=seconds)

    def keep(self, change):
        self.events += change.events
        self.record = RunRecord(
            run=change.run,
            revision=change.before.revision + 1,
            event_count=len(self.events),
            approvals=change.approvals,
            steps=change.steps,
        )
        return change

    def do(self, decide, *arguments, by=WORKER):
        change = decide(self.record, self.context(by), *arguments)
        return change and self.keep(change)

    @property
    def run(self):
        return self.record.run

    @property
    def approvals(self):
        return list(self.record.approvals.values())
