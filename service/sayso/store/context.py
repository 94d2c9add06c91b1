"""What a reviewer needs beside a call to judge it."""

import asyncio
import json

from sayso.store import approvals, runs
from sayso.store.db import Tx
from sayso.wire import conversation
from sayso.wire.approvals import ApprovalContext, Utterance
from sayso.wire.base import member

_MOST = 200


async def of_approval(tx: Tx, id: str) -> ApprovalContext:
    row = await approvals.row_of(tx, id)
    call, run = approvals.call_of(tx, row), await runs.find(tx, row["run_id"])
    # Only the newest snapshot is sure to be kept, and it holds the earlier turns too.
    leg = await tx.db.fetchrow(
        "SELECT leg, snapshot FROM legs WHERE run_id = $1 AND leg >= $2 AND snapshot IS NOT NULL ORDER BY leg LIMIT 1",
        *(run["id"], row["leg"]),
    )

    def read() -> list[Utterance]:
        if leg is None:
            return []
        return conversation.before(
            json.loads(tx.vault.open(leg["snapshot"], "legs.snapshot", run["id"], leg["leg"])), call
        )

    said = await asyncio.to_thread(read)
    given, properties = call.arguments()[0], member(call.parameters, "properties")
    defaults = {
        name: schema["default"]
        for name, schema in (properties if isinstance(properties, dict) else {}).items()
        if given is not None and name not in given and isinstance(schema, dict) and "default" in schema
    }
    siblings = [each for each in await approvals.of_pause(tx, run["id"], row["leg"]) if each.id != id]
    metadata = runs.details_of(tx, run["id"], run["details"]).get("metadata", {})
    omitted = max(len(said) - _MOST, 0)
    return ApprovalContext(call.description, call.parameters, defaults, said[omitted:], omitted, siblings, metadata)
