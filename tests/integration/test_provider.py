"""What Sayso assumes of the OpenAI API, as docs/reference/sdk.md lists it.

`make test-live PROVIDER=openai` asks OpenAI. Otherwise these hold the scripted stand-in to it.
"""

import os

import openai
import pytest
from agents import Agent, HostedMCPTool, ModelSettings, OpenAIResponsesModel

from sayso import Compaction
from sayso.demo.model import approval_request, function_call
from tests.support import shapes
from tests.support.model import model_at

ASK = {"role": "user", "content": "Refund 500 cents on order A1."}
THANKS = {"role": "user", "content": "Say thanks, and call no tool."}
CALL = {"type": "function_call", "call_id": "call_1", "name": "refund", "arguments": "{}"}
OUTPUT = {"type": "function_call_output", "call_id": "call_1", "output": "refunded"}
# A public server, and a tool of it that only reads.
WIKI = {
    "type": "mcp",
    "server_label": "wiki",
    "server_url": "https://mcp.deepwiki.com/mcp",
    "allowed_tools": ["read_wiki_structure"],
    "require_approval": "always",
}
READ = {"role": "user", "content": "Call read_wiki_structure once for openai/openai-python."}
READING = approval_request("mcpr_1", "wiki", "read_wiki_structure", {"repoName": "openai"})


class Provider:
    def __init__(self, client, name, scripts):
        self.client, self.name, self._scripts = client, name, scripts

    def will(self, *turns):
        """What the stand-in answers. A real model has to be brought to it by the prompt."""
        self._scripts[self.name] = turns
        return OpenAIResponsesModel(self.name, self.client)

    async def ask(self, items, **options):
        response = await self.client.responses.create(model=self.name, input=items, **options)
        return [item.model_dump(exclude_none=True) for item in response.output]


@pytest.fixture
def provider(request, model):
    client = model_at(model.url, "unused")._client
    if request.config.getoption("--provider") == "openai":
        client = openai.AsyncOpenAI()
    provider = Provider(client, os.environ.get("LIVE_REASONING_MODEL", "gpt-5-mini"), model.scripts)
    provider.will("Thanks.")
    return provider


def of_type(items, type):
    return [item for item in items if item.get("type") == type]


@pytest.mark.parametrize("half", [CALL, OUTPUT], ids=["call", "output"])
async def test_half_a_pair_is_refused(provider, half):
    assert await provider.ask([ASK, CALL, OUTPUT, THANKS])
    with pytest.raises(openai.BadRequestError):
        await provider.ask([ASK, half, THANKS])


async def test_reasoning_without_what_followed_it_is_refused(provider):
    provider.will([{"type": "reasoning", "id": "rs_1", "summary": []}, function_call("c", "f", {})])
    reasoning = of_type(await provider.ask([ASK]), "reasoning")[0]
    with pytest.raises(openai.BadRequestError):
        await provider.ask([ASK, reasoning, THANKS])


async def test_a_response_that_is_gone_has_its_own_code(provider):
    with pytest.raises(openai.APIStatusError) as refusal:
        await provider.ask([THANKS], previous_response_id="resp_" + "0" * 48)
    assert refusal.value.code == "previous_response_not_found"


async def test_a_hosted_call_runs_in_each_request_that_approves_it_and_lacks_its_result(provider):
    async def calls_after(*items):
        return of_type(await provider.ask([READ, *asked, *items], tools=[WIKI]), "mcp_call")

    provider.will([READING], "Read.")
    asked = await provider.ask([READ], tools=[WIKI])
    (request,) = of_type(asked, "mcp_approval_request")
    assert of_type(asked, "mcp_call") == []
    with pytest.raises(openai.BadRequestError):
        await calls_after(THANKS)
    response = {"type": "mcp_approval_response", "approval_request_id": request["id"]}
    assert await calls_after(response | {"approve": False}) == []
    approval = response | {"approve": True}
    (call,) = await calls_after(approval)
    assert len(await calls_after(approval)) == 1
    assert await calls_after(approval, call, THANKS) == []


async def test_a_hosted_call_is_approved_through_sayso(service, deploy, provider):
    agent = Agent("support", model=provider.will([READING], "Read."), tools=[HostedMCPTool(WIKI)])
    sayso = deploy(agent)
    run = await sayso.run(agent, READ["content"], session_id="s")
    await service.approve_all(run.id)
    await sayso.resume(run.id)
    assert len(of_type(await service.history(), "mcp_call")) == 1


async def test_a_repaired_history_is_accepted_and_so_is_its_compaction(
    service, deploy, provider, ledger
):
    agent = Agent(
        "support",
        model=provider.will([shapes.refund_call()]),
        tools=[shapes.refund_tool(ledger)],
        model_settings=ModelSettings(tool_choice="required"),
    )
    sayso = deploy(agent, compaction=Compaction(trigger=1000))
    run = await sayso.run(agent, ASK["content"], session_id="s")
    assert run.status == "paused"
    await service.admin.post(f"/v1/runs/{run.id}/cancel")
    provider.will("Thanks.")
    assert await provider.ask([*await service.history(), THANKS])
    await sayso.compact(agent, "s")
    assert of_type(await service.history(), "compaction")
    assert await provider.ask([*await service.history(), THANKS])
