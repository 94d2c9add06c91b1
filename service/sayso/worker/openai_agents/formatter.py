"""What the model reads when a call gives no result."""

from typing import Any

from agents.run_config import ToolErrorFormatter, ToolErrorFormatterArgs

from sayso.worker.values import awaited


def refusal(reason: str | None) -> str:
    return "The call was refused and did not run." + (f" Reason: {reason}" if reason else "")


def failure(tool: str, error: BaseException | None, details: bool) -> str:
    """An exception's text can hold internals and credentials, so it is shown only on request."""
    cause = f" {type(error).__name__}: {error}" if details and error is not None else ""
    return f"The tool {tool} failed with an error, and may have done part of its work.{cause}"


def tool_error_formatter(own: ToolErrorFormatter | None, *, details: bool) -> ToolErrorFormatter:
    """The application's `own` formatter is asked first."""

    async def format(args: ToolErrorFormatterArgs[Any]) -> str | None:
        message: str | None = await awaited(own(args)) if own else None
        if message is not None:
            return message
        return {
            "approval_rejected": refusal(None),
            "tool_not_found": (
                f"There is no tool named {args.tool_name}. Use one of the tools on offer."
            ),
            "tool_exception": failure(args.tool_name, args.error, details),
        }.get(args.kind)

    return format
