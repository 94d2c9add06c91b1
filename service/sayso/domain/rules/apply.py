"""What the rules ask of one call. Whatever goes wrong sends the call to a person."""

from dataclasses import dataclass, field
from typing import Any

from jsonschema import Draft202012Validator, validators
from referencing import Registry

from sayso.domain.calls import Call
from sayso.domain.rules.expressions import Facts, Undecided, reads
from sayso.text import fold
from sayso.wire.base import Object
from sayso.wire.policy import Action, Rule

# A tool's own regular expressions are not run here: one could take for ever on a model's text.
_Validator = validators.extend(Draft202012Validator, {"pattern": lambda *_: None})  # type: ignore[no-untyped-call]


@dataclass
class Ruling:
    action: Action = "review"
    rule: str | None = None
    error: str | None = None
    message: str | None = None
    quorum: int = 1
    group_sets: list[list[str]] = field(default_factory=list)
    expires_in_seconds: float | None = None

    def demand(self, rule: Rule) -> None:
        """Ask for at least what this rule asks for."""
        self.rule = self.rule or rule.name
        self.quorum = max(self.quorum, rule.quorum)
        if (
            groups := sorted({fold(each) for each in rule.groups})
        ) and groups not in self.group_sets:
            self.group_sets.append(groups)
        self.expires_in_seconds = min(
            filter(None, (self.expires_in_seconds, rule.expires_in_seconds)), default=None
        )


def _fits_schema(call: Call, arguments: Any) -> bool:
    """The SDK turns "true" into true before it runs a tool, where a rule would have seen text."""
    try:
        return not call.parameters or bool(
            _Validator(call.parameters, registry=Registry()).is_valid(arguments)
        )
    except Exception:  # a schema that is itself unsound, or refers to another document
        return False


def decide(rules: list[Rule], call: Call, requested_by: str | None, metadata: Object) -> Ruling:
    arguments, unsound = call.arguments()
    ruling = Ruling(error=unsound and "The arguments are not sound JSON.")
    if rules and not unsound and not _fits_schema(call, arguments):
        ruling.error = "The arguments do not fit the tool's schema."
    variables: Object = {
        "tool": call.tool,
        "kind": call.kind,
        "server": call.server or "",
        "agent": call.agent,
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
        if not ruling.error and (
            rule.action == "reject" or (rule.action == "approve" and ruling.rule is None)
        ):
            return Ruling(rule.action, rule.name, message=rule.message)
        if ruling.rule and rule.action == "review":
            others.append(repr(rule.name))
        ruling.demand(rule)
        # A server's claim about itself may add a demand, but not shield its call from a stricter
        # rule below.
        if matched and not reads(rule.when, "annotations"):
            break
    if ruling.error and others:
        ruling.error += f" The demands of {', '.join(others)} count too."
    return ruling
