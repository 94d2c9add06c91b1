"""JSON in and out, and the building blocks of the wire types."""

import hashlib
import json
import re
from collections.abc import Iterator
from typing import Annotated, Any, Generic, TypeVar

import msgspec
from msgspec import Meta

T = TypeVar("T")

MAX_BODY_BYTES = 32 * 1024 * 1024
MAX_DEPTH = 128
MAX_ITEMS = 2_000_000
MAX_HISTORY_ITEMS = 50_000
MAX_CALLS = 256
MAX_FACTS_BYTES = 100_000
MAX_METADATA_VALUES = 500
MAX_PAGE = 500
MAX_TURNS = 1_000_000
MAX_WAIT = 60
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
REDACTED = "[redacted]"
# A pattern for the names of fields whose values are credentials, in any letter case.
CREDENTIAL_FIELD = (
    r"[\w-]*(?:password|passwd|secret|token|authorization|(?:api|private|access|secret)[_-]?key)"
)

# No control characters, and no space at either end: a name goes into URLs, logs and indexes.
Name = Annotated[
    str,
    Meta(
        min_length=1, max_length=200, pattern=r"^(?!\s)[^\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$"
    ),
]
# Also one segment of a URL path.
SessionId = Annotated[
    str,
    Meta(
        min_length=1,
        max_length=200,
        pattern=r"^(?!\s|\.\.?$)[^/\x00-\x1f\x7f\ud800-\udfff]*(?<!\s)(?!\n)$",
    ),
]
Names = Annotated[list[Name], Meta(min_length=1, max_length=100)]
Words = Annotated[str, Meta(max_length=10_000)]
Seconds = Annotated[float, Meta(gt=0, le=10 * 366 * 86400)]
Object = dict[str, Any]
History = Annotated[list[Object], Meta(max_length=MAX_HISTORY_ITEMS)]


class Body(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True, frozen=True):
    """A request body: unknown fields are refused."""


class Page(msgspec.Struct, Generic[T]):
    """Part of a list. Pass `next_cursor` as `cursor` for the next part."""

    items: list[T]
    next_cursor: str | None = None


# The standard library's JSON, as in the SDK: msgspec's refuses the NaN and lone surrogates in
# snapshots.
_ENCODER = json.JSONEncoder(separators=(",", ":"), default=msgspec.to_builtins)
_DECODER = json.JSONDecoder()
_SORTING_ENCODER = json.JSONEncoder(separators=(",", ":"), sort_keys=True)


def encode(value: Any) -> bytes:
    return _ENCODER.encode(value).encode()


class TooManyItems(ValueError):
    def __init__(self) -> None:
        super().__init__(f"it has more than {MAX_ITEMS:,} items")


def _require_few_items(text: str) -> None:
    """Parsed, an item takes up to a hundred times the three bytes that it needs as text."""
    if len(text) <= MAX_ITEMS or sum(map(text.count, ",[{")) <= MAX_ITEMS:
        return
    structure, strings = _STRING.subn("", text, count=2 * MAX_ITEMS)
    if strings == 2 * MAX_ITEMS or sum(map(structure.count, ",[{")) > MAX_ITEMS:
        raise TooManyItems


def parse(raw: bytes | str, decoder: json.JSONDecoder = _DECODER) -> Any:
    """JSON from outside. Raises ValueError, also past MAX_DEPTH or MAX_ITEMS."""
    if isinstance(raw, bytes):
        raw = raw.decode(json.detect_encoding(raw), "surrogatepass")
    _require_few_items(raw)
    try:
        value = decoder.decode(raw)
    except RecursionError:
        level: list[Any] = [None]
    else:
        level = [value] if type(value) in (dict, list) else []
        for _ in range(MAX_DEPTH):
            if not level:
                break
            level = [
                child
                for parent in level
                for child in (parent.values() if type(parent) is dict else parent or ())
                if type(child) is dict or type(child) is list
            ]
    if level:
        raise ValueError(f"it is nested more than {MAX_DEPTH} levels deep")
    return value


def require_finite(**fields: Any) -> None:
    """Keep NaN out of fields that are shown again: one would make a whole list unreadable to a
    strict parser.
    """
    for name, value in fields.items():
        try:
            json.dumps(value, allow_nan=False)
        except ValueError:
            raise ValueError(f"`{name}` holds NaN or Infinity, which JSON does not allow") from None


def checksum(value: Any) -> str:
    """SHA-256 of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(_SORTING_ENCODER.encode(value).encode()).hexdigest()


def member(value: Any, *path: str) -> Any:
    """The value at a path through nested objects, or None."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def objects(value: Any) -> list[Object]:
    """The objects in what ought to be a list of them."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def flattened(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Each value as text. A nested one has a dotted key, and an entry of a list has the list's."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from flattened(inner, f"{key}.{name}" if key else name)
    elif isinstance(value, list):
        for inner in value:
            yield from flattened(inner, key)
    else:
        yield key, value if isinstance(value, str) else json.dumps(value)


def scalars(value: Any) -> Iterator[Any]:
    """All that is in a JSON value and is no list or object, with the objects' keys."""
    pending = [value]
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            yield from value
            pending += value.values()
        elif isinstance(value, list):
            pending += value
        else:
            yield value
