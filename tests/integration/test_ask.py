"""`ask` runs its action at most once, and only after a yes."""

import asyncio
import io
import re
import signal
import sqlite3
import subprocess
import sys

import pytest

from sayso import ApiError, Client, Failed, InDoubt, Pending, Refused, SaysoError
from sayso.worker.lease import Lease
from tests.integration.test_docs import block
from tests.support import crashing
from tests.support.forking import processes
from tests.support.model import Ledger
from tests.support.server import SAYSO, environment, eventually, shell

APPROVE = {"name": "all", "when": "true", "action": "approve"}
WITHOUT_UNIX = """
import asyncio.unix_events, os, signal, subprocess, sys
if "worker" in sys.argv:
    import mcp  # which asks sys.platform before it imports fcntl
del os.fork, os.register_at_fork, signal.SIGHUP
sys.modules["fcntl"] = sys.modules["uvloop"] = None
del asyncio.unix_events._UnixSelectorEventLoop.add_signal_handler
from sayso.cli import main
main()
"""


def apply(service, *rules):
    return service.admin.send("PUT", "/v1/policy", {"rules": rules})


async def pending(service):
    async def look():
        return (await service.admin.get("/v1/approvals", status="pending"))["items"]

    return (await eventually(look))[0]


async def decide(service, action, **body):
    call = await pending(service)
    await service.reviewer.post(
        f"/v1/approvals/{call['id']}/{action}", {"digest": call["digest"], **body}
    )
    return call


@pytest.fixture
async def ask(service, ledger):
    def deploy(service):
        ledger.add(f"deploy {service}")
        return {"deployed": service}

    async with Client(service.url, service.worker.key) as client:
        yield lambda name="web", **options: client.ask(
            "deploy", {"service": name}, **{"do": deploy, "key": "k", **options}
        )


async def test_it_waits_runs_once_and_then_gives_the_recorded_result(service, ask, ledger):
    with pytest.raises(Pending) as waiting:
        await ask(timeout=0)
    asking = asyncio.gather(ask(), ask(), ask())
    assert (await decide(service, "approve"))["run_id"] == waiting.value.run.id
    assert [*await asking, await ask()] == [{"deployed": "web"}] * 4
    with pytest.raises(ApiError, match="other calls"):
        await ask("database")
    await service.admin.delete(f"/v1/runs/{waiting.value.run.id}")
    with pytest.raises(ApiError, match="erased"):
        await ask()
    assert ledger.effects == ["deploy web"]


async def test_first_requests_that_race_share_one_run_but_tenants_do_not(service, ask, ledger):
    await apply(service, APPROVE)
    await asyncio.gather(*(ask(tenant=name) for name in ["acme", "ACME", "globex"] * 3))
    assert ledger.effects == ["deploy web"] * 2


async def test_a_refusal_an_expiry_an_answer_and_an_edit(service, ask, ledger):
    await apply(service, {**APPROVE, "action": "review", "editable": ["*"], "answerable": True})
    deciding = asyncio.create_task(decide(service, "reject", message="Freeze."))
    for _ in range(2):
        with pytest.raises(Refused, match=r"rejected by reviewer-1\. Freeze\."):
            await ask()
    await deciding
    with pytest.raises(Refused, match="expired"):
        await ask(key="late", expires_in_seconds=0.1)
    answer, _ = await asyncio.gather(ask(key="a"), decide(service, "answer", output="By hand."))
    assert (answer, ledger.effects) == ("By hand.", [])
    edited, _ = await asyncio.gather(
        ask(key="e"), decide(service, "edit", arguments={"service": "api"})
    )
    assert edited == await ask(key="e") == {"deployed": "api"}


async def test_a_hold_stops_it_a_budget_counts_it_and_facts_ask_again(service, ask, ledger):
    await apply(service, {**APPROVE, "budgets": [{"name": "one", "max": 1, "window_seconds": 60}]})
    hold = await service.admin.post("/v1/holds", {"reason": "Freeze", "tool": "deploy"})
    with pytest.raises(Pending) as held:
        await ask(timeout=0.2)
    assert (held.value.run.hold_id, ledger.effects) == (hold["id"], [])
    await service.admin.post(f"/v1/holds/{hold['id']}/lift")
    await ask()

    facts = {"subject": "web", "version": 1}
    asking = asyncio.create_task(ask(key="second", facts=lambda arguments: facts))
    assert (await pending(service))["over_budget"]
    facts["version"] = 2
    await decide(service, "approve")
    assert (await decide(service, "approve"))["facts"]["version"] == 2
    await asking
    assert ledger.effects == ["deploy web"] * 2


