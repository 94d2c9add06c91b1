"""The commands for an upgrade.

They exit with 0 for no difference, 1 for some, and 2 if they could not run.
"""

import json
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import msgspec
from rich.console import Console
from rich.progress import track

from sayso.cli.common import Command, Group, exits, facts, first, json_option, load_app, say
from sayso.client import Client
from sayso.client.transport import path
from sayso.errors import ApiError, SaysoError
from sayso.replay import choose, redact, report, trace
from sayso.text import counted
from sayso.wire.base import Page
from sayso.wire.exports import Export, Outline
from sayso.wire.runs import Claim, RunStatus

if TYPE_CHECKING:
    from sayso.replay.offline import Verdict

_app = click.option(
    "--app", metavar="MODULE:ATTR", required=True, help="The Sayso object that has the agents."
)
_folder = click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
_amount = click.FloatRange(0)


def _progress(items: list[Any], doing: str) -> Any:
    return track(
        items, doing, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    )


def _redaction(command: Callable[..., Any]) -> Callable[..., Any]:
    def compiles(_context: object, _option: object, patterns: tuple[str, ...]) -> tuple[str, ...]:
        try:
            if any(re.search(each, "") for each in patterns):
                raise click.BadParameter("it must not match empty text")
            return patterns
        except re.error as error:
            raise click.BadParameter(f"not a regular expression: {error}") from None

    command = click.option(
        "--redact",
        "patterns",
        metavar="REGEX",
        multiple=True,
        callback=compiles,
        help="Also redact this text.",
    )(command)
    command = click.option(
        "--keep-field", "keep", metavar="NAME", multiple=True, help="Do not redact this field."
    )(command)
    return click.option(
        "--redact-field",
        "fields",
        metavar="NAME",
        multiple=True,
        help="Also redact this field's values.",
    )(command)


@click.group(cls=Group)
def traces() -> None:
    """Recorded runs as files. Needs an admin key."""


@traces.command()
@_folder
@click.option("--agent", help="Only this agent's runs.")
@click.option(
    "--status",
    type=click.Choice(["completed", "failed"], case_sensitive=False),
    default="completed",
    show_default=True,
    help="Only runs that ended this way.",
)
@click.option("--since", help="A date (UTC), or a time with its offset.")
@click.option("--until", help="Only before this date or time.")
@click.option(
    "--limit", type=click.IntRange(1), default=100, show_default=True, help="Files at most."
)
@click.option(
    "--run", "run_ids", multiple=True, help="Export this run, instead of choosing. Repeatable."
)
@click.option("--overwrite", is_flag=True, help="Replace traces that are in DIR already.")
@_redaction
@exits
async def export(
    folder: Path,
    limit: int,
    run_ids: tuple[str, ...],
    overwrite: bool,
    patterns: tuple[str, ...],
    fields: tuple[str, ...],
    keep: tuple[str, ...],
    **filters: Any,
) -> int:
    """Write a JSON file for each of the runs that differ most in tools, handoffs and decisions."""
    async with Client(retry_for=2) as client:
        chosen = list(run_ids) or choose.most_different(
            await first(
                client._all(path("traces"), Page[Outline], **filters),
                choose.CANDIDATES,
                quietly=True,
            ),
            limit,
        )
        folder.mkdir(parents=True, exist_ok=True)
        # A file that is there may hold changes accepted with --update.
        kept = set() if overwrite else {each.stem for each in folder.glob("*.json")} & set(chosen)
        if kept and (patterns or fields):
            raise SaysoError(
                f"{folder} has {len(kept)} of these traces already. "
                "To redact them too, add --overwrite."
            )
        written = 0
        for run_id in _progress([each for each in chosen if each not in kept], "Exporting"):
            recorded = await client._send(
                "POST", path("runs", run_id, "export"), Export, repeats_safely=True
            )
            try:
                trace.save(
                    redact.redacted(trace.from_export(recorded), patterns, fields, keep),
                    folder / f"{recorded.run.id}.json",
                )
                written += 1
            except SaysoError as error:
                click.echo(f"Skipped: {error}", err=True)
    if not written and not kept:
        raise SaysoError(
            "No recorded run matches, so nothing was written. "
            "Widen the filters, or finish a run first."
        )
    say(f"Wrote {counted(written, 'trace')} to {folder}.")
    if kept:
        say(f"Left {counted(len(kept), 'trace')} there unchanged. --overwrite replaces them.")
    return 0


def _prices(
    _context: object, _option: object, given: tuple[str, ...]
) -> dict[str, tuple[float, float]]:
    number = r"\s*\$?(\d+\.?\d*|\.\d+)\s*"
    matches = [re.fullmatch(rf"\s*(?:(\S+?)\s*=)?{number},{number}", each) for each in given]
    if not all(matches):
        raise click.BadParameter("write it as MODEL=INPUT,OUTPUT, for example gpt-5=1.25,10")
    prices = {each[1] or "": (float(each[2]), float(each[3])) for each in matches if each}
    if len(prices) < len(given):
        raise click.BadParameter("give each model's price once")
    return prices


