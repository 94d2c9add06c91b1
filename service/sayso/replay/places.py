"""Where text and numbers are in a trace's document."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from sayso.wire.base import Object, member, objects

# A picture, a file or ciphertext. What looks like a key or a number in there is chance.
_ENCODED = re.compile(r"(data:[\w/.+-]+;base64,)?[\w+/=-]{4096,}")


class Slot(NamedTuple):
    """A place that holds text or a number."""

    container: Any
    key: Any
    is_user_data: bool


def holds_user_data(container: Any, key: Any) -> bool:
    """Whether the fields under this key are the user's, and not the trace's or the SDK's."""
    match key:
        case "output":  # the run's or a tool's. A model's is a list of the API's items.
            return "legs" in container or isinstance(container[key], dict)
        case "context":  # a snapshot's own wraps the user's
            return "$schemaVersion" not in container
        case "data":
            return bool(container.get("kind") == "tool")
    return key in ("metadata", "tool_input", "facts")


def slots(value: Any, *, is_user_data: bool = False) -> Iterator[Slot]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if type(item) in (str, int, float):
                yield Slot(value, key, is_user_data)
            else:
                yield from slots(item, is_user_data=is_user_data or holds_user_data(value, key))


def texts_in(value: Any) -> Iterator[str]:
    """Every text, whole number and field name."""
    if isinstance(value, dict):
        yield from texts_in([*value, *value.values()])
    elif isinstance(value, list):
        for item in value:
            yield from texts_in(item)
    elif type(value) in (str, int) and not _ENCODED.fullmatch(str(value)):
        yield str(value)


def unescaped(text: str) -> str:
    """As it reads when it is JSON or Python held as text."""
    text = re.sub(r"(?<!\\)\\+u([0-9a-f]{4})", lambda match: chr(int(match[1], 16)), text)
    return re.sub(r"(?<!\\)\\+([nrt])", lambda match: json.loads(f'"\\{match[1]}"'), text)


def streamed_texts(document: Object) -> Iterator[list[tuple[Any, str]]]:
    """A stream cuts text into deltas, and a secret with it. These are the pieces of each text."""
    for step in steps_of(document):
        texts = defaultdict(list)
        for event in member(step, "wire", "events") or step.get("events") or []:
            if isinstance(event.get("delta"), str):
                texts[event.get("type"), event.get("item_id")].append((event, "delta"))
            for choice in objects(event.get("choices")):
                if isinstance(member(choice, "delta", "content"), str):
                    texts["content", None].append((choice["delta"], "content"))
                for call in objects(member(choice, "delta", "tool_calls")):
                    if isinstance(member(call, "function", "arguments"), str):
                        piece = call["function"], "arguments"
                        texts["arguments", call.get("index")].append(piece)
        yield from texts.values()


def steps_of(document: Object) -> list[Object]:
    return [step for leg in document["legs"] for step in leg.get("steps", [])]
