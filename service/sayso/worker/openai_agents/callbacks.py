"""The answers of `on_approval` and `on_approval_request`. A retry gets those that were given.

Asked again, a callback might approve a call that the model has since made anew.
"""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from agents import RunContextWrapper, ToolApprovalItem
from msgspec.structs import replace

from sayso.wire.steps import StepReport
from sayso.worker.journal import Journal
from sayso.worker.values import awaited

# In a refused call's step, this stands where a guardrail's name would.
REFUSER = "on_approval"


async def answer(journal: Journal, step: StepReport, ask: Callable[[], Awaitable[Any]]) -> Any:
    earlier = journal.finished.get(step.key)
    if earlier and earlier.blocked_by:
        journal.owed.pop(step.key, None)
        return {"approve": False, "reason": earlier.output or None}
    if earlier:
        return {"approve": True}
    given = await ask()
    if isinstance(given, Mapping) and given.get("approve") is False:
        reason = given.get("reason")
        output = reason if isinstance(reason, str) else ""
        journal.defer(replace(step, status="finished", output=output, blocked_by=REFUSER))
    return given


async def ask_on_approval(
    tool: Any, call_id: str, context: RunContextWrapper[Any], item: ToolApprovalItem
) -> Any:
    """The callback may return its refusal, or give it to the context."""
    given = await awaited(tool.on_approval(context, item))
    is_returned = isinstance(given, Mapping) and isinstance(given.get("approve"), bool)
    status = context.get_approval_status(tool.name, call_id, existing_pending=item)
    if is_returned or status is not False:
        return given
    reason = context.get_rejection_message(tool.name, call_id, existing_pending=item)
    return {"approve": False, "reason": reason}
