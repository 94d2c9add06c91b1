"""Checking arguments against a tool's JSON Schema, with work that is bounded by their size.

The library's own keywords can take exponential or quadratic time, so those are replaced here.
"""

import json
import re
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from fractions import Fraction
from functools import cache, lru_cache
from itertools import islice
from typing import Any

import re2
from jsonschema import Draft7Validator, Draft202012Validator, ValidationError, validators
from referencing import Registry

from sayso.domain.approvals.schema_faults import FORMAT_CHECKER, Fault, fault_of
from sayso.wire.base import Object

_STEPS_TO_START = 500
_STEPS_PER_CHARACTER = 2
_MOST_STEPS = 50_000
# Reading, or quoting in a message, this many characters counts as one step.
_CHARACTERS_PER_STEP = 500
_STEPS_TO_COMPILE = 10
_DEEPEST = 160
_MOST_FAULTS = 20
# In characters. A longer schema is compiled for each check, so that the cache stays small.
_LONGEST_KEPT = 20_000
# How its pattern begins: with a lookahead, which RE2 lacks.
_PYDANTICS_DECIMAL = "^(?!^[-+.]*$)"
_UNICODE_CLASSES = {r"\w": r"\pL\pM\p{Nd}_", r"\d": r"\p{Nd}", r"\s": r"\s\pZ"}

Keyword = Callable[[Any, Any, Any, Object], Iterator[ValidationError] | None]


class Uncheckable(Exception):
    """Why it is not known whether the arguments fit. The text never quotes them."""


class _Work:
    """What one check may still spend, and what it has found out about each `$ref`."""

    def __init__(self, steps: int) -> None:
        self.steps = steps
        self._depth = 0
        self.patterns: set[str] = set()
        self.followed: dict[tuple[int, int], Fault | None] = {}

    def next_from(self, errors: Iterator[ValidationError]) -> ValidationError | None:
        """Python's own limit on depth would make the library's Rust parts panic."""
        self._depth += 1
        try:
            if self._depth > _DEEPEST:
                raise Uncheckable("The arguments, or the tool's schema, are nested too deeply.")
            return next(errors, None)
        finally:
            self._depth -= 1

    def spend(self, steps: int) -> None:
        self.steps -= steps
        if self.steps < 0:
            raise Uncheckable("Checking the arguments against the tool's schema takes too long.")


_work: ContextVar[_Work] = ContextVar("sayso_schema_work")


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> Any:
    """None for what RE2 lacks, such as lookahead."""
    options = re2.Options()
    options.log_errors = False
    options.max_mem = 2**19
    try:
        return re2.compile(pattern, options)
    except re2.error:
        return None


