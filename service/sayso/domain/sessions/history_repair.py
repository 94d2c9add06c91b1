"""Answering the calls that an ended run leaves open, saying only what is known."""

import dataclasses
import json
import re
from collections import Counter
from dataclasses import dataclass

from sayso.domain.approvals.approval import Approval
from sayso.domain.approvals.calls import as_text, edit_note, payload
from sayso.domain.runs.run import Leg, Run
from sayso.domain.runs.step import Step, StepBody
from sayso.domain.runs.transcript import Transcript
from sayso.domain.sessions.history_groups import OUTPUT_OF, Group, advance
from sayso.domain.sessions.session import Items, Session, SessionEdit
from sayso.wire.base import Object
from sayso.wire.worker_data import Memo, ToolData


@dataclass(frozen=True)
class Fate:
    """What became of a call. `mcp_call` is the provider's own item for a hosted one."""

    text: str
    succeeded: bool = False
    mcp_call: Object | None = None


NOT_RUN = Fate("This call was not run: the run ended first.")
UNKNOWN = Fate("Outcome unknown: this call may or may not have taken effect before the run ended.")
_REFUSED = Fate("This call was not run: it was refused.")
_NOT_KEPT = Fate("This call was handled, but its output was left out of the history.")
_ANSWERED_IN_WORDS = {*OUTPUT_OF, "mcp_approval_request"} - {"computer_call"}
_FAILED = Fate("This call ran and failed with an error.")
_WITHHELD = (
    "This call ran. Its output is not available: the run ended before it was checked or stored."
)
_ANSWER_WITHHELD = (
    "A reviewer answered in place of the tool. The run ended before that answer was checked."
)


def _groups_to_close(run: Run, session: Session) -> list[Group]:
    """A worker with no journal answers for a completed run, but for a live hosted approval."""
    groups = [group for group in session.groups if not group.background]
    if run.status != "completed":
        return groups
    # A handoff's input filter can keep outputs from the history.
    is_ours = run.worker_keeps_journal and run.keeps_history
    return [
        group
        for group in groups
        if group.approved_at is not None or (is_ours and group.type in _ANSWERED_IN_WORDS)
    ]


def _lacks_its_last_items(run: Run, history: SessionEdit) -> bool:
    return run.status == "cancelled" and run.keeps_history and not history.added


def _may_have_lost_calls(run: Run) -> bool:
    return run.status != "completed" and run.keeps_history


def is_due(run: Run, history: SessionEdit) -> bool:
    """Whether `close_after_run` could have anything to do for a run that has just ended."""
    return _may_have_lost_calls(run) or bool(_groups_to_close(run, history.session))


def close_after_run(history: SessionEdit, ended: Transcript, stored: Items) -> None:
    """Leave every call that ran or may have run in the history, and none without its output."""
    if _lacks_its_last_items(ended.run, history):
        history.append(_items_so_far(ended.current_leg, history.session))
    if groups := _groups_to_close(ended.run, history.session):
        is_completed = ended.run.status == "completed"
        otherwise = _NOT_KEPT if is_completed else unrecorded(ended)
        fates = {
            group.position: with_inner_calls(fate(ended, group) or otherwise, ended, group.call_id)
            for group in groups
        }
        close(history, stored, groups, fates, before_messages=is_completed)
    is_kept_by_provider = Memo.read(ended.current_leg.start.memo).conversation
    if _may_have_lost_calls(ended.run) and not is_kept_by_provider:
        start = max(ended.run.details.history_from, history.session.state.queued_turn_from)
        own_items = [item for at, item in history.items(stored).items() if at >= start]
        history.append(_lost_calls(ended, own_items))


@dataclass(frozen=True, kw_only=True)
class _Started:
    step: Step
    call_id: str
    # As the model gave them.
    arguments: str
    approval: Approval | None
    data: ToolData

    @property
    def fate_without_output(self) -> Fate:
        return _fate_of_call(self.step, self.approval, is_withheld=True)


