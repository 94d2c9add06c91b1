"""What a draft of the rules would have done to past calls."""

import heapq
from collections import Counter, defaultdict
from datetime import datetime, timedelta
from decimal import Decimal, InvalidOperation

from sayso.domain.approvals.approval import Approval
from sayso.domain.rules.apply import decide
from sayso.domain.rules.budgets import Spending
from sayso.domain.rules.expressions import Undecided, Variables
from sayso.domain.rules.origin import Origin
from sayso.wire.policy import Action, Rule, Trial, TrialTotal

_OPPOSITE = {"approve": "rejected", "reject": "approved"}


class Rehearsal:
    """Give it the calls oldest first. Each counts against its budgets from when it was asked.

    `sum` is CEL for a call's amount.
    """

    def __init__(self, rules: list[Rule], sum: str | None = None) -> None:
        self._rules = rules
        self._sum = sum
        self._spending = Spending(keyed_hash=lambda *parts: repr(parts))
        self._expiring: list[tuple[datetime, str, int]] = []
        self._calls: Counter[tuple[Action, str | None]] = Counter()
        self._sums: dict[tuple[Action, str | None], Decimal] = defaultdict(Decimal)
        self.calls_without_amount = 0

    def _amount(self, approval: Approval, origin: Origin, source: str) -> Decimal:
        call = approval.known_call.as_asked
        try:
            value = Variables(origin.variables_for(call, call.arguments()[0])).evaluate(source)
            if (amount := Decimal(str(value))).is_finite() and amount.adjusted() < 20:
                return amount
        except (Undecided, InvalidOperation):
            pass
        self.calls_without_amount += 1
        return Decimal()

    def try_on(self, approval: Approval, origin: Origin) -> Trial:
        while self._expiring and self._expiring[0][0] <= approval.created_at:
            _, key, amount = heapq.heappop(self._expiring)
            self._spending.used[key] -= amount
        ruling = decide(self._rules, approval.known_call.as_asked, origin, self._spending)
        self._spending.add(ruling.charges)
        for charge in ruling.charges:
            expires_at = approval.created_at + timedelta(seconds=charge.budget.window_seconds)
            heapq.heappush(self._expiring, (expires_at, charge.key, charge.amount))
        self._calls[ruling.action, ruling.rule] += 1
        if self._sum:
            self._sums[ruling.action, ruling.rule] += self._amount(approval, origin, self._sum)
        by_people = any(":" not in name or name.startswith("user:") for name in approval.decided_by)
        # Whoever corrected a call did not want it as it was asked.
        verdict = "rejected" if approval.edited else approval.status
        return Trial(
            approval_id=approval.id,
            tool=approval.tool,
            status=approval.status,
            decided_by=approval.decided_by,
            action=ruling.action,
            rule=ruling.rule,
            error=ruling.error,
            disagrees=by_people and _OPPOSITE.get(ruling.action) == verdict,
            edited=approval.edited,
            over_budget=ruling.over_budget,
        )

    @property
    def totals(self) -> list[TrialTotal]:
        return [
            TrialTotal(
                action=action,
                rule=rule,
                calls=calls,
                sum=f"{self._sums[action, rule]:f}" if self._sum else None,
            )
            for (action, rule), calls in self._calls.most_common()
        ]
