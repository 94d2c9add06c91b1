"""What a tool gave back, in a form that can be stored."""

from typing import Any

from agents import ApplyPatchResult, ShellResult
from pydantic import BaseModel

from sayso.wire.base import Object
from sayso.worker import values
from sayso.worker.openai_agents import sdk_patches

# Past this, a result is kept only as the text that the model reads.
_LONGEST_WITH_TYPES = 2**20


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
    elif len(text) > _LONGEST_WITH_TYPES:
        return text, None
    return text, values.dump(value)


def as_object(value: Any) -> Object:
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json", exclude_unset=True, warnings=False)
    return dict(value) if isinstance(value, dict) else dict(values.dump_model(value))
