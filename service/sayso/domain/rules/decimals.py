"""Comparisons that CEL would get wrong, as a `Decimal` reaches it as text.

To CEL, "0.00" is not 0, and "1000" is less than "20". This follows the values that each part of a
rule could take, and finds where reading them as numbers could give another result.
"""

from collections.abc import Hashable, Mapping
from decimal import Decimal, InvalidOperation
from functools import partial
from itertools import islice, pairwise
from typing import Any, cast

from sayso.domain.rules.syntax import Node
from sayso.wire.base import scalars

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


def _elements(values: list[Any]) -> list[Any]:
    """What a loop over these would visit."""
    return [each for value in values if isinstance(value, list | dict) for each in value]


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
    names = {key for key in keys if isinstance(key, str)}
    maps = [owner for owner in owners if isinstance(owner, dict)]
    lists = [owner for owner in owners if isinstance(owner, list)]
    named = [owner[name] for owner in maps for name in owner.keys() & names]
    if len(keys) == 1 and isinstance(keys[0], Decimal):
        return [each for owner in lists for at, each in enumerate(owner) if at == keys[0]]
    return named + _elements(lists)


def _results_of(function: str, arguments: list[list[Any]]) -> list[Any]:
    given = [value for argument in arguments for value in argument]
    match function, arguments:
        case "_==_" | "_!=_", [left, right]:
            _check_among(left, right)
            _check_among(right, left)
        case "@in", [left, right]:
            _check_among(left, _elements(right))
        case "_<_" | "_<=_" | "_>_" | "_>=_", [left, right]:
            _check_order(left, right)
        case "_[_]", [owners, keys]:
            return _members(owners, keys)
        case "_?_:_", [_, if_true, if_false]:
            return if_true + if_false
        case "dyn", _:
            return given
        case "double", _:
            return [Decimal(each) if is_number_as_text(each) else each for each in given]
        case "_+_", _ if all(isinstance(each, list | str) for each in given):
            return [each for each in given if isinstance(each, list)]
        case _ if function in _ARITHMETIC:
            return [_SOME_NUMBER]
    return []


def _is_a_number(value: Any) -> bool:
    is_real = isinstance(value, int | float | Decimal) and not isinstance(value, bool)
    return is_real or value is _SOME_NUMBER or is_number_as_text(value)


def _hashable(value: Any, *, with_text_as_numbers: bool) -> Hashable:
    convert = partial(_hashable, with_text_as_numbers=with_text_as_numbers)
    if isinstance(value, dict):
        return frozenset((name, convert(each)) for name, each in value.items())
    if isinstance(value, list):
        return tuple(map(convert, value))
    if isinstance(value, bool):  # to Python, True is 1
        return (bool, value)
    if isinstance(value, float) or (with_text_as_numbers and is_number_as_text(value)):
        return Decimal(str(value))
    return cast(Hashable, value)


def _check_among(wanted: list[Any], among: list[Any]) -> None:
    """A value that is not among the others must not be among them as a number either."""
    if not all(any(map(_is_a_number, scalars(side))) for side in sorted((wanted, among), key=len)):
        return
    if len(list(islice(scalars([wanted, among]), _MOST_VALUES + 1))) > _MOST_VALUES:
        raise _Misread
    for one, other in ((wanted, among), (among, wanted)):
        if _SOME_NUMBER in one and any(map(is_number_as_text, other)):
            raise _Misread
    as_written = {_hashable(each, with_text_as_numbers=False) for each in among}
    as_numbers = {_hashable(each, with_text_as_numbers=True) for each in among}
    for each in wanted:
        is_found = _hashable(each, with_text_as_numbers=False) in as_written
        if not is_found and _hashable(each, with_text_as_numbers=True) in as_numbers:
            raise _Misread


def _check_order(left: list[Any], right: list[Any]) -> None:
    """CEL itself refuses to order text against a number."""
    ours, theirs = set(filter(is_number_as_text, left)), set(filter(is_number_as_text, right))
    in_order_as_text = map(Decimal, sorted(ours | theirs))
    if ours and theirs and any(first >= second for first, second in pairwise(in_order_as_text)):
        raise _Misread
