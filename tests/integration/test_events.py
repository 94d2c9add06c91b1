import asyncio
import json
import random

from sayso import Client
from sayso.settings import Settings
from sayso.store.core.perform import publish
from sayso.store.db.pool import Store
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


async def test_every_search_of_the_events_finds_what_a_plain_filter_finds(service):
    """Events that commit late are chained behind newer ones."""
    runs = []
    for number in range(8):
        runs.append(await service.ready(agent=f"agent-{number % 3}"))
        await service.sql(
            """WITH late AS (
                   INSERT INTO events (id, type, actor, data, created_at, run_revision)
                   VALUES ($1, 'key.rotated', 'root', '{"name": "k"}', now() - interval '0.3 s', 0))
               INSERT INTO unchained (event_ids) VALUES (ARRAY[$1])""",
            f"evt_late{number}",
        )
        await service.events()  # ends a batch of the chain
    limited = await service.key("limited", "reviewer", agents=["agent-0", "agent-2"])
    everything = await service.events()
    chance = random.Random(1)
    choices = {
        "run_id": [run["id"] for run in runs],
        "type": ["run.*", "approval.voted", "key.rotated"],
        "actor": ["Reviewer-1", "root", "nobody"],
        "since": [event["timestamp"] for event in everything],
        "until": [event["timestamp"] for event in everything],
    }
    passes = {
        "run_id": lambda event, value: event["data"].get("run_id") == value,
        "type": lambda event, value: event["type"].startswith(value.rstrip("*")),
        "actor": lambda event, value: event["actor"] == value.lower(),
        "since": lambda event, value: event["timestamp"] >= value,
        "until": lambda event, value: event["timestamp"] < value,
    }
    for _ in range(80):
        names = chance.sample(sorted(choices), chance.randint(0, 2))
        query = {name: chance.choice(choices[name]) for name in names}
        api = chance.choice([service.admin, limited])
        expected = [
            event["id"]
            for event in everything
            if all(passes[name](event, value) for name, value in query.items())
            if api is service.admin or event["data"].get("agent") in ("agent-0", "agent-2")
        ]
        found = []
        page = await api.get("/v1/events", limit=20, **query)
        while page["items"]:
            found += [event["id"] for event in page["items"]]
            page = await api.get("/v1/events", limit=20, cursor=page["next_cursor"], **query)
        assert found == expected, query
