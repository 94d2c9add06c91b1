"""What a reviewer is told of a call or a run: what happened, who did it, and what happens next."""

from dataclasses import dataclass

from sayso.errors import ApiError
from sayso.text import counted
from sayso.wire.approvals import Approval, Approve, Execution, WhyNotStarted
from sayso.wire.runs import ASK, Run, StuckReason

STUCK_TITLES: dict[StuckReason, str] = {
    "outcome_unknown": "A call may or may not have taken effect",
    "tool_changed": "A tool changed after its call was approved",
    "incompatible": "The worker cannot resume this run",
    "attempts_exhausted": "Every attempt failed",
}
_NOT_STARTED: dict[WhyNotStarted | None, str] = {
    "other_calls": "It starts once the run's other calls are decided.",
    "hold": "A hold stops it. It starts once an admin has lifted that.",
    "subject": "It waits its turn behind another call on the same subject.",
    "worker": "It starts as soon as a worker gets to it.",
    "stuck": "It has not started, as its run is stuck and needs an admin.",
    "cancelled": "It will not run, as its run was cancelled.",
    "ended": "It never ran, as its run ended first.",
    None: "It did not run: a guardrail or an admin stopped it.",
}
_STARTED: dict[Execution, str] = {
    "started": "It is running now.",
    "finished": "It has run.",
    "failed": "It ran and failed.",
    "unknown": "It started and gave no result, so an admin must check whether it took effect.",
}


@dataclass(frozen=True, kw_only=True)
class Told:
    """`tone` is the name of a badge's colour."""

    badge: str
    tone: str
    sentence: str = ""


def name_of(decider: str) -> str:
    kind, _, name = decider.partition(":")
    return (
        {"rule": f"the rule “{name}”", "user": name, "sayso": "Sayso"}.get(kind, decider)
        if name
        else decider
    )


def _still_needed(approval: Approval) -> str:
    if approval.confirm:
        return f"Waits for {approval.requested_by} to confirm"
    if approval.quorum == 1 and not approval.groups:
        return "Pending"
    so_far = "more " if any(not vote.void for vote in approval.votes) else ""
    needs = [
        counted(each.votes, f"{so_far}approval")
        + (f" from {' or '.join(each.groups)}" if each.groups else "")
        for each in approval.missing
    ]
    return f"Needs {', and '.join(needs)}" if needs else "Escalated: approve again to start it"


def about_call(approval: Approval) -> Told:
    status = approval.status
    if status == "pending":
        return Told(badge=_still_needed(approval), tone="pending")
    if approval.replaced_by:
        sentence = "The approval no longer held when the call was to start, so it was asked anew."
        return Told(badge="Asked again", tone="cancelled", sentence=sentence)
    by = f" by {', '.join(map(name_of, approval.decided_by))}" if approval.decided_by else ""
    badge = (status if approval.answer is None else "answered").capitalize() + by
    if approval.execution != "not_started":
        sentence = _STARTED[approval.execution]
    elif status == "approved":
        sentence = _NOT_STARTED[approval.not_started_because]
    elif status == "rejected":
        sentence = (
            "It does not run. The agent is told so."
            if approval.answer is None
            else "The agent reads the answer instead."
        )
    elif status == "expired":
        sentence = "Nobody decided in time, so it does not run."
    else:
        sentence = "Its run went on or ended without it, so it does not run."
    return Told(badge=badge, tone=status, sentence=sentence)


def _why_ready(run: Run) -> str:
    if run.hold_id:
        return "A hold stops its next call. It goes on once an admin has lifted that."
    if run.queued_behind:
        return "It starts when the run before it in this session has ended."
    if run.waiting and (run.waits_for or run.format == ASK):
        return run.waiting
    if run.waiting:
        return "No worker is taking it. It goes on as soon as a fitting one is free."
    return (
        "The last attempt failed, so it is tried again."
        if run.error
        else "A worker is about to take it."
    )


def about_run(run: Run) -> Told:
    status = run.status
    badge = status.capitalize()
    if run.stuck:
        return Told(badge=badge, tone=status, sentence=f"{STUCK_TITLES[run.stuck.reason]}.")
    if run.steps_in_doubt:
        sentence = "It has ended, but a call may or may not have taken effect. An admin must check."
        return Told(badge=f"{badge}, with a call in doubt", tone="stuck", sentence=sentence)
    if run.cancel_requested and not run.ended_at:
        sentence = "It was cancelled. Nothing new starts, and it ends once its calls have reported."
        return Told(badge="Stopping", tone="cancelled", sentence=sentence)
    if status == "ready":
        return Told(
            badge="On hold" if run.hold_id else badge, tone=status, sentence=_why_ready(run)
        )
    if status == "paused":
        tools = dict.fromkeys(each.tool for each in run.approvals if each.status == "pending")
        return Told(
            badge=badge, tone=status, sentence=f"It waits for a decision on {', '.join(tools)}."
        )
    return Told(badge=badge, tone=status, sentence=(run.ended_at and run.error) or "")


def require_words_kept(approval: Approval, vote: Approve) -> None:
    """A vote that comes just after a colleague's, and agrees with it, is not recorded."""
    typed = [text for text in (getattr(vote, "message", None), vote.comment) if text]
    recorded = {text for each in approval.votes for text in (each.message, each.comment)}
    lost = [f"“{text}”" for text in typed if text not in recorded]
    if lost and approval.status != "pending":
        raise ApiError(
            "already_decided",
            f"{about_call(approval).badge} just before. Not recorded: {' and '.join(lost)}",
            approval_status=approval.status,
        )
