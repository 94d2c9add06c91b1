"""Python values as JSON and back, with their types."""

import dataclasses
import inspect
import json
import sys
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Any
from uuid import UUID

from pydantic import BaseModel, TypeAdapter

from sayso.wire.base import Object


def is_model(cls: Any) -> bool:
    return isinstance(cls, type) and (dataclasses.is_dataclass(cls) or issubclass(cls, BaseModel))


def _script_name() -> str:
    """What other processes call the running script when they import it."""
    main = sys.modules["__main__"]
    return main.__spec__.name if main.__spec__ else Path(getattr(main, "__file__", "__main__")).stem


def type_name(cls: type) -> str:
    return (
        f"{_script_name() if cls.__module__ == '__main__' else cls.__module__}:{cls.__qualname__}"
    )


def find_type(name: str) -> type | None:
    """Only among loaded modules: stored data never causes an import."""
    module, _, path = name.partition(":")
    found: Any = sys.modules.get("__main__" if module == _script_name() else module)
    for part in path.split("."):
        found = getattr(found, part, None)
    return found if isinstance(found, type) else None


_adapter: Any = cache(TypeAdapter)


def dump_model(value: Any) -> Any:
    adapter = _adapter(type(value))
    return adapter.dump_python(value, mode="json", by_alias=True, round_trip=True, warnings=False)


def load_model(cls: type, data: Any) -> Any:
    return _adapter(cls).validate_json(json.dumps(data))


# Common values that JSON lacks, each with the way back from its text.
_FROM_TEXT: dict[str, Callable[[str], Any]] = {
    "decimal:Decimal": Decimal,
    "uuid:UUID": UUID,
    "datetime:datetime": datetime.fromisoformat,
    "datetime:date": date.fromisoformat,
}


def _dump(value: Any) -> Object:
    name = type_name(type(value))
    if is_model(type(value)):
        return {"type": name, "json": dump_model(value)}
    if name in _FROM_TEXT:
        return {"type": name, "json": str(value)}
    with suppress(TypeError):
        if repr(plain := json.loads(json.dumps(value))) == repr(value):
            return {"json": plain}
    if isinstance(value, dict):
        return {"pairs": [[_dump(key), _dump(each)] for key, each in value.items()]}
    if type(value) not in (list, tuple):
        raise TypeError(name)
    return {type(value).__name__: [_dump(each) for each in value]}


def _load(stored: Object) -> Any:
    match stored:
        case {"pairs": pairs}:
            return {_load(key): _load(each) for key, each in pairs}
        case {"list": items}:
            return [_load(each) for each in items]
        case {"tuple": items}:
            return tuple(_load(each) for each in items)
        case {"type": name} if name in _FROM_TEXT:
            return _FROM_TEXT[name](stored["json"])
        case {"type": name}:
            if not is_model(cls := find_type(name)) or cls is None:
                raise LookupError(name)
            return load_model(cls, stored["json"])
    return stored["json"]


def dump(value: Any) -> Object | None:
    """None unless `load` gives back a value that reads the same."""
    with suppress(Exception):
        stored = _dump(value)
        if repr(_load(stored)) == repr(value):
            return stored
    return None


def load(stored: Object | None, otherwise: Any) -> Any:
    with suppress(Exception):  # also when the type has since gone or changed
        if stored is not None:
            return _load(stored)
    return otherwise


async def awaited(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value
