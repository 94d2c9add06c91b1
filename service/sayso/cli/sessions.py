"""`sayso sessions`."""

import click

from sayso.cli.options import Group, app_option, limit_option, tenant_option
from sayso.cli.output import facts, table, when
from sayso.cli.running import api, first, load_app
from sayso.client import Client
from sayso.errors import SaysoError
from sayso.wire.runs import PYTHON_SDK
from sayso.wire.sessions import Session, in_words


def _show(session: Session) -> None:
    facts(
        id=session.id,
        tenant=session.tenant,
        version=session.version,
        items=session.length,
        open_run=session.open_run_id,
    )
    facts(held=session.held and f"{session.held.items} items, by {session.held.run_id}")
    facts(
        compaction="allowed"
        if session.compaction.allowed
        else f"blocked: {in_words(session.compaction.blockers)}"
    )
    gate = session.compaction
    facts(compacted=gate.compacted_at and when(gate.compacted_at), last_error=gate.last_error)


def _show_list(found: list[Session]) -> None:
    rows = (
        (
            each.id,
            each.tenant,
            each.length,
            each.open_run_id,
            when(each.compaction.compacted_at),
            each.compaction.last_error,
        )
        for each in found
    )
    table(("ID", "TENANT", "ITEMS", "OPEN RUN", "COMPACTED", "LAST ERROR"), rows, "No sessions.")


async def _latest_agent(client: Client, session: Session) -> str:
    """A search without a tenant also finds the namesakes that tenants have."""
    async for run in client.list_runs(session_id=session.id, tenant=session.tenant):
        if run.format == PYTHON_SDK and (session.tenant or not run.tenant):
            return run.agent
    raise SaysoError(f"No run has used the session {session.id!r}, so its agent is not known.")


@click.group(cls=Group)
def sessions() -> None:
    """Inspect, compact, repair and erase sessions."""


@sessions.command("list")
@tenant_option
@limit_option
@api(_show_list)
async def list_sessions(client: Client, tenant: str | None, limit: int) -> list[Session]:
    """List sessions, newest first."""
    return await first(client.list_sessions(tenant=tenant), limit)


@sessions.command()
@click.argument("session_id")
@tenant_option
@app_option
@api(_show)
async def compact(client: Client, session_id: str, tenant: str | None, app: str) -> Session:
    """Summarise a session's history now, as registered for the agent of its latest run."""
    agent = await _latest_agent(client, await client.get_session(session_id, tenant=tenant))
    async with load_app(app) as sayso:
        try:
            return await sayso.compact(agent, session_id, tenant=tenant)
        except SaysoError:
            raise
        except Exception as error:
            raise SaysoError(sayso._registry.find(agent).describe(error)) from None


@sessions.command()
@click.argument("session_id")
@tenant_option
@api(_show)
async def show(client: Client, session_id: str, tenant: str | None) -> Session:
    """Show a session's status, and what blocks its compaction."""
    return await client.get_session(session_id, tenant=tenant)


@sessions.command()
@click.argument("session_id")
@tenant_option
@api(_show)
async def repair(client: Client, session_id: str, tenant: str | None) -> Session:
    """Give an output to the history's calls that no run will answer. Needs an admin key."""
    return await client.repair_session(session_id, tenant=tenant)


@sessions.command()
@click.argument("session_id")
@tenant_option
@click.confirmation_option(
    prompt="Erase this session's history, and all its runs' content, for good?"
)
@api(_show)
async def erase(client: Client, session_id: str, tenant: str | None) -> Session:
    """Erase a session's history and the content of its runs. Needs an admin key."""
    return await client.erase_session(session_id, tenant=tenant)
