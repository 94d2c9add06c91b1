import asyncio
import json
from datetime import UTC, datetime
from decimal import Decimal
from xml.etree import ElementTree

import agents
import httpx2
import pytest
from agents import (
    Agent,
    GuardrailFunctionOutput,
    ModelSettings,
    OpenAIChatCompletionsModel,
    OpenAIProvider,
    RunConfig,
    Runner,
    ToolGuardrailFunctionOutput,
    function_tool,
    handoff,
    input_guardrail,
    output_guardrail,
    tool_output_guardrail,
)
from agents import Model as SdkModel
from agents.testing import ScriptedModel, assistant_message

from sayso.demo.loopback import Loopback
from sayso.demo.model import function_call, message
from sayso.replay import live as live_pass
from sayso.replay import offline, suite, trace
from sayso.replay.budget import Limits, Price
from tests.support import shapes
from tests.support.model import model_at
from tests.support.server import everything_stored, snapshot
from tests.support.shapes import CLOSE, SHAPES, lookup_call, refund_call

pytestmark = pytest.mark.sdk
TURNS = ([lookup_call("call_0")], [refund_call()], "The refund for order A1 is on its way to you.")


@pytest.mark.parametrize("name", SHAPES)
async def test_unchanged_code_replays_the_same_twenty_times(
    record, deploy, model, ledger, tmp_path, name
):
    model.scripts = SHAPES[name].scripts
    async with shapes.connected(shapes.build(name, model.url, ledger)) as agent:
        recorded = [await record(agent, streamed, session_id="s") for streamed in (False, True)]
    before = len(model.requests), ledger.effects
    app = deploy(shapes.build(name, model.url, ledger))
    for each in recorded * 10:
        verdict = await offline.replay(app, each)
        assert (verdict.differences, verdict.whole, verdict.trace.output) == (
            [],
            True,
            SHAPES[name].output,
        )
    assert (len(model.requests), ledger.effects) == before and recorded[1].history
    assert not any("CANARY" in path.read_text() for path in (tmp_path / "traces").iterdir())


async def test_a_run_with_retries_a_rejection_or_a_submitted_start_replays(
    service, deploy, support, model, ledger, tmp_path
):
    agent = support(
        [refund_call(), CLOSE],
        [lookup_call("call_2")],
        tools=[shapes.refund_tool(ledger), shapes.lookup_tool(ledger), shapes.tracker()],
    )
    sayso = deploy(agent)
    for run in (await sayso.submit(await Runner.run(agent, "Go")), await sayso.run(agent, "Go")):
        await service.reviewer.post(
            f"/v1/approvals/{run.approvals[0].id}/reject", {"message": "no"}
        )
        model.failures = [500, None, 500]
        await shapes.finish(sayso, service.approve_all, run.id)
        await service.admin.post(
            f"/v1/runs/{run.id}/resolve", {"action": "done", "output": "closed by hand"}
        )
        assert (await sayso.resume(run.id)).status == "completed"
    await service.cli(
        "traces", "export", tmp_path / "traces", "--agent", "support", "--since", "2020-01-01"
    )
    verdicts = [
        await offline.replay(sayso, trace.load(path))
        for path in suite.files_in(tmp_path / "traces")
    ]
    assert [each.differences for each in verdicts] == [[], []]
    assert [
        each["data"]["purpose"]
        for each in await service.events()
        if each["type"] == "snapshot.read"
    ] == ["export"] * 2


async def test_a_swapped_default_model_is_caught(record, first_difference, model, monkeypatch):
    model.scripts["model-a"] = ["hi"]
    config = {
        "run_config": RunConfig(
            model_provider=OpenAIProvider(openai_client=model_at(model.url, "")._client)
        )
    }
    monkeypatch.setenv("OPENAI_DEFAULT_MODEL", "model-a")
    recorded = await record(Agent("support"), register=config)
    monkeypatch.setenv("OPENAI_DEFAULT_MODEL", "model-b")
    found = await first_difference(Agent("support"), recorded, **config)
    assert (found.kind, found.detail) == ("model changed", '"model-a" became "model-b"')


