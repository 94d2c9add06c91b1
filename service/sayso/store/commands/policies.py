"""The rules' versions, and trying a draft on past approvals."""

import asyncio
from collections import Counter, deque
from datetime import datetime

import msgspec

from sayso.domain.rules.advice import Known, advice
from sayso.domain.rules.apply import decide
from sayso.domain.rules.check import check, expression_fault, warnings
from sayso.domain.rules.trials import Rehearsal
from sayso.errors import ApiError, not_found
from sayso.store.core.load import read_rules
from sayso.store.core.rows import ApprovalRow
from sayso.store.db.connection import Db
from sayso.store.db.statement import Statement, columns, distinct
from sayso.store.identity import people
from sayso.store.queries import past_calls
from sayso.store.queries.lookup import ASKING_AGENTS, RUN_AGENTS
from sayso.text import counted
from sayso.wire.events import PolicyData
from sayso.wire.policy import Policy, Rule, Rules, Trial, Trials

MOST_TRIED = 100_000
_USUALLY_TRIED = 1000
_MOST_LISTED = 10_000
_READ_AT_ONCE = 500

_FIND = Statement(
    "find a policy",
    """SELECT version, rules, author, created_at FROM policies
       WHERE coalesce(version = :version, true) ORDER BY version DESC LIMIT 1""",
)
_HISTORY = Statement(
    "the newest versions of the policy",
    """SELECT version, author, created_at FROM policies WHERE version <= :newest
       ORDER BY version DESC LIMIT 20""",
)
_LOCK = Statement("lock the policy", "SELECT pg_advisory_xact_lock(hashtext('sayso.policy'))")
_INSERT = Statement(
    "save a policy",
    "INSERT INTO policies (version, rules, author) VALUES (:version, :rules, :author)",
)
_CALL_OF_EACH_TOOL = Statement(
    "the newest calls of each tool",
    f"""SELECT newest.approval FROM ({distinct("approvals", "tool")}) AS tools, LATERAL (
            SELECT ({columns(ApprovalRow, "a")}) AS approval FROM approvals a
            WHERE a.tool = ANY (ARRAY[tools.value])
            ORDER BY a.tool DESC, a.number DESC LIMIT 5) AS newest""",
)


async def get(db: Db, version: int | None = None) -> Policy:
    for record in await db.records(_FIND, version=version):
        return Policy(**{**record, "rules": read_rules(record["rules"])})
    if version:
        raise not_found("policy version", str(version))
    return Policy(version=0, rules=[])


async def history(db: Db, newest: int) -> list[Policy]:
    """Without their rules."""
    return [Policy(**record, rules=[]) for record in await db.records(_HISTORY, newest=newest)]


async def describe(db: Db, version: int | None = None) -> Policy:
    db.caller.require_unlimited("the rules are")
    policy = await get(db, version)
    policy.warnings = warnings(policy.rules)
    return policy


async def save(db: Db, draft: Rules) -> Policy:
    await db.execute(_LOCK)
    current = await get(db)
    if draft.based_on not in (None, current.version) and current.rules != draft.rules:
        raise ApiError(
            "stale_version",
            f"{current.author} has applied version {current.version} meanwhile, and these rules "
            "would undo that. Nothing was changed.",
            version=current.version,
        )
    check(draft.rules, in_force=current.rules)
    about_open_calls = await _open_calls_now_rejected(db, draft.rules, current.rules)
    if current.rules != draft.rules:
        version = current.version + 1
        rules = msgspec.json.encode(draft.rules).decode()
        await db.execute(_INSERT, version=version, rules=rules, author=db.caller.name)
        db.announce("policy.updated", PolicyData(version))
    saved = await describe(db)
    saved.warnings += [*about_open_calls, *await advise_on(db, draft.rules)]
    return saved


async def _open_calls_now_rejected(db: Db, rules: list[Rule], before: list[Rule]) -> list[str]:
    """A new rule does not reach calls that have arrived."""
    new = {rule.name for rule in rules if rule.action == "reject" and rule not in before}
    if not new:
        return []
    calls = await past_calls.still_open(db)
    rulings = await asyncio.to_thread(
        lambda: [decide(rules, each.approval.known_call, each.origin) for each in calls]
    )
    counts = Counter(each.rule for each in rulings if each.action == "reject" and each.rule in new)
    return [
        f"Rule {name!r} would have rejected {counted(count, 'open call')}, but rules do not reach "
        "calls that have arrived. To stop those too: sayso holds create REASON --tool TOOL"
        for name, count in counts.items()
    ]


async def advise_on(db: Db, rules: list[Rule]) -> list[str]:
    records = await db.records(_CALL_OF_EACH_TOOL)
    known = Known(
        agent=set(await db.values(ASKING_AGENTS)), run_agent=set(await db.values(RUN_AGENTS))
    )

    def advise() -> list[str]:
        for record in records:
            approval = ApprovalRow(*record["approval"]).value(db.vault, votes=[])
            known.add(approval.known_call, approval.run_agent)
        return advice(rules, known)

    return await asyncio.to_thread(advise) + await people.double_vote_warnings(db, rules)


async def try_on_past(
    db: Db,
    draft: Rules,
    limit: int | None = None,
    *,
    since: datetime | None = None,
    until: datetime | None = None,
    sum: str | None = None,
) -> Trials:
    """Without a `limit`, a period is tried whole, as far as one request can."""
    check(draft.rules, in_force=(await get(db)).rules)
    if sum and (fault := expression_fault(sum, "sum")):
        raise ApiError("invalid_request", f"In the amount to add up, {fault}.", field="sum")
    limit = limit or (MOST_TRIED if since else _USUALLY_TRIED)
    period = await past_calls.newest(db, limit, since=since, until=until)
    rehearsal = Rehearsal(draft.rules, sum)
    trials: deque[Trial] = deque(maxlen=_MOST_LISTED)
    for start in range(0, len(period.numbers), _READ_AT_ONCE):
        calls = await past_calls.numbered(db, period.numbers[start : start + _READ_AT_ONCE])
        tried = (rehearsal.try_on(each.approval, each.origin) for each in calls)
        await asyncio.to_thread(trials.extendleft, tried)
    left_out = []
    if period.has_older:
        left_out.append(f"All but the newest {limit:,} calls.")
    if len(period.numbers) > _MOST_LISTED:
        left_out.append(f"From the disagreements only: all but the newest {_MOST_LISTED:,} calls.")
    if period.erased:
        left_out.append(f"{counted(period.erased, 'call')} whose content has been erased.")
    if lacking := rehearsal.calls_without_amount:
        left_out.append(f"From the sums only: {counted(lacking, 'call')} with no such amount.")
    return Trials(
        list(trials),
        warnings=await advise_on(db, draft.rules),
        totals=rehearsal.totals,
        left_out=left_out,
    )
