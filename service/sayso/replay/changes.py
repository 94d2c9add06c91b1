"""Where two JSON values differ, in words."""

import json
import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any

from sayso.wire.base import REDACTED, member

ABSENT: Any = object()


def brief(value: Any) -> str:
    text = "nothing" if value is ABSENT else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 300 else f"{text[:300]}… ({len(text) - 300} more characters)"


def _same_text(old: str, new: str) -> bool:
    """What was redacted in the recording matches anything."""
    if REDACTED not in old:
        return old == new
    first, *middle, last = old.split(REDACTED)
    at = len(first)
    for part in middle:
        if (found := new.find(part, at)) < 0:
            return False
        at = found + len(part)
    return new.startswith(first) and new.endswith(last) and at <= len(new) - len(last)


def _text_change(old: str, new: str) -> tuple[bool, str]:
    """Whether text was only taken away, and the words concerned."""
    before, after = (re.findall(r"\w+|\s+|[^\w\s]", each) for each in (old, new))
    edits = [
        each for each in SequenceMatcher(None, before, after).get_opcodes() if each[0] != "equal"
    ]
    lost = " … ".join(filter(None, ("".join(before[a:b]) for _, a, b, _, _ in edits)))
    gained = " … ".join(filter(None, ("".join(after[a:b]) for _, _, _, a, b in edits)))
    if not gained:
        return True, f"dropped {brief(lost)}"
    if max(len(old), len(new)) <= 150:
        return False, f"{brief(old)} became {brief(new)}"
    return False, f"{brief(lost)} became {brief(gained)}" if lost else f"added {brief(gained)}"


def _identity(item: Any) -> str:
    return str([member(item, name) for name in ("type", "role", "id", "call_id", "tool_call_id")])


def changes(old: Any, new: Any, path: str) -> Iterator[tuple[str, bool, str]]:
    """Each place that differs: its path, whether something was only dropped, and what."""
    if old == new or (old == REDACTED and new is not ABSENT):
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            yield from changes(old.get(key, ABSENT), new.get(key, ABSENT), f"{path}.{key}")
    elif isinstance(old, list) and isinstance(new, list):
        # Items are paired by what they are, so that one missing item does not shift all those after
        # it.
        same_length = len(old) == len(new)
        left, right = (
            [_identity(each) + ("" if same_length else repr(each)) for each in side]
            for side in (old, new)
        )
        for _, a, b, c, d in SequenceMatcher(None, left, right, autojunk=False).get_opcodes():
            for offset in range(max(b - a, d - c)):
                before = old[a + offset] if a + offset < b else ABSENT
                after = new[c + offset] if c + offset < d else ABSENT
                yield from changes(before, after, f"{path}[{a + offset}]")
    elif isinstance(old, str) and isinstance(new, str):
        if not _same_text(old, new):
            yield path, *_text_change(old, new)
    elif new is ABSENT:
        yield path, True, f"dropped {brief(old)}"
    else:
        yield (
            path,
            False,
            f"added {brief(new)}" if old is ABSENT else f"{brief(old)} became {brief(new)}",
        )
