"""The Helm chart. No container is built or run."""

import asyncio
import shutil

import pytest
import yaml

from sayso import Client
from sayso.installed import VERSION
from sayso.settings import Settings
from tests.helm.control_plane import ControlPlane, helm
from tests.helm.node import NAMESPACE, Node
from tests.support.server import ROOT, command, eventually, new_database, sql
from tests.support.shapes import refund_call

CHART = ROOT / "deploy" / "helm"
WORKER = {"image": "shop:1", "app": "app:sayso"}
APP = """
import asyncio
from pathlib import Path
from agents import Agent, function_tool
from sayso import Sayso

@function_tool(needs_approval=True)
async def refund(order: str, cents: int) -> str:
    with open("effects", "a") as effects:
        effects.write(order)
    while not Path("may-finish").exists():
        await asyncio.sleep(0.1)
    return "Refunded."

sayso = Sayso()
sayso.register(Agent("support", model="scripted", tools=[refund]))
"""


def rendered(values):
    result = helm("template", "sayso", CHART, values=values)
    assert result.returncode == 0, result.stderr
    return {
        (each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(result.stdout)
    }


def variables(deployment):
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    return {each["name"]: each["value"] for each in container["env"]}


def test_the_plain_manifest_is_the_chart_with_its_defaults():
    manifest = yaml.safe_load_all((ROOT / "deploy" / "kubernetes.yaml").read_text())
    objects = rendered({})
    assert list(manifest) == list(objects.values())
    (container,) = objects["Deployment", "sayso"]["spec"]["template"]["spec"]["containers"]
    assert container["image"] == f"sayso:{VERSION}"
    assert helm("lint", "--strict", CHART, values={}).returncode == 0


def test_every_setting_can_be_given_and_arrives_as_typed():
    given = {f"SAYSO_{name.upper()}": f'a: "{name}"\n#' for name in Settings.__struct_fields__}
    numbers = {"LARGE": 1_000_000, "HALF": 0.5, "OFF": False}
    objects = rendered({"server": {"env": given | numbers}, "ingress": {"host": "example.com"}})
    expected = given | {"LARGE": "1000000", "HALF": "0.5", "OFF": "false"}
    assert variables(objects["Deployment", "sayso"]) == expected


def test_workers_keep_their_own_values_and_zero_counts():
    idle = {**WORKER, "replicas": 0, "graceSeconds": 0, "env": {"ONLY": "here"}}
    objects = rendered({"workers": {"a": idle, "b": WORKER}})
    first, second = (objects["Deployment", f"sayso-{name}"] for name in "ab")
    assert (first["spec"]["replicas"], second["spec"]["replicas"]) == (0, 2)
    assert first["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] == 300
    assert variables(second) == {"SAYSO_URL": "http://sayso:8000"}


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"server": {"replica": 3}}, "replica"),
        ({"workers": {"shop": {"image": "shop:1"}}}, "workers.shop needs an app"),
        ({"workers": {"shop": {"app": "app:sayso"}}}, "workers.shop needs an image"),
        ({"workers": {"My Shop": WORKER}}, "My Shop"),
    ],
)
def test_a_mistake_in_the_values_is_named(values, named):
    result = helm("template", "sayso", CHART, values=values)
    assert result.returncode != 0 and named in result.stderr


def test_the_how_tos_values_render():
    text = (ROOT / "docs" / "how-to" / "kubernetes.md").read_text()
    objects = rendered(yaml.safe_load(text.split("```yaml")[1].split("```")[0]))
    assert variables(objects["Deployment", "sayso"])["SAYSO_PUBLIC_URL"].startswith("https://")
    assert {("Ingress", "sayso"), ("Deployment", "sayso-support")} <= objects.keys()


@pytest.fixture
def kubernetes(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("kubernetes")).running() as running:
        labels = {
            f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")
        }
        namespace = {"metadata": {"name": "shop", "labels": labels}}
        running.api.post("/api/v1/namespaces", json=namespace).raise_for_status()
        yield running


