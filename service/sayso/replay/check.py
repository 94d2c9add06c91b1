"""Whether a waiting run would resume under the current code and SDK. Nothing runs."""

from typing import Any

from agents import RunContextWrapper
from msgspec import Struct

from sayso.replay import mcp_lists
from sayso.replay.difference import Difference
from sayso.wire.runs import Claim
from sayso.wire.worker_data import Notes
from sayso.worker.assignment import Assignment, saved_by
from sayso.worker.halt import Halt, NeedsAdmin
from sayso.worker.openai_agents import states
from sayso.worker.openai_agents.driver import Obstacle
from sayso.worker.openai_agents.hooks import mcp
from sayso.worker.openai_agents.registry import Registration
from sayso.worker.openai_agents.sayso import Sayso
from sayso.worker.run_context import RunInfo


class Stranded(Struct):
    run_id: str
    agent: str
    status: str
    reason: str
    detail: str
    finish_with: str


async def _obstacle(app: Sayso, claim: Claim) -> Obstacle | None:
    run = claim.run
    if all(each.name != run.agent for each in app._registry.all):
        return Obstacle("agent not registered", f"No agent is registered as {run.agent!r}.")
    registration = app._registry.for_run(run)
    if mismatch := app._driver.mismatch(registration, run):
        return mismatch
    for approval, decision in zip(run.approvals, claim.decisions, strict=True):
        # The harder case: an approved call must match its tool.
        decision.approved |= approval.status == "pending"
    try:
        assignment = Assignment.of(claim)
        saved = assignment.parsed_snapshot()
        context = await states.context_of(registration, assignment, saved)
        async with registration.for_run(RunInfo.of(assignment, context)) as live:
            if saved is not None:
                await states.load(live, assignment, saved, context)
    except Halt as halt:
        if isinstance(cause := halt.__cause__, states.Unfit):
            return Obstacle(cause.reason, str(cause))
        return Obstacle(
            "tool changed" if isinstance(halt, NeedsAdmin) else "does not load", str(halt)
        )
    except Exception as error:  # from the function that builds the agent or its config
        return Obstacle("does not load", registration.describe(error))
    return None


def mcp_servers(registration: Registration) -> dict[str, Any]:
    """By the names under which their lists are recorded."""
    return {
        f"{agent.name}[{at}]": server
        for agent in registration.agents.values()
        for at, server in enumerate(agent.mcp_servers)
    }


async def mcp_changes(registration: Registration, place: str, recorded: Notes) -> list[Difference]:
    """How one connected server's list differs from the recorded one."""
    server = mcp_servers(registration)[place]
    agent = registration.agents[place.rpartition("[")[0]]
    listing = mcp.listing_of(server, agent, RunContextWrapper(None))
    today = registration.scrub(listing.as_sent(await listing.ask()))
    was_unfiltered = place in recorded.unfiltered_servers
    return list(
        mcp_lists.differences(
            place, recorded.mcp_tools[place], today, was_unfiltered=was_unfiltered
        )
    )


async def check(app: Sayso, claim: Claim) -> Stranded | None:
    if (obstacle := await _obstacle(app, claim)) is None:
        return None
    return Stranded(
        run_id=claim.run.id,
        agent=claim.run.agent,
        status=claim.run.status,
        reason=obstacle.reason,
        detail=obstacle.detail,
        finish_with=saved_by(claim.run),
    )
