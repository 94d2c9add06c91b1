"""Sessions and their history items."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from sayso.wire.base import Body, History, Object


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
    allowed: bool
    blockers: list[Blocker]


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
    """

    items: list[Object]
    version: int


class Replacement(Body, frozen=True):
    """A compacted history, and the `version` of the one that it was made from."""

    version: Annotated[int, Meta(ge=0)]
    items: History
