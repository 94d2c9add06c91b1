"""Load: one statement gives the time, the caller's standing, and all that a decision needs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache, lru_cache
from typing import Any, Self

import msgspec
import zstandard
from msgspec.structs import replace

from sayso.domain.caller import Caller, Occasion
from sayso.domain.change import RunRecord
from sayso.domain.session import Session
from sayso.errors import ApiError, not_found, unknown_key
from sayso.store import records
from sayso.store.connection import Db, new_id
from sayso.store.large_values import opened
from sayso.store.records import Depth
from sayso.store.rows import RunRow
from sayso.store.statement import Statement
from sayso.store.vault import Vault
from sayso.wire.policy import Policy, Rule
from sayso.wire.steps import StepReport

# True unless the caller's key has stopped working since this replica last looked it up.
KEY_STANDS = """(:key_hash::bytea IS NULL
                 OR EXISTS (SELECT FROM working_keys WHERE hash = :key_hash))"""
# The caller as a person, as they stand now. Nothing, if they may no longer vote.
_VOTER = """(SELECT (id, names) FROM people WHERE NOT disabled AND id = CASE
                 WHEN :caller_key::text IS NULL THEN :caller_person::text
                 ELSE (SELECT person FROM api_keys
                       WHERE folded = :caller_key AND revoked_at IS NULL)
             END) AS voter"""
_POLICY = "(SELECT (version, rules) FROM policies ORDER BY version DESC LIMIT 1) AS policy"


@dataclass(frozen=True, kw_only=True)
class Way:
    """How the run and the session are found, in SQL. None loads no such thing."""

    name: str
    run_id: str | None
    session_id: str | None = "r.session_id"
    # A WITH clause that `run_id` reads.
    preamble: str = ""


_BY_RUN = Way(name="run", run_id=":run_id")
_BY_APPROVAL = Way(
    name="approval",
    run_id="(SELECT run_id FROM approvals WHERE id = :approval_id)",
    session_id=None,
)
_BY_SESSION = Way(
    name="session",
    run_id=(
        "(SELECT id FROM runs WHERE session_id = :session_id AND ended_at IS NULL AND NOT queued)"
    ),
    session_id=":session_id",
)
_LATEST_IN_SESSION = Way(
    name="latest run",
    run_id="""(SELECT id FROM runs WHERE session_id = ANY (ARRAY[:of_session])
               ORDER BY session_id DESC, number DESC LIMIT 1)""",
    session_id=None,
)
_NOTHING = Way(name="nothing", run_id=None, session_id=None)


@dataclass(frozen=True, kw_only=True)
class Target:
    """What to load."""

    way: Way
    arguments: dict[str, Any] = field(default_factory=dict)
    depth: Depth = Depth.PAUSE
    with_policy: bool = False
    # The steps that the request is about.
    reports: Sequence[StepReport] = ()

    @classmethod
    def run(cls, run_id: str, **options: Any) -> Self:
        return cls(way=_BY_RUN, arguments={"run_id": run_id}, **options)

    @classmethod
    def approval(cls, approval_id: str) -> Self:
        return cls(way=_BY_APPROVAL, arguments={"approval_id": approval_id})

    @classmethod
    def session(cls, session_id: str | None, **options: Any) -> Self:
        """The session and its open run."""
        if session_id is None:
            return cls(way=_NOTHING, **options)
        return cls(way=_BY_SESSION, arguments={"session_id": session_id}, **options)


@dataclass(kw_only=True)
class Loaded:
    target: Target
    occasion: Occasion
    found_run: RunRecord | None
    # A session that was asked for by id is here even if it is not stored yet.
    found_session: Session | None
    policy: Policy

    @property
    def run(self) -> RunRecord:
        """The run that was asked for, by its id or an approval's."""
        if self.found_run and self.occasion.caller.may_run(self.found_run.run.agent):
            return self.found_run
        noun = self.target.way.name
        raise not_found(noun, self.target.arguments[f"{noun}_id"])

    @property
    def session(self) -> Session:
        assert self.found_session is not None
        return self.found_session


class UnreadableRun(ApiError):
    def __init__(self, run_id: str, error: Exception) -> None:
        if isinstance(error, ApiError):
            super().__init__(error.code, error.detail)
        else:
            super().__init__(
                "internal", f"What is stored of run {run_id} is damaged. Restore it from a backup."
            )
        self.run_id = run_id


