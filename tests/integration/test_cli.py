import json
import os
import re
import signal
import subprocess
import sys

import click
import pytest
from click.testing import CliRunner

from sayso.cli import main
from tests.support.server import ROOT, SAYSO, command, environment, eventually, snapshot
from tests.support.shapes import refund_call


async def test_reviewing_from_the_terminal(service):
    run = await service.submit("unicode_nul")
    first, second = (each["id"] for each in run["approvals"])
    listed, shown = (
        await service.cli("approvals", "list"),
        await service.cli("approvals", "show", f" {second} "),
    )
    assert first in listed and "café" in listed
    assert r"a\x00b \u202e" in shown and "not sound JSON" in shown
    assert not {"\0", "\u202e"} & set(listed + shown)
    assert "is approved" in await service.cli("approvals", "approve", first)
    rejected = json.loads(await service.cli("approvals", "reject", second, "-m", "no", "--json"))
    assert rejected["votes"][0]["message"] == "no"
    assert "already rejected by root" in await service.cli("approvals", "approve", second, exit=1)
    assert [
        each["id"]
        for each in json.loads(await service.cli("runs", "list", "--status", "READY", "--json"))
    ] == [run["id"]]
    assert "No worker has lately asked" in await service.cli("runs", "show", run["id"])
    assert "cancelled" in await service.cli("runs", "cancel", run["id"])


async def test_a_stuck_run_shows_its_remedy_and_is_resolved(service):
    run = await service.ready()
    await service.claim()
    await service.lose_worker(run["id"])

    async def remedy():
        shown = await service.cli("runs", "show", run["id"])
        return re.search(r"sayso (runs resolve .*) --done OUTPUT", shown)[1].split()

    stale = await remedy()
    await service.cli(*stale, "--retry")
    await service.claim()
    await service.lose_worker(run["id"])
    assert "has moved since" in await service.cli(*stale, "--retry", exit=1)
    assert "exactly one" in await service.cli(
        "runs", "resolve", run["id"], "--retry", "--skip", exit=2
    )
    assert "ready" in await service.cli(*await remedy(), "--done", "refunded by hand")
    assert "refunded by hand" in await service.cli("runs", "steps", run["id"])


async def test_an_audit_query_is_not_silently_narrowed_or_empty(service):
    assert "once" in await service.cli(
        "events", "--type", "run.stuck", "--type", "run.resumed", exit=2
    )
    assert "No event matches" in await service.cli("events", "--run", "nope")


def options_with_one_value(command=main, path=()):
    for option in command.params:
        if isinstance(option, click.Option) and not (option.multiple or option.is_flag):
            yield path, option.opts[0]
    for name in command.list_commands(None) if isinstance(command, click.Group) else []:
        yield from options_with_one_value(command.get_command(None, name), (*path, name))


def test_no_command_drops_the_value_of_a_repeated_option():
    options = list(options_with_one_value())
    assert (("approvals", "list"), "--agent") in options
    for path, option in options:
        result = CliRunner().invoke(main, [*path, option, "1", f"{option}=2"])
        assert result.exit_code == 2 and f"Give {option} once" in result.output, path
    priced_twice = CliRunner().invoke(
        main, ["replay", "traces", "--price", "m=1,2", "--price", "m=3,4"]
    )
    assert "price once" in priced_twice.output


async def test_an_erased_run_says_so(service):
    run = await service.submit()
    await service.cli("runs", "cancel", run["id"])
    await service.admin.delete(f"/v1/runs/{run['id']}")
    assert "erased" in await service.cli("runs", "show", run["id"])
    assert "erased" in await service.cli("approvals", "show", run["approvals"][0]["id"])


def test_a_number_with_a_unit_is_explained():
    result = command("keys", "list", retention_days="30d")
    assert (
        result.returncode == 1
        and "SAYSO_RETENTION_DAYS is not valid: it must be a plain number" in result.stderr
    )


def test_a_missing_key_is_explained():
    result = CliRunner().invoke(main, ["runs", "list"], env={"SAYSO_KEY": ""})
    assert result.exit_code == 1 and "sayso keys create" in result.output


@pytest.mark.parametrize(
    ("module", "absent"),
    [
        ("sayso.server.serve", ["agents", "openai"]),
        ("sayso.worker.openai_agents.sayso", ["litestar", "asyncpg"]),
        ("sayso.worker.attempt", ["agents", "openai"]),
    ],
)
def test_each_side_loads_without_the_other(module, absent):
    code = f"import sys, {module}; print([name for name in {absent} if name in sys.modules])"
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
        == "[]\n"
    )


@pytest.mark.sdk
def test_without_a_terminal_the_demo_runs_to_its_end():
    result = command("demo")
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("refund ran") == 1 and "Ticket 7 is closed" in result.stdout
    assert "refund ran: 499 cents" in result.stdout and "Agent: Refunded 499" in result.stdout
    assert "scripted" in result.stdout and "got run.resumed, and verified" in result.stdout
    assert result.stdout.index("Compaction is blocked") < result.stdout.index("compaction is done")


