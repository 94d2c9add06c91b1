import asyncio
import json

from sayso import Client
from sayso.settings import Settings
from sayso.store.perform import publish
from sayso.store.pool import Store
from sayso.wire.events import KeyData


async def test_a_follower_misses_nothing_when_transactions_commit_out_of_order(service):
    cursor = (await service.reviewer.get("/v1/events"))["next_cursor"]
    async with Store.open(service.dsn, Settings()) as store:
        async with store.connect() as slow, slow.transaction():
            slow.announce("key.rotated", KeyData("first to write, last to commit"))
            await publish(slow)
            await service.admin.post("/v1/keys/worker-1/rotate")
            page = await service.reviewer.get("/v1/events", cursor=cursor)
            following = asyncio.create_task(
                service.reviewer.get("/v1/events", cursor=page["next_cursor"], wait=30)
            )
        names = [event["data"]["name"] for event in page["items"] + (await following)["items"]]
    assert names == ["worker-1", "first to write, last to commit"]


async def test_the_client_follows_concurrent_writers(service):
    async def follow():
        seen = []
        async with Client(service.url, service.reviewer.key) as client:
            async for event in client.list_events(type="run.paused", follow=True):
                seen.append(event.data["run_id"])
                if len(seen) == 40:
                    break
        return seen

    seen, *runs = await asyncio.gather(follow(), *(service.submit() for _ in range(40)))
    assert sorted(seen) == sorted(run["id"] for run in runs)


async def test_events_filter_and_export(service):
    run = await service.ready()

    async def types(*options):
        return [
            json.loads(line)["type"]
            for line in (await service.cli("events", "--json", *options)).splitlines()
        ]

    voted = next(each for each in await service.events() if each["type"] == "approval.voted")[
        "timestamp"
    ]
    decided = ["approval.voted", "approval.approved", "run.ready"]
    assert await types("--actor", "REVIEWER-1") == await types("--since", voted) == decided
    assert await types("--type", "run.*", "--until", voted, "--since", "2020-01-01") == [
        "run.started",
        "run.paused",
    ]
    assert "tool=refund" in await service.cli("events", "--run", run["id"])
    assert "offset" in await service.cli("events", "--since", "2026-01-15 09:30", exit=1)