@pytest.mark.parametrize(
    ("error", "first", "later"), [(KeyError, KeyError, Failed), (TimeoutError, InDoubt, InDoubt)]
)
async def test_an_action_that_raises_is_not_run_again(service, ask, ledger, error, first, later):
    async def fail(service):
        ledger.add("tried")
        raise error

    await apply(service, APPROVE)
    for expected in (first, later):
        with pytest.raises(expected):
            await ask(do=fail)
    assert ledger.effects == ["tried"]


@pytest.mark.parametrize("other", [{"metadata": {"env": "prod"}}, {"requested_by": "ada"}])
async def test_a_yes_does_not_carry_over_to_other_details(service, ask, ledger, other):
    first = {"metadata": {"env": "staging", "team": "web"}}
    with pytest.raises(Pending):
        await ask(timeout=0, **first)
    await decide(service, "approve")
    with pytest.raises(ApiError, match="another requester or other metadata"):
        await ask(**first | other)
    assert ledger.effects == []
    assert await ask(metadata={"team": "web", "env": "staging"}) == {"deployed": "web"}


async def test_a_request_without_a_key_is_withdrawn_when_its_asker_leaves(service, ask):
    with pytest.raises(Pending, match="withdrawn"):
        await ask(key=None, timeout=0)
    asking = asyncio.create_task(ask(key=None))
    await pending(service)
    await asyncio.sleep(0.2)
    asking.cancel()
    await asyncio.wait([asking])
    calls = (await service.admin.get("/v1/approvals"))["items"]
    assert [each["status"] for each in calls] == ["cancelled"] * 2


async def test_an_action_that_cannot_take_the_arguments_asks_nobody(service, ask):
    with pytest.raises(SaysoError, match="cannot take these arguments"):
        await ask(do=lambda name: None)
    assert (await service.admin.get("/v1/approvals"))["items"] == []


async def test_a_result_that_can_be_read_once_is_left_for_the_caller(service, ask):
    await apply(service, APPROVE)
    result = await ask(do=lambda service: {"body": io.BytesIO(b"text"), "rows": iter([1]), "n": 1})
    assert (result["body"].read(), list(result["rows"])) == (b"text", [1])
    assert (await ask())["n"] == 1


async def test_the_blocking_form_acts_in_the_callers_thread_and_passes_an_exit_on(service):
    await apply(service, APPROVE)

    def interrupt():
        raise KeyboardInterrupt

    def script():
        ask, db = Client(service.url, service.worker.key).sync.ask, sqlite3.connect(":memory:")

        def query(*_):
            return {"n": db.execute("SELECT 1").fetchone()[0]}

        assert ask("query", {}, do=query, facts=query) == {"n": 1}
        db.close()
        for do, first, later in [
            (lambda: sys.exit(3), SystemExit, Failed),
            (interrupt, KeyboardInterrupt, InDoubt),
        ]:
            for expected in (first, later):
                with pytest.raises(expected):
                    ask("leave", {}, do=do, key=first.__name__)

    await asyncio.to_thread(script)


def _ask_and_die(url, key, ledger_path, moment):
    async def post(self, action, type, body, original=Lease.post):
        if moment == f"before {action}":
            crashing.die()
        return await original(self, action, type, body)

    def deploy(service):
        Ledger(ledger_path).add(f"deploy {service}")
        if moment == "inside":
            crashing.die()
        return {"deployed": service}

    Lease.post = post
    Client(url, key).sync.ask("deploy", {"service": "web"}, do=deploy, key="k")


@pytest.mark.parametrize("moment", ["waiting", "before steps", "inside", "before complete"])
async def test_after_a_kill_the_action_has_run_at_most_once(service, ask, ledger, moment):
    process = processes.Process(
        target=_ask_and_die, args=(service.url, service.worker.key, ledger.path, moment)
    )
    process.start()
    run_id = (await pending(service))["run_id"]
    if moment == "waiting":
        process.kill()
    await decide(service, "approve")
    await asyncio.to_thread(process.join)
    assert process.exitcode == -signal.SIGKILL
    await service.lose_worker(run_id)
    if moment == "inside":
        with pytest.raises(InDoubt):
            await ask()
        await service.cli("runs", "resolve", run_id, "--done", '{"deployed": "web"}')
    assert (await ask(), ledger.effects) == ({"deployed": "web"}, ["deploy web"])


def start(service, *arguments, program=SAYSO, key=None, **options):
    env = environment(url=service.url, key=key or service.worker.key)
    return subprocess.Popen(
        [*program, *map(str, arguments)], env=env, stderr=subprocess.PIPE, text=True, **options
    )


