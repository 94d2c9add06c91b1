"""The syntax tree of a compiled CEL expression.

The library gives it only as a serialised `cel.expr.ParsedExpr`, and no package has classes for that
message, so it is read by the field numbers in the CEL spec's `syntax.proto`.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet


@dataclass(frozen=True)
class Node:
    """`text` is a literal's value, or the name of a variable, field or function.

    A `loop` is a macro such as `exists`. Its `text` names its variable, and its children are the
    range, the first result, the condition to go on, the step and the last result.
    """

    kind: Literal["string", "number", "bool", "variable", "field", "call", "list", "loop", "other"]
    text: str = ""
    children: tuple["Node", ...] = ()

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()


def _fields(message: bytes, *numbers: int) -> list[Any]:
    fields: Any = UnknownFieldSet(Empty.FromString(message))
    return [field.data for field in fields if field.field_number in numbers]


def _text(message: bytes, number: int) -> str:
    return b"".join(_fields(message, number)).decode()


def _nodes(message: bytes, *numbers: int) -> tuple[Node, ...]:
    return tuple(_node(each) for each in _fields(message, *numbers))


def _constant(constant: bytes) -> Node:
    for truth in _fields(constant, 2):
        return Node("bool", "true" if truth else "false")
    for whole in _fields(constant, 3):
        return Node("number", str(struct.unpack("<q", struct.pack("<Q", whole))[0]))
    for whole in _fields(constant, 4):
        return Node("number", str(whole))
    for bits in _fields(constant, 5):
        return Node("number", str(struct.unpack("<d", struct.pack("<Q", bits))[0]))
    return Node("string", _text(constant, 6)) if _fields(constant, 6) else Node("other")


def _node(expression: bytes) -> Node:
    for constant in _fields(expression, 3):
        return _constant(constant)
    for identifier in _fields(expression, 4):
        return Node("variable", _text(identifier, 1))
    for selection in _fields(expression, 5):
        return Node("field", _text(selection, 2), _nodes(selection, 1))
    for call in _fields(expression, 6):  # a receiver comes before the arguments
        return Node("call", _text(call, 2), _nodes(call, 1, 3))
    for elements in _fields(expression, 7):
        return Node("list", children=_nodes(elements, 1))
    for mapping in _fields(expression, 8):
        keys_and_values = (node for entry in _fields(mapping, 2) for node in _nodes(entry, 3, 4))
        return Node("other", children=tuple(keys_and_values))
    for comprehension in _fields(expression, 9):
        return Node("loop", _text(comprehension, 1), _nodes(comprehension, 2, 4, 5, 6, 7))
    return Node("other")


def tree(serialised: bytes) -> Node:
    """From `Expression.serialize()`, which wraps the message in a `google.protobuf.Any`."""
    (parsed,) = _fields(serialised, 2)
    (root,) = _nodes(parsed, 2)
    return root
