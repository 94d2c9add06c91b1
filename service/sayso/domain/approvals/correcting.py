"""A reviewer steps in: correcting a call's arguments, or answering in place of its tool."""

import operator
from collections.abc import Iterable
from datetime import datetime
from functools import partial, reduce
from typing import Any

import msgspec
from msgspec.structs import replace

from sayso.domain.approvals import permissions, schemas, voting
from sayso.domain.approvals.approval import Approval, Note, Vote
from sayso.domain.approvals.argument_fields import place_of
from sayso.domain.approvals.calls import Call, as_text
from sayso.domain.approvals.demand import Demand
from sayso.domain.audit import answer_hash
from sayso.domain.caller import RequestContext
from sayso.domain.change import RunChange, RunRecord
from sayso.domain.rules.apply import Ruling, decide
from sayso.domain.rules.origin import Origin
from sayso.errors import ApiError
from sayso.text import label
from sayso.wire.approvals import Answer, Edit, Edited
from sayso.wire.base import Object, checksum, member
from sayso.wire.policy import Rule

_MOST_EDITS = 50


def edit(
    record: RunRecord, context: RequestContext, approval_id: str, body: Edit, rules: list[Rule]
) -> RunChange:
    """`rules` are those of the approval's own policy version."""
    change = RunChange.of(record, context)
    before = change.approvals[approval_id]
    editor = permissions.voter_of(context.caller)
    voting.require_open(before, body.digest, context.now)
    if reason := permissions.why_cannot_edit(before):
        raise ApiError("not_editable", reason)
    voting.require_approver(change, before, editor)

    call = _edited_call(before, body.arguments, context)
    ruling = _judge(change, call, rules)
    deadlines = [before.expires_at]
    if ruling.expires_in_seconds:
        deadlines.append(context.after(ruling.expires_in_seconds))
    after = replace(
        before,
        call=call,
        digest=call.digest,
        edited=True,
        demand=_demand_after_edit(before, ruling, context.now),
        expires_at=min(filter(None, deadlines), default=None),
        votes=tuple(replace(vote, outdated=True) for vote in before.votes),
    )
    _require_approver_of_result(change, after, ruling)

    change.approvals[approval_id] = after
    change.set_need("edit", needed=True)
    change.emit_about(
        "approval.edited",
        after,
        previous_digest=before.digest,
        fields=[label(name) for name in call.edits[-1].after],
        quorum=after.demand.quorum,
    )
    vote = Vote(voter=editor, approve=True, note=Note(comment=body.comment), created_at=context.now)
    voting.count(change, after, vote)
    return change


def _demand_after_edit(before: Approval, ruling: Ruling, now: datetime) -> Demand:
    """An escalation that the edit brings in counts its time from the edit."""
    demand = ruling.added_to(before.demand)
    kept = before.demand.escalations
    waited = (now - before.created_at).total_seconds()
    added = [replace(each, waited_seconds=waited) for each in demand.escalations[len(kept) :]]
    return replace(demand, escalations=[*kept, *added], met_by_escalation=False)


def _edited_call(approval: Approval, given: Object, context: RequestContext) -> Call:
    call = approval.known_call
    current, _ = call.arguments()
    changed = {
        name: value
        for name, value in given.items()
        if name not in current or checksum(value) != checksum(current[name])
    }
    if not changed:
        raise ApiError(
            "invalid_arguments", "This changes nothing. To run the call as it is, approve it."
        )
    if locked := [name for name in changed if not approval.demand.may_edit(name)]:
        allowed = ", ".join(approval.demand.editable)
        raise ApiError(
            "not_editable", f"{locked[0]!r} may not be edited. The rules allow: {allowed}."
        )
    if len(call.edits) >= _MOST_EDITS:
        raise ApiError(
            "not_editable",
            f"This call has been edited {_MOST_EDITS} times, which is the limit. "
            "Approve or reject it as it is.",
        )
    raw = _with_changes(call.arguments_raw, changed)
    _require_fit(call, current, changed, len(raw))
    _require_known_names(call, current, changed)
    entry = Edited(
        editor=context.caller.name,
        created_at=context.now,
        before={name: current[name] for name in changed if name in current},
        after=changed,
    )
    return replace(
        call,
        arguments_raw=raw,
        original_arguments_raw=call.as_asked.arguments_raw,
        edits=[*call.edits, entry],
    )


