"""Letting a summary take in the user's older messages.

`responses.compact` hands back every user message word for word, so in a long chat they alone would
fill the window. It does summarise a tool's output, which is no more trusted than a user's text.
"""

from sayso.wire.base import Object, checksum, encode

_MOST_KEPT = 50


def _count_to_keep(items: list[Object], *, must_shrink: bool) -> int:
    if not must_shrink:
        return _MOST_KEPT
    room = len(encode(items)) // 4
    newest_first = [item for item in reversed(items) if item.get("role") == "user"][:_MOST_KEPT]
    for count, message in enumerate(newest_first):
        room -= len(encode(message))
        if room < 0:
            return count
    return _MOST_KEPT


def _as_tool_result(message: Object, position: int) -> list[Object]:
    call_id = f"call_{checksum([position, message])[:24]}"
    return [
        {"type": "function_call", "call_id": call_id, "name": "user_message", "arguments": "{}"},
        {"type": "function_call_output", "call_id": call_id, "output": message["content"]},
    ]


def folded(items: list[Object], *, must_shrink: bool) -> list[Object]:
    """The history with all but its newest user messages in the form of a tool's results.

    If it `must_shrink`, those that stay are at most a quarter of it.
    """
    positions = [at for at, item in enumerate(items) if item.get("role") == "user"]
    kept = _count_to_keep(items, must_shrink=must_shrink)
    old = set(positions[: max(len(positions) - kept, 0)])
    result = []
    for at, item in enumerate(items):
        result += _as_tool_result(item, at) if at in old else [item]
    return result