@click.command(cls=Command)
@_folder
@_app
@click.option(
    "--ignore",
    multiple=True,
    metavar="PATH",
    help="Ignore differences at or below this path. Repeatable.",
)
@click.option("--update", is_flag=True, help="Accept the differences, and rewrite the traces.")
@_redaction
@click.option(
    "--junit",
    type=click.Path(path_type=Path, dir_okay=False),
    help="Also write JUnit XML to this file.",
)
@json_option
@click.option(
    "--live",
    is_flag=True,
    help="Send the runs to the configured model. Needs --budget and --price.",
)
@click.option("--budget", type=_amount, help="The most to spend in all, in the prices' currency.")
@click.option(
    "--price",
    "prices",
    multiple=True,
    callback=_prices,
    metavar="[MODEL=]INPUT,OUTPUT",
    help="What a million tokens cost. Repeat it for several models.",
)
@click.option(
    "--max-output-tokens",
    type=click.IntRange(16),
    default=4096,
    show_default=True,
    help="The longest answer that a live request may ask for.",
)
@click.option(
    "--max-token-ratio",
    type=_amount,
    default=1.5,
    show_default=True,
    help="Report a run that uses this many times its recorded tokens.",
)
@click.option("--max-cost", type=_amount, help="Report a live run that costs more.")
@click.option("--max-seconds", type=_amount, help="Report a live request that takes longer.")
@exits
async def replay(
    folder: Path,
    app: str,
    ignore: tuple[str, ...],
    update: bool,
    patterns: tuple[str, ...],
    fields: tuple[str, ...],
    keep: tuple[str, ...],
    junit: Path | None,
    as_json: bool,
    live: bool,
    **thresholds: Any,
) -> int:
    """Run the current code against recorded runs, and report where it first does something else."""
    from sayso.replay import live as live_pass
    from sayso.replay import offline

    if live and (update or thresholds["budget"] is None or not thresholds["prices"]):
        raise click.UsageError("--live needs --budget and --price, and cannot --update.")
    if not live:
        os.environ.setdefault(*offline.UNUSED_KEY)
    files = trace.files_in(folder)
    limits = live_pass.Limits(**thresholds)
    sayso = load_app(app)
    outcomes = []
    for file in _progress(files, "Replaying"):
        outcomes.append(outcome := report.Outcome(file.stem))
        try:
            recorded = trace.load(file)
            verdict: Verdict = await (
                live_pass.replay(sayso, recorded, limits, ignore)
                if live
                else offline.replay(sayso, recorded, ignore)
            )
        except SaysoError as error:
            outcome.error = str(error)
            continue
        outcome.differences = verdict.differences
        if update and verdict.differences and verdict.whole:
            trace.save(redact.redacted(verdict.trace, patterns, fields, keep), file)
            outcome.updated = True
    if junit:
        junit.write_bytes(report.as_junit(outcomes))
    say(
        json.dumps(report.as_json(outcomes, update), indent=2)
        if as_json
        else report.as_text(outcomes, update)
    )
    statuses = {each.status for each in outcomes}
    if live:
        click.echo(
            "A live pass does not compare the model's words, its choice of calls or gates.",
            err=True,
        )
        click.echo(f"Spent {limits.spent:.4f} of {limits.budget:g}.", err=True)
    elif update and "different" in statuses:
        click.echo(
            "A trace that the code no longer follows to its end cannot be updated. "
            "If every change above is intended, "
            "delete it, make a run on the new code, and export that with --run.",
            err=True,
        )
    return 2 if "error" in statuses else 1 if "different" in statuses else 0


@click.command(cls=Command)
@_app
@click.option("--agent", "agents", multiple=True, help="Only this agent's runs. Repeatable.")
@json_option
@exits
async def check(app: str, agents: tuple[str, ...], as_json: bool) -> int:
    """List the paused, ready and stuck runs that the current code and SDK would not resume.

    Needs an admin key.
    """
    from sayso.replay import check as checking

    sayso = load_app(app)
    stranded = []
    waiting = set()
    async with Client(retry_for=2) as client, sayso._connected():
        for agent in agents or [None]:
            # In the order that runs move, so none slips past.
            statuses: tuple[RunStatus, ...] = ("paused", "running", "ready", "stuck")
            own = {
                run.id
                for status in statuses
                async for run in client.list_runs(status=status, agent=agent)
            }
            if agent is not None and not own:
                # A mistyped name must not pass for an agent with nothing stranded.
                sayso._registry.find(agent)
            waiting |= own
        for run_id in _progress(sorted(waiting), "Checking"):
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
