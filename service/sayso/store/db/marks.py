"""What this process has written, so that it can tell when the database has lost some of it."""

import secrets
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

# Differs after any restart, failover or restore. It reads the row of `write_marks` at hand.
SERVER = "extract(epoch FROM pg_postmaster_start_time())::text || ' ' || write_marks.tableoid"


@dataclass(kw_only=True)
class Slot:
    """Goes with a borrowed connection, so no two requests wait for the same row."""

    number: int
    issued: int = 0
    # The mark of the last save that is known to have been committed.
    acknowledged: int = 0


class Marks:
    def __init__(self, connections: int) -> None:
        self.process = secrets.token_hex(8)
        # A connection that is closed makes room in its pool before its slot is back.
        self.slots = [Slot(number=number) for number in range(2 * connections)]
        self._free = deque(self.slots)
        # The `SERVER` on which the marks were last found. None before they are first stored.
        self.server: str | None = None

    @contextmanager
    def slot(self) -> Iterator[Slot]:
        """After a failure it goes to the back, as a lost connection may still have its row."""
        slot = self._free.pop()
        try:
            yield slot
        except BaseException:
            self._free.appendleft(slot)
            raise
        self._free.append(slot)
