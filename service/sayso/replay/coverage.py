"""What a replay has not checked, and the parts of an application that no trace exercises."""

from collections.abc import Iterator
from typing import Any

from agents import Agent, HostedMCPTool

from sayso.replay.trace import Trace
from sayso.wire.base import REDACTED, encode, objects
from sayso.worker.openai_agents import safeguards, sdk_private
from sayso.worker.openai_agents.registry import Registration


def _name_of(tool: Any) -> str:
    if isinstance(tool, HostedMCPTool):
        return str(tool.tool_config.get("server_label"))
    return str(getattr(tool, "qualified_name", tool.name))


def _parts_of_tool(agent: str, tool: str, its_safeguards: list[str]) -> set[str]:
    owner = f"tool {tool} of {agent}"
    named = (each for each in its_safeguards if each == safeguards.GATE or "guardrail" in each)
    return {owner, *(f"{each} of {owner}" for each in named)}


def _guardrails_of_agent(agent: str, its_safeguards: list[str]) -> dict[str, str]:
    """Each part by its guardrail's name."""
    named = (each for each in its_safeguards if each.startswith(("input", "output")))
    return {f"{each} of {agent}": each.partition(" guardrail ")[2] for each in named}


def parts_of(registration: Registration) -> set[str]:
    """Its agents, tools, gates and guardrails, in words."""
    if registration.build:
        return {f"registration {registration.name}"}
    parts = set()
    for agent in registration.agents.values():
        parts.add(f"agent {agent.name}")
        parts |= set(_guardrails_of_agent(agent.name, _safeguards_of(agent, registration)))
        for tool in agent.tools:
            parts |= _parts_of_tool(agent.name, _name_of(tool), safeguards.of_tool(tool))
        parts |= {f"MCP server {at} of {agent.name}" for at in range(len(agent.mcp_servers))}
    return parts


def _safeguards_of(agent: Agent[Any], registration: Registration) -> list[str]:
    """A config's guardrails count once, with the first agent."""
    has_config = agent is registration.agent and not callable(registration.given_config)
    config = registration.own_config if has_config else sdk_private.as_run_config(None)
    return safeguards.of_agent(agent, config)


def offered_tools(offered: dict[str, list[str]]) -> set[str]:
    """The tools that local MCP servers offered, by the server's place in its agent."""
    return {
        f"tool {tool} of {place.rpartition('[')[0]}"
        for place, tools in offered.items()
        for tool in tools
    }


def exercised_by(replayed: Trace) -> set[str]:
    """`replayed` is the trace that today's code has made."""
    parts = {f"registration {replayed.agent}"}
    have_run = {name for leg in replayed.legs for _, name, _ in leg.guardrails}
    for exchange in replayed.exchanges:
        agent = exchange.agent
        parts.add(f"agent {agent}")
        # A sub-agent's guardrails run too, although the run's result does not list them.
        guardrails = _guardrails_of_agent(agent, exchange.safeguards or [])
        parts |= {part for part, name in guardrails.items() if exchange.path or name in have_run}
        for item in objects(exchange.response["output"]):
            if item["type"] in ("mcp_call", "mcp_approval_request"):
                parts.add(f"tool {item['server_label']} of {agent}")
            elif item["type"].endswith("_call"):
                parts.add(f"tool {item['type'].removesuffix('_call')} of {agent}")
    for call in replayed.calls:
        details = call.details
        parts |= _parts_of_tool(details.agent or "", call.name, details.safeguards or [])
    for decided in replayed.decided:
        parts |= _parts_of_tool(decided.agent, decided.tool, [safeguards.GATE])
    for leg in replayed.legs:
        for place in leg.mcp_tools:
            agent, _, at = place.removesuffix("]").rpartition("[")
            parts.add(f"MCP server {at} of {agent}")
    return parts


def beyond_any_replay(recorded: Trace, registration: Registration) -> Iterator[str]:
    """What this run did, or could meet, that no replay of it exercises."""
    for call in recorded.calls:
        details = call.details
        if call.call_id and not details.sub_agent:
            yield f"the body of tool {call.name}"
        if details.in_sandbox:
            yield "the files in the sandbox: a replay starts a real one, and runs no command in it"
        if call.facts is not None:
            yield f"the function for the facts of tool {call.name}"
        for agent in details.agents_inside:
            yield f"agent {agent}, which tool {call.name} runs with a Runner of its own"
    if registration.compaction:
        yield f"the Compaction of {registration.name}, which runs between turns"
    if recorded.snapshot:
        yield "what a submitted run did before its first pause, with its input guardrails"


def not_recorded(recorded: Trace) -> Iterator[str]:
    """What an offline replay would have compared, had the trace held it."""
    for exchange in recorded.exchanges:
        if exchange.safeguards is None:
            yield (
                "endpoints, the time of each request, parsed arguments, and the safeguards of "
                "sub-agents and of calls that did not pause: an earlier Sayso did not record them"
            )
        elif exchange.endpoint is None:
            yield f"the endpoint of agent {exchange.agent}, whose model is not on the OpenAI client"
        for tool in objects(exchange.request.get("tools")):
            if tool.get("type") == "mcp":
                yield f"the URL's path and the headers of hosted server {tool.get('server_label')}"
        if REDACTED.encode() in encode(exchange.request | {"tools": None}):
            yield f"the text in the place of each {REDACTED} in the requests of {exchange.agent}"
        if exchange.request.get("prompt"):
            yield f"what the provider stores under the prompt of agent {exchange.agent}"
