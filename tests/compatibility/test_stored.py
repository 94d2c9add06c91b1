"""What users stored with each release opens whole."""

import asyncio
from contextlib import suppress

import asyncpg
import httpx2
import pytest

from sayso.replay import offline, suite, trace
from tests.compatibility.stored import RELEASES, Stored, read_everything
from tests.support import replay_app, shapes
from tests.support.model import Ledger
from tests.support.server import Api, Service, eventually, new_database
from tests.support.stand_ins import IdentityProvider, Visitor, serving

each_release = pytest.mark.parametrize("release", RELEASES)


def as_far_as(new, old):
    """`new` without the fields that `old` does not have: a later release may add some."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {name: as_far_as(new[name], old[name]) for name in old if name in new}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return [as_far_as(*pair) for pair in zip(new, old, strict=True)]
    return new


def timeless(value):
    """Without `waiting`, which says how long no worker has come."""
    if isinstance(value, dict):
        return {name: timeless(each) for name, each in value.items() if name != "waiting"}
    return [timeless(each) for each in value] if isinstance(value, list) else value


@pytest.fixture
async def upgraded(cluster, launch):
    """Today's server on a release's database. It may send no webhook: their consumer is gone."""
    services = []

    async def upgraded(stored, **settings):
        dsn = await new_database(cluster)
        await stored.database.restore(dsn)
        server = launch(database_url=dsn, encryption_key=stored.encryption_key, **settings)
        service = Service(await asyncio.to_thread(server.ready), stored.keys["root"])
        service.worker = Api(service.http, service.url, stored.keys["worker"])
        service.reviewer = Api(service.http, service.url, stored.keys["second"])
        services.append(service)
        return service

    yield upgraded
    for service in services:
        await service.http.aclose()


async def found_by(service, listed, metadata):
    """Once the background indexing has finished."""

    async def look():
        with suppress(AssertionError):
            return await service.admin.get(listed, metadata=metadata)

    return (await eventually(look))["items"]


def traces_of(texts, folder):
    folder.mkdir(exist_ok=True)
    for name, text in texts.items():
        (folder / name).write_text(text)
    return [trace.load(path) for path in suite.files_in(folder)]


@each_release
@pytest.mark.parametrize("encrypted", [False, True], ids=["clear", "encrypted"])
async def test_a_released_database_migrates_reads_the_same_and_finishes_its_runs(
    upgraded, deploy, model, tmp_path, release, encrypted
):
    stored = Stored.load(release, encrypted)
    runs, before = stored.runs, timeless(stored.replies)
    states = {run["status"] for run in before["/v1/runs"]["items"]}
    assert states == {"running", "paused", "ready", "stuck", "completed", "failed", "cancelled"}
    service = await upgraded(stored)
    erased = next(run for run in before["/v1/runs"]["items"] if run["id"] == runs["erased"])
    if "last_response_id" in erased:
        erased["last_response_id"] = None
    assert as_far_as(await read_everything(service.admin), before) == before

    (run,) = await found_by(service, "/v1/runs", "large=yes")
    (half_met,) = await found_by(service, "/v1/approvals", "large=yes")
    assert run["id"] == half_met["run_id"] == runs["half_met"]
    assert "The trail is whole" in await service.cli("audit", "verify")
    settled = await service.reviewer.post(f"/v1/approvals/{half_met['id']}/approve")
    assert (settled["status"], settled["decided_by"]) == ("approved", ["first", "second"])
    assert (await service.submit(agent="other", metadata={"small": True}))["status"] == "ready"
    (tmp_path / "policy.yaml").write_text(stored.policy_files[0])
    assert "Version 1" in await service.cli("policy", "apply", tmp_path / "policy.yaml")

    done = {"action": "done", "output": "paid"}
    await service.admin.post(f"/v1/runs/{runs['stuck']}/resolve", done)
    await service.lose_worker(runs["running"])
    await service.lose_worker(runs["in_ungated_call"])
    still_to_run = {
        "paused": ["lookup B2", "refund A1", "refund B2"],
        "ready": ["lookup B2", "refund A1", "refund B2"],
        "second_pause": ["refund B2"],
        "stuck": ["lookup B2", "refund B2"],
        "running": ["lookup B2", "refund B2"],
        "in_ungated_call": ["refund B2"],
    }
    model.scripts = shapes.SHAPES["two_pauses"].scripts
    for name, effects in still_to_run.items():
        ledger = Ledger(tmp_path / name)
        worker = deploy(shapes.build("two_pauses", model.url, ledger), on=service)
        run = await shapes.finish(worker, service.approve_all, runs[name])
        assert (run.status, ledger.effects) == ("completed", effects), name

    await service.cli("traces", "export", tmp_path / "traces", "--run", runs["second_pause"])
    traces = traces_of(stored.exported_traces, tmp_path / "traces")
    assert [(await offline.replay(worker, each)).differences for each in traces] == [[], []]


@each_release
async def test_erasing_a_stored_customer_says_which_events_it_could_not_clear(upgraded, release):
    service = await upgraded(Stored.load(release, encrypted=False))
    (run,) = await found_by(service, "/v1/runs", "large=yes")
    earlier = len(await service.events(run["id"]))
    await service.admin.post(f"/v1/runs/{run['id']}/cancel")
    said = await service.cli("erase", "--metadata", "large=yes", "--yes")
    assert "Erased 1 run" in said and f"{earlier} events from before an upgrade" in said
    assert "The trail is whole" in await service.cli("audit", "verify")


async def test_stored_people_keep_their_votes_and_their_disabling(upgraded):
    stored, provider = Stored.load("0bb6569", encrypted=False), IdentityProvider()
    async with serving(provider.routes) as provider.url, httpx2.AsyncClient() as browser:
        service = await upgraded(stored, **provider.settings, oidc_reviewers="@example.com")
        run = await service.run(stored.runs["signed_in_vote"])
        left = await provider.sign_in(browser, service.url, sub="1", email="left@example.com")
        assert left.status_code == 403
        for address in ("voter@example.com", "renamed@example.com"):
            await provider.sign_in(browser, service.url, sub="2", email=address, groups=["finance"])
            await Visitor(browser, service.url, 303).approve(run)
    assert (await service.run(run["id"]))["status"] == "paused"
    settled = await service.reviewer.post(f"/v1/approvals/{run['approvals'][0]['id']}/approve")
    assert settled["decided_by"] == ["voter@example.com", "second"]
    assert [each["id"] for each in await found_by(service, "/v1/runs", "ids=79")] == [run["id"]]


@each_release
async def test_the_releases_own_traces_replay(release, tmp_path):
    traces = traces_of(Stored.load(release, encrypted=False).suite_traces, tmp_path)
    assert len(traces) > 15
    for each in traces:
        assert (await offline.replay(replay_app.sayso, each)).differences == []


@each_release
async def test_released_policy_files_load_into_a_new_database(release, service, tmp_path):
    for text in Stored.load(release, encrypted=False).policy_files:
        (tmp_path / "policy.yaml").write_text(text)
        await service.cli("policy", "apply", tmp_path / "policy.yaml")
        assert len((await service.admin.get("/v1/policy"))["rules"]) == text.count("name: ")


@pytest.mark.parametrize(
    "statement",
    [
        "SELECT name FROM keys",  # 92a4e77 begins every request with it
        "SELECT repeatable FROM steps",  # in every load of a run
        "INSERT INTO events (id, type, actor, data) VALUES ('e', 't', 'a', '{}')",
        "INSERT INTO events (id, type, actor, data, revision) VALUES ('e', 't', 'a', '{}', 0)",
    ],
)
async def test_what_a_released_replica_needs_to_act_fails(service, statement):
    with pytest.raises(asyncpg.PostgresError):
        await service.sql(statement)
