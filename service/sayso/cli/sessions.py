"""`sayso sessions`."""

import click

from sayso.cli.options import Group
from sayso.cli.output import facts
from sayso.cli.running import api
from sayso.client import Client
from sayso.wire.sessions import Session, in_words


def _show(session: Session) -> None:
    facts(
        id=session.id, version=session.version, items=session.length, open_run=session.open_run_id
    )
    facts(held=session.held and f"{session.held.items} items, by {session.held.run_id}")
    facts(
        compaction="allowed"
        if session.compaction.allowed
        else f"blocked: {in_words(session.compaction.blockers)}"
    )


@click.group(cls=Group)
def sessions() -> None:
    """Inspect, repair and erase sessions."""


@sessions.command()
@click.argument("session_id")
@api(_show)
async def show(client: Client, session_id: str) -> Session:
    """Show a session's status, and what blocks its compaction."""
    return await client.get_session(session_id)


@sessions.command()
@click.argument("session_id")
@api(_show)
async def repair(client: Client, session_id: str) -> Session:
    """Give an output to the history's calls that no run will answer. Needs an admin key."""
    return await client.repair_session(session_id)


@sessions.command()
@click.argument("session_id")
@click.confirmation_option(
    prompt="Erase this session's history, and all its runs' content, for good?"
)
@api(_show)
async def erase(client: Client, session_id: str) -> Session:
    """Erase a session's history and the content of its runs. Needs an admin key."""
    return await client.erase_session(session_id)
