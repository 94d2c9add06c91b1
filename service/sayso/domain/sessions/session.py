"""A session: one conversation's history, and the edits that keep its open groups up to date."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, Self

from msgspec import Struct
from msgspec.structs import replace

from sayso.domain.caller import Caller
from sayso.domain.sessions.history_groups import Group, advance
from sayso.errors import ApiError, not_found
from sayso.text import fold
from sayso.wire.base import Object

_MOST_OPEN_GROUPS = 1000


# A session's history, by position.
Items = dict[int, Object]


class Summary(Struct, frozen=True, kw_only=True):
    """It stands for the items up to and including `last_position`."""

    items: list[Object]
    last_position: int


class SessionState(Struct, frozen=True, kw_only=True, omit_defaults=True):
    # The last version that did more than append. A summary of an earlier one is void.
    rewritten_version: int = 0
    # A worker is making a summary, and has until then.
    summarising_until: datetime | None = None
    waiting_summary: Summary | None = None
    compacted_at: datetime | None = None
    summary_tokens: int = 0
    failures: int = 0
    last_error: str | None = None
    retry_at: datetime | None = None
    # What has been popped since the history was last whole. A new turn puts it back.
    popped: list[Object] = []
    # Where the items of the latest turn to leave the queue begin.
    queued_turn_from: int = 0


class SessionName(Struct, frozen=True):
    """How the application names a session. The tenant is folded."""

    name: str
    tenant: str | None

    @classmethod
    def meant(cls, name: str, tenant: str | None, caller: Caller) -> Self:
        tenant = caller.tenant_meant(tenant)
        if not caller.has_tenant(tenant):
            raise not_found("session", name)
        return cls(name, fold(tenant or "") or None)

    @property
    def as_text(self) -> str:
        """A session's name has no slash."""
        return f"{self.tenant}/{self.name}" if self.tenant else self.name


class Session(Struct, frozen=True, kw_only=True):
    id: str
    # What the application calls it. The API knows it only by this, as `session_id`.
    name: str
    tenant: str | None = None
    # Rises with every save, so that two requests cannot both act on what they read. 0 is unsaved.
    revision: int = 0
    # Rises with every change to the items, so that a compaction can tell that it read older ones.
    version: int = 0
    length: int = 0
    next_position: int = 0
    groups: list[Group] = []
    # The agents that have used it. A key that is limited to other agents does not see it.
    agents: list[str] = []
    # The agents of the limited key that wrote to it first.
    opened_for: list[str] | None = None
    has_had_runs: bool = False
    # The ids of the runs that wait their turn, in order.
    waiting: list[str] = []
    state: SessionState = SessionState()

    @property
    def belongs_to_nobody(self) -> bool:
        return self.length == 0 and not self.has_had_runs

    def is_visible_to(self, caller: Caller) -> bool:
        return (
            self.belongs_to_nobody or caller.agents is None or any(map(caller.may_run, self.agents))
        )


class SessionEdit:
    """A session as a change leaves it, and which items the change adds and removes."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.added: dict[int, Object] = {}
        self.removed: set[int] = set()
        self.cleared = False

    def items(self, stored: Items) -> Items:
        """The whole history, given what was stored before this edit."""
        kept = {} if self.cleared else stored
        return {at: item for at, item in kept.items() if at not in self.removed} | self.added

    def append(self, items: Sequence[Object]) -> None:
        """Refuses an output that no open call asked for."""
        if not items:
            return
        session = self.session
        groups = list(session.groups)
        for index, item in enumerate(items):
            if not advance(groups, item, session.next_position + index):
                call_id = item.get("call_id") or item.get("approval_request_id")
                raise ApiError(
                    "unpaired_item",
                    f"Item {index} ({item['type']}) answers {call_id!r}, but no call with "
                    "that id is open. Add the call first, and answer it once.",
                )
            if len(groups) > _MOST_OPEN_GROUPS:
                raise ApiError(
                    "too_large",
                    f"A history has at most {_MOST_OPEN_GROUPS} open calls. "
                    "Add their outputs first.",
                )
            self.added[session.next_position + index] = item
        self.session = replace(
            session,
            version=session.version + 1,
            length=session.length + len(items),
            next_position=session.next_position + len(items),
            groups=groups,
        )
        self.update_state(popped=[])

    def remove(self, positions: Iterable[int], stored: Items) -> None:
        """Taking an output away opens its call again, however far back that is."""
        summary = self.session.state.waiting_summary
        for position in positions:
            if summary and position <= summary.last_position:
                self.update_state(waiting_summary=None)
            if self.added.pop(position, None) is None:
                self.removed.add(position)
        items = self.items(stored)
        groups: list[Group] = []
        for position, item in items.items():
            advance(groups, item, position)
        self.session = replace(
            self.session, version=self.session.version + 1, length=len(items), groups=groups
        )
        self.update_state(rewritten_version=self.session.version)

    def replace_start(self, summary: Summary, stored: Items) -> None:
        """Stored items are sealed to their positions, so the summary goes in before them all."""
        positions = list(self.items(stored))
        self.remove([each for each in positions if each <= summary.last_position], stored)
        first = min([*stored, *positions]) - len(summary.items)
        self.added = dict(enumerate(summary.items, first)) | self.added
        self.session = replace(self.session, length=self.session.length + len(summary.items))

    def update_state(self, **fields: Any) -> None:
        self.session = replace(self.session, state=replace(self.session.state, **fields))

    def clear(self) -> None:
        self.cleared = True
        self.added = {}
        self.session = replace(self.session, version=self.session.version + 1, length=0, groups=[])
        self.update_state(
            rewritten_version=self.session.version, waiting_summary=None, popped=[], last_error=None
        )

    def set_waiting(self, run_ids: list[str]) -> None:
        self.session = replace(self.session, waiting=run_ids)