def _started_calls(ended: Transcript) -> list[_Started]:
    found = []
    for step in ended.steps.values():
        approval = ended.approvals.get(step.approval_id or "")
        body = step.body or StepBody()
        call = approval.known_call.as_asked if approval else None
        if step.kind == "tool" and (call_id := call.call_id if call else body.call_id):
            started = _Started(
                step=step,
                call_id=call_id,
                arguments=call.arguments_raw if call else body.arguments or "",
                approval=approval,
                data=ToolData.read(body.data),
            )
            found.append(started)
    return found


def _may_be_within(call: _Started, outer: _Started) -> bool:
    """For a step that no worker reported, and so does not name its sub-agent."""
    if call.approval is None or call.data.agent or not outer.data.sub_agent or outer.data.path:
        return False
    return outer.step.output is None and call.approval.agent != outer.data.agent


def _lost_calls(ended: Transcript, own_items: list[Object]) -> list[Object]:
    """Calls that the SDK held back for an output guardrail, or that a lost attempt never handed in.

    No guardrail has passed their outputs, so those are withheld.
    """
    present = {str(item.get(key)) for item in own_items for key in ("call_id", "id")}
    lost: list[Object] = []
    started = _started_calls(ended)
    sub_agents = [each for each in started if each.data.sub_agent]
    for each in started:
        has_run = each.step.execution(None) != "not_started"
        is_inner = each.data.path or any(_may_be_within(each, outer) for outer in sub_agents)
        if has_run and not is_inner and each.call_id not in present:
            present.add(each.call_id)
            known = with_inner_calls(each.fate_without_output, ended, each.call_id)
            output = {"type": "function_call_output", "call_id": each.call_id, "output": known.text}
            lost += [_as_function_call(each), output]
    return lost


def _as_function_call(call: _Started) -> Object:
    """A call of any kind, in the one form that every provider takes with an output in words."""
    is_object = call.arguments.lstrip().startswith("{")
    return {
        "type": "function_call",
        "call_id": call.call_id,
        "name": re.sub(r"[^A-Za-z0-9_-]", "_", call.step.name.rpartition(".")[2])[:64],
        "arguments": call.arguments if is_object else json.dumps({"input": call.arguments}),
    }


def with_inner_calls(known: Fate, ended: Transcript, call_id: str | None) -> Fate:
    """For a sub-agent that gave no answer: what became of the calls that it made."""
    started = _started_calls(ended)
    outer = next((each for each in started if each.call_id == call_id and not each.data.path), None)
    if outer is None or not outer.data.sub_agent or known.text == outer.step.output:
        return known
    lines = [
        f"- {each.step.name} {each.arguments}: {each.fate_without_output.text}"
        for each in started
        if not each.data.sub_agent
        and ((each.data.path or [])[:1] == [call_id] or _may_be_within(each, outer))
    ]
    for approval in ended.approvals.values():
        is_inner = approval.leg == ended.run.leg and approval.agent != outer.data.agent
        if is_inner and not approval.replaced_by and ended.step_for(approval.id) is None:
            lines.append(f"- {approval.tool} {approval.known_call.arguments_raw}: {NOT_RUN.text}")
    if not lines:
        return known
    return dataclasses.replace(known, text="\n".join([known.text, "Of its own calls:", *lines]))


def _items_so_far(leg: Leg, session: Session) -> list[Object]:
    """For a leg that never ends: what its last attempt wrote or, if that was lost, its input."""
    items = leg.unfinished_items
    if not items and not Memo.read(leg.start.memo).conversation:
        given = leg.start.input
        items = [{"content": given, "role": "user"}] if isinstance(given, str) else given or []
    # They were never checked, and nothing may stand in the way of a cancel.
    groups = list(session.groups)
    return items if all(advance(groups, item, 0) for item in items) else []


def unrecorded(ended: Transcript) -> Fate:
    """The fate of a call that the journal does not have."""
    return NOT_RUN if ended.began_here and ended.run.worker_keeps_journal else UNKNOWN


def left_by(ended: Transcript, groups: list[Group], items: Items) -> dict[int, Fate]:
    """The fates of the open calls that an ended run made, by position."""
    made = {(step.body.call_id, step.body.arguments) for step in ended.steps.values() if step.body}
    uses = Counter(str(item.get("call_id")) for item in items.values())
    return {
        group.position: found
        for group in groups
        # An id that the history has twice may be a later call's.
        if (group.call_id, payload(items[group.position])) in made and uses[str(group.call_id)] == 1
        if (found := fate(ended, group))
    }