@tool_output_guardrail
def strip_evidence(data):
    del data.output["evidence"]
    return ToolGuardrailFunctionOutput.allow()


def filter_evidence(data):
    data.model_data.input = json.loads(
        json.dumps(data.model_data.input).replace(", 'evidence': 'photo of the damage'", "")
    )
    return data.model_data


def with_tool(agent, at, **changes):
    for name, value in changes.items():
        setattr(agent.tools[at], name, value)
    return agent


PLANTED = {
    "guardrail": (
        lambda a: with_tool(a, 1, tool_output_guardrails=[strip_evidence]),
        "input content dropped",
        "photo of the damage",
    ),
    "filter": (lambda a: a, "input content dropped", "photo of the damage"),
    "schema": (
        lambda a: with_tool(
            a, 0, params_json_schema={**a.tools[0].params_json_schema, "required": ["order"]}
        ),
        "tool schema",
        "cents",
    ),
    "tool order": (
        lambda a: a.clone(tools=a.tools[::-1]),
        "tool schema",
        'became ["lookup", "refund"]',
    ),
    "ungated": (lambda a: with_tool(a, 0, needs_approval=False), "call no longer gated", "refund"),
    "gated": (lambda a: with_tool(a, 1, needs_approval=True), "call newly gated", "lookup"),
    "instructions": (lambda a: a.clone(instructions="Be brief."), "instructions", "Be brief."),
    "settings": (
        lambda a: a.clone(model_settings=ModelSettings(temperature=0.2)),
        "settings",
        "0.2",
    ),
    "tripwire": (
        lambda a: a.clone(output_guardrails=[shapes.verdict(True)]),
        "guardrail result",
        "now",
    ),
    "stops early": (
        lambda a: a.clone(tool_use_behavior={"stop_at_tool_names": ["refund"]}),
        "fewer model requests",
        "1 of",
    ),
}


@pytest.mark.parametrize("name", PLANTED)
async def test_a_planted_change_is_reported_by_its_meaning(
    record, first_difference, support, ledger, name
):
    change, kind, shown = PLANTED[name]
    recorded = await record(support(*TURNS))
    config = RunConfig(call_model_input_filter=filter_evidence if name == "filter" else None)
    found = await first_difference(change(support(*TURNS)), recorded, run_config=config)
    assert found.kind == kind and shown in found.detail, found
    assert ledger.effects == ["lookup A1", "refund A1"]


async def test_a_changed_handoff_is_caught(record, first_difference, model, ledger):
    model.scripts = SHAPES["handoff"].scripts
    recorded, agent = (
        await record(shapes.build("handoff", model.url, ledger)),
        shapes.build("handoff", model.url, ledger),
    )
    billing = agent.handoffs[0]
    agent.handoffs = [
        handoff(
            billing.clone(name="collections"),
            tool_name_override="transfer_to_billing",
            tool_description_override=handoff(billing).tool_description,
        )
    ]
    assert (await first_difference(agent, recorded)).kind == "handoff"


class Adapter(SdkModel):
    def __init__(self, inner, drops=None):
        self.inner, self.drops = inner, drops

    async def get_response(self, *args, **kwargs):
        return await self.inner.get_response(*args, **kwargs)

    async def stream_response(self, *args, **kwargs):
        async for event in self.inner.stream_response(*args, **kwargs):
            if self.drops is None or self.drops not in getattr(event, "delta", ""):
                yield event


async def test_a_stream_adapter_that_drops_a_chunk_is_caught(record, first_difference, support):
    agent = support(*TURNS)
    recorded = await record(agent.clone(model=Adapter(agent.model)), streamed=True)
    found = await first_difference(agent.clone(model=Adapter(agent.model, "A1")), recorded)
    assert found.path == "response.stream" and "A1" in found.detail


