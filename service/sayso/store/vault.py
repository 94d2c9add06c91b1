"""User content to and from `bytea`."""

import json
from typing import Any

import zstandard

from sayso.wire.base import encode


class Vault:
    """`place` names the column and row that a value belongs to."""

    def seal(self, raw: bytes, *place: object) -> bytes:
        return zstandard.compress(raw)

    def open(self, stored: bytes, *place: object) -> bytes:
        return zstandard.decompress(stored)

    def pack(self, value: Any, *place: object) -> bytes | None:
        return None if value is None else self.seal(encode(value), *place)

    def unpack(self, stored: bytes | None, *place: object) -> Any:
        return None if stored is None else json.loads(self.open(stored, *place))
