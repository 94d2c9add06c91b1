"""A replica of the release that outlives a migration is refused by the database."""

import asyncio

from tests.conftest import FAST, with_keys
from tests.support.server import Service, eventually, new_database


async def test_a_released_replica_does_nothing_once_a_newer_one_has_migrated(
    release, cluster, launch
):
    settings = {**FAST, "database_url": await new_database(cluster)}
    old = await with_keys(launch(release=release, **settings).ready())
    ready = await old.ready()
    paused = await old.submit()
    approve = f"/v1/approvals/{paused['approvals'][0]['id']}/approve"

    new = Service(await asyncio.to_thread(launch(**settings).ready), old.admin.key)
    await old.worker.post("/v1/claims", {"agents": [{"name": "support"}]}, expect=503)
    await old.reviewer.post(approve, expect=503)
    await old.reviewer.get("/v1/approvals", expect=503)
    claim = await new.admin.post("/v1/claims", {"agents": [{"name": "support"}]})
    assert claim["run"]["id"] == ready["id"]

    # Only the old replica's sweep is left to find this deadline, and it may not act on it.
    new.server.stop()
    logged = len(old.server.log)
    await old.sql("UPDATE approvals SET expires_at = now() WHERE status = 'pending'")
    await eventually(lambda: "stop this replica and upgrade it" in old.server.log[logged:])
    assert len(await old.sql("SELECT FROM approvals WHERE status = 'pending'")) == 1
    await old.http.aclose()
    await new.http.aclose()
