"""What the rules ask of one call. Whatever goes wrong sends the call to a person."""

from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from sayso.domain import schemas
from sayso.domain.calls import Call
from sayso.domain.demand import Demand
from sayso.domain.rules.expressions import Facts, Undecided, reads
from sayso.wire.base import Object
from sayso.wire.policy import Action, Rule


@dataclass(kw_only=True)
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


def decide(
    rules: list[Rule], call: Call, requested_by: str | None, metadata: Object, run_agent: str = ""
) -> Ruling:
    arguments, unsound = call.arguments()
    ruling = Ruling(error=unsound and "The arguments are not sound JSON.")
    if rules and not unsound:
        ruling.error = _misfit(call, arguments)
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
    if not ruling.error:
        variables["args"] = {"input": call.arguments_raw} if call.kind == "custom" else arguments
    facts = Facts(variables)
    others = []
    for rule in rules:
        try:
            if not (matched := facts.satisfy(rule.when)):
                continue
        except Undecided as cause:
            # It might have matched, and so might a later one: the call must satisfy them all.
            matched = False
            ruling.error = ruling.error or f"Rule {rule.name!r} failed: {cause}."
        spares_staff = rule.action == "approve" or (rule.action == "confirm" and requested_by)
        if not ruling.error and (rule.action == "reject" or (spares_staff and ruling.rule is None)):
            return Ruling(action=rule.action, applied=[rule])
        if ruling.rule and rule.action == "review":
            others.append(repr(rule.name))
        ruling.applied.append(rule)
        # A server's claim about itself may add a demand, but not shield its call from a stricter
        # rule below.
        if matched and not reads(rule.when, "annotations"):
            break
    if ruling.error and others:
        ruling.error += f" The demands of {', '.join(others)} count too."
    return ruling