async def test_what_a_tool_raised_goes_through_the_current_handler(
    record, first_difference, support
):
    def failing(**options):
        @function_tool(**options)
        def lookup(order: str) -> str:
            raise PermissionError("no access")

        return support(TURNS[0], tools=[lookup])

    recorded = await record(failing())
    assert await first_difference(failing(), recorded) is None
    handled = failing(
        failure_error_function=lambda ctx, error: f"{isinstance(error, OSError)} {error}"
    )
    assert (await first_difference(handled, recorded)).detail.endswith('became "True no access"')


@pytest.mark.parametrize("streamed", [False, True])
async def test_a_model_off_the_openai_client_is_recorded_as_it_saw_the_request(
    record, first_difference, streamed
):
    recorded = await record(
        Agent("support", model=ScriptedModel([[assistant_message("hi")]])), streamed
    )
    assert await first_difference(Agent("support", model=ScriptedModel([])), recorded) is None
    thinking = Agent(
        "support",
        model=ScriptedModel([]),
        model_settings=ModelSettings(extra_body={"thinking": True}),
    )
    assert "thinking" in (await first_difference(thinking, recorded)).detail
    assert (
        await first_difference(
            Agent("support", instructions="New.", model=ScriptedModel([])), recorded
        )
    ).kind == "instructions"


async def test_a_model_that_has_left_the_openai_client_cannot_connect(
    record, first_difference, support, model
):
    recorded = await record(support("hi"))
    asked = len(model.requests)

    class Own(ScriptedModel):
        async def get_response(self, *args, **kwargs):
            async with httpx2.AsyncClient() as client:
                await client.post(f"{model.url}/responses", json={"model": "scripted", "input": []})

    difference = await first_difference(Agent("support", model=Own([])), recorded)
    assert "tried to reach the network" in difference.detail and len(model.requests) == asked


@pytest.mark.parametrize("streamed", [False, True])
async def test_chat_completions_replay_through_their_own_parser(record, first_difference, streamed):
    def answer(path, headers, body):
        choice = {
            "index": 0,
            "finish_reason": "stop",
            "delta" if streamed else "message": {"role": "assistant", "content": "hi"},
        }
        reply = json.dumps(
            {
                "id": "c",
                "object": "chat.completion",
                "created": 0,
                "model": "chat",
                "choices": [choice],
            }
        )
        return (
            200,
            {"content-type": "application/json"},
            (f"data: {reply}\r\n\r\ndata: [DONE]\r\n\r\n" if streamed else reply).encode(),
        )

    with Loopback(answer) as server:
        agent = Agent(
            "support",
            instructions="Old.",
            model=OpenAIChatCompletionsModel("chat", model_at(server.url, "")._client),
        )
        recorded = await record(agent, streamed)
    assert (
        recorded.exchanges[0].answered_by == "chat"
        and await first_difference(agent, recorded) is None
    )
    assert (
        await first_difference(agent.clone(instructions="New."), recorded)
    ).kind == "instructions"
    if streamed:
        found = await first_difference(
            agent.clone(model_settings=ModelSettings(include_usage=True)), recorded
        )
        assert (found.kind, found.path) == ("settings", "request.stream_options")


async def test_secrets_are_redacted_everywhere_and_the_trace_still_replays(
    record, first_difference, support, tmp_path
):
    agent = support(
        [lookup_call("call_0")],
        "Write to customer-one@example.com, please.",
        instructions="Cc desk@example.com.",
    )
    options = {
        "input": "My key is sk-abcdefghijklmnop1234",
        "context": {"db_password": "hunter2222"},
    }
    recorded = await record(
        agent, True, ["--redact", r"[\w-]+@example\.com", "--redact-field", "evidence"], **options
    )
    (text,) = (path.read_text() for path in suite.files_in(tmp_path / "traces"))
    assert [
        each for each in ("sk-abc", "hunter2", "custome", "ample.com", "photo of") if each in text
    ] == []
    assert await first_difference(agent, recorded) is None


