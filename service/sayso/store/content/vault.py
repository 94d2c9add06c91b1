"""User content to and from `bytea`: a zstd frame, or `1 | key id | nonce | AES-GCM(frame)`."""

import hashlib
import hmac
import json
import os
from collections.abc import Sequence
from typing import Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from sayso.errors import ApiError
from sayso.store.content.compression import compress, decompress
from sayso.wire.base import encode
from sayso.wire.large_values import unpack

_ENCRYPTED = b"\x01"
# Before JSON that refers to large values.
PACKED = b"\x00"


class Vault:
    """The first key encrypts and all of them decrypt.

    `place` names a value's column and row. It is authenticated, so a value cannot be moved to
    another.
    """

    def __init__(self, keys: Sequence[bytes] = ()) -> None:
        self.ciphers = {
            hashlib.sha256(b"sayso key id" + key).digest()[:4]: AESGCM(key) for key in keys
        }
        self.key_id = next(iter(self.ciphers), None)
        # A server reads it from the database when it starts.
        self.search_secret = b""

    def for_reading(self) -> "ReadingVault":
        return ReadingVault(self)

    def keyed_hash(self, *parts: str) -> str:
        """A name for these values, against which no guess can be checked without the secret."""
        return hmac.digest(self.search_secret, encode(parts), "sha256")[:16].hex()

    def seal(self, raw: bytes, *place: object) -> bytes:
        frame = compress(raw)
        if self.key_id is None:
            return frame
        nonce = os.urandom(12)
        return (
            _ENCRYPTED
            + self.key_id
            + nonce
            + self.ciphers[self.key_id].encrypt(nonce, frame, encode(place))
        )

    def open(self, stored: bytes, *place: object) -> bytes:
        if not self.is_encrypted(stored):
            return decompress(stored)
        if (cipher := self.ciphers.get(stored[1:5])) is None:
            # As while replicas are given a key one by one. Another may have it already.
            raise ApiError(
                "unavailable",
                f"SAYSO_ENCRYPTION_KEY on this replica lacks the key {stored[1:5].hex()}. "
                "Add it, and restart.",
            )
        try:
            return decompress(cipher.decrypt(stored[5:17], stored[17:], encode(place)))
        except InvalidTag:
            raise ApiError(
                "undecryptable",
                f"A value in {place[0]} was altered, or moved from another row. "
                "Restore it from a backup.",
            ) from None

    def is_encrypted(self, stored: bytes) -> bool:
        return stored.startswith(_ENCRYPTED)

    def is_current(self, stored: bytes) -> bool:
        return self.key_id is not None and stored.startswith(_ENCRYPTED + self.key_id)

    def pack(self, value: Any, *place: object) -> bytes | None:
        return None if value is None else self.seal(encode(value), *place)

    def unpack(self, stored: bytes | None, *place: object) -> Any:
        return None if stored is None else self.parse(self.open(stored, *place))

    def parse(self, raw: bytes) -> Any:
        return json.loads(raw)


class ReadingVault(Vault):
    """Puts large `values` back in their places, and notes those that it lacks as `wanted`."""

    def __init__(self, vault: Vault) -> None:
        self.ciphers = vault.ciphers
        self.key_id = vault.key_id
        self.values: dict[str, Any] = {}
        self.wanted: set[str] = set()
        self.opened_bytes = 0

    def parse(self, raw: bytes) -> Any:
        self.opened_bytes += len(raw)
        if not raw.startswith(PACKED):
            return json.loads(raw)
        return unpack(json.loads(raw.removeprefix(PACKED)), self._find)

    def _find(self, value_id: str) -> Any:
        if value_id not in self.values:
            self.wanted.add(value_id)
        return self.values.get(value_id, "")
