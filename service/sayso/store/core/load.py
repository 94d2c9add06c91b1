"""Load: one statement gives the time, the caller's standing, and all that a decision needs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Any

import msgspec
import zstandard
from msgspec.structs import replace

from sayso import tracing
from sayso.domain.caller import Caller, RequestContext
from sayso.domain.change import RunRecord
from sayso.domain.gate.holds import Hold
from sayso.domain.runs.run import Leg
from sayso.domain.sessions.session import Session, SessionName
from sayso.errors import ApiError, not_found, unknown_key
from sayso.store.content.large_values import opened
from sayso.store.content.vault import Vault
from sayso.store.core import records
from sayso.store.core.rows import RunRow
from sayso.store.db import migrate
from sayso.store.db.connection import Db, new_id
from sayso.store.db.scope import is_opened_by
from sayso.store.db.statement import Statement
from sayso.wire.policy import Policy, Rule
from sayso.wire.steps import StepReport

# True unless the caller's key has been revoked or changed since this replica last looked it up.
# `IS TRUE` keeps the planner from looking up both hashes as well.
KEY_STANDS = f"""(:key_hash::bytea IS NULL OR EXISTS (
    SELECT FROM usable_keys WHERE folded = :caller_key AND {is_opened_by(":key_hash")} IS TRUE
    AND groups = :caller_groups
    AND agents IS NOT DISTINCT FROM :visible_agents::text[]
    AND tenants IS NOT DISTINCT FROM :visible_tenants::text[]))"""
# The caller as a person, as they stand now. Nothing, if they may no longer vote.
_VOTER = """(SELECT (id, names) FROM people WHERE NOT disabled AND id = CASE
                 WHEN :caller_key::text IS NULL THEN :caller_person::text
                 ELSE (SELECT person FROM api_keys
                       WHERE folded = :caller_key AND revoked_at IS NULL)
             END) AS voter"""
_POLICY = "(SELECT (version, rules) FROM policies ORDER BY version DESC LIMIT 1) AS policy"
GATE = (f"{records.HOLDS} AS holds", "(SELECT revision FROM gate WHERE id) AS gate_revision")
_ALWAYS = (
    "clock_timestamp() AS now",
    f"{KEY_STANDS} AS key_stands",
    f"({migrate.NEWEST_APPLIED}) AS schema_version",
)


@dataclass(frozen=True, kw_only=True, eq=False)
class LoadPlan:
    """What a kind of request loads, in SQL."""

    name: str
    # How the run is found, and which of its rows are read. None loads no run.
    run_id: str | None = ":run_id"
    run_columns: str = records.FOR_A_TRANSITION
    # How the session is found. It may read the run, as `r`.
    session_id: str | None = None
    more_columns: tuple[str, ...] = GATE
    # A WITH clause that `run_id` reads.
    preamble: str = ""

    @cached_property
    def statement(self) -> Statement:
        parts = [*_ALWAYS, *self.more_columns]
        source = ""
        if self.run_id:
            parts += [self.run_columns, records.EVENT_COUNT]
            source = f"FROM (SELECT) AS always LEFT JOIN runs r ON r.id = {self.run_id}"
        if self.session_id:
            session = f"SELECT ({records.SESSION}) FROM sessions s WHERE s.id = {self.session_id}"
            parts.append(f"({session}) AS session")
        return Statement(f"load {self.name}", f"{self.preamble} SELECT {', '.join(parts)} {source}")

    @cached_property
    def locks(self) -> list[Statement]:
        """Always the session first. While it is locked, it gets no other open run."""
        locks = []
        if self.session_id:
            sql = f"""SELECT FROM sessions WHERE id = (
                          SELECT {self.session_id} FROM (SELECT) AS always
                          LEFT JOIN runs r ON r.id = {self.run_id}) FOR NO KEY UPDATE"""
            locks.append(Statement(f"lock the session of {self.name}", sql))
        if self.run_id:
            sql = f"SELECT FROM runs WHERE id = {self.run_id} FOR NO KEY UPDATE"
            locks.append(Statement(f"lock the run of {self.name}", sql))
        return locks

    def of(self, *, reports: Sequence[StepReport] = (), **arguments: Any) -> "Target":
        """`reports` are the steps that the request is about."""
        approval_ids = [arguments.get("approval_id"), *(each.approval_id for each in reports)]
        arguments["approval_ids"] = [each for each in approval_ids if each]
        arguments["step_keys"] = [each.key for each in reports]
        return Target(plan=self, arguments=arguments)

    def named(self, session: SessionName) -> "Target":
        return self.of(session_name=session.name, session_tenant=session.tenant or "")


@dataclass(frozen=True, kw_only=True)
class Target:
    plan: LoadPlan
    arguments: dict[str, Any]


_RUN_OF_APPROVAL = "(SELECT run_id FROM approvals WHERE id = :approval_id)"
SESSION_BY_NAME = (
    "(SELECT id FROM sessions WHERE name = :session_name AND tenant = :session_tenant)"
)
_OPEN_RUN = f"""(SELECT id FROM runs
                 WHERE session_id = {SESSION_BY_NAME} AND ended_at IS NULL AND NOT queued)"""

RUN = LoadPlan(name="a run", session_id="r.session_id")
RUN_BY_KEY = LoadPlan(name="a run by its key", run_id="(SELECT id FROM runs WHERE key = :key)")
RUN_AND_POLICY = LoadPlan(name="a pause", session_id="r.session_id", more_columns=(*GATE, _POLICY))
JOURNAL = LoadPlan(name="a journal", run_columns=records.FOR_THE_JOURNAL)
ATTEMPT = LoadPlan(name="an attempt", run_columns=records.FOR_AN_ATTEMPT)
ATTEMPT_AND_POLICY = LoadPlan(
    name="an attempt and the rules",
    run_columns=records.FOR_AN_ATTEMPT,
    more_columns=(*GATE, _POLICY),
)
APPROVAL = LoadPlan(
    name="an approval",
    run_id=_RUN_OF_APPROVAL,
    run_columns=records.FOR_ONE_VOTE,
    more_columns=(_VOTER,),
)
APPROVAL_AND_SIBLINGS = LoadPlan(
    name="an approval and its pause", run_id=_RUN_OF_APPROVAL, more_columns=(_VOTER,)
)
# With its open run.
SESSION = LoadPlan(name="a session", run_id=_OPEN_RUN, session_id=SESSION_BY_NAME)
_NEW_RUN = LoadPlan(name="a new run", run_id=None, more_columns=(*GATE, _POLICY))
_NEW_TURN = LoadPlan(
    name="a new turn", run_id=_OPEN_RUN, session_id=SESSION_BY_NAME, more_columns=(*GATE, _POLICY)
)


def for_new_run(session_id: str | None, tenant: str | None, caller: Caller) -> Target:
    tenant = caller.require_tenant(tenant)
    if session_id is None:
        return _NEW_RUN.of()
    return _NEW_TURN.named(SessionName.meant(session_id, tenant, caller))


@dataclass(kw_only=True)
class Loaded:
    target: Target
    context: RequestContext
    found_run: RunRecord | None
    found_leg: Leg | None
    # A session that was asked for by name is here even if it is not stored yet.
    found_session: Session | None
    policy: Policy

    @property
    def run(self) -> RunRecord:
        """The run that was asked for, by its id or an approval's."""
        found = self.found_run
        if found and self.context.caller.may_see(found.run.agent, found.run.tenant):
            return found
        noun = "approval" if "approval_id" in self.target.arguments else "run"
        raise not_found(noun, self.target.arguments[f"{noun}_id"])

    @property
    def leg(self) -> Leg:
        assert self.found_leg is not None
        return self.found_leg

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