@pytest.mark.parametrize("kind", ["input", "output", "tool_input", "tool_output"])
async def test_a_guardrail_that_passed_and_is_gone_is_a_difference(
    record, first_difference, support, kind
):
    def screen(*_):
        if kind.startswith("tool_"):
            return ToolGuardrailFunctionOutput.allow()
        return GuardrailFunctionOutput(None, False)

    bare = support(*TURNS)
    guardrails = {f"{kind}_guardrails": [getattr(agents, f"{kind}_guardrail")(screen)]}
    guarded = with_tool(bare, 1, **guardrails) if "tool" in kind else bare.clone(**guardrails)
    recorded = await record(guarded)
    assert await first_difference(guarded, recorded) is None
    found = await first_difference(support(*TURNS), recorded)
    assert (found.kind, found.path) == ("guardrail no longer runs", "guardrails.screen")


async def test_storage_grows_with_the_length_of_a_run_not_its_square(
    record, service, support, tmp_path
):
    sizes = []
    for turns in (8, 32):
        orders = [
            {"order": f"{n}" * 300, "cents": 1} if n % 2 else {"order": "A"} for n in range(turns)
        ]
        script = [
            [function_call(f"call_{n}", "refund" if n % 2 else "lookup", each)]
            for n, each in enumerate(orders)
        ]
        recorded = await record(support(*script), max_turns=99, context=None)
        stored = """SELECT (SELECT sum(length(body)) FROM steps WHERE run_id = $1), count(snapshot)
                    FROM legs WHERE run_id = $1"""
        ((journal, snapshots),) = await service.sql(stored, recorded.run_id)
        sizes.append(
            (journal, (suite.files_by_run(tmp_path / "traces")[recorded.run_id]).stat().st_size)
        )
        assert snapshots == 1 and len(recorded.exchanges[-1].request["input"]) == 1 + 2 * turns
    assert all(long < 5 * short for short, long in zip(*sizes, strict=True))


async def test_one_change_is_reported_once_and_can_be_ignored_or_accepted(
    record, sayso_command, support, tmp_path
):
    for order in "ABC":
        await record(support([lookup_call("call_0", order)]))
    changed, replay = support(instructions="Be brief.\x1b"), ("replay", tmp_path / "traces")
    said = await sayso_command(changed, *replay, "--junit", tmp_path / "junit.xml", exit=1)
    assert said.count("instructions at request.instructions") == 1 and "3 different" in said
    assert len(ElementTree.parse(tmp_path / "junit.xml").findall("testcase/failure")) == 3
    await sayso_command(changed, *replay, "--ignore", "request.instr*")
    assert "3 updated" in await sayso_command(changed, *replay, "--update")
    assert "3 same" in await sayso_command(changed, *replay)
    (tmp_path / "traces" / "future.json").write_text('{"format": "sayso-trace/9"}')
    assert "sayso-trace/9" in await sayso_command(changed, *replay, exit=2)
    assert "no traces" in await sayso_command(changed, "replay", tmp_path / "none", exit=2)


async def test_a_lost_gate_is_reported_behind_another_change(
    record, sayso_command, support, ledger, tmp_path
):
    await record(support([refund_call()]))
    refund = shapes.refund_tool(ledger)
    refund.needs_approval = False
    changed = support([refund_call()], instructions="Be brief.", tools=[refund])
    for options in ((), ("--update",), ("--ignore", "approvals")):
        said = await sayso_command(changed, "replay", tmp_path / "traces", *options, exit=1)
        assert "instructions at" in said and "refund would now run without approval" in said
        assert "1 trace: 1 different" in said


