"""What a draft of the rules would have done to past calls."""

import heapq
from datetime import datetime, timedelta

from sayso.domain.approvals.approval import Approval
from sayso.domain.rules.apply import decide
from sayso.domain.rules.budgets import Spending
from sayso.domain.rules.origin import Origin
from sayso.wire.policy import Rule, Trial

_OPPOSITE = {"approve": "rejected", "reject": "approved"}


class Rehearsal:
    """Give it the calls oldest first. Each counts against its budgets from when it was asked."""

    def __init__(self, rules: list[Rule]) -> None:
        self._rules = rules
        self._spending = Spending(keyed_hash=lambda *parts: repr(parts))
        self._expiring: list[tuple[datetime, str, int]] = []

    def try_on(self, approval: Approval, origin: Origin) -> Trial:
        while self._expiring and self._expiring[0][0] <= approval.created_at:
            _, key, amount = heapq.heappop(self._expiring)
            self._spending.used[key] -= amount
        ruling = decide(self._rules, approval.known_call, origin, self._spending)
        # Its replacement stands for the same call.
        for charge in [] if approval.replaced_by else ruling.charges:
            self._spending.add([charge])
            expires_at = approval.created_at + timedelta(seconds=charge.budget.window_seconds)
            heapq.heappush(self._expiring, (expires_at, charge.key, charge.amount))
        by_people = any(":" not in name for name in approval.decided_by)
        return Trial(
            approval_id=approval.id,
            tool=approval.tool,
            status=approval.status,
            decided_by=approval.decided_by,
            action=ruling.action,
            rule=ruling.rule,
            error=ruling.error,
            disagrees=by_people and _OPPOSITE.get(ruling.action) == approval.status,
            over_budget=ruling.over_budget,
        )
