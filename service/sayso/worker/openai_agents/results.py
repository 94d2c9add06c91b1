"""What a tool gave back: a result to store, or an error that leaves the outcome in doubt."""

import inspect
from typing import Any

from agents import ApplyPatchResult, FunctionTool, ModelBehaviorError, ShellResult
from pydantic import BaseModel

from sayso.wire.base import Object
from sayso.worker import values
from sayso.worker.openai_agents import sdk_patches


def timed_out(error: BaseException) -> bool:
    """Known by name, as every HTTP client has timeouts of its own.

    One while connecting sent nothing.
    """
    names = [cls.__name__ for cls in type(error).__mro__]
    return any("Timeout" in name for name in names) and not names[0].startswith(("Connect", "Pool"))


def leaves_doubt(tool: FunctionTool, error: BaseException) -> bool:
    """An MCP server reports a failed call as a result.

    An exception means that its answer never came.
    """
    if sdk_patches.mcp_server_name(tool) and not isinstance(error, ModelBehaviorError):
        return True
    return timed_out(error)


def stored(value: Any) -> tuple[str, Object | None]:
    """A tool's result as the text that people read, and as data that gives it back."""
    if isinstance(value, str):
        return value, None
    text = sdk_patches.private("_convert_tool_output")(value)
    if isinstance(value, ShellResult):
        text = "\n".join(each.stdout + each.stderr for each in value.output)
    elif isinstance(value, ApplyPatchResult):
        text = value.output or ""
    elif not isinstance(text, str):  # images and files
        text = "\n".join(part.get("text") or f"[{part['type']}]" for part in text)
    return text, values.dump(value)


async def awaited(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value


def as_object(value: Any) -> Object:
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json", exclude_unset=True, warnings=False)
    return dict(value) if isinstance(value, dict) else dict(values.dump_model(value))
