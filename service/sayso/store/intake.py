"""Turning a pause's calls into approvals, and settling those that need no person."""

import json
from collections.abc import Sequence

from sayso.policy.apply import decide
from sayso.store import approvals, policies, runs, votes
from sayso.store.db import Row, Tx, new_id
from sayso.text import label
from sayso.wire.base import checksum
from sayso.wire.calls import Call


async def admit(tx: Tx, run: Row, calls: Sequence[Call], expires_in: float | None) -> Row:
    """Returns the run, which is ready if every call is settled already."""
    policy, details = await policies.get(tx), runs.details_of(tx, run["id"], run["details"])
    created = []
    for position, call in enumerate(calls):
        id, ruling = new_id("apr"), decide(policy.rules, call, run["requested_by"], details["metadata"])
        deadlines = (expires_in or details["expires_in_seconds"], ruling.expires_in_seconds)
        scope = checksum([call.kind, call.agent, call.tool, call.namespace, call.server, call.fingerprint])[:32]
        row = await tx.one(
            """INSERT INTO approvals (id, run_id, leg, position, kind, agent, tool, digest, call, scope, policy_version,
                                      rule, rule_error, rule_message, quorum, group_sets, expires_at)
               VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16,
                       now() + make_interval(secs => $17)) RETURNING *""",
            *(id, run["id"], run["leg"], position, call.kind, label(call.agent), label(call.tool), call.digest),
            *(tx.vault.pack(call, "approvals.call", id), scope, policy.version, ruling.rule, ruling.error),
            *(ruling.message, ruling.quorum, json.dumps(ruling.group_sets), min(filter(None, deadlines), default=None)),
        )
        tx.emit("approval.requested", run, **approvals.facts(row), quorum=ruling.quorum, expires_at=row["expires_at"])
        created.append((row, ruling))
    for row, ruling in created:
        settled = None
        if ruling.action != "reject" and run["leg"] > 1:
            settled = await votes.apply_standing(tx, run, row, refusals_only=ruling.action == "approve")
        if settled is None and ruling.action != "review":
            status = "approved" if ruling.action == "approve" else "rejected"
            settled = await votes.settle(tx, run, row, status, [f"rule:{ruling.rule}"])
        run = settled or run
    return run
