"""Random agents behave the same on the bare SDK, through a saved string, and on Sayso."""

import itertools
import json
import random
import re

import agents
import pytest
from agents import (
    Agent,
    RunConfig,
    Runner,
    RunState,
    SQLiteSession,
    ToolGuardrailFunctionOutput,
    UserError,
    function_tool,
    handoff,
    tool_input_guardrail,
)
from agents.extensions.handoff_filters import remove_all_tools
from agents.tool_context import ToolContext
from pydantic import BaseModel

from sayso.demo.model import function_call
from tests.support import shapes
from tests.support.model import PERSISTENT, checkpoint, progress

pytestmark = pytest.mark.sdk

SEEDS = range(32)
HAS_LONG_TURNS = hasattr(agents, "RunInputQueue")
REFUSAL = "The call was refused and did not run. Reason: No."


class Job(BaseModel):
    input: str


@function_tool
async def remind(ctx: ToolContext, order: str) -> str:
    ctx.run_config.input_queue.add_input(f"Mind order {order}.")
    return "noted"


class Case:
    """An agent with its scripts, built from a seed. A few have a slow feature."""

    def __init__(self, seed, model, folder):
        self.chance = random.Random(seed)
        self.model = model
        self.ids = (f"call_{n}" for n in itertools.count())
        self.slow_feature = {3: "mcp", 7: "sandbox", 11: "sandbox", 15: "mcp"}.get(seed)
        self.streamed = self.flip()
        self.has_session = self.flip(0.7)
        self.folder = folder
        is_plain = self.slow_feature != "sandbox"
        self.has_queue = self.flip(0.4) and HAS_LONG_TURNS
        self.interlude = self.chance.choice([None, None, progress, checkpoint])
        if not (HAS_LONG_TURNS and is_plain):
            self.interlude = None
        # Which of Sayso's model requests gets a 500. The bare SDK gets none.
        self.failing_request = self.chance.choice([None, 1, 2, 3]) if is_plain else None
        self.sub_session = SQLiteSession("returns")
        self.agent = self.build("support", depth=0)
        model.ids_by_user_message = False

    def config(self, _run=None):
        is_sandboxed = self.slow_feature == "sandbox"
        config = shapes.sandbox_config(self.folder) if is_sandboxed else RunConfig()
        if self.has_queue:
            config.input_queue = agents.RunInputQueue()
        return config

    def plan_answers(self, *, with_failure):
        """The first request is the root agent's, which is the one that can have an interlude."""
        self.model.failures = [self.interlude, None, None]
        if with_failure and self.failing_request:
            self.model.failures.insert(self.failing_request, self.fail)

    def fail(self, request):
        self.model.requests.pop()
        return 500, {"error": {"message": "scripted failure"}}

    def flip(self, odds=0.5):
        return self.chance.random() < odds

    def call(self, make):
        call_id = next(self.ids)
        return make(call_id, call_id.upper())

    def build(self, name, depth, reads_tool_input=False):
        ledger = self.model.ledger
        options = {}
        if self.flip(0.3):
            options["is_enabled"] = lambda ctx, _: ctx.usage.requests < 50
        if reads_tool_input:
            options["is_enabled"] = lambda ctx, _: ctx.tool_input == {"input": "go"}
        if self.flip(0.3):
            allow = ToolGuardrailFunctionOutput.allow()
            options["tool_input_guardrails"] = [tool_input_guardrail(lambda _: allow)]
        tools = [shapes.refund_tool(ledger, **options), shapes.lookup_tool(ledger)]
        turns = []
        for _ in range(self.chance.randint(1, 2)):
            makers = self.chance.choices(
                [shapes.refund_call, shapes.lookup_call], [3, 1], k=self.chance.randint(1, 2)
            )
            turns.append([self.call(make) for make in makers])
        settings = {"output_guardrails": [shapes.verdict(False)] if self.flip(0.3) else []}
        if self.interlude and name != "returns":  # the SDK allows it in no sub-agent
            settings["model_settings"] = PERSISTENT
        if depth == 0 and self.has_queue:
            tools.append(remind)
            self.chance.choice(turns).append(
                function_call(next(self.ids), "remind", {"order": "A"})
            )
        # A request that carries a hosted approval is never sent again.
        if depth == 0 and self.flip(0.5) and not self.failing_request:
            tools.append(shapes.tracker())
            turns.append([shapes.CLOSE])
        if depth == 0 and self.flip(0.4):
            session = self.sub_session if self.flip() else None
            returns = self.build("returns", 1, reads_tool_input=self.flip())
            tools.append(returns.as_tool("ask_returns", "Go.", session=session, parameters=Job))
            turns.append([shapes.ask(next(self.ids), "returns")])
        if depth == 0 and self.slow_feature == "mcp":
            settings["mcp_servers"] = [shapes.files_server(ledger)]
            turns.append([function_call(next(self.ids), "delete_file", {"path": "a.txt"})])
        if depth == 0 and self.slow_feature == "sandbox":
            command = f"echo exec_command >> {ledger.path}"
            turns.append([function_call(next(self.ids), "exec_command", {"cmd": command})])
        if depth == 0 and self.flip(0.4):
            input_filter = self.chance.choice([None, remove_all_tools])
            settings["handoffs"] = [handoff(self.build("billing", 1), input_filter=input_filter)]
            turns.append([function_call(next(self.ids), "transfer_to_billing", {})])
        model = self.model.scripted(*turns, name=name)
        if depth == 0 and self.slow_feature == "sandbox":
            return shapes.sandbox_agent(model, tools=tools, **settings)
        return Agent(name, model=model, tools=tools, **settings)

    async def observed(self, output, history):
        """What both sides must agree on. Ids, times and folders that are made up are left out."""
        histories = [history, await self.sub_session.get_items()]
        seen = json.dumps([output, self.model.ledger.effects, self.model.requests, histories])
        await self.sub_session.clear_session()
        self.model.ledger.path.write_text("")
        self.model.requests.clear()
        made_up = r"(msg_|resp_|agents-sdk:|Chunk ID: |Wall time: |sandbox-local-)[\w.:-]+"
        return json.loads(re.sub(made_up, r"\1", seen))