def fate(ended: Transcript, group: Group) -> Fate | None:
    """What the run's record says of a call, if anything."""
    for step in reversed(ended.steps.values()):
        body = step.body
        if step.kind == "tool" and body and body.data and body.call_id == group.call_id:
            # A sub-agent's calls are not in the history, although they can have the same ids.
            is_sub_agents = bool(ToolData.read(body.data).path)
            if not is_sub_agents:
                return _fate_of_call(step, ended.approvals.get(step.approval_id or ""))
    for approval in reversed(ended.approvals.values()):
        call = approval.known_call
        is_this_call = call.call_id == group.call_id and group.tool in (None, call.tool)
        if is_this_call and not approval.replaced_by:
            if started := ended.step_for(approval.id):
                return _fate_of_call(started, approval)
            if approval.answer is not None:
                answer = _ANSWER_WITHHELD if call.has_output_guardrails else approval.answer
                return Fate(as_text(answer), succeeded=True)
            return _REFUSED if approval.status in ("rejected", "expired") else NOT_RUN
    return None


def _fate_of_call(step: Step, approval: Approval | None, *, is_withheld: bool = False) -> Fate:
    is_screened = approval is not None and approval.known_call.has_output_guardrails
    known = _fate_of_step(step, is_screened=is_screened or is_withheld)
    if approval is None or not approval.edited or known in (NOT_RUN, _REFUSED):
        return known
    call = approval.known_call
    note = edit_note(call.tool, call.arguments_raw)
    if known is UNKNOWN:
        note = f"[A reviewer had changed its arguments to: {call.arguments_raw}]"
    return dataclasses.replace(known, text=f"{known.text}\n\n{note}")


def _fate_of_step(step: Step, *, is_screened: bool) -> Fate:
    data = ToolData.read(step.body.data if step.body else None)
    if step.blocked_by and not step.earlier_starts:
        return _REFUSED
    if step.late_execution:
        return _FAILED if step.late_execution == "failed" else Fate(_WITHHELD, succeeded=True)
    if step.resolution == "skip":
        return NOT_RUN
    if step.execution(None) == "unknown" or (data.sub_agent and step.output is None):
        return UNKNOWN
    if step.raised and (step.output is None or is_screened):
        return _FAILED
    # A step has the output from before the tool's guardrails, which may keep it from the model.
    if step.output is None or data.screened or is_screened:
        return Fate(_WITHHELD, succeeded=not step.raised)
    return Fate(step.output, succeeded=not step.raised, mcp_call=data.item)


def close(
    history: SessionEdit,
    stored: Items,
    groups: list[Group],
    fates: dict[int, Fate],
    *,
    before_messages: bool,
) -> None:
    """Complete each group. `fates` are by the position of the call; any other is unknown.

    With `before_messages`, outputs go before what was said later: Chat Completions needs that.
    """
    items = history.items(stored)
    dropped = {group.approved_at for group in groups if group.approved_at is not None}
    outputs: list[Object] = []
    # A program's output follows those of the calls that it made.
    for group in sorted(groups, key=lambda each: each.type == "program"):
        if group.type in ("reasoning", "computer_call"):  # neither can be answered in words
            dropped |= {group.position, *_reasoning_before(items, group.position)}
        else:
            outputs += outputs_for(items[group.position], group, fates.get(group.position, UNKNOWN))
    later = _from_next_message(items, groups) if before_messages and outputs else []
    moved = [items[position] for position in later if position not in dropped]
    if dropped or later:
        history.remove(dropped | set(later), stored)
    history.append(outputs + moved)


def _from_next_message(items: dict[int, Object], groups: list[Group]) -> list[int]:
    last_call = max(group.position for group in groups)
    for position, item in items.items():
        if position > last_call and "role" in item:
            start = min([position, *_reasoning_before(items, position)])
            return [each for each in items if each >= start]
    return []


def _reasoning_before(items: dict[int, Object], position: int) -> list[int]:
    found = []
    for earlier in reversed(items):
        if earlier < position:
            if items[earlier].get("type") != "reasoning":
                break
            found.append(earlier)
    return found


def outputs_for(call: Object, group: Group, fate: Fate) -> list[Object]:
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