async def test_an_export_keeps_accepted_changes_unless_told(
    service, record, sayso_command, support, tmp_path
):
    await record(support("hi"))
    changed, folder = support("hi", instructions="Be brief."), tmp_path / "traces"
    await sayso_command(changed, "replay", folder, "--update")
    assert "Left 1 trace" in await service.cli("traces", "export", folder)
    assert "--overwrite" in await service.cli("traces", "export", folder, "--redact", "A1", exit=2)
    await sayso_command(changed, "replay", folder)
    await service.cli("traces", "export", folder, "--overwrite")
    await sayso_command(changed, "replay", folder, exit=1)


async def test_check_covers_every_agent_that_it_is_given(service, sayso_command, support):
    await service.submit(agent="gone")
    assert "1 of 1" in await sayso_command(
        support(), "check", "--agent", "gone", "--agent", "support", exit=1
    )
    assert "'suport'" in await sayso_command(
        support(), "check", "--agent", "gone", "--agent", "suport", exit=2
    )


async def test_check_refuses_a_mistyped_agent(sayso_command, support):
    assert "0 of 0" in await sayso_command(support(), "check", "--agent", "support")
    assert "'suport'" in await sayso_command(support(), "check", "--agent", "suport", exit=2)


@pytest.mark.parametrize("streamed", [False, True])
async def test_live_sends_no_hosted_approval_and_runs_no_tool(
    record, live, support, model, ledger, streamed
):
    tools = [shapes.refund_tool(ledger), shapes.tracker()]
    for _ in range(2):  # the second has an approval in its history too
        await record(support([refund_call(), CLOSE], tools=tools), streamed, session_id="s")
    effects, model.requests = ledger.effects, []
    tools[1].tool_config["require_approval"] = "never"
    assert "2 same" in await live(support([refund_call("new_id"), CLOSE], tools=tools))
    sent = json.dumps(model.requests)
    assert len(model.requests) == 4 and ledger.effects == effects and "refunded A1" in sent
    assert '"approve"' not in sent and '"never"' not in sent and '"mcp_call"' in sent
    smuggled = ModelSettings(extra_body={"tools": [tools[1].tool_config]})
    assert "was not sent" in await live(support(tools=tools, model_settings=smuggled), exit=2)
    assert len(model.requests) == 4


@pytest.mark.parametrize("streamed", [False, True])
async def test_live_charges_the_usage_that_was_reported(record, deploy, support, streamed):
    recorded = await record(support(*TURNS), streamed)
    limits = Limits(budget=1, prices={"": Price(input=1.25, output=10)})
    verdict = await live_pass.replay(deploy(support(*TURNS)), recorded, limits)
    read, written = verdict.trace.tokens()
    assert read and limits.spent == pytest.approx((read * 1.25 + written * 10) / 1e6)


async def test_live_checks_the_model_evidence_guardrails_and_thresholds(
    record, live, support, model
):
    await record(support(*TURNS))
    assert "photo of the damage" in await live(
        with_tool(support(*TURNS), 1, tool_output_guardrails=[strip_evidence]), exit=1
    )
    assert "guardrail result" in await live(
        support(*TURNS, output_guardrails=[shapes.verdict(True)]), exit=1
    )
    assert "no result left for lookup" in await live(
        support([lookup_call("a")], [lookup_call("b")]), exit=1
    )
    for option, kind in [
        ("--max-token-ratio", "tokens"),
        ("--max-cost", "cost"),
        ("--max-seconds", "latency"),
    ]:
        assert f"{kind} at usage" in await live(support(*TURNS), option, 0, exit=1)
    model.answers_as = "scripted-2027"
    report = await live(support(*TURNS), exit=1)
    assert (
        "scripted-2027 answered, not scripted" in report
        and "Not checked:\n" in report
        and "the model's words" in report
    )
    model.failures, model.error_code = [400], "context_length_exceeded"
    assert "context window" in await live(support(*TURNS), exit=1)
    model.failures, model.error_code = [500], None
    assert "could not be used" in await live(support(*TURNS), exit=2)


