"""Storing the run context, and rebuilding it in another process."""

import dataclasses
import json
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import Any, Self

from pydantic import BaseModel

from sayso.errors import SaysoError
from sayso.worker import values
from sayso.worker.assignment import Assignment
from sayso.worker.values import awaited

_REMEDY = "Pass register(context=ContextCodec(dump, load)) to say how it is stored and rebuilt."


@dataclass(frozen=True)
class ContextCodec:
    """For a context that holds more than data.

    `dump` gives a JSON-ready dict and `load` builds a context from it. Either may be async.
    """

    dump: Callable[[Any], dict[str, Any] | Awaitable[dict[str, Any]]]
    load: Callable[[dict[str, Any]], Any]


@dataclass(frozen=True, kw_only=True)
class RunInfo:
    """The run that a function given to `register` is asked about.

    `resumed` is true after a pause.
    """

    id: str
    session_id: str | None
    metadata: dict[str, Any]
    context: Any
    resumed: bool
    tenant: str | None = None

    @classmethod
    def of(cls, assignment: Assignment, context: Any) -> Self:
        return cls(
            id=assignment.run_id,
            session_id=assignment.session_id,
            tenant=assignment.tenant,
            metadata=assignment.metadata,
            context=context,
            resumed=not assignment.is_first_leg,
        )


def _attributes(context: Any) -> dict[str, Any]:
    """Those in slots too, which is where pydantic keeps extra fields."""
    state: Any = object.__getstate__(context)
    in_dict, in_slots = state if isinstance(state, tuple) else (state, None)
    return {**(in_dict or {}), **(in_slots or {})}


def _fields(context: Any) -> dict[str, Any]:
    return {field.name: getattr(context, field.name) for field in dataclasses.fields(context)}


def _is_data(value: Any) -> bool:
    """A helper, such as a lock or a client, is equal only to itself."""
    if isinstance(value, dict | list | tuple | set):
        items = value.values() if isinstance(value, dict) else value
        return not items or any(map(_is_data, items))
    kind: Any = type(value)
    compares = kind.__eq__ is not object.__eq__ and not callable(value)
    return compares or value is None or isinstance(value, Enum)


def _is_same_data(copy: Any, value: Any) -> bool:
    if dataclasses.is_dataclass(type(value)) and type(copy) is type(value):
        fields = _fields(value).items()
        return all(_is_same_data(getattr(copy, name), each) for name, each in fields)
    return not _is_data(value) or bool(copy == value)


def _is_same_dataclass(copy: Any, context: Any) -> bool:
    """Beside its fields it may have a helper that it makes for itself, but no data of its own."""
    copied = _attributes(copy)
    return _fields(copy) == _fields(context) and all(
        name in copied and _is_same_data(copied[name], value)
        for name, value in _attributes(context).items()
        if not name.startswith("__")
        and not isinstance(getattr(type(context), name, None), cached_property)
    )


@dataclass(frozen=True)
class Contexts:
    given: type | ContextCodec | None = None

    def type_of(self, context: Any) -> str | None:
        return values.type_name(type(context)) if values.is_model(type(context)) else None

    async def dump(self, context: Any) -> dict[str, Any] | None:
        """Refuses a context that would not come back as it is."""
        if context is None:
            return None
        what = f"The run context, a {type(context).__name__},"
        try:
            if isinstance(self.given, ContextCodec):
                data = json.loads(json.dumps(await awaited(self.given.dump(context))))
                same = True
            elif values.is_model(type(context)):
                data = values.dump_model(context)
                copy = await self.load(self.type_of(context), data)
                same = type(copy) is type(context) and (
                    copy == context
                    if isinstance(context, BaseModel)
                    else _is_same_dataclass(copy, context)
                )
            else:
                data = json.loads(json.dumps(context))
                same = self.given is None and repr(data) == repr(context)
        except SaysoError:
            raise
        except Exception as error:  # its text may quote the context's values
            raise SaysoError(
                f"{what} cannot be stored as JSON ({type(error).__name__}). {_REMEDY}"
            ) from error
        if not same or not isinstance(data, dict):
            raise SaysoError(f"{what} would not come back the same from a JSON object. {_REMEDY}")
        return data

    async def load(self, type_name: str | None, data: Any) -> Any:
        if data is None:
            return None
        if isinstance(self.given, ContextCodec):
            return await awaited(self.given.load(data))
        cls = type_name and values.find_type(type_name)
        if self.given is not None and not (cls and issubclass(cls, self.given)):
            cls = self.given
        if type_name and not values.is_model(cls):
            raise SaysoError(
                f"The context type {type_name} cannot be found by name. "
                "Pass register(context=TheType)."
            )
        return values.load_model(cls, data) if cls else data

    async def restore(self, context: Any, data: dict[str, Any]) -> None:
        """Set a live context to stored values, in place: the SDK holds this very object."""
        stored = await self.load(self.type_of(context), data)
        if isinstance(context, dict | set):
            context.clear()
            context.update(stored)
            return
        if isinstance(context, list | deque):
            context.clear()
            context.extend(stored)
            return
        attributes = _attributes(stored)
        if dataclasses.is_dataclass(stored) and not isinstance(self.given, ContextCodec):
            beside_fields = {
                name: value
                for name, value in attributes.items()
                if _is_data(value) and _is_data(getattr(context, name, None))
            }
            attributes = beside_fields | _fields(stored)
        for name, value in attributes.items():
            object.__setattr__(context, name, value)
