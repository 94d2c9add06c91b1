"""What the rules ask of a call, and allow for it. A later policy does not change that."""

from datetime import datetime, timedelta
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from sayso.text import fold
from sayso.wire.approvals import OverBudget
from sayso.wire.keys import Via
from sayso.wire.policy import Rule

EVERY_FIELD = "*"


class Escalation(Struct, frozen=True, kw_only=True):
    # Which of the demand's lists of groups it widens.
    group_set: int
    groups: list[str]
    after_seconds: float
    # How long the call had waited when an edit brought this in.
    waited_seconds: float = 0
    done: bool = False

    def due_at(self, arrived_at: datetime) -> datetime:
        return arrived_at + timedelta(seconds=self.waited_seconds + self.after_seconds)


class Demand(Struct, frozen=True, kw_only=True, omit_defaults=True):
    policy_version: int | None = None
    # The first rule that applied.
    rule: str | None = None
    # Why the rules could not be trusted with this call.
    rule_error: str | None = None
    # What the model reads if the rule rejected the call.
    rule_message: str | None = None
    quorum: int = 1
    # The quorum must be met within each of these lists of groups.
    group_sets: list[list[str]] = []
    # The names of all the review rules whose demands are in here.
    review_rules: list[str] = []
    editable: list[str] = []
    answerable: bool = False
    escalations: list[Escalation] = []
    # None is any way.
    via: list[Via] | None = None
    slack: str | None = None
    # The run's requester decides, and not staff.
    confirm: bool = False
    # Since an escalation, the votes already cast would do. That never approves, so one of the
    # voters must say yes again.
    met_by_escalation: bool = False
    valid_for_seconds: float | None = None
    # Whether the call counts against a budget, and the budget that kept a rule from settling it.
    is_charged: bool = False
    over_budget: OverBudget | None = None

    @property
    def groups(self) -> list[str]:
        """Every group whose members may approve. Empty means any reviewer."""
        return sorted({group for groups in self.group_sets for group in groups})

    def may_edit(self, field: str) -> bool:
        return field in self.editable or EVERY_FIELD in self.editable

    def carried_over(self, policy_version: int) -> Self:
        """To a new approval. In another version, a rule of the same name may ask for more."""
        names = self.review_rules
        if policy_version != self.policy_version:
            names = [f"{name} (version {self.policy_version})" for name in names]
        escalations = [replace(each, waited_seconds=0) for each in self.escalations]
        return replace(self, review_rules=names, escalations=escalations, met_by_escalation=False)

    def with_rule(self, rule: Rule) -> Self:
        """At least what both ask for, and no more than both allow."""
        shortest = min(filter(None, (self.valid_for_seconds, rule.valid_for_seconds)), default=None)
        demand = replace(self, rule=self.rule or rule.name, valid_for_seconds=shortest)
        if rule.action != "review" or rule.name in self.review_rules:
            return demand
        return replace(
            demand._with_groups(rule),
            review_rules=[*self.review_rules, rule.name],
            quorum=max(self.quorum, rule.quorum),
            editable=self._editable_under(rule),
            via=self._ways_under(rule),
            slack=self.slack or rule.slack,
            answerable=rule.answerable and (self.answerable or not self.review_rules),
        )

    def _editable_under(self, rule: Rule) -> list[str]:
        if not self.review_rules:
            return rule.editable
        if EVERY_FIELD in rule.editable:
            return self.editable
        return [field for field in rule.editable if self.may_edit(field)]

    def _ways_under(self, rule: Rule) -> list[Via] | None:
        if rule.via is None or self.via is None:
            return self.via if rule.via is None else rule.via
        return [way for way in rule.via if way in self.via]

    def _with_groups(self, rule: Rule) -> Self:
        groups = _folded(rule.groups)
        may_widen = rule.escalate or self.escalations
        if not groups or (groups in self.group_sets and not may_widen):
            return self
        escalations = list(self.escalations)
        if rule.escalate:
            escalation = Escalation(
                group_set=len(self.group_sets),
                groups=_folded(rule.escalate.groups),
                after_seconds=rule.escalate.after_seconds,
            )
            escalations.append(escalation)
        return replace(self, group_sets=[*self.group_sets, groups], escalations=escalations)

    def escalated(self, due: Escalation) -> Self:
        group_sets = list(self.group_sets)
        group_sets[due.group_set] = sorted({*group_sets[due.group_set], *due.groups})
        escalations = [
            replace(each, done=True) if each == due else each for each in self.escalations
        ]
        return replace(self, group_sets=group_sets, escalations=escalations)


def _folded(groups: list[str]) -> list[str]:
    return sorted({fold(each) for each in groups})