@cache
def _statement(way: Way, depth: Depth, with_policy: bool) -> Statement:
    parts = ["clock_timestamp() AS now", f"{KEY_STANDS} AS key_stands"]
    source = ""
    if way is _BY_APPROVAL:
        parts.append(_VOTER)
    if with_policy:
        parts.append(_POLICY)
    if way.run_id:
        parts.append(records.run_columns(depth))
        source = f"FROM (SELECT) AS always LEFT JOIN runs r ON r.id = {way.run_id}"
    if way.session_id and depth in (Depth.PAUSE, Depth.WHOLE):
        parts.append(records.session_columns(way.session_id, with_items=depth is Depth.WHOLE))
    sql = f"{way.preamble} SELECT {', '.join(parts)} {source}"
    return Statement(f"load {depth.value} by {way.name}", sql)


@lru_cache(maxsize=4)
def read_rules(stored: str) -> list[Rule]:
    return msgspec.json.decode(stored, type=list[Rule])


def occasion_at(db: Db, now: datetime) -> Occasion:
    return Occasion(
        caller=db.caller,
        now=now,
        new_id=new_id,
        lease_seconds=db.settings.lease_seconds,
        max_attempts=db.settings.max_attempts,
        retry_seconds=db.settings.retry_seconds,
    )


def _as_now(caller: Caller, voter: tuple[str, list[str]] | None) -> Caller:
    if voter is None:
        raise ApiError("unauthorized", "You have been disabled, or your key revoked. Ask an admin.")
    person, names = voter
    return replace(caller, person=person, names=names)


async def load(db: Db, target: Target) -> Loaded:
    approval_ids = [target.arguments.get("approval_id")]
    approval_ids += [report.approval_id for report in target.reports]
    (record,) = await db.records(
        _statement(target.way, target.depth, target.with_policy),
        key_hash=db.unconfirmed_key,
        caller_key=db.caller.key,
        caller_person=db.caller.person,
        step_keys=[report.key for report in target.reports],
        approval_ids=[each for each in approval_ids if each],
        **target.arguments,
    )
    if not record["key_stands"]:
        raise unknown_key()
    if db.caller.person and "voter" in record:
        db.caller = _as_now(db.caller, record["voter"])
    version, rules = record.get("policy") or (0, "[]")

    def read(vault: Vault) -> Loaded:
        session = records.read_session(record, vault)
        if session is None and "session_id" in target.arguments:
            session = Session(id=target.arguments["session_id"], items={})
        return Loaded(
            target=target,
            occasion=occasion_at(db, record["now"]),
            found_run=records.read_run(record, vault, session) if record.get("run") else None,
            found_session=session,
            policy=Policy(version=version, rules=read_rules(rules)),
        )

    try:
        return await opened(db, read)
    except (ValueError, zstandard.ZstdError, ApiError) as error:
        if record.get("run") and getattr(error, "status", 500) == 500:
            raise UnreadableRun(RunRow(*record["run"]).id, error) from error
        raise


async def latest_run(db: Db, session_id: str) -> RunRecord | None:
    """The whole record of the session's newest run."""
    target = Target(way=_LATEST_IN_SESSION, arguments={"of_session": session_id}, depth=Depth.WHOLE)
    return (await load(db, target)).found_run


@cache
def _locks(way: Way) -> list[Statement]:
    """Always the run first, then its session."""
    locks = []
    if way.run_id:
        sql = f"SELECT FROM runs WHERE id = {way.run_id} FOR NO KEY UPDATE"
        locks.append(Statement(f"lock the run by {way.name}", sql))
    if way.session_id:
        sql = f"""SELECT FROM sessions WHERE id = (
                      SELECT {way.session_id} FROM (SELECT) AS always
                      LEFT JOIN runs r ON r.id = {way.run_id}) FOR NO KEY UPDATE"""
        locks.append(Statement(f"lock the session by {way.name}", sql))
    return locks


async def lock(db: Db, target: Target) -> None:
    """In a transaction: keep others from changing the target until it ends."""
    for statement in _locks(target.way):
        await db.execute(statement, **target.arguments)
