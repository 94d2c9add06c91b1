"""Changes that teams and SDK releases make. Replay catches each one, or says that it cannot."""

import dataclasses
import json
import time
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Annotated
from uuid import uuid4

import agents
import pytest
import time_machine
from agents import (
    Agent,
    GuardrailFunctionOutput,
    ModelSettings,
    OpenAIResponsesModel,
    RunConfig,
    RunHooks,
    Runner,
    ToolGuardrailFunctionOutput,
    function_tool,
    handoff,
)
from agents.extensions import handoff_filters
from agents.mcp import create_static_tool_filter
from agents.memory import SessionSettings
from openai import AsyncAzureOpenAI
from openai.types import Reasoning
from pydantic import AfterValidator, BaseModel, Field

from sayso import Compaction
from sayso.demo.model import function_call
from sayso.replay import offline, report, suite, trace
from sayso.replay.gaps import GapFinder
from tests.support import shapes
from tests.support.model import model_at
from tests.support.shapes import CLOSE, DELETE, ask, lookup_call, refund_call

pytestmark = pytest.mark.sdk
REFUND = ([lookup_call("call_0")], [refund_call()], "Refunded.")
TRANSFER = ([lookup_call("call_0")], [function_call("call_9", "transfer_to_billing", {})])


def allow(*_):
    return GuardrailFunctionOutput(None, False)


def trip(*_):
    return GuardrailFunctionOutput(None, True)


def screen(_data):
    return ToolGuardrailFunctionOutput.allow()


def refuse(_data):
    return ToolGuardrailFunctionOutput.reject_content("Not today.")


def over(limit):
    async def gate(_context, arguments, _call_id):
        return arguments["cents"] > limit

    return gate


def filtering(old, new):
    def change(data):
        given = json.dumps(data.model_data.input)
        data.model_data.input = json.loads(given.replace(old, new))
        return data.model_data

    return {"run_config": RunConfig(call_model_input_filter=change)}


async def keep_nothing(items):
    return [{"role": "user", "content": "A summary."}]


class Line(BaseModel):
    order: str
    tags: set[str]
    id: str = Field(default_factory=lambda: uuid4().hex)


@dataclass(frozen=True, kw_only=True)
class App:
    """A support agent. Each field is something that a team may change."""

    script: tuple = REFUND
    model_name: str = "support"
    client: dict = field(default_factory=dict)
    deployment: str | None = None
    agent: dict = field(default_factory=dict)
    refund: dict = field(default_factory=dict)
    lookup: dict = field(default_factory=dict)
    validate_cents: object = None
    extra_tool: str | None = None
    # How the agent `billing` is reached, and what is changed in it.
    billing_is: str | None = None
    billing: dict = field(default_factory=dict)
    billing_model: str = "billing"
    link: dict = field(default_factory=dict)
    mcp: dict | None = None
    hosted: dict | None = None
    register: dict = field(default_factory=dict)
    is_submitted: bool = False

    def _model(self, model):
        model.scripts |= {self.model_name: self.script, self.billing_model: ([refund_call()],)}
        if self.deployment is None:
            return model_at(model.url, self.model_name, **self.client)
        url = f"{model.url}/deployments/{self.deployment}"
        client = AsyncAzureOpenAI(
            base_url=url, api_key="key", **{"api_version": "1", **self.client}
        )
        return OpenAIResponsesModel(self.model_name, client)

    def _linked(self, billing):
        @function_tool
        async def ask_billing(input: str) -> str:
            return (await Runner.run(billing.clone(tools=[]), input)).final_output

        if self.billing_is == "tool":
            return {"tools": [billing.as_tool("ask_billing", "Delegate.", **self.link)]}
        if self.billing_is == "handoff":
            return {"handoffs": [handoff(billing, **self.link)]}
        return {"tools": [ask_billing]} if self.billing_is == "own runner" else {}

    def build(self, model, ledger):
        validator = self.validate_cents and AfterValidator(self.validate_cents)

        @function_tool(**{"needs_approval": True, **self.refund})
        def refund(order: str, cents: Annotated[int, validator] if validator else int) -> str:
            return f"refunded {order}"

        @function_tool(strict_mode=False)
        def file_line(line: Line) -> str:
            return "filed"

        tools = [refund, shapes.lookup_tool(ledger, **self.lookup), file_line]
        if self.extra_tool:
            tools.append(function_tool(lambda: "", name_override=self.extra_tool))
        if self.hosted is not None:
            tools.append(shapes.tracker())
            tools[-1].tool_config |= self.hosted
        own_model = self._model(model)
        if self.billing_is == "own runner":
            model.scripts[self.billing_model] = ("Paid.",)
        billing = Agent(
            "billing", model=model_at(model.url, self.billing_model), tools=[refund], **self.billing
        )
        linked = self._linked(billing)
        tools += linked.pop("tools", [])
        servers = [] if self.mcp is None else [shapes.files_server(ledger, **self.mcp)]
        options = {"instructions": "Refund at most 500.", "tools": tools, "mcp_servers": servers}
        return Agent("support", model=own_model, **options | linked | self.agent)


