from datetime import datetime

from msgspec import Struct

from sayso.wire.base import Object


class Event(Struct):
    """An append-only fact. `sequence` counts a run's events from 1, with no gaps."""

    id: str
    type: str
    timestamp: datetime
    actor: str
    sequence: int | None
    data: Object
