"""Both packages as users install them. It needs the network, so only `.ci/run` runs this."""

import asyncio
import re
import subprocess
import sys
import tomllib

import pytest

from sayso.installed import VERSION
from tests.conftest import with_keys
from tests.integration.test_docs import block
from tests.support.server import ROOT, environment, new_database
from tests.support.shapes import refund_call

pytestmark = pytest.mark.timeout(600)
NEWEST_PYTHON = "3.15"


def uv(*arguments, **options):
    line = [ROOT / "scripts/uv", *map(str, arguments)]
    return subprocess.check_output(line, cwd=ROOT, text=True, **options)


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    uv("build", "--quiet", "--all-packages", "--out-dir", folder)
    return {each.name.partition("-")[0]: each for each in folder.glob("*.whl")}


@pytest.fixture
def install(tmp_path_factory):
    def install(requirement):
        folder = tmp_path_factory.mktemp("env")
        uv("venv", "--quiet", "--python", sys.executable, folder)
        uv("pip", "install", "--quiet", "--no-config", "--python", folder, requirement)
        return folder

    return install


def run(folder, *line, **env):
    clean = {name: value for name, value in (env or environment()).items() if name != "PYTHONPATH"}
    return subprocess.run(
        [folder / "bin" / line[0], *line[1:]], cwd=folder, env=clean, capture_output=True, text=True
    )


def packages_and_megabytes(folder):
    files = (each for each in folder.rglob("*") if each.is_file() and each.suffix != ".pyc")
    return len(list(folder.rglob("*.dist-info"))), sum(each.lstat().st_size for each in files) / 1e6


def test_the_small_package_has_the_same_version_and_with_testing_the_same_dependencies():
    whole, small = (
        tomllib.loads((ROOT / folder / "pyproject.toml").read_text())["project"]
        for folder in (".", "client")
    )
    extras = small["optional-dependencies"]
    wanted = {
        *whole["dependencies"],
        *whole["optional-dependencies"]["testing"],
        "sayso-client[agents]",
    }
    assert {*small["dependencies"], *extras["agents"], *extras["testing"]} == wanted
    assert whole["version"] == small["version"] == VERSION


@pytest.mark.parametrize(
    "platform", ["x86_64-unknown-linux-musl", "x86_64-pc-windows-msvc", "linux"]
)
def test_a_worker_resolves_to_wheels_elsewhere(wheels, platform):
    version = NEWEST_PYTHON if platform == "linux" else "3.12"
    where = ("--python-platform", platform, "--python-version", version)
    found = uv(
        "pip",
        "compile",
        "--quiet",
        "--no-config",
        "--only-binary=:all:",
        *where,
        "-",
        input=f"{wheels['sayso_client']}[agents]",
    )
    assert "openai-agents==" in found


async def test_a_small_worker_and_ask_against_a_large_server(
    wheels, install, cluster, launch, model
):
    large, small = install(wheels["sayso"]), install(f"{wheels['sayso_client']}[agents]")
    bare, sdk = install(wheels["sayso_client"]), install("openai-agents")
    added = [
        ours - theirs
        for ours, theirs in zip(*map(packages_and_megabytes, (small, sdk)), strict=True)
    ]
    print(f"\nadded to the SDK: {added[0]} packages, {added[1]:.1f} MB")
    assert added[0] <= 8 and added[1] <= 15

    server = launch(program=[large / "bin/sayso"], database_url=await new_database(cluster))
    service = await with_keys(server.ready())
    await service.admin.send(
        "PUT", "/v1/policy", {"rules": [{"name": "all", "when": "true", "action": "approve"}]}
    )
    model.scripts["scripted"] = [[refund_call()]]
    env = environment(url=service.url, key=service.admin.key)
    env |= {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "x", "OPENAI_DEFAULT_MODEL": "scripted"}
    (small / "app.py").write_text(block("README.md", "python"))
    ran = await asyncio.to_thread(run, small, "python", "app.py", **env)
    assert ran.stdout == "completed\n", ran.stderr
    await service.http.aclose()

    assert run(bare, "sayso", "ask", "greet", "--", "echo", "hello", **env).stdout == "hello\n"
    assert "refund" in run(bare, "sayso", "approvals", "list", "--status", "all", **env).stdout
    assert re.search(r"^ +ask ", run(bare, "sayso", "--help").stdout, re.MULTILINE)
    assert "sayso-client[agents]" in run(bare, "sayso", "worker", "app:sayso").stderr
    for command in (
        ["serve"],
        ["demo"],
        ["keys", "list"],
        ["replay", "traces", "--app", "app:sayso"],
    ):
        assert "sayso-client[testing]" in run(small, "sayso", *command).stderr, command
    demo = run(large, "sayso", "demo", "--auto")
    assert demo.returncode == 0, demo.stderr


def test_both_install_from_a_git_url(install):
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=ROOT, text=True).strip()
    url = f"git+file://{ROOT}@{commit}"
    assert run(install(f"sayso @ {url}"), "sayso", "demo", "--auto").returncode == 0
    assert (
        VERSION
        in run(install(f"sayso-client @ {url}#subdirectory=client"), "sayso", "--version").stdout
    )


@pytest.mark.parametrize(
    ("package", "extra", "modules"),
    [
        ("sayso", "notify", "apprise, sayso.server.delivery.notifications"),
        ("sayso", "slack", "sayso.server.delivery.slack"),
        ("sayso", "testing", "sayso.testing"),
        ("sayso_client", "testing", "sayso.testing, sayso.replay.offline"),
    ],
)
def test_each_extra_suffices_by_itself(wheels, install, package, extra, modules):
    imported = run(install(f"{wheels[package]}[{extra}]"), "python", "-c", f"import {modules}")
    assert imported.returncode == 0, imported.stderr
