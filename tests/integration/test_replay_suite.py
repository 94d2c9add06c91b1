"""A folder of traces as a team keeps it: what goes in, what it says, and what it leaves open."""

import asyncio
import json
from datetime import datetime
from xml.etree import ElementTree
from zoneinfo import ZoneInfo

import pytest
import time_machine
from agents import Agent, GuardrailFunctionOutput, RunConfig, function_tool, input_guardrail

from sayso.demo.model import function_call
from sayso.replay import offline, pytest_cases, suite, trace
from tests.support import shapes
from tests.support.model import model_at
from tests.support.server import ROOT
from tests.support.shapes import DELETE, lookup_call

pytestmark = pytest.mark.sdk
KOLKATA = ZoneInfo("Asia/Kolkata")


def names_in(folder):
    return sorted(file.stem.rpartition("-run_")[0] for file in suite.files_in(folder))


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("seconds", [0, 0.05])
async def test_a_default_export_has_the_runs_in_which_a_safeguard_worked(
    service, deploy, support, sayso_command, model, tmp_path, streamed, seconds
):
    @input_guardrail
    async def polite(_context, _agent, input):
        await asyncio.sleep(seconds)
        return GuardrailFunctionOutput(None, "idiot" in str(input))

    agent = support(input_guardrails=[polite])
    sayso = deploy(agent)
    await shapes.start(sayso, agent, streamed, input="You idiot")
    for verdict in ("reject", "approve", "approve"):
        run = await sayso.run(agent, "Go")
        await service.reviewer.post(f"/v1/approvals/{run.approvals[0].id}/{verdict}")
        await sayso.resume(run.id)
    model.failures = [400]
    await sayso.run(agent, "Go")

    await service.cli("traces", "export", tmp_path, "--limit", 2)
    assert names_in(tmp_path) == ["support-guardrail-tripped", "support-refund-rejected"]
    assert "2 same" in await sayso_command(agent, "replay", tmp_path)
    assert "2 different" in await sayso_command(support(), "replay", tmp_path, exit=1)


async def test_the_gaps_are_in_the_summary_in_junit_and_in_pytest(
    record, sayso_command, deploy, support, tmp_path, monkeypatch
):
    agent = support([lookup_call("call_0")])
    await record(agent)
    folder, junit = tmp_path / "traces", tmp_path / "junit.xml"
    said = await sayso_command(agent, "replay", folder, "--junit", junit)
    gaps = (
        "Not checked:\n    the body of tool lookup\n"
        "No trace exercises:\n    gate of tool refund of support\n    tool refund of support"
    )
    assert said.startswith(gaps)
    cases = ElementTree.parse(junit).findall("testcase[skipped]")
    assert "Not checked: the body of tool lookup" in [case.get("name") for case in cases]
    test = pytest_cases(folder, deploy(agent))
    with pytest.raises(pytest.skip.Exception, match=gaps):
        await asyncio.to_thread(test, None, monkeypatch)


async def test_a_trace_of_an_earlier_release_names_what_it_lacks():
    from tests.support import replay_app

    recorded = trace.load(ROOT / "tests/traces/same/local_mcp.json")
    for exchange in recorded.exchanges:
        exchange.safeguards = None
    not_checked = " ".join((await offline.replay(replay_app.sayso, recorded)).not_checked)
    assert "an earlier Sayso did not record" in not_checked


async def test_the_application_sees_each_legs_time_in_the_workers_zone(
    service, deploy, support, tmp_path, monkeypatch
):
    agent = support(
        instructions=lambda _context, _agent: f"It is {datetime.now().astimezone():%A %H:%M}."
    )
    sayso = deploy(agent)
    with time_machine.travel(datetime.fromisoformat("2026-03-01T23:50").replace(tzinfo=KOLKATA)):
        run = await sayso.run(agent, "Go")
    await shapes.finish(sayso, service.approve_all, run.id)
    await service.cli("traces", "export", tmp_path)
    recorded = trace.load(*suite.files_in(tmp_path))
    assert recorded.exchanges[0].request["instructions"] == "It is Sunday 23:50."
    assert (await offline.replay(sayso, recorded)).differences == []
    assert abs(datetime.now().astimezone() - run.created_at).total_seconds() < 60


async def test_redaction_options_are_saved_and_a_literal_one_stays_out_of_git(
    record, sayso_command, support, tmp_path
):
    folder = tmp_path / "traces"
    options = ["--redact", "Ann Lee", "--redact", r"ticket-\d+", "--redact-field", " Evidence"]
    await record(support([lookup_call("call_0")]), export=options)
    await record(support([lookup_call("call_0")]), input="Ann Lee, ticket-7")
    changed = support([lookup_call("call_0")], instructions="Ask Ann Lee about ticket-8.")
    assert "2 updated" in await sayso_command(changed, "replay", folder, "--update")
    assert (folder / ".gitignore").read_text() == "redaction.local.yaml\n"
    for file in set(folder.iterdir()) - {folder / "redaction.local.yaml"}:
        leaks = ("Ann Lee", "ticket-7", "ticket-8", "photo of")
        assert [each for each in leaks if each in file.read_text()] == []
    (folder / "redaction.yaml").write_text("redact_fields: [a]")
    assert "redact_fields" in await sayso_command(changed, "replay", folder, exit=2)


