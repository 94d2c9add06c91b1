"""`sayso replay`."""

import os
import re
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from sayso.cli.options import (
    Amount,
    Command,
    app_option,
    folder_argument,
    json_option,
    redaction_options,
)
from sayso.cli.output import progress, say, say_json
from sayso.cli.running import exits, load_app
from sayso.errors import SaysoError
from sayso.replay import redact, report, suite, trace
from sayso.replay.budget import Limits, Price
from sayso.replay.changes import ABSENT
from sayso.replay.live_findings import field_at

_amount = Amount(0)


def _prices(_context: object, _option: object, given: tuple[str, ...]) -> dict[str, Price]:
    number = r"\s*\$?(\d+\.?\d*|\.\d+)\s*"
    matches = [re.fullmatch(rf"\s*(?:(\S+?)\s*=)?{number},{number}", each) for each in given]
    if not all(matches):
        raise click.BadParameter("write it as MODEL=INPUT,OUTPUT, for example gpt-5=1.25,10")
    prices = {each[1] or "": Price(float(each[2]), float(each[3])) for each in matches if each}
    if len(prices) < len(given):
        raise click.BadParameter("give each model's price once")
    return prices


def _require_fields(files: list[Path], expected: tuple[str, ...]) -> None:
    """A mistyped path would pass every trace."""
    for path in expected:
        if all(field_at(trace.load(file).output, path) is ABSENT for file in files):
            raise SaysoError(f"No trace has the field {path!r} in its output. Correct --expect.")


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
@click.option(
    "--expect",
    "expected",
    multiple=True,
    metavar="PATH",
    help="With --live: this field of the output must equal the recording's. Repeatable.",
)
@exits
async def replay(
    folder: Path,
    app: str,
    ignore: tuple[str, ...],
    update: bool,
    redaction: suite.Redaction,
    junit: Path | None,
    as_json: bool,
    live: bool,
    expected: tuple[str, ...],
    **thresholds: Any,
) -> int:
    """Run the current code against recorded runs, and report where it first does something else.

    Exits with 0 for no difference, 1 for some, and 2 if it could not run.
    """
    from sayso.replay import live as live_pass
    from sayso.replay import offline
    from sayso.replay.gaps import GapFinder

    if live and (update or thresholds["budget"] is None or not thresholds["prices"]):
        raise click.UsageError("--live needs --budget and --price, and cannot --update.")
    if expected and not live:
        raise click.UsageError("--expect goes with --live. Offline, the whole output is compared.")
    if not live:
        os.environ.setdefault(*offline.UNUSED_KEY)
    files = suite.files_in(folder)
    expected = tuple(each.strip() for each in expected)
    _require_fields(files, expected)
    redaction = suite.saved_redaction(folder) | redaction
    if update:
        suite.save_redaction(folder, redaction)
    limits = Limits(**thresholds)
    sayso = load_app(app)
    finder = GapFinder(sayso)
    outcomes = []
    async with sayso._driver.connected() if live else nullcontext():
        for file in progress(files, "Replaying"):
            outcomes.append(outcome := report.Outcome(file.stem))
            try:
                recorded = trace.load(file)
                if live:
                    verdict = await live_pass.replay(sayso, recorded, limits, ignore, expected)
                else:
                    verdict = await offline.replay(sayso, recorded, ignore)
            except SaysoError as error:
                outcome.error = str(error)
                continue
            finder.add(verdict)
            outcome.differences = verdict.differences
            if update and verdict.differences and verdict.whole:
                trace.save(redact.redacted(verdict.trace, redaction).trace, file)
                outcome.updated = True
    gaps = finder.gaps()
    if junit:
        junit.write_bytes(report.as_junit(outcomes, gaps))
    if as_json:
        say_json(report.as_json(outcomes, gaps, in_full=update))
    else:
        say(report.as_text(outcomes, gaps, in_full=update))
    statuses = {each.status for each in outcomes}
    if live:
        click.echo(f"Spent {limits.spent:.4f} of {limits.budget:g}.", err=True)
    elif update and "different" in statuses:
        click.echo(
            "A trace that the code no longer follows to its end cannot be updated. "
            "If every change above is intended, "
            "delete it, make a run on the new code, and export that with --run.",
            err=True,
        )
    return 2 if "error" in statuses else 1 if "different" in statuses else 0
