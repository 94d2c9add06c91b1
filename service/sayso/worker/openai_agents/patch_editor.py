"""A patch call can hold several operations. They are gathered and applied as its one step."""

from collections.abc import Awaitable, Callable
from types import SimpleNamespace
from typing import Any

from agents import ApplyPatchResult

from sayso.worker.openai_agents.results import as_object
from sayso.worker.values import awaited


def gathering_editor(
    editor: Any, count: int, run: Callable[[Callable[[], Any]], Awaitable[Any]]
) -> Any:
    gathered: list[Any] = []

    async def apply_all() -> Any:
        results = [await awaited(getattr(editor, each.type)(each)) for each in gathered]
        if count == 1:
            return results[0]
        parts = [
            {"output": each} if isinstance(each, str | None) else as_object(each)
            for each in results
        ]
        failed = any(part.get("status") == "failed" for part in parts)
        output = "\n".join(str(part["output"]) for part in parts if part.get("output"))
        return ApplyPatchResult("failed" if failed else "completed", output)

    async def gather(operation: Any) -> Any:
        gathered.append(operation)
        return await run(apply_all) if len(gathered) == count else None

    return SimpleNamespace(create_file=gather, update_file=gather, delete_file=gather)
