"""A limit on wrong keys. Keys cannot be guessed; this keeps the guessing away from the database."""

import time
from collections import Counter

from sayso.errors import ApiError

MAX_FAILURES = 20
_WINDOW = 60


class Strangers:
    """Counts failures by address. A key that has worked here is never held up, as many can share an address."""

    def __init__(self) -> None:
        self._known: set[bytes] = set()
        self._failures: Counter[str] = Counter()
        self._since = time.monotonic()

    def admit(self, address: str, key_hash: bytes) -> None:
        if time.monotonic() - self._since > _WINDOW:
            self._failures, self._since = Counter(), time.monotonic()
        if self._failures[address] >= MAX_FAILURES and key_hash not in self._known:
            raise ApiError(
                "too_many_requests", f"{MAX_FAILURES} wrong keys have come from this address. Wait a minute."
            )

    def note(self, address: str, key_hash: bytes, valid: bool) -> None:
        if valid:
            self._known.add(key_hash)
        else:
            self._known.discard(key_hash)
            self._failures[address] += 1