async def test_live_stops_before_the_budget_could_be_passed(record, live, support, model):
    await record(support(*TURNS))
    model.requests = []
    refusal = await live(support(*TURNS), exit=2, budget=0.001)
    assert "budget" in refusal and "lower --max-output-tokens" in refusal
    lifted = ModelSettings(extra_body={"max_output_tokens": 100_000})
    assert "was not sent" in await live(support(*TURNS, model_settings=lifted), exit=2)
    assert model.requests == []


async def test_check_lists_the_runs_that_would_not_resume_and_touches_none(
    service, deploy, sayso_command, support, ledger, model
):
    @function_tool(needs_approval=True, name_override="lookup")
    def old_lookup(order: str, region: str) -> str:
        return "unused"

    async def paused(agent, **options):
        return (await deploy(agent, name="support", **options).run(agent, "Go")).id

    local = type("Local", (shapes.Basket,), {})
    expected = {
        await paused(support()): None,
        await paused(support().clone(name="helpdesk")): "renamed agent",
        await paused(support([lookup_call("call_1")], tools=[old_lookup])): "tool changed",
        await paused(support(), version="v1"): "agent version",
        (
            await deploy(support(), context=local).run("support", "Go", context=local())
        ).id: "context type",
        (await service.ready(snapshot=snapshot("duplicate_names", "0.23.1"), sdk_version="0.23.1"))[
            "id"
        ]: "same-named agents",
        (await service.submit(snapshot=json.loads(snapshot()) | {"$schemaVersion": "9.0"}))[
            "id"
        ]: "schema version",
        (await service.submit(agent="gone"))["id"]: "agent not registered",
    }
    before, asked = (
        await service.sql("SELECT to_jsonb(runs) - 'revision' FROM runs ORDER BY id"),
        len(model.requests),
    )
    report = json.loads(await sayso_command(support(), "check", "--json", exit=1))
    assert {each["run_id"]: each["reason"] for each in report["stranded"]} == {
        id: why for id, why in expected.items() if why
    }
    assert "openai-agents 0.23.1" in await sayso_command(support(), "check", exit=1)
    assert (
        await service.sql("SELECT to_jsonb(runs) - 'revision' FROM runs ORDER BY id"),
        len(model.requests),
        ledger.effects,
    ) == (
        before,
        asked,
        [],
    )
    assert [each["type"] for each in await service.events()].count("snapshot.read") == 2 * len(
        expected
    )
    assert "1 of 1" in await sayso_command(support(), "check", "--agent", "gone", exit=1)


async def test_an_agent_in_a_thread_without_the_context_is_refused_not_run(
    record, first_difference, support, model, ledger
):
    helper = Agent(
        "helper",
        model=model.scripted([lookup_call("c")], name="helper"),
        tools=[shapes.lookup_tool(ledger)],
    )

    @input_guardrail(run_in_parallel=False)
    async def screen(*_):
        await asyncio.get_running_loop().run_in_executor(
            None, lambda: asyncio.run(Runner.run(helper, "Go"))
        )
        return GuardrailFunctionOutput(None, False)

    agent = support("hi", input_guardrails=[screen])
    assert "outside the replay" in (await first_difference(agent, await record(agent))).detail
    assert ledger.effects == ["lookup A1"]


