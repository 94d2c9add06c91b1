"""An admin's answer about a stuck run."""

import difflib
import json

from msgspec.structs import replace

from sayso.domain.approvals.calls import Call, as_text, changes
from sayso.domain.caller import RequestContext
from sayso.domain.change import Resolution, RunChange, RunRecord
from sayso.domain.rules.apply import Rulebook
from sayso.domain.runs import journal, pausing, recovery, transitions
from sayso.domain.runs.step import Step, StepBody
from sayso.errors import ApiError
from sayso.wire.runs import CurrentTool, Resolve, Stuck

_SKIPPED = "An operator confirmed that this call did not run, and chose not to run it."
_TOOL_CHANGED = "The tool changed after this call was approved, so the call did not run."
_UNAVAILABLE = "The tool is not available any more, so the call did not run."


def resolve(
    record: RunRecord,
    context: RequestContext,
    body: Resolve,
    rulebook: Rulebook,
    answers: list[Resolution],
) -> RunChange:
    """`answers` are all that admins have chosen for this run so far."""
    change = RunChange.of(record, context)
    run = change.run
    earlier = _who_chose_what(answers, body.step_id)
    stuck = run.outcome.stuck
    if run.ended_at and change.steps_in_doubt:
        stuck = Stuck(reason="outcome_unknown", detail="")
        if body.action not in ("done", "skip"):
            raise ApiError(
                "run_ended", f"Run {run.id} has ended, so nothing can start. Answer done or skip."
            )
    if stuck is None:
        raise ApiError("not_stuck", f"Run {run.id} is {run.status}, not stuck.{earlier}")
    if body.as_of not in (None, run.updated_at):
        raise ApiError(
            "run_changed",
            f"Run {run.id} has moved since you looked, so a call may have run "
            f"again.{earlier} Check anew.",
        )
    if (body.action == "done") != (body.output is not None):
        raise ApiError(
            "invalid_request",
            "With `done`, give what the call returned as `output`: "
            "the agent will read it as the tool's result. "
            "The other actions take no output.",
        )

    if body.action == "review":
        _ask_again(change, stuck, rulebook)
        return change
    if stuck.reason == "outcome_unknown" and change.steps_in_doubt:
        step = _answered(_chosen_step(change, body, answers), body, context)
        change.steps[step.id] = replace(step, body=None) if run.erased_at else step
        change.emit("run.resolved", action=body.action, reason=stuck.reason, step_id=step.id)
        recovery.reconsider(change)
        return change
    if body.action == "skip" and stuck.approval_ids:
        _skip_changed_calls(change, stuck)
    elif body.action != "retry":
        raise ApiError(
            "invalid_request", f"No call is in doubt ({stuck.reason}). Retry the run, or cancel it."
        )
    change.emit("run.resolved", action=body.action, reason=stuck.reason, step_id=None)
    recovery.make_ready(change)
    return change


def _who_chose_what(answers: list[Resolution], step_id: str | None) -> str:
    """The latest answer about each call, or about this one, as sentences."""
    latest = {}
    for answer in answers:
        if step_id in (None, answer.step_id):
            about = f" for {answer.step_id}" if answer.step_id else ""
            latest[answer.step_id] = f" {answer.actor} chose {answer.action}{about}."
    return "".join(latest.values())


def _chosen_step(change: RunChange, body: Resolve, answers: list[Resolution]) -> Step:
    matching = [step for step in change.steps_in_doubt if body.step_id in (None, step.id)]
    # Whoever names neither a call nor a moment may mean the call that was answered meanwhile.
    may_mean_another = change.run.outcome.is_partly_answered and not (body.step_id or body.as_of)
    if len(matching) == 1 and not may_mean_another:
        return matching[0]
    step = change.steps.get(body.step_id or "")
    if step and step.leg == change.run.leg:
        if step.finished_at and not step.resolution:
            raise ApiError(
                "already_resolved",
                f"{step.name!r} has reported its own result, so it needs no answer.",
            )
        if earlier := _who_chose_what(answers, step.id):
            if body.replace:
                return step
            raise ApiError(
                "already_resolved",
                f"This call has been answered:{earlier} The run is still stuck, so you "
                "can correct that: "
                "answer again with `replace` (--replace), or on the run's page.",
            )
    choices = ", ".join(f"{step.id} ({step.name})" for step in change.steps_in_doubt)
    raise ApiError("invalid_request", f"Name the call in doubt with `step_id`, one of: {choices}.")


def _answered(step: Step, body: Resolve, context: RequestContext) -> Step:
    if body.action == "retry":
        # The step stays, so a result that arrives before the next start is still taken.
        return replace(step, if_lost="repeat", resolution=None, finished_at=None)
    output = _SKIPPED if body.action == "skip" else as_text(body.output)
    return replace(
        step,
        if_lost="ask",
        resolution=body.action,
        finished_at=context.now,
        body=replace(step.body or StepBody(), output=output),
    )


def _skip_changed_calls(change: RunChange, stuck: Stuck) -> None:
    reason = _TOOL_CHANGED if stuck.reason == "tool_changed" else _UNAVAILABLE
    for approval in change.approvals.values():
        if approval.id in stuck.approval_ids:
            journal.skip(change, approval, reason)


def calls_to_review(record: RunRecord) -> dict[str, Call]:
    """The approved calls whose tool has changed, as they would be asked again, by approval id."""
    started = {step.approval_id for step in record.steps.values()}
    return {
        id: _as_now(record.approvals[id].known_call, tool)
        for id, tool in record.run.outcome.current_tools.items()
        if id not in started and record.approvals[id].status == "approved"
    }


def _ask_again(change: RunChange, stuck: Stuck, rulebook: Rulebook) -> None:
    if not change.run.outcome.current_tools:
        raise ApiError(
            "invalid_request",
            "No worker has reported a changed definition for this run, so there is nothing to "
            "review. If a tool did change, upgrade the worker and retry the run first.",
        )
    if not (calls := calls_to_review(change.before)):
        raise ApiError(
            "already_resolved",
            "The call has started before, or was never approved, so there is nothing to review. "
            "Retry the run: a finished call does not run again.",
        )
    change.emit("run.resolved", action="review", reason=stuck.reason, step_id=None)
    transitions.move(change, transitions.ASK_AGAIN)
    for old_id, new_id in pausing.replace_approvals(change, calls, rulebook).items():
        old = change.approvals[old_id]
        change.emit_about("approval.replaced", old, reason="tool_changed", replaced_by=new_id)


def _as_now(call: Call, tool: CurrentTool) -> Call:
    before = json.dumps(call.parameters, indent=2, ensure_ascii=False).splitlines()
    after = json.dumps(
        tool.parameters or call.parameters, indent=2, ensure_ascii=False
    ).splitlines()
    summary = ", ".join(changes(call.fingerprint, tool.fingerprint or "{}"))
    difference = list(difflib.unified_diff(before, after, lineterm=""))[2:]
    return replace(
        call,
        asked_again=None,
        fingerprint=tool.fingerprint,
        description=tool.description or call.description,
        parameters=tool.parameters or call.parameters,
        annotations=tool.annotations or call.annotations,
        has_output_guardrails=tool.has_output_guardrails,
        tool_change="\n".join([f"Since the earlier approval, {summary}.", *difference]),
    )