def _search(pattern: str, text: str) -> bool | None:
    work = _work.get()
    if pattern not in work.patterns:
        work.patterns.add(pattern)
        work.spend(_STEPS_TO_COMPILE)
    if (compiled := _compiled(pattern)) is None:
        return None
    work.spend(1 + len(text) * compiled.programsize // (100 * _CHARACTERS_PER_STEP))
    return compiled.search(text) is not None


def _for_any_script(pattern: str) -> str:
    """The pattern as pydantic reads it, to which a letter or digit need not be ASCII."""
    parts = []
    is_in_class = False
    for token in re.findall(r"\\.|.", pattern, re.DOTALL):
        if token in ("[", "]"):
            is_in_class = token == "["
        if members := _UNICODE_CLASSES.get(token):
            token = members if is_in_class else f"[{members}]"
        parts.append(token)
    return "".join(parts)


def _may_match_in_any_script(pattern: str, text: str) -> bool:
    """What RE2 cannot judge as pydantic would is left to the tool."""
    if text.isascii():
        return False
    has_ascii_only_parts = re.search(r"\\[bBWDS]", pattern) is not None
    return has_ascii_only_parts or _search(_for_any_script(pattern), text) is not False


def _pattern(validator: Any, pattern: str, instance: Any, _: Object) -> Iterator[ValidationError]:
    if not isinstance(instance, str):
        return
    if pattern.startswith(_PYDANTICS_DECIMAL):
        if not _search(r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$", instance):
            yield ValidationError("Enter a plain number, such as 50 or 19.99")
    elif _search(pattern, instance) is False and not _may_match_in_any_script(pattern, instance):
        yield ValidationError(f"It does not match {pattern!r}")


def _name_matches(pattern: str, name: str) -> bool:
    if (found := _search(pattern, name)) is None:
        raise Uncheckable("The tool's schema has a pattern for names that RE2 cannot read.")
    return found


def _pattern_properties(
    validator: Any, patterns: Object, instance: Any, _: Object
) -> Iterator[ValidationError]:
    if isinstance(instance, dict):
        for pattern, subschema in patterns.items():
            for name, value in instance.items():
                if _name_matches(pattern, name):
                    yield from validator.descend(value, subschema, path=name)


def _additional_properties(
    validator: Any, allowed: Any, instance: Any, schema: Object
) -> Iterator[ValidationError]:
    if not isinstance(instance, dict):
        return
    for name, value in instance.items():
        patterns = schema.get("patternProperties", {})
        if name in schema.get("properties", {}) or any(
            _name_matches(each, name) for each in patterns
        ):
            continue
        if allowed is False:
            yield ValidationError("The tool has no such argument", path=[name])
        else:
            yield from validator.descend(value, allowed, path=name)


def _multiple_of(validator: Any, step: Any, instance: Any, _: Object) -> Iterator[ValidationError]:
    """In decimal, as the numbers were written: 19.99 is a multiple of 0.01."""
    if validator.is_type(instance, "number") and Fraction(str(instance)) % Fraction(str(step)):
        yield ValidationError(f"It is not a multiple of {step}")


def _unique_items(
    validator: Any, unique: bool, instance: Any, _: Object
) -> Iterator[ValidationError]:
    if unique and isinstance(instance, list):
        written = [json.dumps(each, sort_keys=True) for each in instance]
        _work.get().spend(sum(map(len, written)) // _CHARACTERS_PER_STEP)
        if len(set(written)) < len(written):
            yield ValidationError("It has the same entry twice")


def _remembered(follow: Keyword) -> Keyword:
    """Each branch of a recursive union would otherwise check the same subtree again."""

    def keyword(
        validator: Any, ref: str, instance: Any, schema: Object
    ) -> Iterator[ValidationError]:
        followed = _work.get().followed
        key = (id(schema), id(instance))
        if key not in followed:
            first = next(iter(follow(validator, ref, instance, schema) or ()), None)
            followed[key] = fault_of(first) if first else None
        if fault := followed[key]:
            yield ValidationError(fault.message, path=fault.path)

    return keyword


def _with_tuples(items: Keyword) -> Keyword:
    """Schemas that name no draft often have a list in `items`, as draft 7 does."""

    def keyword(validator: Any, wanted: Any, instance: Any, schema: Object) -> Any:
        check = Draft7Validator.VALIDATORS["items"] if isinstance(wanted, list) else items
        return check(validator, wanted, instance, schema)

    return keyword


def _quick_for_text(enum: Keyword) -> Keyword:
    """Finding a text in a list costs far less than the library's way of comparing."""

    def keyword(validator: Any, allowed: Any, instance: Any, schema: Object) -> Any:
        if isinstance(instance, str) and isinstance(allowed, list) and instance in allowed:
            _work.get().spend(1 + len(allowed) // _CHARACTERS_PER_STEP)
            return None
        return enum(validator, allowed, instance, schema)

    return keyword


def _metered(check: Keyword) -> Keyword:
    def keyword(
        validator: Any, wanted: Any, instance: Any, schema: Object
    ) -> Iterator[ValidationError]:
        work = _work.get()
        sizes = (len(each) for each in (wanted, instance) if isinstance(each, dict | list))
        work.spend(1 + sum(sizes) // 4)
        errors = iter(check(validator, wanted, instance, schema) or ())
        while error := work.next_from(errors):
            work.spend(1 + len(error.message) // _CHARACTERS_PER_STEP)
            yield error

    return keyword


@cache
def _bounded(draft: Any) -> Any:
    keywords: dict[str, Keyword] = {
        **draft.VALIDATORS,
        "$ref": _remembered(draft.VALIDATORS["$ref"]),
        "additionalProperties": _additional_properties,
        "items": _with_tuples(draft.VALIDATORS["items"]),
        "multipleOf": _multiple_of,
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "uniqueItems": _unique_items,
    }
    metered = {name: _metered(check) for name, check in keywords.items()}
    metered["enum"] = _quick_for_text(metered["enum"])
    return validators.extend(draft, metered)  # type: ignore[no-untyped-call]


def _without_drafts(schema: Any, keywords: set[str]) -> Any:
    """At a `$schema` the library would go back to its own keywords. Gathers those that are used."""
    if isinstance(schema, list):
        return [_without_drafts(each, keywords) for each in schema]
    if not isinstance(schema, dict):
        return schema
    keywords.update(schema)
    return {
        name: _without_drafts(each, keywords)
        for name, each in schema.items()
        if not (name == "$schema" and isinstance(each, str))
    }


def _validator(schema_text: str, with_formats: bool) -> Any:
    schema = json.loads(schema_text)
    keywords: set[str] = set()
    plain = _without_drafts(schema, keywords)
    if {"patternProperties", "unevaluatedProperties"} <= keywords:
        raise Uncheckable("The tool's schema combines patternProperties and unevaluatedProperties.")
    draft = validators.validator_for(schema, default=Draft202012Validator)
    formats = FORMAT_CHECKER if with_formats else None
    return _bounded(draft)(plain, registry=Registry(), format_checker=formats)


_kept_validator = lru_cache(maxsize=256)(_validator)


def faults(schema: Object, arguments: Any, *, size: int, with_formats: bool = False) -> list[Fault]:
    """The first ways in which arguments of `size` characters do not fit. Raises Uncheckable."""
    text = json.dumps(schema)
    make = _kept_validator if len(text) <= _LONGEST_KEPT else _validator
    _work.set(_Work(min(_STEPS_TO_START + _STEPS_PER_CHARACTER * size, _MOST_STEPS)))
    try:
        errors = make(text, with_formats).iter_errors(arguments)
        return [fault_of(each) for each in islice(errors, _MOST_FAULTS)]
    except Uncheckable:
        raise
    except Exception:
        raise Uncheckable("The tool's schema is unsound, or refers to another document.") from None
    finally:
        _work.set(_Work(0))