@lru_cache(maxsize=4)
def read_rules(stored: str) -> list[Rule]:
    return msgspec.json.decode(stored, type=list[Rule])


def context_at(
    db: Db, now: datetime, *, holds: Iterable[Any] = (), gate_revision: int = 0
) -> RequestContext:
    return RequestContext(
        caller=db.caller,
        now=now,
        new_id=new_id,
        lease_seconds=db.settings.lease_seconds,
        max_attempts=db.settings.max_attempts,
        retry_seconds=db.settings.retry_seconds,
        keyed_hash=db.vault.keyed_hash,
        holds=[Hold(*each) for each in holds],
        gate_revision=gate_revision,
        traceparent=tracing.traceparent(),
    )


def _as_now(caller: Caller, voter: tuple[str, list[str]] | None) -> Caller:
    if voter is None:
        raise ApiError("unauthorized", "You have been disabled, or your key revoked. Ask an admin.")
    person, names = voter
    return replace(caller, person=person, names=names)


async def load(db: Db, target: Target) -> Loaded:
    (record,) = await db.records(
        target.plan.statement,
        key_hash=db.unconfirmed_key,
        caller_key=db.caller.key,
        caller_person=db.caller.person,
        **target.arguments,
    )
    migrate.require_known(record["schema_version"])
    if not record["key_stands"]:
        raise unknown_key()
    if db.caller.person and "voter" in record:
        db.caller = _as_now(db.caller, record["voter"])
    version, rules = record.get("policy") or (0, "[]")

    def read(vault: Vault) -> Loaded:
        session = records.read_session(record, vault)
        if session is None and "session_name" in target.arguments:
            session = Session(
                id=new_id("ses"),
                name=target.arguments["session_name"],
                tenant=target.arguments["session_tenant"] or None,
            )
        return Loaded(
            target=target,
            context=context_at(
                db,
                record["now"],
                holds=record.get("holds", ()),
                gate_revision=record.get("gate_revision", 0),
            ),
            found_run=records.read_run(record, vault, session) if record.get("run") else None,
            found_leg=records.read_leg(record, vault) if "leg" in record else None,
            found_session=session,
            policy=Policy(version=version, rules=read_rules(rules)),
        )

    try:
        return await opened(db, read)
    except (ValueError, zstandard.ZstdError, ApiError) as error:
        if record.get("run") and getattr(error, "status", 500) >= 500:
            raise UnreadableRun(RunRow(*record["run"]).id, error) from error
        raise


async def lock(db: Db, target: Target) -> None:
    """In a transaction: keep others from changing the target until it ends."""
    for statement in target.plan.locks:
        is_found = bool(await db.records(statement, **target.arguments))
        if not is_found and "session_name" in target.arguments:
            # The session may be made just now. To lock its run and not itself could deadlock.
            return