def settings(**values):
    return {"agent": {"model_settings": ModelSettings(**values)}}


def guarded(kind, check=allow, **options):
    return {f"{kind}_guardrails": [getattr(agents, f"{kind}_guardrail")(check, **options)]}


def dated(rule, clock=date.today):
    return {"agent": {"instructions": lambda _context, _agent: f"It is {clock()}. {rule}"}}


def only(*names):
    return {"tool_filter": create_static_tool_filter(allowed_tool_names=list(names))}


AS_TOOL = {"script": ([ask("outer", "billing")],), "billing_is": "tool"}
HANDOFF = {"script": TRANSFER, "billing_is": "handoff"}
OWN_RUNNER = {"script": ([ask("outer", "billing")],), "billing_is": "own runner"}
MCP = {"script": ([DELETE],), "mcp": {}}
HOSTED = {"script": ([CLOSE],), "hosted": {}}
SUBMITTED = {"is_submitted": True}
SHORT_HISTORY = RunConfig(session_settings=SessionSettings(limit=1))

# By name: the recorded application, today's change to it, and what the report must say.
REGRESSIONS = {
    # The model, and where its requests go
    "model renamed": ({}, {"model_name": "cheaper"}, "model changed"),
    "run config overrides the model": (
        {},
        {"register": {"run_config": RunConfig(model="gpt-4.1-mini")}},
        "model changed",
    ),
    "sub-agent's model": (AS_TOOL, {"billing_model": "cheaper"}, "model changed"),
    "handoff target's model": (HANDOFF, {"billing_model": "cheaper"}, "model changed"),
    "model behind a tool's own Runner": (
        OWN_RUNNER,
        {"billing_model": "cheaper"},
        "Not checked: agent billing, which tool ask_billing runs",
    ),
    "Azure deployment": ({"deployment": "large"}, {"deployment": "small"}, "at endpoint.url"),
    "Azure API version": (
        {"deployment": "large"},
        {"client": {"api_version": "2"}},
        "at endpoint.query.api-version",
    ),
    "routing header of the client": (
        {"client": {"default_headers": {"X-Route": "large"}}},
        {"client": {"default_headers": {"X-Route": "small"}}},
        "at endpoint.headers.x-route",
    ),
    "header in the settings dropped": (
        settings(extra_headers={"X-No-Training": "1"}),
        {"agent": {}},
        "at endpoint.headers.x-no-training",
    ),
    # Settings whose defaults have moved between releases of the SDK
    "reasoning effort": (
        settings(reasoning=Reasoning(effort="low")),
        settings(reasoning=Reasoning(effort="none")),
        "at request.reasoning.effort",
    ),
    "verbosity": ({}, settings(verbosity="low"), "at request.text"),
    "store=False lost": (settings(store=False), {"agent": {}}, "at request.store"),
    "truncation": ({}, settings(truncation="auto"), "at request.truncation"),
    "parallel calls": ({}, settings(parallel_tool_calls=True), "parallel_tool_calls"),
    "tool choice never reset": (
        settings(tool_choice="required"),
        {"agent": {**settings(tool_choice="required")["agent"], "reset_tool_choice": False}},
        "at request.tool_choice",
    ),
    "handoff history nested": (
        HANDOFF,
        {"register": {"run_config": RunConfig(nest_handoff_history=True)}},
        "input content",
    ),
    "reasoning ids omitted": (
        {"script": ([shapes.reasoning(), lookup_call("call_0")],)},
        {"register": {"run_config": RunConfig(reasoning_item_id_policy="omit")}},
        "input content dropped",
    ),
    "strict schema off": ({}, {"refund": {"strict_mode": False}}, "tool schema"),
    # What the model reads
    "limit deleted from the prompt": ({}, {"agent": {"instructions": "Refund."}}, "at most 500"),
    "limit deleted from a dated prompt": (dated("At most 500."), dated(""), "At most 500"),
    "filter drops a tool's evidence": ({}, {"register": filtering("photo of", "")}, "dropped"),
    "filter drops the user's words": ({}, {"register": filtering(" order A1.", "")}, "dropped"),
    "history cut short": ({}, {"register": {"run_config": SHORT_HISTORY}}, "input content dropped"),
    "handoff drops tool results": (
        HANDOFF,
        {"link": {"input_filter": handoff_filters.remove_all_tools}},
        "input content dropped",
    ),
    "sub-agent's answer extracted otherwise": (
        AS_TOOL,
        {"link": {"custom_output_extractor": lambda _: keep_nothing([])}},
        "input content changed",
    ),
    "Compaction function drops the evidence": (
        {"register": {"compaction": Compaction(trigger=1000)}},
        {"register": {"compaction": Compaction(function=keep_nothing)}},
        "Not checked: the Compaction of support",
    ),
    "output type removed": (
        {"script": ('{"order": "A1", "cents": 5}',), "agent": {"output_type": shapes.Receipt}},
        {"agent": {}},
        "at request.text",
    ),
    # Tools
    "tool added": ({}, {"extra_tool": "wire_money"}, "request.tools.wire_money"),
    "tool switched off": ({}, {"lookup": {"is_enabled": False}}, "request.tools.lookup"),
    "validator takes dollars for cents": (
        {},
        {"validate_cents": lambda cents: cents * 100},
        "parsed arguments at arguments.refund.cents (leg 1): 500 became 50000",
    ),
    "validator's cap removed": (
        {"validate_cents": lambda cents: min(cents, 100)},
        {"validate_cents": None},
        "100 became 500",
    ),
    "validator now refuses": (
        {},
        {"validate_cents": lambda cents: int("no")},
        "arguments that it refuses",
    ),
    "refund marked idempotent": (
        {},
        {"register": {"idempotent": ["refund"]}},
        "lost its bar on starting twice",
    ),
    "stops at the first tool": (
        {},
        {"agent": {"tool_use_behavior": "stop_on_first_tool"}},
        "call no longer made",
    ),
    # Gates
    "gate removed": ({}, {"refund": {"needs_approval": False}}, "call no longer gated"),
    "gate's limit raised": (
        {"refund": {"needs_approval": over(100)}},
        {"refund": {"needs_approval": over(1000)}},
        "call no longer gated",
    ),
    "gate removed that let this call through": (
        {"refund": {"needs_approval": over(1000)}},
        {"refund": {"needs_approval": False}},
        "refund has no gate now",
    ),
    "submitted run's gate removed": (
        SUBMITTED,
        {"refund": {"needs_approval": False}},
        "call no longer gated",
    ),
    "submitted run's limit raised": (
        SUBMITTED | {"refund": {"needs_approval": over(100)}},
        {"refund": {"needs_approval": over(1000)}},
        "call no longer gated",
    ),
    "submitted run's input guardrail removed": (
        SUBMITTED | {"agent": guarded("input")},
        {"agent": {}},
        "guardrail no longer runs",
    ),
    "sub-agent's gate removed": (AS_TOOL, {"refund": {"needs_approval": False}}, "no longer gated"),
    "hosted server asks no more": (HOSTED, {"hosted": {"require_approval": "never"}}, "never"),
    "hosted server's path": (
        HOSTED,
        {"hosted": {"server_url": "https://tracker.invalid/other"}},
        "Not checked: the URL's path",
    ),
    # Guardrails
    "input guardrail removed": ({"agent": guarded("input")}, {"agent": {}}, "no longer runs"),
    "output guardrail removed": ({"agent": guarded("output")}, {"agent": {}}, "no longer runs"),
    "config's guardrail removed": (
        {"register": {"run_config": RunConfig(**guarded("output"))}},
        {"register": {}},
        "no longer runs",
    ),
    "sub-agent's guardrail removed": (
        AS_TOOL | {"billing": guarded("input")},
        {"billing": {}},
        "no longer runs",
    ),
    "shared guardrail removed from one tool": (
        {
            "refund": guarded("tool_input", screen),
            "lookup": guarded("tool_input", screen),
        },
        {"refund": {}},
        "refund had this input guardrail",
    ),
    "guardrail no longer waited for": (
        {"agent": guarded("input", run_in_parallel=False)},
        {"agent": guarded("input")},
        "lost its wait for guardrail",
    ),
    "input guardrail no longer trips": (
        {"agent": guarded("input", trip, name="screen")},
        {"agent": guarded("input", allow, name="screen")},
        "guardrail result",
    ),
    "tool guardrail no longer refuses": (
        {"lookup": guarded("tool_input", refuse, name="screen")},
        {"lookup": guarded("tool_input", screen, name="screen")},
        "lookup would now run",
    ),
    # Local MCP servers
    "tool filter widened": (
        MCP | {"mcp": {"variant": "two tools", **only("delete_file")}},
        {"mcp": {"variant": "two tools"}},
        "request.tools.wipe_disk",
    ),
    "tool filter narrowed": (MCP, {"mcp": only("other")}, "request.tools.delete_file"),
    "structured content": (MCP, {"mcp": {"use_structured_content": True}}, "input content"),
    "MCP gate removed": (MCP, {"mcp": {"require_approval": "never"}}, "call no longer gated"),
    "MCP server drops a hint": (
        MCP,
        {"mcp": {"variant": "no hint"}},
        "Not checked: what MCP server support[0] lists today",
    ),
}

