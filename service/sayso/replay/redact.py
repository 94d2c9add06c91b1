"""Taking secrets out of a trace. A value is replaced wherever it occurs, so the trace still replays."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from sayso.replay.trace import Trace
from sayso.wire.base import REDACTED, Object, member, objects

_FIELDS = r"(?:\w*[_-])?(?:password|passwd|secret|token|api[_-]?key|authorization|private[_-]?key)"
_SHAPES = (r"\b(?:sk-|sayso_|whsec_|xox[a-z]-|gh[pousr]_)[\w+/=-]{16,}", r"(?<=Bearer )[\w.~+/=-]{16,}")
# Shorter values would take innocent text with them. They are replaced in their own field only.
_SHORTEST = 4


def _slots(value: Any) -> Iterator[tuple[Any, Any]]:
    """Every place that holds text, as a container and a key."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from [(value, key)] if isinstance(item, str) else _slots(item)


def _fragments(events: list[Object]) -> list[list[tuple[Any, str]]]:
    """A stream cuts text into deltas, and a secret with it. These are the pieces of each text."""
    texts = defaultdict(list)
    for event in events:
        if isinstance(event.get("delta"), str):
            texts[event.get("type"), event.get("item_id")].append((event, "delta"))
        for choice in objects(event.get("choices")):
            if isinstance(member(choice, "delta", "content"), str):
                texts["content", None].append((choice["delta"], "content"))
            for call in objects(member(choice, "delta", "tool_calls")):
                if isinstance(member(call, "function", "arguments"), str):
                    texts["arguments", call.get("index")].append((call["function"], "arguments"))
    return list(texts.values())


def redacted(trace: Trace, patterns: Sequence[str] = (), fields: Sequence[str] = ()) -> Trace:
    document = msgspec.to_builtins(trace)
    field = "|".join([_FIELDS, *map(re.escape, fields)])
    is_field = re.compile(field, re.IGNORECASE).fullmatch
    in_text = re.compile(rf"""(["'])(?:{field})\1\s*:\s*(["'])(.+?)\2""", re.IGNORECASE)
    secrets = set()
    for container, key in _slots(document):
        secrets |= {match[3] for match in in_text.finditer(container[key])}
        if is_field(str(key)):
            secrets.add(container[key])
            container[key] = REDACTED
    literals = sorted((each for each in secrets if len(each) >= _SHORTEST), key=len, reverse=True)
    finders = [re.compile(each) for each in (*map(re.escape, literals), *_SHAPES, *patterns)]

    def clean(text: str) -> str:
        for finder in finders:
            text = finder.sub(lambda match: match[0] and REDACTED, text)
        return text

    for leg in document["legs"]:
        for step in leg.get("steps", []):
            for pieces in _fragments(member(step, "wire", "events") or step.get("events") or []):
                if (text := clean(whole := "".join(container[key] for container, key in pieces))) != whole:
                    for container, key in pieces:
                        container[key], text = text, ""
    for container, key in _slots(document):
        # The trace's own structure, and the ids that pair its items, are not the user's text.
        if not re.fullmatch(r"format|kind|key|type|role|id|\w+_id", str(key)) or container[key] in secrets:
            container[key] = clean(container[key])
    return msgspec.convert(document, Trace)
