"""A sandbox is saved only at a pause, so an attempt that is lost takes its files with it."""

from typing import Any

from agents.sandbox import SandboxAgent

from sayso.wire.steps import Step, StepReport
from sayso.wire.worker_data import Notice, ToolData
from sayso.worker.halt import NeedsAdmin
from sayso.worker.journal import Journal
from sayso.worker.openai_agents import sdk_private

_READ_ONLY_TOOLS = ("view_image",)
_FILES_LOST = (
    "An attempt was cut off after commands had run in its sandbox, so the files that they wrote "
    "may be gone. They are not repeated. Retry the run, and the model is told; or cancel it."
)
_NOTICE = (
    "The sandbox was restarted at this point. Files that were written since it was last saved may "
    "be gone. Check that what you need is there before you rely on it."
)


def can_write_files(agent: Any, tool: Any) -> bool:
    """Whether the tool is one that the agent's sandbox adds, and does more than read."""
    if not isinstance(agent, SandboxAgent) or sdk_private.mcp_server_name(tool):
        return False
    return tool.name not in (*_READ_ONLY_TOOLS, *(own.name for own in agent.tools))


def notices_of_loss(journal: Journal) -> list[Notice]:
    """What agents must be told of their sandboxes. Raises Halt until an admin knows of it too."""
    commands = [
        step for step in journal.earlier_calls.values() if ToolData.read(step.data).in_sandbox
    ]
    finished = [step for step in commands if step.execution in ("finished", "failed")]
    if not finished:
        return []
    marker = f"sandbox lost after {len(commands)}"
    if marker not in journal.finished and not _has_been_before_an_admin(commands[-1]):
        journal.defer(
            StepReport(key=marker, kind="tool", name="sandbox", status="finished", output=_NOTICE)
        )
        raise NeedsAdmin(_FILES_LOST, reason="incompatible")
    last_by_path = {tuple(ToolData.read(step.data).path or ()): step for step in finished}
    return [
        Notice(path=list(path), call_id=step.call_id, text=_NOTICE)
        for path, step in last_by_path.items()
    ]


def _has_been_before_an_admin(step: Step) -> bool:
    return step.resolution is not None or (step.status == "started" and bool(step.approval_id))
