"""What a tool gave back, in a form that can be stored."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NoReturn

from agents import ApplyPatchResult, ShellResult
from pydantic import BaseModel

from sayso.text import label, well_formed
from sayso.wire.base import Object
from sayso.wire.worker_data import ToolData, ToolError
from sayso.worker import values
from sayso.worker.journal import Result
from sayso.worker.openai_agents import sdk_private

# Past this, a result is kept only as the text that the model reads.
_LONGEST_WITH_TYPES = 2**20


def sendable(value: Any) -> Any:
    """A command's odd bytes would keep its result, and so its exit code, from being stored."""
    if not isinstance(value, ShellResult):
        return value
    output = [
        replace(each, stdout=well_formed(each.stdout), stderr=well_formed(each.stderr))
        for each in map(sdk_private.private("normalize_shell_output"), value.output)
    ]
    return replace(value, output=output)


def stored(value: Any) -> tuple[str, Object | None]:
    """A tool's result as the text that people read, and as data that gives it back."""
    if isinstance(value, str):
        return value, None
    text = sdk_private.private("_convert_tool_output")(value)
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


def failed(
    error: BaseException,
    *,
    output: str | None,
    live: Callable[[], Any],
    scrub: Callable[[Any], Any],
) -> Result:
    """The result of a call that raised. `output` is what the model reads of that, if anything."""
    simple = {name: value for name, value in vars(error).items() if isinstance(value, str | int)}
    facts = ToolError(
        type=values.type_name(type(error)),
        text=scrub(f"{type(error).__name__}: {error}")[:10_000],
        attributes=scrub(simple),
    )
    raised = label(type(error).__name__)[:200]
    return Result(output=output, raised=raised, data=ToolData(error=facts), live=live)


def raising(error: BaseException) -> Callable[[], NoReturn]:
    def raise_it() -> NoReturn:
        raise error

    return raise_it
