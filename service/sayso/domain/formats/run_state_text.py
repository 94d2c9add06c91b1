"""What was said before a call, read from a snapshot.

Reviewers get this, never the snapshot itself.
"""

import json
from collections.abc import Iterator
from itertools import dropwhile, takewhile
from typing import Any

from sayso.domain.approvals.calls import Call, payload
from sayso.domain.sessions.history_groups import OUTPUT_OF
from sayso.wire.approvals import Utterance
from sayso.wire.base import Object, member, objects


def _text(content: Any) -> str:
    if not isinstance(content, list):
        return content if isinstance(content, str) else ""
    parts = (
        part.get("text")
        or part.get("refusal")
        or part.get("stdout")
        or part.get("stderr")
        or f"[{part.get('type')}]"
        for part in objects(content)
    )
    return "\n".join(map(str, parts))


def result_text(item: Object) -> str:
    """What a call gave, or why a hosted one failed."""
    error = item.get("error")
    if isinstance(error, dict):
        return _text(error.get("content") or error.get("message")) or json.dumps(error)
    return _text(error or item.get("output"))


def _items(state: Object) -> Iterator[Object]:
    original = state.get("original_input")
    yield from (
        [{"role": "user", "content": original}] if isinstance(original, str) else objects(original)
    )
    for item in objects(state.get("generated_items")):
        if item.get("type") != "tool_approval_item":
            yield from objects([item.get("raw_item")])


def _is_call(item: Object, call: Call) -> bool:
    return (
        call.call_id in (item.get("call_id"), item.get("id"))
        and payload(item) == call.arguments_raw
    )


def _leading_to(state: Object, call: Call) -> list[Object] | None:
    """The items before the call, through the sub-agents that it was made in."""
    items = list(_items(state))
    for function in objects(member(state, "last_processed_response", "functions")):
        child = function.get("agent_run_state")
        if isinstance(child, dict) and (inner := _leading_to(child, call)) is not None:
            # To a sub-agent, its parent is the user. A reviewer must not take that for a person's
            # words.
            return items + [
                {**each, "role": "delegation"} if each.get("role") == "user" else each
                for each in inner
            ]
    return next(
        (items[:at] for at in reversed(range(len(items))) if _is_call(items[at], call)), None
    )


def before(state: Object, call: Call) -> list[Utterance]:
    said = []
    items = _leading_to(state, call)
    for item in _items(state) if items is None else items:
        type = str(item.get("type"))
        if "role" in item:
            said.append(Utterance(str(item["role"]), _text(item.get("content"))))
        elif type in OUTPUT_OF or type == "mcp_approval_request":
            said.append(Utterance("call", payload(item), str(item.get("name") or type)))
        elif type in OUTPUT_OF.values() or type == "mcp_call":
            said.append(Utterance("result", result_text(item)))
        elif type == "compaction":
            said.append(Utterance("summary", "Earlier turns were compacted."))
    return said


def request(given: str | list[Object] | None) -> list[str]:
    """The user's last messages before the run began. Its input may hold earlier turns too."""
    items = reversed(list(_items({"original_input": given})))

    def is_from_user(item: Object) -> bool:
        return item.get("role") == "user"

    latest = takewhile(is_from_user, dropwhile(lambda item: not is_from_user(item), items))
    return [_text(item.get("content")) for item in reversed(list(latest))]