@pytest.mark.sdk
def test_at_a_terminal_the_demo_waits_for_the_commands_that_it_prints(request):
    keyboard, terminal = os.openpty()
    request.addfinalizer(lambda: os.close(keyboard) or os.close(terminal))
    with subprocess.Popen(
        [*SAYSO, "demo"], env=environment(), stdin=terminal, stdout=subprocess.PIPE, text=True
    ) as demo:
        try:
            printed = ""
            for line in demo.stdout:
                printed += line
                if line.startswith("  curl"):
                    assert "refund ran" not in printed
                    subprocess.run(
                        line.replace("/approve", "/reject"),
                        shell=True,
                        check=True,
                        capture_output=True,
                    )
                if "Ctrl-C" in line:
                    break
        finally:
            demo.terminate()
    assert (
        demo.returncode == 0 and "The run is completed" in printed and "refund ran" not in printed
    )
    assert len(re.findall(r"rejected by demo-reviewer", printed)) == 2


APP = """
import asyncio, pathlib, sys
sys.path.append({root!r})
from agents import Agent, function_tool
from sayso import Sayso
from tests.support.model import Ledger, model_at

@function_tool(needs_approval=True)
async def refund(order: str, cents: int) -> str:
    Ledger({ledger!r}).add("refund")
    while not pathlib.Path("go").exists():
        await asyncio.sleep(0.01)
    return "ok"

sayso = Sayso()
sayso.register(Agent("support", model=model_at({url!r}, "scripted"), tools=[refund]))
"""


@pytest.mark.sdk
@pytest.mark.parametrize(("grace", "then"), [(30, "completed"), (0, "ready")])
async def test_a_worker_keeps_to_its_concurrency_and_stops_gracefully(
    service, model, ledger, tmp_path, grace, then
):
    model.scripts["scripted"] = [[refund_call()]]
    (tmp_path / "app.py").write_text(
        APP.format(root=str(ROOT), ledger=str(ledger.path), url=model.url)
    )
    runs = [await service.ready(snapshot=snapshot(sdk="0.24.0")) for _ in range(3)]
    arguments = [*SAYSO, "worker", "app:sayso", "--concurrency", "2", "--grace", str(grace)]
    with subprocess.Popen(
        arguments, cwd=tmp_path, env=environment(url=service.url, key=service.worker.key)
    ) as worker:
        try:
            await eventually(lambda: len(ledger.effects) == 2, timeout=60)
            worker.send_signal(signal.SIGTERM)
            with pytest.raises(subprocess.TimeoutExpired):
                worker.wait(0.5)
            (tmp_path / "go").touch()
            assert worker.wait(30) == 0
        finally:
            worker.kill()
    after = [await service.run(run["id"]) for run in runs]
    assert [run["status"] for run in after] == [then, then, "ready"]
    assert [run["approvals"][0]["execution"] for run in after] == [
        "finished",
        "finished",
        "not_started",
    ]


@pytest.mark.sdk
async def test_signals_end_a_worker_whose_tool_hangs_in_a_thread(service, model, ledger, tmp_path):
    model.scripts["scripted"] = [[refund_call()]]
    app = APP.format(root=str(ROOT), ledger=str(ledger.path), url=model.url)
    app = app.replace("async def", "def").replace("await asyncio.sleep", "time.sleep")
    (tmp_path / "app.py").write_text(f"import time\n{app}")
    await service.ready(snapshot=snapshot(sdk="0.24.0"))
    variables = environment(url=service.url, key=service.worker.key)
    with subprocess.Popen([*SAYSO, "worker", "app:sayso"], cwd=tmp_path, env=variables) as worker:
        try:
            await eventually(lambda: ledger.effects, timeout=60)
            await eventually(lambda: worker.terminate() or worker.poll() is not None)
        finally:
            worker.kill()
    assert worker.returncode == 1


async def test_a_filter_takes_any_letter_case_and_stray_space(service):
    run = await service.submit()
    for option, typed in (
        ("--tool", "Refund "),
        ("--agent", "SUPPORT"),
        ("--run-agent", "Support"),
    ):
        assert "refund" in await service.cli("approvals", "list", option, typed)
    assert run["id"] in await service.cli("runs", "list", "--agent", "Support")
    assert "refund" in await service.cli("approvals", "export", "-", "--run", f"{run['id']} ")
    assert "run.paused" in await service.cli("events", "--run", f"{run['id']} ")


async def test_runs_show_gives_the_arguments_of_each_call_in_doubt(service):
    run = await service.ready("parallel")
    await service.claim()
    stuck = await service.lose_worker(run["id"])
    lines = (await service.cli("runs", "show", run["id"])).splitlines()
    for step in (await service.admin.get(f"/v1/runs/{run['id']}/steps"))["items"]:
        (call,) = [each for each in stuck["approvals"] if each["id"] == step["approval_id"]]
        assert any(step["id"] in line and call["arguments_raw"] in line for line in lines)
    assert len(stuck["steps_in_doubt"]) == 2