async def test_the_command_runs_once_as_it_was_shown_and_gives_its_status(service, ledger):
    await apply(service, {**APPROVE, "action": "review", "editable": ["*"]})
    script = "import sys; open(sys.argv[1], 'a').write(sys.argv[2] + '\\n'); sys.exit(3)"
    command = [sys.executable, "-c", script, str(ledger.path), "$(id); *"]
    line = ["ask", "deploy", "--key", "k", "--", *command]
    assert (
        await asyncio.to_thread(start(service, *line[:2], "--timeout", "0", *line[2:]).wait) == 75
    )
    both = [start(service, *line) for _ in range(2)]
    call = await pending(service)
    assert (call["arguments"], call["editable"]) == ({"command": command}, [])
    for each in both:
        assert f"{service.url}/approvals/{call['id']}" in await asyncio.to_thread(
            each.stderr.readline
        )
    await decide(service, "approve")
    assert [await asyncio.to_thread(each.wait) for each in both] == [3, 3]
    assert await asyncio.to_thread(start(service, *line).wait) == 3
    assert ledger.effects == ["$(id); *"]


async def test_a_command_that_finishes_after_a_signal_gives_its_own_status(service, tmp_path):
    await apply(service, APPROVE)
    script = "touch began; sleep 1; exit 4"
    asking = start(service, "ask", "x", "--", "sh", "-c", script, cwd=tmp_path)
    await eventually((tmp_path / "began").exists)
    asking.terminate()
    assert await asyncio.to_thread(asking.wait) == 4


async def test_a_second_signal_stops_the_command(service, tmp_path):
    await apply(service, APPROVE)
    on_signal = "trap 'touch stopped; sleep 1; exit' TERM"
    script = f"{on_signal}; touch began; for n in $(seq 300); do sleep 0.1; done"
    asking = start(service, "ask", "x", "--", "sh", "-c", script, cwd=tmp_path)
    await eventually((tmp_path / "began").exists)
    await eventually(lambda: asking.terminate() or (tmp_path / "stopped").exists())
    await asyncio.to_thread(asking.wait)
    assert asking.returncode == 130
    assert "Interrupted while the command was running" in asking.stderr.read()
    (run,) = (await service.admin.get("/v1/runs"))["items"]
    assert (await service.lose_worker(run["id"]))["stuck"]["reason"] == "outcome_unknown"


async def test_a_command_whose_result_is_refused_gives_its_own_status(service, tmp_path):
    await apply(service, APPROVE)
    key = (await service.admin.post("/v1/keys", {"name": "brief", "role": "worker"}))["key"]
    script = "touch began; until [ -e over ]; do sleep 0.1; done; exit 4"
    asking = start(service, "ask", "x", "--", "sh", "-c", script, key=key, cwd=tmp_path)
    await eventually((tmp_path / "began").exists)
    await service.cli("keys", "revoke", "brief")
    (tmp_path / "over").touch()
    assert await asyncio.to_thread(asking.wait) == 4
    assert "It has run, but that was not recorded" in asking.stderr.read()


async def test_the_commands_other_statuses(service):
    await apply(service, {**APPROVE, "action": "reject"})
    for status, tool, command in [
        (77, "x", "true"),
        (127, "x", "no-such-program"),
        (69, "", "true"),
    ]:
        assert await asyncio.to_thread(start(service, "ask", tool, "--", command).wait) == status


async def test_the_how_tos_script(service, tmp_path):
    await apply(service, APPROVE)
    (tmp_path / "script.py").write_text(block("docs/how-to/ask.md", "python"))
    env = environment(url=service.url, key=service.worker.key)
    assert await shell("python script.py", tmp_path, **env) == "Deployed web.\n"


@pytest.mark.sdk
async def test_ask_and_a_worker_need_nothing_that_windows_lacks(service, model, ledger, tmp_path):
    program = [sys.executable, "-c", WITHOUT_UNIX]
    await apply(service, APPROVE)
    assert (
        await asyncio.to_thread(start(service, "ask", "x", "--", "true", program=program).wait) == 0
    )

    model.scripts["scripted"] = ["Hello."]
    app = f"""from agents import Agent, OpenAIResponsesModel
from openai import AsyncOpenAI
from sayso import Sayso
sayso = Sayso()
client = AsyncOpenAI(base_url={model.url!r}, api_key="x")
sayso.register(Agent("support", model=OpenAIResponsesModel("scripted", client)))"""
    (tmp_path / "app.py").write_text(app)
    worker = start(service, "worker", "app:sayso", program=program, cwd=tmp_path)
    try:
        run = await service.worker.post("/v1/runs/enqueue", {"agent": "support", "input": "Hi"})
        await service.reaches(run["id"], "completed")
    finally:
        worker.terminate()
    assert await asyncio.to_thread(worker.wait) == 0


