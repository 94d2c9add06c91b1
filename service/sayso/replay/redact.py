"""Taking secrets out of a trace.

A value is replaced wherever it occurs, so the trace still replays.
"""

import ast
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from sayso.replay.trace import Trace
from sayso.wire.base import CREDENTIAL_FIELD, REDACTED, Object, member, objects

_SHAPES = (
    r"\b(?:sk-|sayso_|whsec_|xox[a-z]-|gh[pousr]_)[\w+/=-]{16,}",
    r"(?<=Bearer )[\w.~+/=-]{16,}",
)
_PAIR = re.compile(r"""(?<![\w-])([\w-]+)["']?\s*[:=]\s*(["'])(.+?)\2""")
# The trace's own structure, and the ids that pair its items, are not the user's text.
_STRUCTURE = re.compile(r"format|kind|key|type|role|id|(call|item|run|approval_request)_id")
# Shorter values would take innocent text with them. They are replaced in their own field only.
_SHORTEST = 4


def _slots(value: Any) -> Iterator[tuple[Any, Any]]:
    """Every place that holds text or a number, as a container and a key."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from [(value, key)] if type(item) in (str, int, float) else _slots(item)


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


def _sensitive(value: Any, is_field: Callable[[str], bool], inside: bool = False) -> Iterator[Any]:
    """Every text and number under a sensitive field, also in JSON or Python held as text."""
    if isinstance(value, dict):
        for key, item in value.items():
            if key != "logprobs" and not (key == "properties" and "type" in value):
                # Nor is a schema's field a value.
                yield from _sensitive(item, is_field, inside or is_field(str(key)))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _sensitive(item, is_field, inside)
    elif inside and type(value) in (str, int, float):
        yield value
    elif isinstance(value, str):
        for read in (json.loads, ast.literal_eval) if value[:1] in ("{", "[") else ():
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                yield from _sensitive(read(value), is_field)
                return
        yield from (match[3] for match in _PAIR.finditer(value) if is_field(match[1]))


def _cleaner(secrets: set[Any], patterns: Sequence[str]) -> Callable[[str], str]:
    """A function that takes these values, and what looks like a key, out of a text."""
    spellings = {each for each in secrets if isinstance(each, str)}
    numbers = secrets - spellings
    for _ in range(2):  # as it is written in JSON, and in JSON inside JSON
        spellings |= {
            form for each in spellings for form in (json.dumps(each)[1:-1], repr(each)[1:-1])
        }
    literal = map(re.escape, sorted(spellings, key=len, reverse=True))
    finders = [(re.compile(each), REDACTED) for each in (*literal, *_SHAPES, *patterns)]
    # A number becomes 0, so that the JSON around it can still be read.
    finders += [(re.compile(rf"(?<![\w.]){re.escape(str(each))}(?!\w)"), "0") for each in numbers]

    def clean(text: str) -> str:
        for finder, replacement in finders:
            text = finder.sub(replacement, text)
        return text

    return clean


def _clean_stream(events: list[Object], clean: Callable[[str], str]) -> None:
    """A text that changes goes whole into its first delta."""
    for pieces in _fragments(events):
        whole = "".join(container[key] for container, key in pieces)
        cleaned = clean(whole)
        if cleaned != whole:
            for number, (container, key) in enumerate(pieces):
                container[key] = "" if number else cleaned


def redacted(
    trace: Trace, patterns: Sequence[str] = (), fields: Sequence[str] = (), keep: Sequence[str] = ()
) -> Trace:
    document = msgspec.to_builtins(trace)
    names = [CREDENTIAL_FIELD, *(re.escape(each.strip()) for each in fields)]
    named = re.compile("|".join(names), re.IGNORECASE)
    kept = {each.strip().lower() for each in keep}

    def is_field(name: str) -> bool:
        return bool(named.fullmatch(name)) and name.lower() not in kept

    secrets = set(_sensitive(document, is_field)) - {REDACTED}
    long = {each for each in secrets if len(str(each)) >= _SHORTEST}
    clean = _cleaner(long, patterns)
    for leg in document["legs"]:
        for step in leg.get("steps", []):
            _clean_stream(member(step, "wire", "events") or step.get("events") or [], clean)
    for container, key in _slots(document):
        value = container[key]
        if value in (secrets if is_field(str(key)) else long):
            container[key] = REDACTED if isinstance(value, str) else 0
        elif isinstance(value, str) and not _STRUCTURE.fullmatch(str(key)):
            container[key] = clean(value)
    return msgspec.convert(document, Trace)
