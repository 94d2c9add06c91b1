"""Finding runs and calls."""

import base64
import json
import os

from sayso import Client
from tests.support.server import command, everything_stored


def new_key():
    return base64.b64encode(os.urandom(32)).decode()


async def found(api, **query):
    """The ids of the runs that match. Calls must be found by the same filters."""
    runs = {run["id"] for run in (await api.get("/v1/runs", **query))["items"]}
    assert {call["run_id"] for call in (await api.get("/v1/approvals", **query))["items"]} == runs
    return runs


async def test_each_filter_finds_its_runs_in_the_api_the_client_and_the_command(service):
    metadata = {"customer": "C-42", "order": {"number": 7, "gift": True}, "tags": ["eu", "a=b"]}
    first = await service.submit(requested_by="Ünal", session_id="s", metadata=metadata)
    second = await service.submit(agent="other", metadata={"customer": "c-43", "tags": ["eu"]})
    one, other = {first["id"]}, {second["id"]}
    for query, expected in [
        ({"requested_by": " üNAL "}, one),
        ({"session_id": "s"}, one),
        ({"since": second["created_at"]}, other),
        ({"until": second["created_at"]}, one),
        ({"metadata": " Customer = c-42"}, one),
        ({"metadata": "order.number=7"}, one),
        ({"metadata": "order.gift=true"}, one),
        ({"metadata": "tags=a=b"}, one),
        ({"metadata": "tags=eu"}, one | other),
        ({"metadata": ["tags=eu", "customer=c-43"]}, other),
        ({"metadata": "customer=c-4"}, set()),
        ({"metadata": "customer=c-43", "requested_by": "Ünal"}, set()),
        ({"requested_by": ""}, set()),
    ]:
        assert await found(service.reviewer, **query) == expected, query
    refusal = await service.reviewer.get("/v1/runs", metadata="customer", expect=400)
    assert "KEY=VALUE" in refusal["detail"]

    limited = await service.key("limited", "reviewer", agents=["other"])
    assert await found(limited, metadata="tags=eu") == other
    async with Client(service.url, service.admin.key) as client:
        assert {run.id async for run in client.list_runs(metadata={"order.number": 7})} == one
    for noun in ("runs", "approvals"):
        listed = await service.cli(noun, "list", "--metadata", "customer=c-42", "--json")
        assert first["id"] in listed and second["id"] not in listed


async def test_pages_of_a_search_miss_and_repeat_nothing(service):
    ids = [(await service.submit(metadata={"k": "v"}))["id"] for _ in range(5)]
    for query in ({"metadata": "k=v"}, {"since": "2020-01-01"}):
        page = await service.admin.get("/v1/runs", limit=2, **query)
        seen = page["items"]
        while cursor := page["next_cursor"]:
            page = await service.admin.get("/v1/runs", limit=2, cursor=cursor, **query)
            seen += page["items"]
        assert sorted(run["id"] for run in seen) == sorted(ids)


async def test_search_outlives_a_new_key_and_stores_no_value_in_the_clear(own_service):
    old, new = new_key(), new_key()
    service = await own_service(encryption_key=old)
    run = await service.submit(metadata={"customer": "CANARY"})
    assert "canary" not in (await everything_stored(service.dsn)).lower()
    service.server.stop()
    rotated = command(
        "encryption", "rotate", database_url=service.dsn, encryption_key=f"{new},{old}"
    )
    assert rotated.returncode == 0, rotated.stderr
    service.server.settings["encryption_key"] = new
    service.server.start()
    assert await found(service.admin, metadata="customer=canary") == {run["id"]}


async def test_an_erased_run_is_not_found_by_its_metadata(service):
    alone = await service.submit(metadata={"k": "v"}, requested_by="me")
    in_session = await service.submit(metadata={"k": "v"}, session_id="s")
    for run in (alone, in_session):
        await service.cli("runs", "cancel", run["id"])
    await service.cli("runs", "erase", alone["id"], exit=1)
    assert len(await found(service.admin, metadata="k=v")) == 2
    await service.cli("runs", "erase", alone["id"], "--yes")
    await service.cli("sessions", "erase", "s", "--yes")
    assert await found(service.admin, metadata="k=v") == set()
    assert await found(service.admin, requested_by="me") == {alone["id"]}
    assert json.loads(await service.cli("runs", "show", alone["id"], "--json"))["erased_at"]


async def test_open_runs_are_listed_whatever_their_status(service):
    runs = [await service.submit(), await service.ready(), await service.submit()]
    await service.reviewer.post(f"/v1/runs/{runs[2]['id']}/cancel")
    for is_open, expected in [(True, runs[:2]), (False, runs[2:])]:
        listed = (await service.reviewer.get("/v1/runs", open=is_open))["items"]
        assert {run["id"] for run in listed} == {run["id"] for run in expected}
