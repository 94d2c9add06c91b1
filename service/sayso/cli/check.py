"""`sayso check`."""

from collections import Counter
from typing import TYPE_CHECKING

import click

from sayso.cli.options import Command, app_option, json_option
from sayso.cli.output import facts, progress, say, say_json
from sayso.cli.running import connect, exits, first, load_app
from sayso.client import Client
from sayso.client.transport import path
from sayso.errors import ApiError
from sayso.replay.difference import Difference
from sayso.replay.report import in_words
from sayso.text import counted
from sayso.wire.base import Page
from sayso.wire.exports import Export
from sayso.wire.runs import PYTHON_SDK, Claim, Run
from sayso.wire.worker_data import Notes

if TYPE_CHECKING:
    from sayso.worker.openai_agents.sayso import Sayso

_RUNS_SEARCHED = 20


@click.command(cls=Command)
@app_option
@click.option("--agent", "agents", multiple=True, help="Only this agent's runs. Repeatable.")
@json_option
@exits
async def check(app: str, agents: tuple[str, ...], as_json: bool) -> int:
    """List the open runs that the current code and SDK would not resume.

    It also compares the tools of local MCP servers with those that the newest runs recorded.
    Needs an admin key. Exits with 0 if there are none, 1 if there are, and 2 if it could not run.
    """
    from sayso.replay import check as checking

    sayso = load_app(app)
    stranded = []
    waiting = set()
    others: Counter[str] = Counter()
    async with connect() as client, sayso._driver.connected():
        for agent in agents or [None]:
            # In one listing: a run that changes status between two would be in neither.
            listed = client._all(path("runs"), Page[Run], open=True, agent=agent)
            own = {run.id: run.format async for run in listed}
            if agent is not None and not own:
                # A mistyped name must not pass for an agent with nothing stranded.
                sayso._registry.find(agent)
            waiting |= {id for id, format in own.items() if format == PYTHON_SDK}
            others.update(format for format in own.values() if format != PYTHON_SDK)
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
        changed, not_checked = await _compare_mcp_lists(client, sayso, agents)
    for format, count in others.items():
        not_checked.append(f"{counted(count, 'open run')} of the format {format!r}")
    if as_json:
        report = {
            "checked": len(waiting),
            "stranded": stranded,
            "mcp_changes": changed,
            "not_checked": not_checked,
        }
        say_json(report)
    else:
        for each in stranded:
            facts(
                run=f"{each.run_id} ({each.agent}, {each.status})",
                why=f"{each.reason}: {each.detail}",
                finish_with=each.finish_with,
            )
            say("")
        for line in [*map(in_words, changed), *(f"Not checked: {each}" for each in not_checked)]:
            say(line)
        say(f"{len(stranded)} of {len(waiting)} open runs would not resume.")
    return 1 if stranded or changed else 0


async def _recorded_lists(client: Client, agent: str, places: set[str]) -> dict[str, Notes]:
    """For each server, the notes of the newest leg that listed its tools."""
    found: dict[str, Notes] = {}
    runs = client.list_runs(agent=agent)
    for run in await first(runs, _RUNS_SEARCHED, quietly=True):
        if run.erased_at or found.keys() >= places:
            continue
        export = await client._send(
            "POST", path("runs", run.id, "export"), Export, repeats_safely=True
        )
        for notes in (Notes.read(leg.notes) for leg in reversed(export.legs)):
            found = dict.fromkeys(places & notes.mcp_tools.keys(), notes) | found
    return found


async def _compare_mcp_lists(
    client: Client, sayso: "Sayso", agents: tuple[str, ...]
) -> tuple[list[Difference], list[str]]:
    """What has changed, and what could not be compared."""
    from sayso.replay import check as checking

    changed = []
    not_checked = []
    for name in dict.fromkeys(each.name for each in sayso._registry.all):
        registration = sayso._registry.find(name)
        if agents and name not in agents:
            continue
        if registration.build:
            not_checked.append(f"any MCP servers of {name}, which a function builds for each run")
        if not (places := set(checking.mcp_servers(registration))):
            continue
        recorded = await _recorded_lists(client, name, places)
        for place in sorted(places):
            if place in recorded:
                changed += await checking.mcp_changes(registration, place, recorded[place])
            else:
                not_checked.append(f"MCP server {place}, which none of the newest runs has listed")
    return changed, not_checked
