"""Warnings about rules that are sound, but will not do what their author meant."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from sayso.domain.approvals.calls import Call
from sayso.domain.rules.check import strings_compared_with
from sayso.domain.rules.expressions import parse
from sayso.domain.rules.syntax import Node
from sayso.wire.base import member
from sayso.wire.policy import Rule

_ABOVE = ("_>_", "_>=_")
_BELOW = ("_<_", "_<=_")


@dataclass(kw_only=True)
class Known:
    """The names that stored calls have."""

    tool: set[str] = field(default_factory=set)
    agent: set[str] = field(default_factory=set)
    run_agent: set[str] = field(default_factory=set)
    arguments: dict[str, set[str]] = field(default_factory=dict)
    # Registered names under which another agent has asked for a call.
    hands_off: set[str] = field(default_factory=set)

    def add(self, call: Call, run_agent: str) -> None:
        self.tool.add(call.tool)
        self.agent.add(call.agent)
        self.run_agent.add(run_agent)
        if call.agent != run_agent:
            self.hands_off.add(run_agent)
        names = self.arguments.setdefault(call.tool, set())
        for source in (call.arguments()[0], member(call.parameters, "properties")):
            names.update(source if isinstance(source, dict) else ())
        if call.kind == "custom":
            names.add("input")


def _is_call(node: Node, *names: str) -> bool:
    return node.kind == "call" and node.text in names


def _implies(given: Node, wanted: Node) -> bool:
    """Whether `wanted` is sure to hold where `given` does. False if that is not plain to see."""
    if wanted == Node("bool", "true"):
        return True
    if _is_call(wanted, "_&&_"):
        return all(_implies(given, part) for part in wanted.children)
    if _is_call(given, "_||_"):
        return all(_implies(part, wanted) for part in given.children)
    if _is_call(wanted, "_||_"):
        return any(_implies(given, part) for part in wanted.children)
    if _is_call(given, "_&&_"):
        return any(_implies(part, wanted) for part in given.children)
    if any(node.kind in ("loop", "other") for node in wanted.walk()):
        return False
    return given == wanted or _is_narrower(given, wanted)


def _is_narrower(given: Node, wanted: Node) -> bool:
    """As `x > 5` is than `x > 1`, and `x == "a"` than `x in ["a", "b"]`."""
    if len(given.children) != 2 or len(wanted.children) != 2:
        return False
    subject, bound = given.children
    wanted_subject, wanted_bound = wanted.children
    if subject != wanted_subject:
        return False
    if _is_call(given, "_==_") and _is_call(wanted, "@in"):
        return wanted_bound.kind == "list" and bound in wanted_bound.children
    if bound.kind != "number" or wanted_bound.kind != "number":
        return False
    margin = float(bound.text) - float(wanted_bound.text)
    for side, is_inside in ((_ABOVE, margin > 0), (_BELOW, margin < 0)):
        if _is_call(given, "_==_", *side) and _is_call(wanted, *side):
            return is_inside or (margin == 0 and wanted.text == side[1])
    return False


def _unknown_names(rule: Rule, tree: Node, known: Known) -> Iterator[str]:
    def compared_with(variable: str) -> set[str]:
        return {name for node in tree.walk() for name in strings_compared_with(variable, node)}

    for variable in ("tool", "agent", "run_agent"):
        for name in sorted(compared_with(variable) - getattr(known, variable)):
            yield f"no stored call has the {variable} {name!r}"
    for name in sorted(compared_with("agent") & known.hands_off):
        yield (
            f"in runs of {name!r} other agents ask too, and `agent` misses those. "
            "`run_agent` does not"
        )

    # Only a rule that is limited to some tools is held against just their arguments.
    tools = [name for name in compared_with("tool") if name in known.arguments]
    if not tools and compared_with("tool"):
        return
    excludes = any(_is_call(node, "_!=_", "!_", "_||_") for node in tree.walk())
    arguments = set().union(
        *(known.arguments[name] for name in (known.arguments if excludes or not tools else tools))
    )
    read = {
        node.text
        for node in tree.walk()
        if node.kind == "field" and node.children == (Node("variable", "args"),)
    }
    for name in sorted((read | set(rule.editable)) - arguments - {"*"}):
        yield f"no stored call or schema has the argument {name!r}"


def advice(rules: list[Rule], known: Known) -> list[str]:
    found = []
    final: list[tuple[Rule, Node]] = []
    for rule in rules:
        if (expression := parse(rule.when)) is None:
            continue
        shadows = (earlier for earlier, tree in final if _implies(expression.tree, tree))
        if shadow := next(shadows, None):
            found.append(
                f"Rule {rule.name!r} never applies: "
                f"{shadow.name!r} comes first and matches all its calls."
            )
        if known.tool:
            found += [
                f"Rule {rule.name!r}: {each}."
                for each in _unknown_names(rule, expression.tree, known)
            ]
        may_pass_on = rule.budgets or "annotations" in expression.variables
        if rule.action == "reject" or not may_pass_on:
            final.append((rule, expression.tree))
    return found
