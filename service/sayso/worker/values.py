"""Python values as JSON and back, with their types."""

import dataclasses
import json
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel, TypeAdapter

from sayso.wire.base import Object


def is_model(cls: Any) -> bool:
    return isinstance(cls, type) and (dataclasses.is_dataclass(cls) or issubclass(cls, BaseModel))


def _script_name() -> str:
    """What other processes call the running script when they import it."""
    main = sys.modules["__main__"]
    return main.__spec__.name if main.__spec__ else Path(getattr(main, "__file__", "__main__")).stem


def type_name(cls: type) -> str:
    return f"{_script_name() if cls.__module__ == '__main__' else cls.__module__}:{cls.__qualname__}"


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


def _dump(value: Any) -> Object:
    if is_model(type(value)):
        return {"type": type_name(type(value)), "json": dump_model(value)}
    if isinstance(value, list) and any(is_model(type(each)) for each in value):
        return {"each": [_dump(each) for each in value]}
    return {"json": json.loads(json.dumps(value))}


def _load(stored: Object) -> Any:
    if "each" in stored:
        return [_load(each) for each in stored["each"]]
    if "type" not in stored:
        return stored["json"]
    cls = find_type(stored["type"])
    if cls is None or not is_model(cls):
        raise LookupError(stored["type"])
    return load_model(cls, stored["json"])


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
