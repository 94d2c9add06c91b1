"""Closing the groups that an ended run leaves open, saying only what is known."""

from dataclasses import dataclass

from sayso.store import approvals, steps
from sayso.store.db import Row, Tx
from sayso.store.history import History
from sayso.wire.base import Object
from sayso.wire.groups import OUTPUT_OF, Group
from sayso.wire.steps import Step


@dataclass
class Fate:
    text: str
    succeeded: bool = False
    mcp_call: Object | None = None


NOT_RUN = Fate("This call was not run: the run ended first.")
UNKNOWN = Fate("Outcome unknown: this call may or may not have taken effect before the run ended.")
_WITHHELD = "This call ran. Its output is not available: the run ended before it was checked or stored."


def _from_step(step: Step) -> Fate:
    data = step.data or {}
    if step.resolution == "skip":
        return NOT_RUN
    if step.status == "started" or (data.get("sub_agent") and step.output is None):
        return UNKNOWN
    if step.raised and step.output is None:
        return Fate("This call ran and failed with an error.")
    # The journal has a tool's output from before its guardrails, which may be there to keep it from the model.
    if step.output is None or data.get("screened"):
        return Fate(_WITHHELD, not step.raised)
    return Fate(step.output, not step.raised, data.get("item"))


async def fates(tx: Tx, run: Row, groups: list[Group]) -> dict[int, Fate]:
    """What the journal knows about each open call, by its position."""
    rows = await tx.db.fetch("SELECT * FROM steps WHERE run_id = $1 AND kind = 'tool' ORDER BY number", run["id"])
    journal = [steps.step_of(tx, row, with_data=True) for row in rows]
    by_approval = {step.approval_id: step for step in journal}
    # A sub-agent's calls are not in the history, although they can have the same ids.
    own = {step.call_id: step for step in journal if step.data and not step.data.get("path")}
    decided = [(approvals.call_of(tx, row), row["id"]) for row in await approvals.rows_of_run(tx, run["id"])]
    journalled = run["journal"] and await tx.db.fetchval(
        "SELECT true FROM legs WHERE run_id = $1 AND leg = 0", run["id"]
    )
    found = {}
    for group in groups:
        ids = [id for call, id in decided if call.call_id == group.call_id and group.tool in (None, call.tool)]
        step = own.get(group.call_id) or (by_approval.get(ids[-1]) if ids else None)
        found[group.position] = _from_step(step) if step else NOT_RUN if ids or journalled else UNKNOWN
    return found


def _outputs(call: Object, group: Group, fate: Fate) -> list[Object]:
    text = fate.text
    if group.type == "mcp_approval_request":
        answer = {"type": "mcp_approval_response", "approval_request_id": group.call_id}
        if fate.mcp_call:
            return [{**answer, "approve": True}, fate.mcp_call]
        # Never an approval without its call: the next request would execute it.
        return [{**answer, "approve": False, "reason": f"This call has run: {text}" if fate.succeeded else text}]
    status = "completed" if fate.succeeded else None
    shell = {"stdout": text if status else "", "stderr": "" if status else text}
    fields: dict[str, Object] = {
        "shell_call": {"output": [{**shell, "outcome": {"type": "exit", "exit_code": 0 if status else 1}}]},
        "apply_patch_call": {"output": text, "status": status or "failed"},
        "tool_search_call": {"tools": [], "execution": call.get("execution", "client")},
        "program": {"id": f"{call.get('id')}_output", "result": text, "status": "incomplete"},
    }
    caller = {"caller": call["caller"]} if call.get("caller") else {}
    return [
        {"type": OUTPUT_OF[group.type], "call_id": group.call_id, **caller, **fields.get(group.type, {"output": text})}
    ]


async def close(history: History, groups: list[Group], known: dict[int, Fate]) -> None:
    items = await history.read()
    dropped = [group.approved_at for group in groups if group.approved_at is not None]
    outputs: list[Object] = []
    # A program's output follows those of the calls that it made.
    for group in sorted(groups, key=lambda each: each.type == "program"):
        if group.type in ("reasoning", "computer_call"):
            # Neither can be answered in words. Reasoning goes with the item that it led to.
            before = [position for position in items if position < group.position]
            dropped.append(group.position)
            while before and items[before[-1]].get("type") == "reasoning":
                dropped.append(before.pop())
        else:
            outputs += _outputs(items[group.position], group, known.get(group.position, UNKNOWN))
    if dropped:
        await history.remove(items, sorted(set(dropped)))
    await history.append(outputs)


async def close_for(tx: Tx, run: Row, history: History, completed: bool) -> None:
    """A completed run answers for its own history, but may no more leave a live hosted approval than any other."""
    groups = [each for each in history.groups if (each.approved_at is not None if completed else not each.background)]
    if groups:
        await close(history, groups, await fates(tx, run, groups))
