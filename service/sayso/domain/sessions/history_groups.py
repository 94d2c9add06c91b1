"""Pairing history items: a call and all that must stay with it are one group."""

from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from sayso.wire.base import Object

_CALLS = (
    "function_call",
    "custom_tool_call",
    "shell_call",
    "local_shell_call",
    "apply_patch_call",
    "computer_call",
)
OUTPUT_OF = {call: f"{call}_output" for call in (*_CALLS, "program")} | {
    "tool_search_call": "tool_search_output"
}
_CALL_OF = {output: call for call, output in OUTPUT_OF.items()}


class Group(Struct, frozen=True):
    """An open group.

    `approved_at` is the place of a hosted approval that still waits for its `mcp_call`.
    """

    type: str
    call_id: str | None
    tool: str | None
    position: int
    server: str | None = None
    approved_at: int | None = None
    # An `"async": true` call, which is meant to stay open across turns.
    background: bool = False


def _text(value: Any) -> str | None:
    return value if isinstance(value, str) else None


def advance(groups: list[Group], item: Object, position: int) -> bool:
    """Update the open groups with the next item.

    False if it is an output that no open call asked for.
    """
    type = _text(item.get("type"))
    call_id = _text(item.get("call_id"))
    tool = _text(item.get("name"))
    if type == "reasoning":
        groups.append(Group(type, _text(item.get("id")), None, position))
        return True
    while groups and groups[-1].type == "reasoning":
        groups.pop()
    if type in OUTPUT_OF:
        groups.append(Group(type, call_id, tool, position, background=item.get("async") is True))
    elif type == "mcp_approval_request":
        groups.append(
            Group(
                type, _text(item.get("id")), tool, position, server=_text(item.get("server_label"))
            )
        )
    elif type in _CALL_OF:
        if type == "local_shell_call_output":
            call_id = call_id or _text(item.get("id"))
        # Ids are reused. An output belongs to the latest open call that has its id.
        group = next(
            (
                each
                for each in reversed(groups)
                if (each.type, each.call_id) == (_CALL_OF[type], call_id)
            ),
            None,
        )
        if group is None:
            return False
        groups.remove(group)
    elif type in ("mcp_approval_response", "mcp_call"):
        return _advance_hosted(groups, item, position)
    return True


def _advance_hosted(groups: list[Group], item: Object, position: int) -> bool:
    is_call = item["type"] == "mcp_call"
    request_id = item.get("approval_request_id")
    for index, group in enumerate(groups):
        if group.type != "mcp_approval_request" or (group.approved_at is not None) != is_call:
            continue
        by_name = (
            is_call
            and not request_id
            and (group.server, group.tool) == (item.get("server_label"), item.get("name"))
        )
        if by_name or group.call_id == request_id:
            if not is_call and item.get("approve"):
                groups[index] = replace(group, approved_at=position)
            else:
                groups.remove(group)
            return True
    return bool(is_call)  # an `mcp_call` holds its own result, and needs no approval to stand alone


def whole_prefixes(items: Sequence[Object]) -> list[int]:
    """Each number of leading items that holds only complete groups."""
    groups: list[Group] = []
    counts = []
    for position, item in enumerate(items):
        advance(groups, item, position)
        if not groups:
            counts.append(position + 1)
    return counts


def unanswered_approvals(items: Iterable[Object]) -> dict[str, Object]:
    """Hosted approvals that the provider would act on, each with its request if present."""
    groups: list[Group] = []
    requests: dict[Any, Object] = {}
    for position, item in enumerate(items):
        if item.get("type") == "mcp_approval_request":
            requests[item.get("id")] = item
        if not advance(groups, item, position) and item.get("approve"):
            groups.append(
                Group(
                    type="mcp_approval_request",
                    call_id=item["approval_request_id"],
                    tool=None,
                    position=position,
                    approved_at=position,
                )
            )
    return {
        str(each.call_id): requests.get(each.call_id, {})
        for each in groups
        if each.approved_at is not None
    }
