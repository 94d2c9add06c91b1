"""The rules' versions, and trying a draft on past approvals."""

import asyncio

import msgspec

from sayso.domain.rules.advice import Known, advice
from sayso.domain.rules.apply import decide
from sayso.domain.rules.check import check, warnings
from sayso.errors import not_found
from sayso.store.core.load import read_rules
from sayso.store.core.rows import ApprovalRow, RunRow
from sayso.store.db.connection import Db
from sayso.store.db.statement import Statement, columns, distinct
from sayso.store.identity import people
from sayso.wire.events import PolicyData
from sayso.wire.policy import Policy, Rule, Rules, Trial, Trials

_FIND = Statement(
    "find a policy",
    """SELECT version, rules, author, created_at FROM policies
       WHERE coalesce(version = :version, true) ORDER BY version DESC LIMIT 1""",
)
_LOCK = Statement("lock the policy", "SELECT pg_advisory_xact_lock(hashtext('sayso.policy'))")
_INSERT = Statement(
    "save a policy",
    "INSERT INTO policies (version, rules, author) VALUES (:version, :rules, :author)",
)
_RUN = columns(
    RunRow, "r", outcome="NULL::bytea", queued_behind="NULL::text", session_name="NULL::text"
)
_NEWEST_CALLS = Statement(
    "the newest calls",
    f"""SELECT ({columns(ApprovalRow, "a")}) AS approval,
               (SELECT ({_RUN}) FROM runs r
                WHERE r.id = a.run_id) AS run
        FROM approvals a WHERE a.call IS NOT NULL ORDER BY a.number DESC LIMIT :limit""",
)
_AGENTS = Statement("agents that have asked", distinct("approvals", "agent"))
_RUN_AGENTS = Statement("agents that have run", distinct("runs", "agent"))
_CALL_OF_EACH_TOOL = Statement(
    "the newest calls of each tool",
    f"""SELECT newest.approval FROM ({distinct("approvals", "tool")}) AS tools, LATERAL (
            SELECT ({columns(ApprovalRow, "a")}) AS approval FROM approvals a
            WHERE a.tool = ANY (ARRAY[tools.value])
            ORDER BY a.tool DESC, a.number DESC LIMIT 5) AS newest""",
)
_OPPOSITE = {"approve": "rejected", "reject": "approved"}


async def get(db: Db, version: int | None = None) -> Policy:
    for record in await db.records(_FIND, version=version):
        return Policy(**{**record, "rules": read_rules(record["rules"])})
    if version:
        raise not_found("policy version", str(version))
    return Policy(version=0, rules=[])


async def describe(db: Db, version: int | None = None) -> Policy:
    policy = await get(db, version)
    policy.warnings = warnings(policy.rules)
    return policy


async def save(db: Db, draft: Rules) -> Policy:
    await db.execute(_LOCK)
    current = await get(db)
    check(draft.rules, in_force=current.rules)
    if current.rules != draft.rules:
        version = current.version + 1
        rules = msgspec.json.encode(draft.rules).decode()
        await db.execute(_INSERT, version=version, rules=rules, author=db.caller.name)
        db.announce("policy.updated", PolicyData(version))
    saved = await describe(db)
    saved.warnings += await _advice(db, draft.rules)
    return saved


async def _advice(db: Db, rules: list[Rule]) -> list[str]:
    records = await db.records(_CALL_OF_EACH_TOOL)
    known = Known(agent=set(await db.values(_AGENTS)), run_agent=set(await db.values(_RUN_AGENTS)))

    def advise() -> list[str]:
        for record in records:
            approval = ApprovalRow(*record["approval"]).value(db.vault, votes=[])
            known.add(approval.known_call, approval.run_agent)
        return advice(rules, known)

    return await asyncio.to_thread(advise) + await people.double_vote_warnings(db, rules)


async def try_on_past(db: Db, draft: Rules, limit: int) -> Trials:
    check(draft.rules, in_force=(await get(db)).rules)
    trials = []
    for record in await db.records(_NEWEST_CALLS, limit=limit):
        approval = ApprovalRow(*record["approval"]).value(db.vault, votes=[])
        run = RunRow(*record["run"]).value(db.vault)
        ruling = await asyncio.to_thread(
            decide,
            draft.rules,
            approval.known_call,
            run.requested_by,
            run.details.metadata,
            run.agent,
        )
        by_people = any(":" not in name for name in approval.decided_by)
        trial = Trial(
            approval_id=approval.id,
            tool=approval.tool,
            status=approval.status,
            decided_by=approval.decided_by,
            action=ruling.action,
            rule=ruling.rule,
            error=ruling.error,
            disagrees=by_people and _OPPOSITE.get(ruling.action) == approval.status,
        )
        trials.append(trial)
    return Trials(trials, warnings=await _advice(db, draft.rules))
