"""What a call would take from a rule's budgets, and whether that is left."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from msgspec import Struct

from sayso.domain.rules.expressions import Undecided, Variables
from sayso.text import fold
from sayso.wire.approvals import OverBudget
from sayso.wire.policy import Budget, Rule

# Gives a name for its arguments that does not reveal them.
KeyedHash = Callable[..., str]


class Charge(Struct, frozen=True, kw_only=True):
    budget: Budget
    # Stands for the budget, the tenant and the value of its `per`.
    key: str
    # Stands for the tenant whose total it is, if it is one tenant's.
    tenant_key: str | None
    amount: int


def _amount(budget: Budget, variables: Variables) -> int:
    value = 1 if budget.sum is None else variables.evaluate(budget.sum)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if type(value) is not int or value < 0:
        raise Undecided("its `sum` is not a whole number of 0 or more")
    return value


def _per(budget: Budget, variables: Variables) -> str:
    """Without case or spacing, so that a model cannot get a new total by spelling a name anew."""
    if budget.per is None:
        return ""
    value = variables.evaluate(budget.per)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if type(value) not in (str, int) or not fold(str(value)):
        raise Undecided("its `per` gives no text or whole number")
    return fold(str(value))


@dataclass(kw_only=True)
class Spending:
    """`used` has the totals by key, and must have every key that a call may be charged to."""

    keyed_hash: KeyedHash
    used: Counter[str] = field(default_factory=Counter)

    def _charge(self, budget: Budget, variables: Variables) -> Charge:
        tenant = "" if budget.shared else str(variables.evaluate("tenant"))
        return Charge(
            budget=budget,
            key=self.keyed_hash("budget", fold(budget.name), tenant, _per(budget, variables)),
            tenant_key=self.keyed_hash("tenant", tenant) if tenant else None,
            amount=_amount(budget, variables),
        )

    def charges_of(self, rule: Rule, variables: Variables) -> list[Charge]:
        """Raises Undecided."""
        charges = []
        for budget in rule.budgets:
            try:
                charges.append(self._charge(budget, variables))
            except Undecided as cause:
                raise Undecided(f"in the budget {budget.name!r}, {cause}") from None
        return charges

    def first_exceeded(self, charges: Iterable[Charge]) -> OverBudget | None:
        for each in charges:
            if (used := self.used[each.key]) + each.amount > each.budget.max:
                return OverBudget(
                    budget=each.budget.name,
                    used=used,
                    max=each.budget.max,
                    shared=each.budget.shared,
                )
        return None

    def add(self, charges: Iterable[Charge]) -> None:
        for each in charges:
            self.used[each.key] += each.amount
