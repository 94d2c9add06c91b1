"""With `include_server_in_tool_names`, holds and facts still know a tool by its own name."""

import sys

import pytest
from agents import RunContextWrapper
from agents.mcp import MCPServerStdio

from sayso.demo.model import function_call
from tests.support import shapes

pytestmark = pytest.mark.sdk


async def with_prefixed_tool(support, ledger, name):
    parameters = shapes.files_server(ledger).params
    server = MCPServerStdio(
        {"command": sys.executable, "args": parameters.args},
        name=name,
        require_approval="always",
        client_session_timeout_seconds=60,
    )
    options = {"mcp_servers": [server], "mcp_config": {"include_server_in_tool_names": True}}
    await server.connect()
    listed = await support(tools=[], **options).get_mcp_tools(RunContextWrapper(None))
    (tool,) = [each.name for each in listed if "delete" in each.name]
    return server, support([function_call("call_1", tool, {"path": "a.txt"})], tools=[], **options)


# The second is the SDK's name for a server that was given none.
@pytest.mark.parametrize("name", ["files", "stdio: npx"])
async def test_a_hold_stops_an_mcp_tool_whatever_its_server_is_called(
    service, approved, support, ledger, name
):
    server, agent = await with_prefixed_tool(support, ledger, name)
    try:
        run_id, sayso = await approved(agent)
        await service.admin.post("/v1/holds", {"reason": "An incident.", "tool": "delete_file"})
        run = await sayso.resume(run_id)
    finally:
        await server.cleanup()
    assert (run.waits_for, ledger.effects) == ("hold", [])


@pytest.mark.parametrize("name", ["files", "stdio: npx"])
async def test_an_mcp_tool_has_its_facts_whatever_its_server_is_called(
    deploy, support, ledger, name
):
    server, agent = await with_prefixed_tool(support, ledger, name)
    try:
        run = await deploy(agent, facts={"delete_file": lambda *_: {"size": 5}}).run(agent, "Go")
    finally:
        await server.cleanup()
    assert run.approvals[0].facts == {"size": 5}
