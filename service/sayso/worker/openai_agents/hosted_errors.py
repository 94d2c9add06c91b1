"""The `error` of an `mcp_call` is an object. Stored runs and traces may have it as text."""

from typing import Any

from sayso.wire.base import Object, member

_THE_APPLICATIONS_OWN = {"context", "metadata", "facts"}


def error_object(text: str | None) -> Object:
    return {"type": "mcp_tool_execution_error", "content": [{"type": "text", "text": text}]}


def mended(item: Any) -> Any:
    if member(item, "type") == "mcp_call" and isinstance(item.get("error"), str):
        return item | {"error": error_object(item["error"]) if item["error"] else None}
    return item


def mended_throughout(value: Any) -> Any:
    if isinstance(value, dict):
        names = value.keys() - _THE_APPLICATIONS_OWN
        return mended(value | {name: mended_throughout(value[name]) for name in names})
    return [mended_throughout(each) for each in value] if isinstance(value, list) else value
