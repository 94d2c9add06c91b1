"""A call's arguments as its function gets them, after the tool's own validators."""

import json
from typing import Any

from agents import FunctionTool
from agents.tool_context import ToolContext
from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from sayso.wire.base import Object
from sayso.wire.worker_data import ToolData
from sayso.worker.openai_agents import sdk_private

_ANYTHING: TypeAdapter[Any] = TypeAdapter(Any)


def _with_sets_sorted(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _with_sets_sorted(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_with_sets_sorted(each) for each in value]
    return sorted(value, key=repr) if isinstance(value, set | frozenset) else value


def _comparable(values: Object) -> Object:
    """Without what differs from one process to the next, such as a default that is a new id."""
    plain = _ANYTHING.dump_python(values, exclude_unset=True, warnings=False)
    return dict(
        to_jsonable_python(
            _with_sets_sorted(plain),
            inf_nan_mode="strings",
            fallback=lambda value: type(value).__name__,
        )
    )


def parse(tool: FunctionTool, context: ToolContext[Any], arguments: str) -> ToolData:
    """What the validators made of them. The SDK is handed the result, so they run only once."""
    if (parser := sdk_private.argument_parser(tool)) is None:
        return ToolData()
    prepare, names = parser
    try:
        prepared = context._function_tool_arguments or prepare(arguments, context.tool_name)
    except Exception:  # the SDK meets it again, and hands it to the tool's error handler
        return ToolData(parsed={}, is_unparsable=True)
    context._function_tool_arguments = prepared
    given = json.loads(arguments or "{}")
    values = dict(zip(names, prepared.args, strict=False)) | prepared.kwargs
    try:
        parsed = _comparable({name: value for name, value in values.items() if name in given})
    except ValueError:  # such as bytes that are no text. A trace is no reason to fail a run.
        return ToolData()
    return ToolData(parsed={name: value for name, value in parsed.items() if value != given[name]})


def why_refused(tool: FunctionTool, arguments: str) -> str:
    """For arguments that are unparsable. The SDK's own error may leave the reason out."""
    try:
        if model := sdk_private.argument_model(tool):
            model(**json.loads(arguments))
    except ValidationError as error:
        faults = (f"{', '.join(map(str, each['loc']))}: {each['msg']}." for each in error.errors())
        return " ".join(faults).removeprefix(": ")[:2000]
    except Exception as error:
        return f"Its validator raised {type(error).__name__}."
    return "It gave no reason."
