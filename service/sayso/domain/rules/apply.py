"""What the rules ask of one call. Whatever goes wrong sends the call to a person."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from sayso.domain.approvals import schemas
from sayso.domain.approvals.calls import Call
from sayso.domain.approvals.demand import Demand
from sayso.domain.rules.expressions import Facts, Undecided, reads
from sayso.wire.base import Object
from sayso.wire.policy import Action, Rule


@dataclass(frozen=True, kw_only=True)
class Ruling:
    """`applied` are the rules whose demands the call must meet."""

    action: Action = "review"
    error: str | None = None
    applied: list[Rule] = field(default_factory=list)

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
        return self.added_to(
            Demand(rule_error=self.error, rule_message=self.message, confirm=confirm)
        )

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


def _matching(rules: list[Rule], facts: Facts) -> Iterator[tuple[Rule, str | None]]:
    """The rules that match, and with its error each one that might."""
    for rule in rules:
        try:
            if facts.satisfy(rule.when):
                yield rule, None
        except Undecided as cause:
            yield rule, f"Rule {rule.name!r} failed: {cause}."


def _hides_later_rules(rule: Rule, requested_by: str | None) -> bool:
    """A server's claim about itself, or a confirmation with nobody to ask, shields no call."""
    has_nobody_to_ask = rule.action == "confirm" and not requested_by
    return not has_nobody_to_ask and not reads(rule.when, "annotations")


def decide(
    rules: list[Rule], call: Call, requested_by: str | None, metadata: Object, run_agent: str = ""
) -> Ruling:
    arguments, unsound = call.arguments()
    error = "The arguments are not sound JSON." if unsound else None
    if rules and not unsound:
        error = _misfit(call, arguments)
    variables: Object = {
        "tool": call.tool,
        "kind": call.kind,
        "server": call.server or "",
        "agent": call.agent,
        "run_agent": run_agent,
        "annotations": call.annotations or {},
        "requested_by": requested_by or "",
        "metadata": metadata,
    }
    if not error:
        variables["args"] = {"input": call.arguments_raw} if call.kind == "custom" else arguments

    applied: list[Rule] = []
    is_held_for_staff = False
    for rule, failure in _matching(rules, Facts(variables)):
        error = error or failure
        spares_staff = rule.action == "approve" or (rule.action == "confirm" and requested_by)
        # Staff must look at what the first call did. A `reject` that this rule hid stays hidden.
        is_held_for_staff |= bool(call.earlier_error and spares_staff and not failure)
        if (call.earlier_error and spares_staff) or (is_held_for_staff and rule.action == "reject"):
            continue
        settles_alone = rule.action == "reject" or (spares_staff and not applied)
        if settles_alone and not error:
            return Ruling(action=rule.action, applied=[rule])
        applied.append(rule)
        # After a rule that only might have matched, so might a later one. All of them count.
        if not failure and _hides_later_rules(rule, requested_by):
            break
    others = [repr(rule.name) for rule in applied[1:] if rule.action == "review"]
    if error and others:
        error += f" The demands of {', '.join(others)} count too."
    return Ruling(error=error, applied=applied)
