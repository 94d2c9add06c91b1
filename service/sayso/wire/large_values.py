"""JSON in which each large value stands once, and is referred to wherever it occurs.

A snapshot holds a screenshot four times, and each run of a session holds all earlier turns again.
A reference is text that starts with a NUL. Real text that starts with one is set aside like a large
value, so nothing can pose as a reference.
"""

import hashlib
from collections.abc import Callable, Iterator
from typing import Any

from sayso.wire.base import Object, encode

LARGE_TEXT = 32 * 1024
# For one request in all, with each large value counted once, and counted wherever it occurs.
MAX_CONTENT_BYTES = 128 * 2**20
MAX_EXPANDED_BYTES = 512 * 2**20
UPLOAD_HEADER = "sayso-upload"
UPLOAD_PART_BYTES = 8 * 2**20

_TEXT = "\0t"
# Stands in a list for several of its entries.
_ENTRIES = "\0e"
# The fields whose lists grow with a conversation.
_CONVERSATIONS = frozenset({"history", "input", "messages", "original_input"})
_GROUP_SIZE = 8
_LONGEST_GROUPED = 50_000


class Packer:
    """Gathers `values` by id. `salt` keeps equal values of different owners apart."""

    def __init__(self, *, salt: str = "", group_conversations: bool = False) -> None:
        self._salt = salt.encode()
        self._group_conversations = group_conversations
        self._seen: dict[str, str] = {}
        self.values: Object = {}

    def pack(self, value: Any, field: str = "") -> Any:
        if isinstance(value, str):
            return self._text(value) if _is_set_aside(value) else value
        if isinstance(value, dict):
            return {name: self.pack(each, name) for name, each in value.items()}
        if isinstance(value, list | tuple):
            entries = [self.pack(each) for each in value]
            if self._group_conversations and field in _CONVERSATIONS:
                return self._grouped(entries) if len(entries) <= _LONGEST_GROUPED else entries
            return entries
        return value

    def _keep(self, kind: str, value: Any, content: bytes) -> str:
        digest = hashlib.sha256(self._salt + kind.encode())
        digest.update(content)
        value_id = digest.hexdigest()[:32]
        self.values[value_id] = value
        return kind + value_id

    def _text(self, text: str) -> str:
        if text not in self._seen:
            self._seen[text] = self._keep(_TEXT, text, text.encode(errors="surrogatepass"))
        return self._seen[text]

    def _grouped(self, entries: list[Any]) -> list[Any]:
        """Groups, then groups of groups, so two lists that start alike share all but their ends."""
        rest: list[Any] = []
        while len(entries) >= _GROUP_SIZE:
            whole = len(entries) - len(entries) % _GROUP_SIZE
            rest = entries[whole:] + rest
            groups = [entries[at : at + _GROUP_SIZE] for at in range(0, whole, _GROUP_SIZE)]
            entries = [self._keep(_ENTRIES, group, encode(group)) for group in groups]
        return entries + rest


def _is_set_aside(text: str) -> bool:
    return len(text) >= LARGE_TEXT or text.startswith("\0")


def _texts(value: Any) -> Iterator[str]:
    pending = [value]
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict):
            pending += value.values()
        elif isinstance(value, list | tuple):
            pending += value


def large_text_bytes(value: Any) -> int:
    return sum(len(text) for text in _texts(value) if len(text) >= LARGE_TEXT)


def references(packed: Any) -> set[str]:
    return {text[2:] for text in _texts(packed) if text.startswith("\0")}


def unpack(packed: Any, find: Callable[[str], Any]) -> Any:
    """The value whole. Its large texts are shared, not copied."""
    if isinstance(packed, str):
        return find(packed[2:]) if packed.startswith(_TEXT) else packed
    if isinstance(packed, dict):
        return {name: unpack(each, find) for name, each in packed.items()}
    if not isinstance(packed, list):
        return packed
    entries = []
    for each in packed:
        if isinstance(each, str) and each.startswith(_ENTRIES):
            entries += unpack(find(each[2:]), find)
        else:
            entries.append(unpack(each, find))
    return entries


def to_envelope(value: Any) -> Object:
    """For the way over HTTP: the large values travel beside the rest."""
    packer = Packer()
    return {"packed": packer.pack(value), "values": packer.values}


def from_envelope(envelope: Any) -> Any:
    """Raises ValueError, or OverflowError past MAX_EXPANDED_BYTES."""
    try:
        packed = envelope["packed"]
        values = envelope["values"]
        used = [values[text.removeprefix(_TEXT)] for text in _texts(packed) if text[:1] == "\0"]
    except (TypeError, KeyError):
        raise ValueError("it must have `packed`, and in `values` all that this refers to") from None
    if not all(isinstance(each, str) for each in used) or any(name[:1] == "\0" for name in values):
        raise ValueError("each of its `values` must be text, under a plain name")
    if sum(map(len, used)) > MAX_EXPANDED_BYTES:
        raise OverflowError
    return unpack(packed, values.__getitem__)
