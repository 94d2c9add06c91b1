"""Random agents behave the same on the bare SDK, through a saved string, and on Sayso."""

import itertools
import json
import random
import re

import pytest
from agents import (
    Agent,
    RunConfig,
    Runner,
    RunState,
    SQLiteSession,
    ToolGuardrailFunctionOutput,
    UserError,
    handoff,
    tool_input_guardrail,
)
from agents.extensions.handoff_filters import remove_all_tools

from sayso.demo.model import function_call
from tests.support import shapes

pytestmark = pytest.mark.sdk

SEEDS = range(16)
REFUSAL = "The call was refused and did not run. Reason: No."


class Case:
    """An agent with its scripts, built from a seed. Every fourth has a slow feature."""

    def __init__(self, seed, model, folder):
        self.chance = random.Random(seed)
        self.model = model
        self.ids = (f"call_{n}" for n in itertools.count())
        self.slow_feature = {3: "mcp", 7: "sandbox", 11: "sandbox", 15: "mcp"}.get(seed)
        self.streamed = self.flip()
        self.has_session = self.flip(0.7)
        self.config = (
            shapes.sandbox_config(folder) if self.slow_feature == "sandbox" else RunConfig()
        )
        self.agent = self.build("support", depth=0)

    def flip(self, odds=0.5):
        return self.chance.random() < odds

    def call(self, make):
        call_id = next(self.ids)
        return make(call_id, call_id.upper())

    def build(self, name, depth):
        ledger = self.model.ledger
        options = {}
        if self.flip(0.3):
            options["is_enabled"] = lambda ctx, _: ctx.usage.requests < 50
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
        if depth == 0 and self.flip(0.3):
            tools.append(shapes.tracker())
            turns.append([shapes.CLOSE])
        if depth == 0 and self.flip(0.4):
            tools.append(self.build("returns", 1).as_tool("ask_returns", "Delegate."))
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

    def observed(self, output, history):
        """What both sides must agree on. Ids, times and folders that are made up are left out."""
        seen = json.dumps([output, self.model.ledger.effects, self.model.requests, history])
        self.model.ledger.path.write_text("")
        self.model.requests.clear()
        made_up = r"(msg_|resp_|agents-sdk:|Chunk ID: |Wall time: |sandbox-local-)[\w.:-]+"
        return json.loads(re.sub(made_up, r"\1", seen))


def is_approved(call_id):
    return not call_id.endswith("3")


async def on_bare_sdk(case):
    session = SQLiteSession("s") if case.has_session else None
    input = "Go"
    while True:
        options = {"session": session, "run_config": case.config, "max_turns": 20}
        if case.streamed:
            result = Runner.run_streamed(case.agent, input, **options)
            async for _ in result.stream_events():
                pass
        else:
            result = await Runner.run(case.agent, input, **options)
        if not result.interruptions:
            return case.observed(result.final_output, await session.get_items() if session else [])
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
        assert case.observed(run.output, await service.history()) == expected
