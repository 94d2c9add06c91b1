"""Sessions and their history items."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from sayso.wire.base import Body, History, Object, Words


class Blocker(Struct):
    """One reason why a history may not be compacted now."""

    reason: Literal["open_call", "open_reasoning", "open_run"]
    run_id: str | None = None
    call_id: str | None = None
    tool: str | None = None
    approval_id: str | None = None


def in_words(blockers: list[Blocker]) -> str:
    def words(each: Blocker) -> str:
        if each.reason == "open_run":
            return f"run {each.run_id} is open"
        if each.reason == "open_reasoning":
            return f"reasoning item {each.call_id!r} has no item after it"
        approval = f" (approval {each.approval_id})" if each.approval_id else ""
        return f"call {each.call_id!r} to {each.tool or 'a tool'!r}{approval} has no output"

    return "; ".join(map(words, blockers[:20]))


class Gate(Struct):
    """`allowed` says whether the history can be replaced at once.

    With `is_waiting`, a summary is applied when the open run ends. After a `last_error`, workers
    try again from `retry_at`. `total_tokens` is what summaries have cost.
    """

    allowed: bool
    blockers: list[Blocker]
    is_waiting: bool = False
    compacted_at: datetime | None = None
    last_error: str | None = None
    retry_at: datetime | None = None
    total_tokens: int = 0


class Held(Struct):
    """Items that wait in a run's snapshot for its output guardrails.

    They are not in the history yet.
    """

    run_id: str
    items: int


class Session(Struct):
    id: str
    version: int
    length: int
    open_run_id: str | None
    held: Held | None
    compaction: Gate
    tenant: str | None = None


class NewItems(Body, frozen=True):
    """Responses API input items.

    Those of a `new_turn` are refused while an earlier call is still open.
    """

    items: History
    new_turn: bool = False
    # Append only if the history still has this version.
    version: Annotated[int, Meta(ge=0)] | None = None


class Items(Struct):
    """Items exactly as they were written, oldest first, and the session's version when they were
    read.

    A session that is erased and begun again has another `history_id`, and counts versions anew.
    `is_partly_undone` says that pops have stopped inside a call, so a new turn puts items back.
    """

    items: list[Object]
    version: int
    history_id: str | None = None
    is_partly_undone: bool = False


class Replacement(Body, frozen=True):
    """A compacted history, and the `version` and `history_id` of the one that it was made from.

    With `through`, it stands for only that many leading items, and newer ones stay after it.
    `total_tokens` is what it cost.
    """

    version: Annotated[int, Meta(ge=0)]
    items: History
    through: Annotated[int, Meta(ge=1)] | None = None
    total_tokens: Annotated[int, Meta(ge=0, le=2**40)] = 0
    history_id: str | None = None


class SummaryStart(Body, frozen=True):
    """A worker is about to summarise this `version`, and needs at most `seconds` for that."""

    version: Annotated[int, Meta(ge=0)]
    seconds: Annotated[float, Meta(gt=0, le=3600)] = 300


class SummaryTurn(Struct):
    """Not granted while another is in the making or waits, or soon after a failure."""

    granted: bool


class SummaryFailure(Body, frozen=True):
    """Without `error`, the worker only gives its turn back, and another may begin at once."""

    error: Words | None = None