async def test_asking_loads_neither_the_sdk_nor_the_server(service):
    await apply(service, APPROVE)
    program = [sys.executable, "-X", "importtime", "-m", "sayso"]
    _, said = await asyncio.to_thread(
        start(service, "ask", "x", "--", "true", program=program).communicate
    )
    loaded = set(re.findall(r"\| +(\w+)", said))
    assert "httpx2" in loaded and not loaded & {"agents", "openai", "litestar", "asyncpg", "re2"}


async def test_an_edited_call_that_is_asked_again_meets_the_rule_as_it_is_now(service, ask, ledger):
    rule = {"name": "deploys", "when": "true", "action": "review", "editable": ["service"]}
    await apply(service, rule)
    with pytest.raises(Pending):
        await ask(timeout=0)
    await decide(service, "edit", arguments={"service": "billing"})
    await service.cli("keys", "revoke", "reviewer-1")
    await apply(service, {**rule, "quorum": 2, "groups": ["security"]})
    with pytest.raises(Pending):
        await ask(timeout=0.2)
    again = await pending(service)
    assert (ledger.effects, again["quorum"], again["groups"]) == ([], 2, ["security"])


async def test_staff_cannot_edit_a_call_into_one_that_only_the_user_may_confirm(service, ask):
    await apply(
        service,
        {"name": "own", "when": 'args.service == "mine"', "action": "confirm"},
        {"name": "rest", "when": "true", "action": "review", "editable": ["service"]},
    )
    with pytest.raises(Pending):
        await ask(timeout=0, requested_by="ada")
    call = await pending(service)
    edit = {"digest": call["digest"], "arguments": {"service": "mine"}}
    problem = await service.reviewer.post(f"/v1/approvals/{call['id']}/edit", edit, expect=403)
    assert "only ada could confirm" in problem["detail"]


async def test_a_refusal_gives_the_rules_reason(service, ask):
    await apply(service, {**APPROVE, "action": "reject", "message": "Not on Fridays."})
    with pytest.raises(Refused, match="Not on Fridays"):
        await ask()


async def test_erasing_does_not_free_the_subject_of_a_call_in_doubt(service, ask, ledger):
    def lose(service):
        raise TimeoutError

    await apply(service, APPROVE)
    order = {"facts": lambda _: {"subject": "order 1"}}
    with pytest.raises(InDoubt) as doubt:
        await ask(do=lose, requested_by="ada", **order)
    run_id = doubt.value.run.id
    await service.cli("runs", "cancel", run_id)
    assert run_id in await service.cli("erase", "--requested-by", "ada", "--yes")
    assert "Resolve it" in await service.cli("runs", "erase", run_id, "--yes", exit=1)
    assert len(await service.sql("SELECT FROM subjects")) == 1
    await service.cli("runs", "resolve", run_id, "--skip")
    assert "Erased 1 run" in await service.cli("erase", "--requested-by", "ada", "--yes")
    assert await ask(key="second", **order) == {"deployed": "web"}


@pytest.mark.parametrize("broken", [b"#!/bin/sh\r\n", b"\xef\xbb\xbf#!/bin/sh\n"])
async def test_a_yes_outlasts_a_script_that_could_not_be_started(service, tmp_path, broken):
    script, done = tmp_path / "deploy.sh", tmp_path / "done"
    script.write_bytes(broken + f"touch {done}\n".encode())
    script.chmod(0o755)
    first = start(service, "ask", "deploy", "--key", "k", "--", script)
    await decide(service, "approve")
    _, said = await asyncio.to_thread(first.communicate)
    assert first.returncode == 126 and "CRLF or a BOM" in said
    script.write_text(f"#!/bin/sh\ntouch {done}\n")
    second = start(service, "ask", "deploy", "--key", "k", "--timeout", "20", "--", script)
    await asyncio.to_thread(second.communicate)
    assert (second.returncode, done.exists()) == (0, True)


async def test_stray_space_in_metadata_does_not_slip_past_a_rule(service):
    prod = {"name": "prod", "when": 'metadata.env == "prod"', "action": "reject"}
    await apply(service, prod, APPROVE)
    process = start(service, "ask", "deploy", "--metadata", "env = prod\r", "--", "true")
    await asyncio.to_thread(process.communicate)
    assert process.returncode == 77


async def test_a_timeout_must_be_a_number(service):
    assert "not a number" in await service.cli("ask", "x", "--timeout", "nan", "true", exit=2)
