"""Answering the calls that an ended run leaves open, saying only what is known."""

from dataclasses import dataclass

from sayso.domain.change import RunChange
from sayso.domain.history_groups import OUTPUT_OF, Group
from sayso.domain.session import SessionEdit
from sayso.domain.step import Step
from sayso.wire.base import Object
from sayso.wire.worker_data import ToolData


@dataclass(frozen=True)
class Fate:
    """What became of a call. `mcp_call` is the provider's own item for a hosted one."""

    text: str
    succeeded: bool = False
    mcp_call: Object | None = None


NOT_RUN = Fate("This call was not run: the run ended first.")
UNKNOWN = Fate("Outcome unknown: this call may or may not have taken effect before the run ended.")
_FAILED = Fate("This call ran and failed with an error.")
_WITHHELD = (
    "This call ran. Its output is not available: the run ended before it was checked or stored."
)


def close_after_run(change: RunChange, *, completed: bool) -> None:
    """A completed run answers for its own history, but may not leave a live hosted approval."""
    session = change.history.session if change.history else change.before.session
    if session is None:
        return
    if completed:
        groups = [group for group in session.groups if group.approved_at is not None]
    else:
        groups = [group for group in session.groups if not group.background]
    if groups and (history := change.edit_history()):
        close(history, groups, {group.position: _fate(change, group) for group in groups})


def _fate(change: RunChange, group: Group) -> Fate:
    watched_from_the_start = change.require_past().began_here and change.run.worker_keeps_journal
    for step in reversed(change.steps.values()):
        if (
            step.kind == "tool"
            and step.body
            and step.body.data
            and step.body.call_id == group.call_id
        ):
            # A sub-agent's calls are not in the history, although they can have the same ids.
            is_sub_agents = bool(ToolData.read(step.body.data).path)
            if not is_sub_agents:
                return _fate_of_step(step)
    for approval in reversed(change.approvals.values()):
        call = approval.known_call
        if call.call_id == group.call_id and group.tool in (None, call.tool):
            started = change.step_for(approval.id)
            return _fate_of_step(started) if started else NOT_RUN
    return NOT_RUN if watched_from_the_start else UNKNOWN


def _fate_of_step(step: Step) -> Fate:
    data = ToolData.read(step.body.data if step.body else None)
    if step.resolution == "skip":
        return NOT_RUN
    if step.finished_at is None or (data.sub_agent and step.output is None):
        return UNKNOWN
    if step.raised and step.output is None:
        return _FAILED
    # A step has the output from before the tool's guardrails, which may keep it from the model.
    if step.output is None or data.screened:
        return Fate(_WITHHELD, succeeded=not step.raised)
    return Fate(step.output, succeeded=not step.raised, mcp_call=data.item)


def close(history: SessionEdit, groups: list[Group], fates: dict[int, Fate]) -> None:
    """Complete each group. `fates` are by the position of the call; any other is unknown."""
    items = history.items
    dropped = {group.approved_at for group in groups if group.approved_at is not None}
    outputs: list[Object] = []
    # A program's output follows those of the calls that it made.
    for group in sorted(groups, key=lambda each: each.type == "program"):
        if group.type in ("reasoning", "computer_call"):  # neither can be answered in words
            dropped |= {group.position, *_reasoning_before(items, group.position)}
        else:
            outputs += _outputs(items[group.position], group, fates.get(group.position, UNKNOWN))
    if dropped:
        history.remove(dropped)
    history.append(outputs)


def _reasoning_before(items: dict[int, Object], position: int) -> list[int]:
    found = []
    for earlier in reversed(items):
        if earlier < position:
            if items[earlier].get("type") != "reasoning":
                break
            found.append(earlier)
    return found


def _outputs(call: Object, group: Group, fate: Fate) -> list[Object]:
    if group.type == "mcp_approval_request":
        answer = {"type": "mcp_approval_response", "approval_request_id": group.call_id}
        if fate.mcp_call:
            return [{**answer, "approve": True}, fate.mcp_call]
        # Never an approval without its call: the next request would execute it.
        reason = f"This call has run: {fate.text}" if fate.succeeded else fate.text
        return [{**answer, "approve": False, "reason": reason}]
    output: Object = {"type": OUTPUT_OF[group.type], "call_id": group.call_id}
    if call.get("caller"):
        output["caller"] = call["caller"]
    return [output | _result_fields(call, group, fate)]


def _result_fields(call: Object, group: Group, fate: Fate) -> Object:
    match group.type:
        case "shell_call":
            result = {
                "stdout": fate.text if fate.succeeded else "",
                "stderr": "" if fate.succeeded else fate.text,
                "outcome": {"type": "exit", "exit_code": 0 if fate.succeeded else 1},
            }
            return {"output": [result]}
        case "apply_patch_call":
            return {"output": fate.text, "status": "completed" if fate.succeeded else "failed"}
        case "tool_search_call":
            return {"tools": [], "execution": call.get("execution", "client")}
        case "program":
            return {"id": f"{call.get('id')}_output", "result": fate.text, "status": "incomplete"}
        case _:
            return {"output": fate.text}
