"""`sayso traces`."""

from collections import Counter
from pathlib import Path
from typing import Any

import click

from sayso.cli.options import (
    Group,
    folder_argument,
    redaction_options,
    since_option,
    until_option,
)
from sayso.cli.output import progress, say
from sayso.cli.running import connect, exits, first
from sayso.client.transport import path
from sayso.errors import SaysoError
from sayso.replay import choose, redact, trace
from sayso.text import counted
from sayso.wire.base import Page
from sayso.wire.exports import Export, Outline


@click.group(cls=Group)
def traces() -> None:
    """Recorded runs as files. Needs an admin key."""


@traces.command()
@folder_argument
@click.option("--agent", help="Only this agent's runs.")
@click.option(
    "--status",
    type=click.Choice(["completed", "failed"], case_sensitive=False),
    default="completed",
    show_default=True,
    help="Only runs that ended this way.",
)
@since_option
@until_option
@click.option(
    "--limit", type=click.IntRange(1), default=100, show_default=True, help="Files at most."
)
@click.option(
    "--run", "run_ids", multiple=True, help="Export this run, instead of choosing. Repeatable."
)
@click.option("--overwrite", is_flag=True, help="Replace traces that are in DIR already.")
@redaction_options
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
    async with connect() as client:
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
        replaced: Counter[str] = Counter()
        for run_id in progress([each for each in chosen if each not in kept], "Exporting"):
            recorded = await client._send(
                "POST", path("runs", run_id, "export"), Export, repeats_safely=True
            )
            try:
                private = redact.redacted(trace.from_export(recorded), patterns, fields, keep)
                trace.save(private.trace, folder / f"{recorded.run.id}.json")
                replaced += private.replaced
                written += 1
            except SaysoError as error:
                click.echo(f"Skipped: {error}", err=True)
    if not written and not kept:
        raise SaysoError(
            "No recorded run matches, so nothing was written. "
            "Widen the filters, or finish a run first."
        )
    say(f"Wrote {counted(written, 'trace')} to {folder}.")
    if written:
        kinds = ", ".join(f"{kind}: {count}" for kind, count in sorted(replaced.items()))
        say(f"Values replaced: {kinds or 'none'}.")
        say("Names and postal addresses in free text are not found. Read before you commit.")
    if kept:
        say(f"Left {counted(len(kept), 'trace')} there unchanged. --overwrite replaces them.")
    return 0
