"""The keys that have worked on this replica, and a limit on wrong ones.

Keys cannot be guessed; the limit keeps the guessing away from the database.
"""

import time
from collections import defaultdict

from sayso.domain.caller import Caller
from sayso.errors import ApiError

MAX_FAILURES = 20
_WINDOW_SECONDS = 60


class AuthThrottle:
    """Counts the different wrong keys of an address, as a revoked key's workers guess nothing.

    Many can share an address, so a known key is never held up.
    """

    def __init__(self) -> None:
        # By the key's hash. A key's name and role never change, but the rest may.
        self.known: dict[bytes, Caller] = {}
        self._failures: defaultdict[str, set[bytes]] = defaultdict(set)
        self._since = time.monotonic()

    def admit(self, address: str, key_hash: bytes) -> None:
        if time.monotonic() - self._since > _WINDOW_SECONDS:
            self._failures.clear()
            self._since = time.monotonic()
        if len(self._failures.get(address, ())) >= MAX_FAILURES and key_hash not in self.known:
            raise ApiError(
                "too_many_requests",
                f"{MAX_FAILURES} wrong keys have come from this address. Wait a minute.",
            )

    def note(self, address: str, key_hash: bytes, caller: Caller | None) -> None:
        if caller:
            self.known[key_hash] = caller
        else:
            self.known.pop(key_hash, None)
            self._failures[address].add(key_hash)
