"""Mistakes in a rule are refused when it is saved. Later, they would only send calls to people."""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import get_args

from cel_expr_python import cel

from sayso.domain.rules.expressions import ENVIRONMENT, VARIABLES, parse, reads
from sayso.domain.rules.syntax import Node
from sayso.errors import ApiError
from sayso.text import fold
from sayso.wire.approvals import Kind
from sayso.wire.facts import INFO
from sayso.wire.policy import Budget, Rule

_HINTS = ("destructiveHint", "idempotentHint", "openWorldHint", "readOnlyHint", "title")
_TIME_PARTS = (
    "FullYear",
    "Month",
    "Date",
    "DayOfMonth",
    "DayOfWeek",
    "DayOfYear",
    "Hours",
    "Minutes",
    "Seconds",
    "Milliseconds",
)
# For a function whose last argument is a literal, an expression that tries it, given as `tool`.
_LITERAL_TRIALS = {
    "matches": ("an RE2 pattern", "''.matches(tool)"),
    "duration": ("a duration", "duration(tool)"),
    "timestamp": ("an RFC 3339 time", "timestamp(tool)"),
    **{f"get{part}": ("a time zone", "timestamp(0).getHours(tool)") for part in _TIME_PARTS},
}
_RESULTS = {
    "when": ("true or false", [cel.Type.BOOL]),
    "sum": ("a whole number", [cel.Type.INT, cel.Type.UINT, cel.Type.DOUBLE]),
    "per": ("text or a whole number", [cel.Type.STRING, cel.Type.INT, cel.Type.UINT]),
}
# The checker refuses to mix kinds of number, or null, although CEL defines the comparison.
_NUMBER = r"(?:list\()?(?:int|uint|double)\)?"
_DEFINED_AT_RUN_TIME = re.compile(
    rf"overload for '(?:_[<>=!]=?_|@in)' applied to '\((?:{_NUMBER}, {_NUMBER}|.*null_type.*)\)'"
)


def _type_faults(when: str, field: str) -> Iterator[str]:
    try:
        result = ENVIRONMENT.compile(when).return_type()
    except (RuntimeError, TypeError) as error:
        complaints = re.findall(r"ERROR: <input>:(\S+): (.*)", str(error)) or [
            ("1:1", "it cannot be read")
        ]
    else:
        wanted, types = _RESULTS[field]
        if result not in (*types, cel.Type.DYN):
            yield f"`{field}` must give {wanted}, and this gives a {result.name().lower()}"
        return
    for place, complaint in complaints:
        if name := re.match("undeclared reference to ('.*?')", complaint):
            yield (
                f"there is no variable or function {name[1]}. The variables are: "
                f"{', '.join(VARIABLES)}"
            )
        elif not _DEFINED_AT_RUN_TIME.search(complaint):
            yield f"`{field}` is not valid CEL at {place}: {complaint}"


def strings_compared_with(variable: str, node: Node) -> Iterator[str]:
    if (
        node.kind == "call"
        and node.text in ("_==_", "_!=_", "@in")
        and Node("variable", variable) in node.children
    ):
        for child in node.children:
            literals = child.children if child.kind == "list" else [child]
            yield from (each.text for each in literals if each.kind == "string")


def _literal_faults(node: Node) -> Iterator[str]:
    """Names and literals that are of the right type, and still can never work."""
    for kind in strings_compared_with("kind", node):
        if kind not in get_args(Kind):
            yield f"no call has the kind {kind!r}. The kinds are: {', '.join(get_args(Kind))}"
    for name in strings_compared_with("tenant", node):
        if name != fold(name):
            yield f"`tenant` is always in lower case, so write {fold(name)!r}"
    if (
        node.kind == "field"
        and node.children == (Node("variable", "annotations"),)
        and node.text not in _HINTS
    ):
        yield f"MCP has no annotation {node.text!r}. It has: {', '.join(_HINTS)}"
    if node.kind == "field" and (node.text, *node.children) == (INFO, Node("variable", "facts")):
        yield f"`facts.{INFO}` is only shown, and no rule can read it"
    if (
        node.kind == "call"
        and node.text in _LITERAL_TRIALS
        and node.children
        and node.children[-1].kind == "string"
    ):
        wanted, trial = _LITERAL_TRIALS[node.text]
        literal = node.children[-1].text
        if ENVIRONMENT.compile(trial).eval(data={"tool": literal}).type() == cel.Type.ERROR:
            yield f"{literal!r} is not {wanted}"
        if node.text == "matches" and "\b" in literal:
            yield r'in a string, \b is a backspace. For the edge of a word, write r"\b"'


