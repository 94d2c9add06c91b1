"""What an admin of the database changes shows."""

import asyncio

import pytest

from sayso import Client
from tests.support.server import command
from tests.support.shapes import CORRECTABLE, deciding

AS_DATABASE_ADMIN = "SET session_replication_role = replica; "


@pytest.fixture
async def decided(service):
    """A trail with an edit, an answer, a plain approval and an erased run."""
    await service.admin.send("PUT", "/v1/policy", {"rules": [CORRECTABLE]})
    async with Client(service.url, service.reviewer.key) as client:
        for how in ("edited", "answered", "approved", "answered"):
            run = await service.submit()
            await deciding(client, how)(run["id"])
    await service.admin.post(f"/v1/runs/{run['id']}/cancel")
    await service.admin.delete(f"/v1/runs/{run['id']}")
    assert "The trail is whole" in await service.cli("audit", "verify")
    return service


@pytest.mark.parametrize(
    ("change", "finding"),
    [
        ("UPDATE events SET actor = 'root' WHERE type = 'approval.voted'", "was changed"),
        ("DELETE FROM events WHERE sequence = 2", "was removed"),
        ("DELETE FROM chain WHERE position = 4", "was removed"),
        ("UPDATE chain SET position = 0 WHERE position = 4", "or moved"),
        ("UPDATE votes SET voter = 'root' WHERE note IS NULL", "in: votes"),
        ("DELETE FROM votes WHERE approve", "in: votes"),
        ("UPDATE approvals SET status = 'approved' WHERE status = 'rejected'", "in: status"),
        ("UPDATE approvals SET decided_by = '{root}'", "in: decided_by"),
        ("UPDATE approvals SET call = (SELECT call FROM approvals WHERE edited)", "in: call"),
        ("UPDATE votes SET note = NULL", "in: answer_hash"),
        ("DELETE FROM approvals WHERE edited", "is gone"),
    ],
)
async def test_a_change_is_found(decided, change, finding):
    await decided.sql(AS_DATABASE_ADMIN + change)
    assert finding in await decided.cli("audit", "verify", exit=1)


@pytest.mark.parametrize(
    "change",
    [
        "DELETE FROM chain WHERE position = (SELECT max(position) FROM chain)",
        """UPDATE events SET actor = 'x' WHERE type = 'key.created';
           INSERT INTO unchained (event_ids)
           SELECT array_agg(event_id ORDER BY position) FROM chain;
           DELETE FROM chain; DELETE FROM chain_tags""",
    ],
    ids=["shortened", "rewritten"],
)
async def test_a_checkpoint_shows_what_the_chain_alone_cannot(decided, tmp_path, change):
    checkpoint = tmp_path / "checkpoint"
    checkpoint.write_text(await decided.cli("audit", "checkpoint"), encoding="utf-16")
    await decided.cli("audit", "verify", "--checkpoint", checkpoint)
    await decided.sql(AS_DATABASE_ADMIN + change)
    await decided.cli("audit", "verify")
    assert "shortened or rewritten" in await decided.cli(
        "audit", "verify", "--checkpoint", checkpoint, exit=1
    )


async def test_an_export_verifies_without_a_server(decided, tmp_path):
    file = tmp_path / "trail.jsonl"
    await decided.cli("audit", "export", file)
    text = file.read_text()
    for content, code in (
        ("\ufeff" + text.replace("\n", "\r\n"), 0),
        (text.replace("reviewer-1", "root"), 1),
        ("", 2),
    ):
        file.write_text(content)
        await decided.cli("audit", "verify", "--file", file, exit=code, key="none")
    limited = await decided.key("limited", "reviewer", agents=["support"])
    assert "no such limit" in await decided.cli("audit", "verify", exit=2, key=limited.key)


async def test_an_export_to_standard_output_verifies(service, tmp_path):
    out = await asyncio.to_thread(
        command, "audit", "export", "-", url=service.url, key=service.admin.key
    )
    (tmp_path / "trail").write_text(out.stdout)
    await service.cli("audit", "verify", "--file", tmp_path / "trail")