def is_approved(call_id):
    return not call_id.endswith("3")


async def on_bare_sdk(case):
    session = SQLiteSession("s") if case.has_session else None
    input = "Go"
    options = {"session": session, "run_config": case.config(), "max_turns": 20}
    case.plan_answers(with_failure=False)
    while True:
        if case.streamed:
            result = Runner.run_streamed(case.agent, input, **options)
            async for _ in result.stream_events():
                pass
        else:
            result = await Runner.run(case.agent, input, **options)
        if getattr(result, "checkpoint_reason", None):
            input = result.to_state()
            input.add_input([agents.OpenAIResponsesModel.persistent_reasoning_update()])
            continue
        if not result.interruptions:
            history = await session.get_items() if session else []
            return await case.observed(result.final_output, history)
        input = await RunState.from_string(case.agent, result.to_state().to_string())
        for item in input.get_interruptions():
            if is_approved(item.call_id):
                input.approve(item)
            else:
                input.reject(item, rejection_message=REFUSAL)


async def on_sayso(case, service, deploy):
    """Gives the run once it can go no further."""

    async def decide(run_id):
        for each in (await service.run(run_id))["approvals"]:
            action, body = (
                ("approve", {}) if is_approved(each["call_id"]) else ("reject", {"message": "No."})
            )
            await service.reviewer.post(f"/v1/approvals/{each['id']}/{action}", body)

    case.plan_answers(with_failure=True)
    sayso = deploy(case.agent, run_config=case.config)
    session_id = "s" if case.has_session else None
    run = await shapes.start(
        sayso, case.agent, case.streamed, "Go", context=None, session_id=session_id, max_turns=20
    )
    return await shapes.finish(sayso, decide, run.id, case.streamed)


@pytest.mark.parametrize("seed", SEEDS)
async def test_effects_requests_history_and_output_agree(service, deploy, model, tmp_path, seed):
    case = Case(seed, model, tmp_path)
    async with shapes.connected(case.agent):
        try:
            expected = await on_bare_sdk(case)
        except UserError as error:  # the oldest SDK cannot resume some pauses under a guardrail
            refusal = str(error).rstrip(".")
            run = await on_sayso(case, service, deploy)
            assert (run.status, run.stuck.reason) == ("stuck", "incompatible")
            assert "nobody was asked" in run.stuck.detail and refusal in run.stuck.detail
            return
        run = await on_sayso(case, service, deploy)
        assert run.status == "completed", run.error
        assert await case.observed(run.output, await service.history()) == expected
