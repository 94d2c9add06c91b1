"""The totals of budgets: locking them for a decision, showing them, and letting charges expire."""

from collections import Counter
from collections.abc import AsyncIterator, Collection, Iterable
from contextlib import asynccontextmanager

from sayso.domain import views
from sayso.domain.approvals.calls import Call
from sayso.domain.rules.apply import Rulebook, budget_keys
from sayso.domain.rules.budgets import Spending
from sayso.domain.rules.expressions import reads
from sayso.domain.rules.origin import Origin
from sayso.store.commands import policies
from sayso.store.db.connection import Db
from sayso.store.db.statement import Statement
from sayso.text import fold
from sayso.wire.policy import Budget, BudgetsInUse, BudgetUse, Policy

_SWEPT_AT_ONCE = 5000
# Of the total `t`. The job keeps the expired charges few, so this is flat however many count.
_USED = """t.used - (SELECT coalesce(sum(amount), 0) FROM charges
                     WHERE key = t.key AND expires_at <= statement_timestamp())::bigint"""

_LOCK = Statement(
    "lock budgets", "SELECT pg_advisory_xact_lock(1, hashtext(key)) FROM unnest(:keys::text[]) key"
)
_TOTALS = Statement(
    "the totals of budgets",
    f"""SELECT key, {_USED} - (
            SELECT coalesce(sum(amount), 0) FROM charges
            WHERE approval_id = ANY (:replaced_ids) AND key || '' = t.key AND expires_at IS NULL
        )::bigint AS used FROM budget_totals t WHERE key = ANY (:keys)""",
)
_USE = Statement(
    "the use of a budget",
    f"""SELECT coalesce(max(used), 0), count(*) FILTER (WHERE used > 0)
        FROM (SELECT {_USED} AS used FROM budget_totals t WHERE name = :name
              AND (:tenant_keys::text[] IS NULL OR tenant = ANY (:tenant_keys))
              OFFSET 0) AS totals""",
)
# It waits for no lock, so it cannot be part of a deadlock.
_SWEEP = Statement(
    "take expired charges off their totals",
    f"""WITH due AS (
            SELECT ctid, key FROM charges WHERE expires_at <= now()
            ORDER BY expires_at LIMIT {_SWEPT_AT_ONCE} FOR UPDATE SKIP LOCKED),
        totals AS (
            SELECT key, used FROM budget_totals WHERE key = ANY (ARRAY(SELECT key FROM due))
            FOR UPDATE SKIP LOCKED),
        gone AS (
            DELETE FROM charges
            WHERE ctid = ANY (ARRAY(SELECT ctid FROM due JOIN totals USING (key)))
            RETURNING key, amount),
        remaining AS (
            SELECT key, used - sum(amount) AS used FROM gone JOIN totals USING (key)
            GROUP BY key, used),
        emptied AS (
            DELETE FROM budget_totals
            WHERE key = ANY (ARRAY(SELECT key FROM remaining WHERE used = 0))),
        lowered AS (
            UPDATE budget_totals t SET used = remaining.used FROM remaining
            WHERE t.key = remaining.key AND remaining.used > 0)
        SELECT count(*) FROM gone""",
)


@asynccontextmanager
async def rulebook(
    db: Db,
    policy: Policy,
    origin: Origin,
    calls: Iterable[Call],
    *,
    replaced_ids: Collection[str] = (),
) -> AsyncIterator[Rulebook]:
    """Nobody else is charged to a total that these calls may use, until the block has ended.

    The charges of the approvals that the calls replace do not count.
    """
    spending = Spending(keyed_hash=db.vault.keyed_hash)
    keys: set[str] = set()
    if any(rule.budgets for rule in policy.rules):
        keys = await db.compute(
            lambda: {
                key for call in calls for key in budget_keys(policy.rules, call, origin, spending)
            }
        )
    if not keys:
        yield Rulebook(policy, spending)
        return
    async with db.transaction():
        await db.execute(_LOCK, keys=sorted(keys))
        totals = await db.records(_TOTALS, keys=list(keys), replaced_ids=list(replaced_ids))
        spending.used = Counter({total["key"]: total["used"] for total in totals})
        yield Rulebook(policy, spending)


async def _use_of(db: Db, budget: Budget, tenants: list[str] | None) -> BudgetUse:
    use = BudgetUse(budget=budget, rules=[], used=None, totals=None)
    if views.may_see_total(db.caller, is_shared=budget.shared):
        keys = None
        if tenants is not None and not budget.shared:
            keys = [db.vault.keyed_hash("tenant", each) for each in tenants]
        ((use.used, use.totals),) = await db.records(_USE, name=fold(budget.name), tenant_keys=keys)
    return use


async def in_use(db: Db, tenant: str | None = None) -> BudgetsInUse:
    """A tenant's staff get no rule's name, nor a budget that may be meant for another tenant."""
    tenants = db.caller.tenants
    if tenant is not None:
        tenants = [fold(tenant)] if db.caller.has_tenant(tenant) else []
    found: dict[str, BudgetUse] = {}
    for rule in (await policies.get(db)).rules:
        for budget in rule.budgets:
            use = found.get(fold(budget.name)) or await _use_of(db, budget, tenants)
            if db.caller.tenants is None:
                use.rules.append(rule.name)
            elif reads(rule.when, "tenant") and not use.totals:
                continue
            found[fold(budget.name)] = use
    return BudgetsInUse(list(found.values()))


async def sweep(db: Db) -> bool:
    """Gives whether more are due."""
    return bool(await db.value(_SWEEP) == _SWEPT_AT_ONCE)