@pytest.fixture
def images(tmp_path):
    """`sayso:2` is this release with one more migration."""
    shutil.copytree(ROOT / "service" / "sayso", tmp_path / "next" / "sayso")
    migrations = shutil.copytree(ROOT / "migrations", tmp_path / "next" / "sayso" / "migrations")
    (migrations / "9999_next.sql").write_text("ALTER TABLE webhooks ADD COLUMN next int")
    (tmp_path / "app.py").write_text(APP)
    return {
        "sayso:1": tmp_path,
        "sayso:2": tmp_path / "next",
        "shop:1": tmp_path,
        "shop:2": tmp_path,
    }


@pytest.mark.timeout(300)
async def test_an_install_and_two_upgrades_lose_no_call_in_flight(
    kubernetes, images, cluster, model, tmp_path
):
    dsn = await new_database(cluster)
    admin_key, worker_key = (
        command("keys", "create", role, "--role", role, database_url=dsn).stdout.strip()
        for role in ("admin", "worker")
    )
    for name, data in {
        "sayso": {"SAYSO_DATABASE_URL": dsn},
        "shop": {"SAYSO_KEY": worker_key, "OPENAI_API_KEY": "scripted"},
    }.items():
        secret = {"metadata": {"name": name}, "stringData": data}
        kubernetes.api.post(f"{NAMESPACE}/secrets", json=secret).raise_for_status()
    env = {"OPENAI_BASE_URL": model.url, "OPENAI_AGENTS_DISABLE_TRACING": 1}
    worker = {**WORKER, "replicas": 1, "graceSeconds": 1, "existingSecrets": ["shop"], "env": env}
    ingress = {"host": "example.com", "path": "/sayso", "className": "edge", "tlsSecret": "tls"}
    model.scripts["scripted"] = [[refund_call()]]

    async def deploy(*, server, shop):
        values = {
            "server": {"image": server},
            "workers": {"shop": {**worker, "image": shop}},
            "ingress": ingress,
        }
        arguments = ["upgrade", "--install", "--wait", "--timeout=90s", "sayso", CHART]
        result = await asyncio.to_thread(kubernetes.helm, *arguments, values=values)
        assert result.returncode == 0 and "PodSecurity" not in result.stderr, result.stderr

    async with Node(kubernetes.api, images).running() as node:
        await deploy(server="sayso:1", shop="shop:1")
        plain = {"metadata": {"name": "x"}, "spec": {"containers": [{"name": "x", "image": "x"}]}}
        assert "violates PodSecurity" in kubernetes.api.post(f"{NAMESPACE}/pods", json=plain).text

        async with Client(node.service_url, admin_key) as client:
            run = await client.enqueue("support", "Refund A1")
            (approval,) = await eventually(lambda: pending(client, run.id))
            await client.approve(approval.id)
            await eventually((tmp_path / "effects").exists)

            await deploy(server="sayso:2", shop="shop:1")
            await eventually(lambda: node.alive() == ["sayso:2", "sayso:2", "shop:1"])
            assert (await sql(dsn, "SELECT max(name) FROM sayso_migrations"))[0][
                0
            ] == "9999_next.sql"

            await deploy(server="sayso:2", shop="shop:2")
            await asyncio.sleep(3)  # past the old worker's `graceSeconds`
            assert node.alive() == ["sayso:2", "sayso:2", "shop:1", "shop:2"]
            (tmp_path / "may-finish").touch()
            await eventually(lambda: has_completed(client, run.id))
            await eventually(lambda: "shop:1" not in node.alive())

        assert (tmp_path / "effects").read_text() == "A1" and model.outputs() == ["Refunded."]
        assert [pod.process.returncode for pod in node.pods.values() if pod.stopping] == [0] * 3
        budget = kubernetes.api.get("/apis/policy/v1/namespaces/shop/poddisruptionbudgets/sayso")
        assert budget.json()["status"]["disruptionsAllowed"] == 1


async def pending(client, run_id):
    return (await client.get_run(run_id)).approvals


async def has_completed(client, run_id):
    return (await client.get_run(run_id)).status == "completed"
