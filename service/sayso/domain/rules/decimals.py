"""Comparisons that CEL would get wrong, as a `Decimal` reaches it as text.

To CEL, "0.00" is not 0, and "1000" is less than "20". This follows the values that each part of a
rule could take, and finds where reading them as numbers could give another result.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from decimal import Decimal, InvalidOperation
from itertools import islice, pairwise
from typing import Any

from sayso.domain.rules.syntax import Node
from sayso.wire.base import scalars

_EQUALITY = ("_==_", "_!=_", "@in")
_ORDER = ("_<_", "_<=_", "_>_", "_>=_")
_ARITHMETIC = ("_+_", "_-_", "_*_", "_/_", "_%_", "-_", "int", "uint", "size")
_MOST_VALUES = 10_000
# The result of arithmetic, which is not worked out here.
_SOME_NUMBER = object()

Scope = Mapping[str, list[Any]]


class _Misread(Exception):
    pass


def is_number_as_text(value: Any) -> bool:
    try:
        return isinstance(value, str) and Decimal(value).is_finite()
    except InvalidOperation:
        return False


def would_misread(rule: Node, variables: Mapping[str, Any]) -> bool:
    try:
        _values_of(rule, {name: [value] for name, value in variables.items()})
    except _Misread:
        return True
    return False


def _limited(values: Iterable[Any]) -> list[Any]:
    found = list(islice(values, _MOST_VALUES + 1))
    if len(found) > _MOST_VALUES:
        raise _Misread
    return found


def _elements(values: list[Any]) -> list[Any]:
    """What a loop over these would visit."""
    return _limited(each for value in values if isinstance(value, list | dict) for each in value)


def _values_of(node: Node, scope: Scope) -> list[Any]:
    if node.kind == "loop":
        range_, _, _, step, _ = node.children
        return _values_of(step, {**scope, node.text: _elements(_values_of(range_, scope))})
    parts = [_values_of(child, scope) for child in node.children]
    match node.kind:
        case "variable":
            return scope.get(node.text, [])
        case "string":
            return [node.text]
        case "number":
            return [Decimal(node.text)]
        case "field":
            return _members(parts[0], [node.text])
        case "list":
            return [[value for part in parts for value in part]]
        case "call":
            return _results_of(node.text, parts)
    return []


def _members(owners: list[Any], keys: list[Any]) -> list[Any]:
    """Of a list, any element may be meant."""
    names = {key for key in keys if isinstance(key, str)}
    maps = (owner for owner in owners if isinstance(owner, dict))
    found = _limited(owner[name] for owner in maps for name in owner.keys() & names)
    return found + _elements([owner for owner in owners if isinstance(owner, list)])


def _results_of(function: str, arguments: list[list[Any]]) -> list[Any]:
    given = [value for argument in arguments for value in argument]
    if function in _EQUALITY:
        left, right = arguments
        _check_equality(left, _elements(right) if function == "@in" else right)
    elif function in _ORDER:
        _check_order(*arguments)
    elif function == "_[_]":
        return _members(*arguments)
    elif function in ("_?_:_", "dyn"):
        return given
    elif function == "double":
        return [Decimal(each) if is_number_as_text(each) else each for each in given]
    elif function == "_+_" and all(isinstance(each, list | str) for each in given):
        return given
    elif function in _ARITHMETIC:
        return [_SOME_NUMBER]
    return []


def _spellings(values: list[Any]) -> dict[Decimal, set[str | None]]:
    """How each number among these is written. None stands for a real number."""
    found: dict[Decimal, set[str | None]] = defaultdict(set)
    for each in values:
        if is_number_as_text(each):
            found[Decimal(each)].add(each)
        elif isinstance(each, int | float | Decimal) and not isinstance(each, bool):
            found[Decimal(str(each))].add(None)
    return found


def _check_equality(left: list[Any], right: list[Any]) -> None:
    left, right = _limited(scalars(left)), _limited(scalars(right))
    for one, other in ((left, right), (right, left)):
        if _SOME_NUMBER in one and any(map(is_number_as_text, other)):
            raise _Misread
    ours, theirs = _spellings(left), _spellings(right)
    if any(len(ours[number] | theirs[number]) > 1 for number in ours.keys() & theirs.keys()):
        raise _Misread


def _check_order(left: list[Any], right: list[Any]) -> None:
    """CEL itself refuses to order text against a number."""
    ours, theirs = set(filter(is_number_as_text, left)), set(filter(is_number_as_text, right))
    in_order_as_text = map(Decimal, sorted(ours | theirs))
    if ours and theirs and any(first >= second for first, second in pairwise(in_order_as_text)):
        raise _Misread
