"""Runs a release from git history, on its own lock file, and keeps what it stores.

make stored RELEASE=0bb6569
"""

import asyncio
import base64
import json
import os
import re
import secrets
import subprocess
from pathlib import Path

import pytest

from sayso.store.identity.keys import hashed
from tests.compatibility.stored import Database, Stored, read_everything
from tests.conftest import FAST
from tests.support import shapes
from tests.support.consumer import Consumer
from tests.support.server import ROOT, Service, environment, eventually, new_database, sql
from tests.support.stand_ins import IdentityProvider, Visitor, serving

HERE = Path(__file__).parent
PROGRAM = HERE / "released_program.py"
POLICY = """
rules:
  - {name: two, when: 'tool == "refund" && has(metadata.large)',
     action: review, quorum: 2, groups: [finance]}
  - {name: mixed numbers, when: 'has(metadata.small) && size(args.order) < 2.5', action: approve}
  - {name: never, when: 'requested_by != null && tool == "drop"',
     action: reject, message: Not here.}
"""


class Release:
    def __init__(self, commit, folder):
        self.commit, self.folder = commit, folder
        self.interpreter = folder / ".venv/bin/python"
        self.has_people = commit != "92a4e77"
        archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
        subprocess.run([ROOT / "scripts/uv", "sync", "--frozen", "--quiet"], cwd=folder, check=True)

    async def python(self, *arguments, **settings):
        """What a Python process on the released code prints."""
        return await asyncio.to_thread(
            subprocess.check_output,
            [self.interpreter, *map(str, arguments)],
            env={**environment(**settings), "PYTHONPATH": str(self.folder)},
            cwd=self.folder,
            text=True,
        )

    def documented_policy(self):
        page = "docs/reference/rules.md" if self.has_people else "docs/reviewing.md"
        return re.search(r"```yaml\n(.*?)```", (self.folder / page).read_text(), re.DOTALL)[1]


@pytest.fixture(scope="session")
def release(request, tmp_path_factory):
    return Release(request.config.getoption("--release"), tmp_path_factory.mktemp("release"))


async def with_keys(server):
    secret = secrets.token_urlsafe()
    insert = "INSERT INTO keys (folded, name, role, groups, hash) VALUES ($1, $1, 'admin', $2, $3)"
    await sql(server.dsn, insert, "root", [], hashed(secret))
    service = Service(server, secret)
    service.worker = await service.key("worker-1", "worker")
    return service


async def leave_people_behind(service, provider):
    """A run that has one vote of two from someone who signed in, and a person who is disabled."""
    run = await service.submit(agent="other", metadata={"large": True, "ids": list(range(80))})
    for address in ("left@example.com", "voter@example.com"):
        await provider.sign_in(service.http, service.url, email=address, groups=["finance"])
    await Visitor(service.http, service.url, 303).approve(run)
    await service.admin.post("/v1/people/left@example.com/disable")
    answered = await service.submit(agent="other", metadata={"question": True})
    answer = f"/v1/approvals/{answered['approvals'][0]['id']}/answer"
    await service.admin.post(answer, {"output": "yes"})
    return {"signed_in_vote": run["id"]}


def texts_in(folder):
    return {path.name: path.read_text() for path in folder.glob("*.json")}


@pytest.mark.timeout(600)
@pytest.mark.parametrize("encrypted", [False, True])
async def test_record(release, cluster, launch, model, ledger, tmp_path, encrypted):
    key = base64.b64encode(os.urandom(32)).decode() if encrypted else ""
    provider = IdentityProvider()
    model.scripts = shapes.SHAPES["two_pauses"].scripts
    policy = POLICY
    async with serving(provider.routes) as provider.url:
        settings = {**FAST, "database_url": await new_database(cluster), "encryption_key": key}
        if release.has_people:
            settings |= {**provider.settings, "oidc_reviewers": "@example.com"}
            policy += (
                "  - {name: q, when: has(metadata.question), action: review, answerable: true}"
            )
        server = launch(program=[release.interpreter, "-m", "sayso"], lease_seconds=600, **settings)
        service = await with_keys(await asyncio.to_thread(server.ready))
        as_admin = {"url": service.url, "key": service.admin.key}
        (tmp_path / "policy.yaml").write_text(policy)
        await release.python("-m", "sayso", "policy", "apply", tmp_path / "policy.yaml", **as_admin)
        runs = await leave_people_behind(service, provider) if release.has_people else {}

    with Consumer() as hook:
        await hook.subscribe(service, events=["run.completed"])
        where = (model.url, ledger.path)
        runs |= json.loads(await release.python(PROGRAM, "leave_runs_behind", *where, **as_admin))
        await eventually(lambda: service.sql("SELECT FROM deliveries WHERE status = 'delivered'"))
    moments = ("inside refund A1", "after refund finished", "inside lookup B2")
    await release.python(PROGRAM, "die", *where, *moments, **as_admin)
    newest = (await service.admin.get("/v1/runs", limit=3))["items"]
    runs["in_ungated_call"], runs["running"], runs["stuck"] = (each["id"] for each in newest)
    await service.lose_worker(runs["stuck"])
    first, second = [
        await service.key(name, "reviewer", groups=["finance"]) for name in ("first", "second")
    ]
    half_met = await service.submit(agent="other", metadata={"large": "yes"})
    runs["half_met"] = half_met["id"]
    approve = f"/v1/approvals/{half_met['approvals'][0]['id']}/approve"
    await first.post(approve, {"comment": "One of two."})
    await release.python("-m", "sayso", "traces", "export", tmp_path / "traces", **as_admin)
    replies = await read_everything(service.admin)
    await asyncio.to_thread(server.stop)
    await service.http.aclose()
    Stored(
        database=await Database.dump(service.dsn),
        encryption_key=key,
        keys={"root": service.admin.key, "worker": service.worker.key, "second": second.key},
        runs=runs,
        replies=replies,
        exported_traces=texts_in(tmp_path / "traces"),
        suite_traces={} if encrypted else texts_in(release.folder / "tests/traces/same"),
        policy_files=[policy, release.documented_policy()],
        surface=[] if encrypted else (await release.python(HERE / "surface.py")).splitlines(),
    ).save(release.commit)
