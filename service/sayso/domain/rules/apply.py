"""What the rules ask of one call. Whatever goes wrong sends the call to a person."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from sayso.domain.approvals import schemas
from sayso.domain.approvals.calls import Call
from sayso.domain.approvals.demand import Demand
from sayso.domain.rules.budgets import Charge, Spending
from sayso.domain.rules.expressions import Undecided, Variables, reads
from sayso.domain.rules.origin import Origin
from sayso.wire.approvals import OverBudget
from sayso.wire.policy import Action, Policy, Rule


@dataclass(frozen=True)
class Rulebook:
    """The policy in force, and what has been spent of its budgets."""

    policy: Policy
    spending: Spending


@dataclass(frozen=True, kw_only=True)
class Ruling:
    """`applied` are the rules whose demands the call must meet."""

    action: Action = "review"
    error: str | None = None
    applied: list[Rule] = field(default_factory=list)
    charges: list[Charge] = field(default_factory=list)
    over_budget: OverBudget | None = None

    @property
    def rule(self) -> str | None:
        return self.applied[0].name if self.applied else None

    @property
    def message(self) -> str | None:
        return self.applied[0].message if self.action == "reject" else None

    @property
    def expires_in_seconds(self) -> float | None:
        return min(filter(None, (rule.expires_in_seconds for rule in self.applied)), default=None)

    @property
    def demand(self) -> Demand:
        confirm = self.action == "confirm"
        demand = Demand(
            rule_error=self.error,
            rule_message=self.message,
            confirm=confirm,
            is_charged=bool(self.charges),
            over_budget=self.over_budget,
        )
        return self.added_to(demand)

    def for_an_edited_call(self) -> "Ruling":
        """Staff chose its arguments, so it cannot turn into one that the requester confirms."""
        if self.action != "confirm":
            return self
        message = "Staff edited this call into one that only the user may confirm."
        return Ruling(action="reject", applied=[replace(self.applied[0], message=message)])

    def added_to(self, demand: Demand) -> Demand:
        for rule in self.applied:
            demand = demand.with_rule(rule)
        return replace(demand, editable=[], answerable=False) if self.error else demand


def _misfit(call: Call, arguments: Any) -> str | None:
    """The SDK turns "true" into true before it runs a tool, where a rule would have seen text."""
    try:
        size = len(call.arguments_raw)
        if call.parameters and schemas.faults(call.parameters, arguments, size=size):
            return "The arguments do not fit the tool's schema."
    except schemas.Uncheckable as cause:
        return str(cause)
    return None


def _matching(rules: list[Rule], variables: Variables) -> Iterator[tuple[Rule, str | None]]:
    """The rules that match, and with its error each one that might."""
    for rule in rules:
        try:
            if variables.satisfy(rule.when):
                yield rule, None
        except Undecided as cause:
            yield rule, f"Rule {rule.name!r} failed: {cause}."


def _hides_later_rules(rule: Rule, requested_by: str | None) -> bool:
    """A server's claim about itself, a confirmation with nobody to ask, a budget that was
    not looked at, or a rejection that was left to people, shields no call.
    """
    if rule.action == "reject":
        return False
    has_nobody_to_ask = rule.action == "confirm" and not requested_by
    return not (has_nobody_to_ask or rule.budgets or reads(rule.when, "annotations"))


def _unusable(rules: list[Rule], call: Call) -> tuple[Any, str | None]:
    """The call's arguments, or None and why no rule may rely on them."""
    arguments, unsound = call.arguments()
    if unsound:
        return None, "The arguments are not sound JSON."
    misfit = _misfit(call, arguments) if rules else None
    return (None, misfit) if misfit else (arguments, None)


def budget_keys(rules: list[Rule], call: Call, origin: Origin, spending: Spending) -> set[str]:
    """Every total that `decide` could read for this call."""
    keys = set()
    variables = Variables(origin.variables_for(call, call.arguments()[0]))
    for rule, failure in _matching([each for each in rules if each.budgets], variables):
        if not failure:
            with suppress(Undecided):
                keys |= {each.key for each in spending.charges_of(rule, variables)}
    return keys


def decide(
    rules: list[Rule], call: Call, origin: Origin, spending: Spending | None = None
) -> Ruling:
    """Without `spending`, every budget counts as used up. That is for an edited call."""
    arguments, error = _unusable(rules, call)
    variables = Variables(origin.variables_for(call, arguments))
    if call.facts_error:
        error = error or "The application could not say what it knows about this call."
    applied: list[Rule] = []
    over_budget = None
    is_held_for_staff = False
    for rule, failure in _matching(rules, variables):
        spares_staff = rule.action == "approve" or (
            rule.action == "confirm" and origin.requested_by
        )
        # Staff must look at such a call. A `reject` that this rule hid stays hidden.
        is_held_for_staff |= bool(call.needs_staff and spares_staff and not failure)
        error = error or failure
        if (call.needs_staff and spares_staff) or (is_held_for_staff and rule.action == "reject"):
            continue
        if rule.action == "reject" and not error:
            return Ruling(action="reject", applied=[rule], over_budget=over_budget)
        if spares_staff and not applied and not error:
            if rule.budgets and spending is None:
                continue
            try:
                charges = spending.charges_of(rule, variables) if spending else []
            except Undecided as cause:
                error = failure = f"Rule {rule.name!r} failed: {cause}."
            else:
                if exceeded := spending and spending.first_exceeded(charges):
                    over_budget = over_budget or exceeded
                    continue
                return Ruling(
                    action=rule.action, applied=[rule], charges=charges, over_budget=over_budget
                )
        # Its channel may be another customer's.
        applied.append(replace(rule, slack=None) if failure else rule)
        # After a rule that only might have matched, so might a later one. All of them count.
        if not failure and _hides_later_rules(rule, origin.requested_by):
            break
    others = [repr(rule.name) for rule in applied[1:] if rule.action == "review"]
    if error and others:
        error += f" The demands of {', '.join(others)} count too."
    return Ruling(error=error, applied=applied, over_budget=over_budget)