def _with_changes(arguments_raw: str, changed: Object) -> str:
    """The other arguments stay exactly as they were written."""
    try:
        written = msgspec.json.decode(arguments_raw or "{}", type=dict[str, msgspec.Raw])
        return msgspec.json.format(msgspec.json.encode(written | changed), indent=0).decode()
    except ValueError:
        raise ApiError("invalid_arguments", "The text holds half of a surrogate pair.") from None


def _require_known_names(call: Call, current: Object, changed: Object) -> None:
    """Most tools ignore a mistyped name, and the edit would approve the call as it was."""
    declared = member(call.parameters, "properties")
    takes_others = member(call.parameters, "additionalProperties") not in (None, False)
    if takes_others or not isinstance(declared, dict):
        return
    known = current | declared
    if unknown := [name for name in changed if name not in known]:
        raise ApiError(
            "invalid_arguments",
            f"The tool has no argument {unknown[0]!r}. It has: {', '.join(known)}.",
        )


def _at(value: Any, path: Iterable[str | int]) -> Any:
    try:
        return reduce(operator.getitem, path, value)
    except (LookupError, TypeError):
        return None


def _require_fit(call: Call, current: Object, changed: Object, size: int) -> None:
    """A tool may take more than its formats say, so those are asked only of what was typed."""
    edited = current | changed
    check = partial(schemas.faults, call.parameters or {}, edited, size=size)
    try:
        typed = [
            each
            for each in check(with_formats=True)
            if _at(edited, each.path) != _at(current, each.path)
        ]
        faults = typed or check()
    except schemas.Uncheckable as cause:
        raise ApiError("forbidden", f"This edit cannot be checked. {cause}") from None
    if faults:
        said = (
            f"{', '.join(map(str, each.path)) or 'The arguments'}: {each.message}"
            for each in faults
        )
        # Under the argument's name, and also under the place of a value inside it.
        fields = {
            place_of(*path): each.message
            for each in reversed(faults)
            for path in (each.path[:1], each.path)
        }
        raise ApiError(
            "invalid_arguments", f"The tool would not take this. {'. '.join(said)}.", fields=fields
        )


def _judge(change: RunChange, call: Call, rules: list[Rule]) -> Ruling:
    ruling = decide(rules, call, Origin.of(change.run))
    if ruling.error:
        raise ApiError(
            "forbidden", f"The rules cannot be applied to the edited call. {ruling.error}"
        )
    if ruling.action == "reject":
        raise ApiError(
            "forbidden",
            f"Rule {ruling.rule!r} rejects the edited call. {ruling.message or ''}".strip(),
        )
    if ruling.action == "confirm":
        raise ApiError(
            "forbidden",
            f"The edited call falls under rule {ruling.rule!r}, so only "
            f"{change.run.requested_by} could confirm it. Reject it, and say what to ask for.",
        )
    return ruling


def _require_approver_of_result(change: RunChange, after: Approval, ruling: Ruling) -> None:
    """Being in the groups of the rule that applied before is not enough."""
    editor = permissions.voter_of(change.context.caller)
    earlier = change.approvals[after.id].demand.group_sets
    added = replace(after.demand, group_sets=after.demand.group_sets[len(earlier) :])
    if reason := permissions.why_cannot_approve(
        replace(after, demand=added), editor, change.run.requested_by
    ):
        raise ApiError("forbidden", f"The edited call falls under rule {ruling.rule!r}. {reason}")


def answer(record: RunRecord, context: RequestContext, approval_id: str, body: Answer) -> RunChange:
    """The call counts as rejected, since its tool does not run."""
    change = RunChange.of(record, context)
    approval = change.approvals[approval_id]
    voter = permissions.voter_of(context.caller)
    voting.require_open(approval, body.digest, context.now)
    if reason := permissions.why_cannot_answer(approval):
        raise ApiError("not_answerable", reason)
    voting.require_approver(change, approval, voter)
    if not permissions.suffices_alone(approval, voter):
        raise ApiError(
            "forbidden", "Your approval alone would not settle this call, so you may not answer it."
        )
    if body.output is None or not as_text(body.output).strip():
        raise ApiError(
            "invalid_request",
            "Give the answer as `output`. The agent reads it as the tool's result.",
        )
    salt = context.new_id("salt")
    change.emit_about("approval.answered", approval, answer_hash=answer_hash(body.output, salt))
    note = Note(comment=body.comment, answer=body.output, answer_salt=salt)
    voting.count(
        change, approval, Vote(voter=voter, approve=False, note=note, created_at=context.now)
    )
    return change
