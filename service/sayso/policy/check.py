"""Mistakes in a rule are refused when it is saved. Later, they would only show as calls sent to people."""

import re
from functools import lru_cache
from typing import Any, get_args

import cel

from sayso.errors import ApiError
from sayso.text import fold
from sayso.wire.approvals import Kind
from sayso.wire.policy import Rule

_TEXTS = ("tool", "kind", "server", "agent", "requested_by")
VARIABLES = (*_TEXTS, "args", "annotations", "metadata")
_TYPES = {"int", "uint", "double", "bool", "string", "bytes", "list", "map", "null_type", "type"}
_HINTS = {"title", "readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"}
_FUNCTIONS = {
    *("size", "contains", "startsWith", "endsWith", "matches"),
    *("int", "uint", "double", "string", "bytes", "type", "timestamp", "duration"),
    *("getFullYear", "getMonth", "getDate", "getDayOfMonth", "getDayOfWeek", "getDayOfYear"),
    *("getHours", "getMinutes", "getSeconds", "getMilliseconds"),
}
_STRING = r"""(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')"""


@lru_cache(maxsize=2048)
def program(when: str) -> Any:
    return cel.compile(when)


def reads(rule: Rule, variable: str) -> bool:
    return variable in program(rule.when).variables()


def _expression_fault(when: str) -> str | None:
    try:
        compiled = program(when)
    except ValueError as error:
        cause = re.search(r"ERROR: <input>:(.*)", str(error))
        return f"`when` is not valid CEL{f' at {cause[1]}' if cause else ''}"
    code = re.sub(f"{_STRING}|//.*", '""', when)
    local = set(re.findall(r"\.\s*(?:all|exists|exists_one|map|filter)\s*\(\s*(\w+)\s*,", code))
    if unknown := set(compiled.variables()) - {*VARIABLES, *_TYPES, *local}:
        return f"there is no variable {min(unknown)!r}. The variables are: {', '.join(VARIABLES)}"
    if unknown := {name for name in compiled.functions() if name[0].isalpha() and name not in _FUNCTIONS}:
        return f"CEL has no function {min(unknown)!r}"
    for variable, field in re.findall(r"(?<![\w.])(\w+)\s*\.\s*(\w+)\b(?!\s*\()", code):
        if variable in _TEXTS and variable not in local:
            return f"`{variable}` is text, and has no field {field!r}"
        if variable == "annotations" and field not in _HINTS:
            return f"MCP has no annotation {field!r}. It has: {', '.join(sorted(_HINTS))}"
    if unknown := set(re.findall(r"""(?<![\w.])kind\s*[=!]=\s*["'](\w*)["']""", when)) - set(get_args(Kind)):
        return f"no call has the kind {min(unknown)!r}. The kinds are: {', '.join(get_args(Kind))}"
    return None


def _fault(rule: Rule) -> str | None:
    if fault := _expression_fault(rule.when):
        return fault
    if rule.action == "approve" and reads(rule, "annotations"):
        return "an approve rule may not read `annotations`, which are an MCP server's own unverified claims"
    if rule.action != "review" and (rule.quorum != 1 or rule.groups or rule.expires_in_seconds):
        return "`quorum`, `groups` and `expires_in_seconds` go only with the action review"
    if rule.action != "reject" and rule.message is not None:
        return "`message` goes only with the action reject"
    return None


def check(rules: list[Rule]) -> None:
    names: set[str] = set()
    for rule in rules:
        if fault := "another rule has this name" if fold(rule.name) in names else _fault(rule):
            raise ApiError("invalid_policy", f"Rule {rule.name!r}: {fault}.", rule=rule.name)
        names.add(fold(rule.name))
