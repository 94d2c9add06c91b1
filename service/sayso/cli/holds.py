"""`sayso holds`."""

import click

from sayso.cli.options import Group, limit_option
from sayso.cli.output import facts, say, table, when
from sayso.cli.running import api, first
from sayso.client import Client
from sayso.wire.holds import HeldCall, Hold


def _scope(hold: Hold) -> str:
    if hold.placed_by is None:
        return "(wider than your key)"
    named = {"tool": hold.tool, "agent": hold.agent, "tenant": hold.tenant}
    return ", ".join(f"{kind} {name}" for kind, name in named.items() if name) or "everything"


def _show_list(found: list[Hold]) -> None:
    rows = (
        (h.id, _scope(h), h.placed_by, when(h.placed_at), when(h.lifted_at), h.reason)
        for h in found
    )
    table(("ID", "STOPS", "BY", "PLACED", "LIFTED", "REASON"), rows, "No holds.")


def _show_calls(heading: str, calls: list[HeldCall]) -> None:
    if calls:
        say(f"\n{heading}")
        rows = (
            (c.run_id, c.agent, c.tool or "(not known)", c.approval_id, c.step_id) for c in calls
        )
        table(("RUN", "AGENT", "TOOL", "APPROVAL", "STEP"), rows, "")


def _remedy(hold: Hold) -> str | None:
    lift = f"sayso holds lift {hold.id}"
    if hold.lifted_at is None:
        return f"{lift} --nothing-lost\n{lift} --lost" if hold.is_automatic else lift
    if hold.calls:
        return "sayso runs resolve RUN_ID... --every-call --done OUTPUT | --retry | --skip"
    return None


def _show(hold: Hold) -> None:
    facts(id=hold.id, stops=_scope(hold), reason=hold.reason)
    facts(placed=f"{when(hold.placed_at)} by {hold.placed_by or 'somebody'}")
    if hold.lifted_at:
        facts(lifted=f"{when(hold.lifted_at)} by {hold.lifted_by or 'somebody'}")
    facts(comment=hold.comment, warning="\n".join(hold.warnings), then=_remedy(hold))
    _show_calls("These had started already, and are not stopped:", hold.in_flight)
    _show_calls("Open runs and their calls:", hold.calls)


@click.group(cls=Group)
def holds() -> None:
    """Stop calls in an emergency, and let them go on."""


@holds.command()
@click.argument("reason")
@click.option("--tool", help="Stop calls to this tool.")
@click.option("--agent", help="Stop this agent's calls.")
@click.option("--tenant", help="Stop the calls for this tenant.")
@click.option("--all", "everything", is_flag=True, help="Stop every call.")
@api(_show)
async def create(client: Client, reason: str, everything: bool, **scope: str | None) -> Hold:
    """Stop calls, approved or not, until an admin lifts the hold. Needs a reviewer key."""
    named = {kind: name.strip() for kind, name in scope.items() if name is not None}
    if everything == bool(named):
        raise click.UsageError("Say what to stop: --tool, --agent or --tenant, or else --all.")
    return await client.place_hold(reason, **named)


@holds.command("list")
@click.option("--all", "with_lifted", is_flag=True, help="Also those that have been lifted.")
@limit_option
@api(_show_list)
async def list_holds(client: Client, with_lifted: bool, limit: int) -> list[Hold]:
    """List the holds in force, newest first."""
    return await first(client.list_holds(all=with_lifted), limit)


@holds.command()
@click.argument("hold_id")
@api(_show)
async def show(client: Client, hold_id: str) -> Hold:
    """Show a hold, and the runs and calls that it concerns."""
    return await client.get_hold(hold_id)


@holds.command()
@click.argument("hold_id")
@click.option("--comment", help="For the record.")
@click.option("--nothing-lost", is_flag=True, help="After a move: the database has every write.")
@click.option("--lost", is_flag=True, help="After a restore: each open run stops for an admin.")
@api(_show)
async def lift(
    client: Client, hold_id: str, comment: str | None, nothing_lost: bool, lost: bool
) -> Hold:
    """Lift a hold. Its runs go on by themselves. Needs an admin key."""
    if nothing_lost and lost:
        raise click.UsageError("Give --nothing-lost or --lost, not both.")
    said = nothing_lost if nothing_lost or lost else None
    lifted = await client.lift_hold(hold_id, comment=comment, nothing_lost=said)
    return await client.get_hold(hold_id) if lost else lifted