@lru_cache(maxsize=2048)
def expression_fault(when: str, field: str = "when") -> str | None:
    if fault := next(_type_faults(when, field), None):
        return fault
    if (expression := parse(when)) is None:
        return f"`{field}` is not valid CEL"
    return next((fault for node in expression.tree.walk() for fault in _literal_faults(node)), None)


def _field_fault(rule: Rule) -> str | None:
    if rule.action in ("approve", "confirm") and reads(rule.when, "annotations"):
        return (
            f"a rule with the action {rule.action} may not read `annotations`, which are an MCP "
            "server's own unverified claims"
        )
    for name in ("groups", "editable", "answerable", "escalate", "via", "slack"):
        if rule.action != "review" and getattr(rule, name):
            return f"`{name}` goes only with the action review"
    if rule.action != "review" and rule.quorum != 1:
        return "`quorum` goes only with the action review"
    if rule.action not in ("review", "confirm") and rule.expires_in_seconds:
        return "`expires_in_seconds` goes only with the action review or confirm"
    if rule.answerable and rule.quorum > 1:
        return "an answer is one person's, so `answerable` does not go with a quorum above 1"
    if rule.escalate and not rule.groups:
        return "`escalate` adds to the rule's own `groups`, and without those anyone may approve"
    if rule.action != "reject" and rule.message is not None:
        return "`message` goes only with the action reject"
    if rule.action == "reject" and rule.valid_for_seconds:
        return "`valid_for_seconds` does not go with the action reject"
    if rule.action not in ("approve", "confirm") and rule.budgets:
        return "`budgets` go only with the action approve or confirm"
    return None


def _budget_faults(rule: Rule, earlier: dict[str, Budget]) -> Iterator[str]:
    """`earlier` has the budgets of the rules above by name, and gets this one's."""
    if len({fold(each.name) for each in rule.budgets}) < len(rule.budgets):
        yield "two of its budgets have the same name"
    for budget in rule.budgets:
        for field, source in (("sum", budget.sum), ("per", budget.per)):
            if source and (fault := expression_fault(source, field)):
                yield f"in the budget {budget.name!r}, {fault}"
            if source and reads(source, "annotations"):
                yield f"the budget {budget.name!r} may not read `annotations`"
        first = earlier.setdefault(fold(budget.name), budget)
        if _limit_of(first) != _limit_of(budget):
            yield (
                f"an earlier rule has the budget {budget.name!r} too, so `max`, `shared` and "
                "`window_seconds` must be the same, and both or neither must have `per`"
            )


def _limit_of(budget: Budget) -> tuple[object, ...]:
    return budget.max, budget.window_seconds, budget.shared, budget.per is None


def check(rules: list[Rule], in_force: Collection[Rule] = ()) -> None:
    """A `when` that is `in_force` is not refused, so that it holds up no other change."""
    names: set[str] = set()
    budgets: dict[str, Budget] = {}
    kept = {rule.when for rule in in_force}
    for rule in rules:
        fault = None if rule.when in kept else expression_fault(rule.when)
        fault = (
            "another rule has this name"
            if fold(rule.name) in names
            else fault or _field_fault(rule) or next(_budget_faults(rule, budgets), None)
        )
        if fault:
            raise ApiError("invalid_policy", f"Rule {rule.name!r}: {fault}.", rule=rule.name)
        names.add(fold(rule.name))


def warnings(rules: list[Rule]) -> list[str]:
    """What becomes of stored rules that could not be saved as new ones."""
    found = []
    for rule in rules:
        if fault := expression_fault(rule.when):
            fate = "It still applies. Where it cannot be evaluated, the call goes to a person."
            if parse(rule.when) is None:
                fate = "It fails closed: every call that reaches it goes to a person."
            found.append(f"Rule {rule.name!r}: {fault}. {fate}")
    return found
