"""`sayso check`."""

import json

import click
import msgspec

from sayso.cli.options import Command, app_option, json_option
from sayso.cli.output import facts, progress, say
from sayso.cli.running import connect, exits, load_app
from sayso.client.transport import path
from sayso.errors import ApiError
from sayso.wire.base import Page
from sayso.wire.runs import Claim, Run


@click.command(cls=Command)
@app_option
@click.option("--agent", "agents", multiple=True, help="Only this agent's runs. Repeatable.")
@json_option
@exits
async def check(app: str, agents: tuple[str, ...], as_json: bool) -> int:
    """List the open runs that the current code and SDK would not resume.

    Needs an admin key. Exits with 0 if there are none, 1 if there are, and 2 if it could not run.
    """
    from sayso.replay import check as checking

    sayso = load_app(app)
    stranded = []
    waiting = set()
    async with connect() as client, sayso._driver.connected():
        for agent in agents or [None]:
            # In one listing: a run that changes status between two would be in neither.
            listed = client._all(path("runs"), Page[Run], open=True, agent=agent)
            own = {run.id async for run in listed}
            if agent is not None and not own:
                # A mistyped name must not pass for an agent with nothing stranded.
                sayso._registry.find(agent)
            waiting |= own
        for run_id in progress(sorted(waiting), "Checking"):
            try:
                claim = await client._send(
                    "POST", path("runs", run_id, "inspect"), Claim, repeats_safely=True
                )
            except ApiError as error:
                if error.code != "run_ended":
                    raise
                continue
            if found := await checking.check(sayso, claim):
                stranded.append(found)
    if as_json:
        say(
            json.dumps(
                {"checked": len(waiting), "stranded": msgspec.to_builtins(stranded)}, indent=2
            )
        )
    else:
        for each in stranded:
            facts(
                run=f"{each.run_id} ({each.agent}, {each.status})",
                why=f"{each.reason}: {each.detail}",
                finish_with=each.finish_with,
            )
            say("")
        say(f"{len(stranded)} of {len(waiting)} open runs would not resume.")
    return 1 if stranded else 0