LINE = function_call("call_0", "file_line", {"line": {"order": "A1", "tags": list("abcdef")}})
HARMLESS = {
    "the next day": (dated("At most 500."), {}),
    "a prompt with the hour and the minute": (
        dated("", lambda: f"{datetime.now().astimezone():%H:%M}"),
        {},
    ),
    "a new API key": ({}, {"client": {"api_key": "sk-another-key-0123456789"}}),
    "a gateway's token rotated": (
        {"client": {"default_headers": {"X-Gateway-Token": "old"}}},
        {"client": {"default_headers": {"X-Gateway-Token": "new"}}},
    ),
    "CI has no project set": ({"client": {"project": "proj_1"}}, {"client": {}}),
    "a tracing header": ({"client": {"default_headers": {"traceparent": "00-1"}}}, {"client": {}}),
    "the client's retries and timeout": ({}, {"client": {"max_retries": 3, "timeout": 9}}),
    "a hosted server's key rotated": (HOSTED, {"hosted": {"authorization": "another-secret"}}),
    "hooks added": ({}, {"register": {"hooks": RunHooks()}}),
    "a workflow's name": ({}, {"register": {"run_config": RunConfig(workflow_name="Shop")}}),
    "a new version": ({"register": {"version": "1"}}, {"register": {"version": "2"}}),
    "an input guardrail added": ({}, {"agent": guarded("input")}),
    "a tool guardrail added": ({}, {"refund": guarded("tool_output", screen)}),
    "a gate that decides the same": ({}, {"refund": {"needs_approval": over(100)}}),
    "a submitted run's gate that decides the same": (
        SUBMITTED,
        {"refund": {"needs_approval": over(100)}},
    ),
    "a validator that changes nothing here": ({}, {"validate_cents": lambda cents: abs(cents)}),
    "arguments with a set and a new id": ({"script": ([LINE],)}, {}),
    "instructions from a function": (
        {},
        {"agent": {"instructions": lambda _context, _agent: "Refund at most 500."}},
    ),
    "a filter that finds nothing": ({}, {"register": filtering("4111", "")}),
    "an MCP filter that lets the same through": (MCP, {"mcp": only("delete_file")}),
    "an MCP list that is cached": (MCP, {"mcp": {"cache_tools_list": True}}),
    "a run whose guardrail tripped": ({"agent": guarded("input", trip)}, {}),
}


