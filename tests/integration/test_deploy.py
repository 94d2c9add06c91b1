"""deploy/ against the product. No container is built or run here."""

import os
import re
import signal
import subprocess

import yaml

from sayso.cli import main
from sayso.server.embedded import postgres
from sayso.settings import Settings
from tests.conftest import with_keys
from tests.support.server import ROOT, SAYSO, Service, environment, new_database, snapshot
from tests.support.shapes import refund_call

DEPLOY = ROOT / "deploy"
COMPOSE = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]


async def test_the_manifests_commands_probes_and_alerts_exist(service):
    manifest = yaml.safe_load_all((DEPLOY / "kubernetes.yaml").read_text())
    (deployment,) = [each for each in manifest if each["kind"] == "Deployment"]
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    for name, *arguments in (
        container["args"],
        COMPOSE["replica-1"]["command"],
        COMPOSE["worker"]["command"],
    ):
        assert main.get_command(None, name).make_context(name, arguments).params
    for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
        assert (
            await service.http.get(service.url + container[probe]["httpGet"]["path"])
        ).status_code == 200
    scraped = (
        await service.http.get(
            f"{service.url}/metrics", headers={"authorization": f"Bearer {service.worker.key}"}
        )
    ).text
    alerted = set(re.findall(r"sayso_\w+", (DEPLOY / "alerts.yaml").read_text()))
    assert alerted and alerted <= set(re.findall(r"^sayso_\w+", scraped, re.MULTILINE))


def test_compose_passes_every_setting_on():
    passed = COMPOSE["replica-1"]["environment"]
    for name in Settings.__struct_fields__:
        variable = f"SAYSO_{name.upper()}"
        assert passed[variable] is None or passed[variable].startswith(f"${{{variable}:-")


def test_the_image_is_built_from_files_that_reach_it_and_has_every_extra():
    recipe = (DEPLOY / "Dockerfile").read_text()
    copied = " ".join(re.findall(r"^COPY (?!--from)(.+) \S+$", recipe, re.MULTILINE)).split()
    let_in = re.findall(r"^!(.+)", (DEPLOY / "Dockerfile.dockerignore").read_text(), re.MULTILINE)
    assert sorted(copied) == sorted(let_in) and "--all-extras" in recipe


async def test_the_compose_layout_as_processes(cluster, launch, model):
    dsn = await new_database(cluster)
    replicas = [launch(database_url=dsn) for name in COMPOSE if name.startswith("replica")]
    one, other = (each.ready() for each in replicas)
    service, model.scripts["scripted"] = await with_keys(one), [[refund_call()]]
    env = environment(url=other.url, key=service.worker.key)
    env |= {
        "OPENAI_BASE_URL": model.url,
        "OPENAI_API_KEY": "scripted",
        "OPENAI_DEFAULT_MODEL": "scripted",
    }
    with subprocess.Popen([*SAYSO, *COMPOSE["worker"]["command"]], cwd=DEPLOY, env=env) as worker:
        try:
            started = await service.worker.post(
                "/v1/runs", {"agent": "support", "input": "Refund A1"}
            )
            await service.leased(started, "release")
            run = await service.reaches(started["run"]["id"], "paused")
            await service.approve_all(run["id"])
            one.kill()
            service.admin.url = other.url
            assert (await service.run(run["id"], wait=60))["status"] == "completed"
        finally:
            worker.send_signal(signal.SIGTERM)
    assert worker.returncode == 0 and model.outputs() == ["Refunded 500 cents on A1."]
    await service.http.aclose()


async def test_a_dump_restores_into_another_database(service, cluster, launch, tmp_path):
    run = await service.submit(session_id="s", items=[refund_call()])
    events, target = await service.events(), await new_database(cluster)
    programs = postgres.find(os.environ.get("SAYSO_POSTGRES_BIN"))
    subprocess.run(
        [programs / "pg_dump", "--format=custom", "--file", tmp_path / "dump", service.dsn],
        check=True,
    )
    subprocess.run(
        [
            programs / "pg_restore",
            "--no-owner",
            "--exit-on-error",
            "--dbname",
            target,
            tmp_path / "dump",
        ],
        check=True,
    )
    restored = Service(launch(database_url=target).ready(), service.admin.key)
    restored.worker = restored.reviewer = restored.admin
    (hold,) = (await restored.admin.get("/v1/holds"))["items"]
    await restored.cli("holds", "lift", hold["id"], "--nothing-lost")
    await restored.approve_all(run["id"])
    claim = await restored.claim()
    assert (claim["snapshot"], await restored.history()) == (snapshot(), [refund_call()])
    assert (await restored.events())[: len(events)] == events and (
        await restored.event_types(run["id"])
    )[-1] == "run.resumed"
    await restored.http.aclose()
