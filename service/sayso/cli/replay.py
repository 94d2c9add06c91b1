"""`sayso replay`."""

import json
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sayso.cli.options import Command, app_option, folder_argument, json_option, redaction_options
from sayso.cli.output import progress, say
from sayso.cli.running import exits, load_app
from sayso.errors import SaysoError
from sayso.replay import redact, report, trace
from sayso.replay.budget import Limits, Price

if TYPE_CHECKING:
    from sayso.replay.offline import Verdict

_amount = click.FloatRange(0)


def _prices(_context: object, _option: object, given: tuple[str, ...]) -> dict[str, Price]:
    number = r"\s*\$?(\d+\.?\d*|\.\d+)\s*"
    matches = [re.fullmatch(rf"\s*(?:(\S+?)\s*=)?{number},{number}", each) for each in given]
    if not all(matches):
        raise click.BadParameter("write it as MODEL=INPUT,OUTPUT, for example gpt-5=1.25,10")
    prices = {each[1] or "": Price(float(each[2]), float(each[3])) for each in matches if each}
    if len(prices) < len(given):
        raise click.BadParameter("give each model's price once")
    return prices


@click.command(cls=Command)
@folder_argument
@app_option
@click.option(
    "--ignore",
    multiple=True,
    metavar="PATH",
    help="Ignore differences at or below this path. Repeatable.",
)
@click.option("--update", is_flag=True, help="Accept the differences, and rewrite the traces.")
@redaction_options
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
    """Run the current code against recorded runs, and report where it first does something else.

    Exits with 0 for no difference, 1 for some, and 2 if it could not run.
    """
    from sayso.replay import live as live_pass
    from sayso.replay import offline

    if live and (update or thresholds["budget"] is None or not thresholds["prices"]):
        raise click.UsageError("--live needs --budget and --price, and cannot --update.")
    if not live:
        os.environ.setdefault(*offline.UNUSED_KEY)
    files = trace.files_in(folder)
    limits = Limits(**thresholds)
    sayso = load_app(app)
    outcomes = []
    for file in progress(files, "Replaying"):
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
            trace.save(redact.redacted(verdict.trace, patterns, fields, keep).trace, file)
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
            "A live pass does not compare the model's words, its choice of calls, or which calls "
            "need approval.",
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