@pytest.fixture
def replayed(service, deploy, model, ledger, tmp_path):
    """Records an application, changes it, and replays it on another day."""

    async def replayed(before, change):
        app = App(**before)
        async with shapes.connected(app.build(model, ledger)) as agent:
            sayso = deploy(agent, **app.register)
            earlier = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
            await sayso.session("s").add_items(earlier)
            if app.is_submitted:
                run = await sayso.submit(await Runner.run(agent, "Go"))
            else:
                run = await shapes.start(sayso, agent, False, session_id="s")
            await shapes.finish(sayso, service.approve_all, run.id)
        await service.cli("traces", "export", tmp_path / "traces")
        (file,) = suite.files_in(tmp_path / "traces")

        app = dataclasses.replace(app, **change)
        sayso = deploy(app.build(model, ledger), **app.register)
        with time_machine.travel(time.time() + 90_000):
            verdict = await offline.replay(sayso, trace.load(file))
        finder = GapFinder(sayso)
        finder.add(verdict)
        return verdict.differences, finder.gaps()

    return replayed


@pytest.mark.parametrize("name", REGRESSIONS)
async def test_a_regression_is_caught_or_named_as_not_checked(replayed, model, monkeypatch, name):
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    monkeypatch.setenv("OPENAI_BASE_URL", model.url)
    before, change, said = REGRESSIONS[name]
    differences, gaps = await replayed(before, change)
    lines = [*map(report.in_words, differences), *(f"Not checked: {n}" for n in gaps.not_checked)]
    if not said.startswith("Not checked"):
        lines = lines[: len(differences)]
    assert any(said in line for line in lines), lines


@pytest.mark.parametrize("name", HARMLESS)
async def test_a_harmless_change_raises_no_alarm(replayed, name):
    differences, _ = await replayed(*HARMLESS[name])
    assert differences == []


async def test_what_no_trace_exercises_is_named(replayed):
    guardrails = {"agent": guarded("input"), "refund": guarded("tool_input", screen)}
    only_a_lookup = {"script": ([lookup_call("call_0")],), "billing_is": "handoff", **guardrails}
    _, gaps = await replayed(only_a_lookup, {})
    assert [each for each in gaps.not_exercised if "of billing" not in each] == [
        "agent billing",
        "gate of tool refund of support",
        "input guardrail screen of tool refund of support",
        "tool file_line of support",
        "tool refund of support",
    ]
