"""Figures about the calls that were waiting at some time in a period."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from msgspec import Struct

from sayso.store.db.connection import Db
from sayso.store.db.scope import is_visible
from sayso.store.db.statement import Statement

_MOST_ROWS = 30
# Fewer decisions than this say little about a gate.
_ENOUGH_DECISIONS = 10

_VISIBLE = is_visible("approvals", "run_agent")
_COLUMNS = "tool, rule, groups, status, edited, decided_by, created_at, settled_at"
# A rule's name, and the service's, have a colon. So has an end user's, who is a person.
_CALLS = f"""
calls AS (
    SELECT {_COLUMNS}, extract(epoch FROM settled_at - created_at)::float AS seconds,
           status IN ('approved', 'rejected')
           AND (decided_by[1] NOT LIKE '%:%' OR decided_by[1] LIKE 'user:%') AS by_person
    FROM (SELECT {_COLUMNS} FROM approvals WHERE settled_at >= :since AND {_VISIBLE} UNION ALL
          SELECT {_COLUMNS} FROM approvals WHERE status = 'pending' AND {_VISIBLE}) AS either)"""


def _percentile(fraction: float) -> str:
    return f"percentile_cont({fraction}) WITHIN GROUP (ORDER BY seconds) FILTER (WHERE by_person)"


_OVER_TIME = Statement(
    "calls over time",
    f"""WITH {_CALLS},
        arrivals AS (SELECT width_bucket(created_at, :starts::timestamptz[]) AS slot, count(*)
                     FROM calls GROUP BY 1),
        departures AS (SELECT width_bucket(settled_at, :starts::timestamptz[]) AS slot, count(*),
                              {_percentile(0.5)} AS median, {_percentile(0.9)} AS ninetieth
                       FROM calls GROUP BY 1)
        SELECT (:starts::timestamptz[])[slot] AS start, median, ninetieth,
               sum(coalesce(arrivals.count, 0) - coalesce(departures.count, 0))
                   OVER (ORDER BY slot)::int AS backlog
        FROM generate_series(0, cardinality(:starts::timestamptz[])) AS slot
        LEFT JOIN arrivals USING (slot) LEFT JOIN departures USING (slot)
        ORDER BY slot OFFSET 1""",
)


def _outcomes(name: str) -> Statement:
    return Statement(
        "outcomes of calls",
        f"""WITH {_CALLS}
            SELECT {name} AS name, count(*) AS total,
                   count(*) FILTER (WHERE by_person AND status = 'approved' AND NOT edited)
                       AS approved,
                   count(*) FILTER (WHERE by_person AND status = 'approved' AND edited) AS edited,
                   count(*) FILTER (WHERE by_person AND status = 'rejected') AS rejected,
                   count(*) FILTER (WHERE NOT by_person AND status IN ('approved', 'rejected'))
                       AS automatic,
                   count(*) FILTER (WHERE status IN ('expired', 'cancelled')) AS lapsed,
                   count(*) FILTER (WHERE status = 'pending') AS pending,
                   {_percentile(0.5)} AS median,
                   min(created_at) FILTER (WHERE status = 'pending') AS waiting_since
            FROM calls GROUP BY 1 ORDER BY total DESC, name LIMIT {_MOST_ROWS}""",
    )


_BY_TOOL = _outcomes("tool")
_BY_RULE = _outcomes("rule")
_BY_GROUP = _outcomes("nullif(array_to_string(groups, ', '), '')")


class Slot(Struct):
    """The seconds that people took over the calls decided in it, and the backlog at its end."""

    start: datetime
    backlog: int
    median: float | None
    ninetieth: float | None


class Outcomes(Struct):
    """`approved`, `edited` and `rejected` count what people did, and `automatic` what rules did."""

    name: str | None
    total: int
    approved: int
    edited: int
    rejected: int
    automatic: int
    lapsed: int
    pending: int
    median: float | None
    waiting_since: datetime | None

    @property
    def is_always_approved(self) -> bool:
        return self.approved >= _ENOUGH_DECISIONS and not (self.edited or self.rejected)


@dataclass(frozen=True, kw_only=True)
class Overview:
    slots: list[Slot]
    by_tool: list[Outcomes]
    by_rule: list[Outcomes]
    by_group: list[Outcomes]


async def of_period(db: Db, *, until: datetime, slots: int, slot: timedelta) -> Overview:
    starts = [until - slot * number for number in range(slots, 0, -1)]
    period = {"since": starts[0]}
    return Overview(
        slots=await db.rows(Slot, _OVER_TIME, starts=starts, **period),
        by_tool=await db.rows(Outcomes, _BY_TOOL, **period),
        by_rule=await db.rows(Outcomes, _BY_RULE, **period),
        by_group=await db.rows(Outcomes, _BY_GROUP, **period),
    )
