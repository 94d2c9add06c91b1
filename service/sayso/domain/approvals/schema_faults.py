"""What a schema finds wrong with a value, in words for the person who typed it."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from jsonschema import FormatChecker, ValidationError

from sayso.domain.approvals import typed_values

_TYPES = {
    "integer": "a whole number, such as 3",
    "number": "a number, such as 19.99",
    "string": "text",
    "boolean": "true or false",
    "array": "a list",
    "object": "an object",
}
_FORMATS = {
    **{format: example for format, (_, _, example) in typed_values.MOMENTS.items()},
    "email": "an email address",
    "uuid": "a UUID",
    "ipv4": "an IPv4 address",
    "ipv6": "an IPv6 address",
}
_LIMITS = {
    "minimum": "Enter {} or more",
    "maximum": "Enter {} or less",
    "exclusiveMinimum": "Enter more than {}",
    "exclusiveMaximum": "Enter less than {}",
    "minLength": "Enter at least {} characters",
    "maxLength": "Enter at most {} characters",
    "minItems": "Give at least {} entries",
    "maxItems": "Give at most {} entries",
}


def _is_moment(format: str, value: object) -> bool:
    """Unlike RFC 3339, this takes a time without a zone, as pydantic does."""
    with suppress(ValueError):
        return not isinstance(value, str) or bool(typed_values.moment(format, value))
    return False


FORMAT_CHECKER = FormatChecker(_FORMATS.keys() - typed_values.MOMENTS.keys())
for _format in typed_values.MOMENTS:
    FORMAT_CHECKER.checks(_format)(partial(_is_moment, _format))


@dataclass(frozen=True)
class Fault:
    """`path` leads to the value, and is empty for the arguments as a whole."""

    path: tuple[str | int, ...]
    message: str


def _of_a_union(error: ValidationError) -> Fault:
    """Of an optional value, what is wrong with it as the thing that it is."""
    inner = error.context or []
    telling = [each for each in inner if each.validator != "type" or each.path]
    fault = fault_of(next(iter(telling or inner)))
    return Fault((*error.path, *fault.path), fault.message)


def fault_of(error: ValidationError) -> Fault:
    path = tuple(error.path)
    keyword = str(error.validator)
    wanted: Any = error.validator_value
    if error.context:
        return _of_a_union(error)
    if keyword == "required":
        given: Any = error.instance
        return Fault((*path, next(name for name in wanted if name not in given)), "Fill this in")
    if keyword in _LIMITS:
        return Fault(path, _LIMITS[keyword].format(wanted))
    if keyword == "enum":
        return Fault(path, f"Choose one of: {', '.join(map(str, wanted))}"[:300])
    if words := {"type": _TYPES, "format": _FORMATS}.get(keyword, {}).get(str(wanted)):
        return Fault(path, f"Enter {words}")
    return Fault(path, error.message[:300])
