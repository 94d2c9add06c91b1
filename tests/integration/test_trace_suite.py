"""The committed traces were recorded under openai-agents 0.24.0.

`make traces` records them anew.
"""

import json

import pytest
from click.testing import CliRunner

from sayso.cli import main
from sayso.replay import offline, pytest_cases, suite, trace
from sayso.worker.openai_agents.sdk_private import SDK_VERSION
from tests.support import replay_app, shapes
from tests.support.server import ROOT

pytestmark = pytest.mark.sdk
TRACES = ROOT / "tests" / "traces"
# The scripted model had a port of its own.
IGNORED = ["endpoint.url"]

test_the_suite_replays = pytest_cases(TRACES / "same", replay_app.sayso, ignore=IGNORED)


def test_the_suite_has_every_shape():
    assert {path.stem for path in TRACES.glob("*/*.json")} == set(replay_app.SCRIPTS)


async def test_the_one_real_change_since_the_oldest_sdk_is_its_tool_error_text():
    recorded = trace.load(TRACES / "changed" / "tool_error.json")
    found = (await offline.replay(replay_app.sayso, recorded, IGNORED)).differences
    expected = (
        []
        if recorded.packages["openai-agents"] == SDK_VERSION
        else ['dropped " Please try again."']
    )
    assert [each.detail for each in found] == expected


def test_the_command_needs_no_server_or_key_and_runs_no_tool():
    arguments = [
        "replay",
        str(TRACES / "same"),
        "--app",
        "tests.support.replay_app:sayso",
        "--json",
        "--ignore",
        *IGNORED,
    ]
    result = CliRunner().invoke(main, arguments, env={"SAYSO_KEY": None, "OPENAI_API_KEY": None})
    assert (result.exit_code, json.loads(result.stdout)["changes"], replay_app.effects) == (
        0,
        [],
        [],
    )


def pytest_generate_tests(metafunc):
    if "name" in metafunc.fixturenames:
        metafunc.parametrize(
            "name",
            replay_app.SCRIPTS if metafunc.config.getoption("--record-traces") else ["function"],
        )


async def test_recording(request, service, deploy, model, ledger, tmp_path, name):
    model.scripts, streamed = replay_app.SCRIPTS[name], name in ("mixed", "nested", "structured")
    async with shapes.connected(replay_app.build(name, model.url, ledger)) as agent:
        sayso = deploy(agent, name=name)
        run = await shapes.start(sayso, name, streamed, session_id="s")
        await shapes.finish(sayso, service.approve_all, run.id, streamed)
    await service.cli("traces", "export", tmp_path / "out")
    text = (suite.files_by_run(tmp_path / "out")[run.id]).read_text()
    assert (
        json.loads(text)["packages"]["openai-agents"] == SDK_VERSION and str(tmp_path) not in text
    )
    if request.config.getoption("--record-traces"):
        folder = TRACES / ("changed" if name == "tool_error" else "same")
        folder.mkdir(parents=True, exist_ok=True)
        (suite.files_by_run(folder)[name]).write_text(text)
