"""The rules' versions, and trying a draft on past approvals."""

import asyncio
from functools import lru_cache

import msgspec

from sayso.errors import not_found
from sayso.policy.apply import decide
from sayso.policy.check import check, warnings
from sayso.store import approvals, runs
from sayso.store.db import Tx
from sayso.wire.policy import Policy, Rule, Rules, Trial, Trials


@lru_cache(maxsize=4)
def _rules(text: str) -> list[Rule]:
    return msgspec.json.decode(text, type=list[Rule])


async def get(tx: Tx, version: int | None = None) -> Policy:
    if version is None:
        row = await tx.db.fetchrow("SELECT * FROM policies ORDER BY version DESC LIMIT 1")
    elif (row := await tx.db.fetchrow("SELECT * FROM policies WHERE version = $1", version)) is None and version:
        raise not_found("policy version", str(version))
    return Policy(row["version"], _rules(row["rules"]), row["author"], row["created_at"]) if row else Policy(0, [])


async def describe(tx: Tx, version: int | None = None) -> Policy:
    policy = await get(tx, version)
    policy.warnings = warnings(policy.rules)
    return policy


async def save(tx: Tx, draft: Rules) -> Policy:
    await tx.db.execute("SELECT pg_advisory_xact_lock(hashtext('sayso.policy'))")
    current = await get(tx)
    check(draft.rules, in_force=current.rules)
    if current.rules == draft.rules:
        return await describe(tx)
    await tx.db.execute(
        "INSERT INTO policies (version, rules, author) VALUES ($1, $2, $3)",
        *(current.version + 1, msgspec.json.encode(draft.rules).decode(), tx.caller.name),
    )
    tx.emit("policy.updated", version=current.version + 1)
    return await describe(tx)


async def try_on_past(tx: Tx, draft: Rules, limit: int) -> Trials:
    check(draft.rules, in_force=(await get(tx)).rules)
    rows = await tx.db.fetch(
        """SELECT a.*, r.requested_by, r.details FROM approvals a JOIN runs r ON r.id = a.run_id
           WHERE a.call IS NOT NULL ORDER BY a.number DESC LIMIT $1""",
        limit,
    )
    trials = []
    for row in rows:
        metadata = runs.details_of(tx, row["run_id"], row["details"]).get("metadata", {})
        ruling = decide(draft.rules, approvals.call_of(tx, row), row["requested_by"], metadata)
        by_people = any(":" not in name for name in row["decided_by"])
        opposed = (ruling.action, row["status"]) in (("approve", "rejected"), ("reject", "approved"))
        past = (row["id"], row["tool"], row["status"], row["decided_by"])
        trials.append(Trial(*past, ruling.action, ruling.rule, ruling.error, by_people and opposed))
        await asyncio.sleep(0)  # other requests go on
    return Trials(trials)
