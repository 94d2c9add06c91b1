"""A call as a Slack message.

What others wrote goes only into rich text, which Slack does not parse.
"""

import json

from msgspec.structs import replace

from sayso.server.delivery.notifications import inert
from sayso.server.wording import about_call
from sayso.text import visible
from sayso.wire.approvals import Approval
from sayso.wire.base import Object
from sayso.wire.facts import changed_names

APPROVE = "sayso_approve"
REJECT = "sayso_reject"
# Slack takes 3,000 characters in most kinds of block.
_LONGEST = 2800


def _plain(text: str) -> Object:
    return {"type": "plain_text", "text": text, "emoji": False}


def _literal(text: str, kind: str = "rich_text_section") -> Object:
    element = {"type": "text", "text": visible(text, keep="\n")[:_LONGEST]}
    return {"type": "rich_text", "elements": [{"type": kind, "elements": [element]}]}


def private_notice(text: str, link: str | None) -> Object:
    block = _literal(text)
    if link:
        block["elements"].append(
            {"type": "rich_text_section", "elements": [{"type": "link", "url": link}]}
        )
    return {"text": "Your vote was not counted.", "blocks": [block]}


def _content(approval: Approval, defaults: Object) -> str:
    def written(value: object) -> str:
        return json.dumps(value, indent=2, ensure_ascii=False)

    parts = [approval.arguments_raw if approval.arguments is None else written(approval.arguments)]
    if defaults:
        parts.append(f"Defaults that will apply: {written(defaults)}")
    parts += [
        f"{each.editor} changed {written(each.before)} to {written(each.after)}"
        for each in approval.edits
    ]
    if approval.earlier_error:  # its text is a tool's, and stays on the server
        parts.append(
            "An identical call failed earlier in this run, and may have taken effect. "
            "Its error is in the inbox."
        )
    parts += filter(None, (approval.arguments_error, approval.tool_change))
    return visible("\n\n".join(parts), keep="\n") or "(no arguments)"


def _what_is_known(approval: Approval) -> str:
    """From Sayso and the application. It has a block of its own, so no model can imitate it."""
    parts = []
    if approval.asked_again:
        parts.append(f"Asked again. {approval.asked_again.detail}")
    if approval.over_budget:
        parts.append(replace(approval.over_budget, used=None).in_words)
    if approval.facts_error:  # its text is the application's, and stays on the server
        parts.append("The application could not say what it knows about this call.")
    if approval.facts:
        before = (approval.asked_again and approval.asked_again.facts_before) or {}
        changed = changed_names(before, approval.facts) if before else []
        parts.append("What the application knows:")
        for name, value in approval.facts.items():
            was = f" (was {_on_a_line(before.get(name))})" if name in changed else ""
            parts.append(f"{visible(name)}: {_on_a_line(value)}{was}")
    return visible("\n".join(parts), keep="\n")


def _on_a_line(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _why_not_shown(approval: Approval) -> str:
    if approval.via == ["slack"]:
        return (
            "This call is too long to show here, and its rule allows no approval elsewhere. "
            "Reject it, and ask the agent for a shorter one."
        )
    return "This call is too long to show here. Read it in the inbox."


def message(approval: Approval, defaults: Object, base_url: str) -> Object:
    where = approval.server or approval.namespace
    tool = f"{where} / {approval.tool}" if where else approval.tool
    asker = (
        f"{approval.agent}, for {approval.requested_by},"
        if approval.requested_by
        else approval.agent
    )
    of_tenant = f"[{approval.tenant}] " if approval.tenant else ""
    heading = visible(f"{of_tenant}{asker} asks to run {tool}")
    content = _content(approval, defaults)
    known = _what_is_known(approval)
    is_whole = max(len(content), len(heading), len(known)) <= _LONGEST
    state = about_call(approval).badge
    if approval.escalated_to and approval.status == "pending":
        state += f". Escalated to {', '.join(approval.escalated_to)}"
    blocks = [
        _literal(heading),
        _literal(content, "rich_text_preformatted")
        if is_whole
        else _literal(_why_not_shown(approval)),
        *([_literal(known, "rich_text_quote")] if known and is_whole else []),
        _literal(state),
    ]

    def button(label: str, action_id: str, **more: str) -> Object:
        return {"type": "button", "text": _plain(label), "action_id": action_id, **more}

    buttons = []
    value = f"{approval.id}:{approval.digest}"
    if approval.status == "pending":
        if is_whole and (approval.via is None or "slack" in approval.via):
            buttons.append(button("Approve", APPROVE, value=value, style="primary"))
        buttons.append(button("Reject", REJECT, value=value, style="danger"))
    buttons.append(button("Open in Sayso", "sayso_open", url=f"{base_url}/approvals/{approval.id}"))
    return {
        "text": f"{inert(approval.tool)}: {approval.status}",
        "blocks": [*blocks, {"type": "actions", "elements": buttons}],
    }


def reason_form(metadata: str) -> Object:
    field = {
        "type": "plain_text_input",
        "action_id": "reason",
        "multiline": True,
        "max_length": 3000,
    }
    return {
        "type": "modal",
        "callback_id": REJECT,
        "private_metadata": metadata,
        "title": _plain("Reject this call"),
        "submit": _plain("Reject"),
        "close": _plain("Back"),
        "blocks": [
            {
                "type": "input",
                "block_id": "reason",
                "label": _plain("Reason, which the agent reads"),
                "element": field,
            }
        ],
    }