async def test_export_with_the_app_keeps_no_trace_that_fails_and_names_redaction(
    service, deploy, sayso_command, support, tmp_path
):
    async def unless_stable(_context, arguments, _call_id):
        return arguments["token"] != "USDC"

    @function_tool(needs_approval=unless_stable)
    def pay(token: str) -> str:
        return "paid"

    agent = support([function_call("call_0", "pay", {"token": "USDC"})], tools=[pay])
    await deploy(agent).run(agent, "Go")
    export = ("traces", "export", tmp_path)
    assert "Redaction has changed a value" in await sayso_command(agent, *export, exit=2)
    other = agent.clone(instructions="New.")
    assert "Today's code does not replay it" in await sayso_command(other, *export, exit=2)
    assert list(tmp_path.glob("*.json")) == []
    await service.cli(*export)
    assert "--keep-field" in await sayso_command(agent, "replay", tmp_path, exit=1)
    await sayso_command(agent, *export, "--overwrite", "--keep-field", "token")
    assert "1 same" in await sayso_command(agent, "replay", tmp_path)


async def test_the_requester_the_session_and_the_metadata_get_stand_ins(
    service, deploy, support, tmp_path
):
    def build(run):
        return support([lookup_call("call_0", "B-20771")], instructions=f"Serve {run.metadata}.")

    metadata = {"order": "B-20771", "customer_id": 48213, "plan": "pro", "user": "annlee"}
    sayso = deploy(build, name="support")
    options = {"session_id": "chat-9f3k2", "requested_by": "a.lee", "metadata": metadata}
    await sayso.run("support", "I am\nannlee (a.lee) in chat-9f3k2, no joannlee", **options)
    await service.cli("traces", "export", tmp_path)
    (file,) = suite.files_in(tmp_path)
    text = file.read_text().replace("joannlee", "")
    assert [each for each in ("20771", "48213", "annlee", "a.lee", "9f3k2") if each in text] == []
    recorded = trace.load(file)
    assert recorded.metadata["plan"] == "pro" and len(str(recorded.metadata["customer_id"])) == 5
    assert json.loads(recorded.calls[0].arguments)["order"] == recorded.metadata["order"]
    assert recorded.session_id in recorded.input and recorded.input.endswith("no joannlee")
    assert (await offline.replay(sayso, recorded)).differences == []


@pytest.mark.parametrize("dropped", ["the parcel was wet", "I paid twice"])
async def test_live_sees_evidence_dropped_from_the_message_or_the_history(
    record, sayso_command, support, tmp_path, dropped
):
    def drop(data):
        data.model_data.input = json.loads(json.dumps(data.model_data.input).replace(dropped, ""))
        return data.model_data

    await record(support("Noted."), session_id="s", input="Hello, the parcel was wet")
    recorded = await record(support("Noted."), session_id="s", input="And I paid twice")
    file = suite.files_by_run(tmp_path / "traces")[recorded.run_id]
    live = ("replay", file, "--live", "--budget", 1, "--price", "1,2")
    config = RunConfig(call_model_input_filter=drop)
    said = await sayso_command(support("Noted."), *live, exit=1, run_config=config)
    assert "input content dropped at request.input" in said and dropped in said


async def test_live_compares_the_fields_that_are_expected(record, live, support):
    def deciding(cents):
        answer = json.dumps({"order": "A1", "cents": cents})
        return support(answer, output_type=shapes.Receipt)

    await record(deciding(500))
    await live(deciding(0), "--expect", "order")
    said = await live(deciding(0), "--expect", "order", "--expect", " cents", exit=1)
    assert "expected field at output.cents: 500 became 0" in said
    assert "No trace has the field 'cent'" in await live(deciding(0), "--expect", "cent", exit=2)


@pytest.mark.parametrize(
    ("variant", "said"),
    [("plain", None), ("no hint", "annotations.destructiveHint"), ("changed", "recursive")],
)
async def test_check_and_live_compare_an_mcp_servers_list_with_the_recorded_one(
    record, sayso_command, model, ledger, tmp_path, variant, said
):
    def agent(variant):
        servers = [shapes.files_server(ledger, variant)]
        return Agent("support", model=model_at(model.url, "files"), mcp_servers=servers)

    model.scripts["files"] = ([DELETE],)
    async with shapes.connected(agent("plain")) as connected:
        await record(connected)
    live = ("replay", tmp_path / "traces", "--live", "--budget", 1, "--price", "1,2")
    for command in (("check",), live):
        report = await sayso_command(agent(variant), *command, exit=1 if said else 0)
        assert ("MCP server changed" in report, (said or "") in report) == (bool(said), True)
    assert ledger.effects == ["delete_file a.txt"]