async def test_ordinary_header_values_stay_and_echoed_credentials_go(
    service, record, first_difference, support
):
    def agent(**changes):
        tool = shapes.tracker("https://tracker.invalid/CANARY-in-a-long-path-part")
        tool.tool_config |= {"headers": {"X-Environment": "production", "X-Key": None}, **changes}
        error = f"401 at {tool.tool_config['server_url']} for CANARY-authorization"
        called = {
            "type": "mcp_call",
            "id": "m",
            "server_label": "tracker",
            "name": "x",
            "arguments": "{}",
            "error": {"type": "http_error", "code": 401, "message": error},
        }
        return support([called, message("Deployed to production.")], tools=[tool])

    recorded = await record(agent(), session_id="s")
    assert "CANARY" not in repr(recorded) + await everything_stored(service.dsn)
    assert await first_difference(agent(), recorded) is None
    bare = agent()
    del bare.tools[0].tool_config["authorization"]
    assert (await first_difference(bare, recorded)).path == "request.tools.tracker.authorization"
    assert (
        await first_difference(agent(server_url="https://tracker.invalid:8443/x"), recorded)
    ).kind == "tool schema"


async def test_credentials_in_history_and_tool_lists_stay_out_of_a_trace(
    deploy, record, first_difference, support, ledger
):
    def agent():
        return support(
            "Hello again.",
            tools=[shapes.tracker()],
            mcp_servers=[shapes.files_server(ledger, "quotes")],
        )

    called = {
        "type": "mcp_call",
        "id": "m",
        "server_label": "tracker",
        "name": "whoami",
        "arguments": "{}",
    }
    called["output"] = "Signed in with CANARY-authorization"
    session = deploy(agent()).session("s")
    await session.add_items([called])
    async with shapes.connected(agent()) as connected:
        recorded = await record(connected, session_id="s")
    assert (await session.get_items())[0] == called
    assert recorded.history[0]["output"] == "Signed in with [redacted]"
    [[listed]] = recorded.legs[0].mcp_tools.values()
    assert listed["description"] == "Signed in with [redacted]"
    assert "CANARY" not in repr(recorded)
    assert await first_difference(agent(), recorded) is None


async def test_sensitive_fields_of_any_shape_are_redacted_and_typed_results_come_back(
    record, first_difference, support, tmp_path
):
    @function_tool(tool_output_guardrails=[strip_evidence])
    def lookup(order: str) -> dict:
        secrets = {
            "accessToken": 'a"CANARY1',
            "secret": {"k": ["CANARY2"]},
            "blob": json.dumps({"password": "CANARY3"}),
        }
        return {
            **secrets,
            "pin": 987654,
            "token": "USDC",
            "evidence": (Decimal("1.5"), datetime(2026, 1, 2, tzinfo=UTC)),
        }

    agent = support(TURNS[0], tools=[lookup])
    recorded = await record(agent, export=["--redact-field", "pin", "--keep-field", "token"])
    text = suite.files_in(tmp_path / "traces")[0].read_text()
    assert "CANARY" not in text and "987654" not in text and "USDC" in text
    assert await first_difference(agent, recorded) is None


async def test_update_does_not_accept_a_crash_and_a_model_error_is_not_exported(
    record, service, deploy, sayso_command, support, model, tmp_path
):
    await record(support("hi"))
    broken = support("hi", output_guardrails=[output_guardrail(lambda *_: 1 / 0)])
    assert "cannot be updated" in await sayso_command(
        broken, "replay", tmp_path / "traces", "--update", exit=1
    )
    model.failures = [400]
    await deploy(support("hi")).run("support", "Go")
    assert "no response to replay" in await service.cli(
        "traces", "export", tmp_path / "failed", "--status", "failed", exit=2
    )


async def test_a_handler_that_reads_more_than_was_recorded_is_named_as_not_checked(
    record, deploy, support
):
    class Refusal(Exception):
        def __init__(self):
            self.response = {"status": 404}

    @function_tool(failure_error_function=lambda _, error: f"It said {error.response['status']}.")
    def lookup(order: str) -> str:
        raise Refusal

    agent = support([shapes.lookup_call("l")], tools=[lookup])
    verdict = await offline.replay(deploy(agent), await record(agent))
    assert verdict.differences == []
    assert any("error handler of tool lookup" in each for each in verdict.not_checked)
