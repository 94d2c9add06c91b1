"""Showing the application the time of the recording."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime

import time_machine

SetClock = Callable[[str], None]


def _set_zone(name: str | None) -> None:
    if name is None:
        os.environ.pop("TZ", None)
    else:
        os.environ["TZ"] = name
    if hasattr(time, "tzset"):  # Windows has none, and keeps its own zone
        time.tzset()


def _zone_of(moment: datetime) -> str:
    """POSIX counts offsets westwards."""
    offset = moment.strftime("%z")
    return f"<{offset}>{'-' if offset[0] == '+' else '+'}{offset[1:3]}:{offset[3:5]}"


@contextmanager
def stopped_at(start: str) -> Iterator[SetClock]:
    """The whole process's clock stands still, and moves only when it is set."""
    own_zone = os.environ.get("TZ")
    with time_machine.travel(datetime.fromisoformat(start).timestamp(), tick=False) as clock:

        def set_clock(text: str) -> None:
            moment = datetime.fromisoformat(text)
            clock.move_to(moment.timestamp())
            if (zone := _zone_of(moment)) != os.environ.get("TZ"):
                _set_zone(zone)

        try:
            yield set_clock
        finally:
            _set_zone(own_zone)
