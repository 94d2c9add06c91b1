"""`sayso traces`."""

import os
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sayso.cli.options import (
    Group,
    folder_argument,
    redaction_options,
    since_option,
    until_option,
)
from sayso.cli.output import progress, say
from sayso.cli.running import connect, exits, first, load_app
from sayso.client import Client
from sayso.client.transport import path
from sayso.errors import SaysoError
from sayso.replay import choose, redact, report, suite, trace
from sayso.text import counted, visible
from sayso.wire.base import Page
from sayso.wire.exports import Export, Outline

if TYPE_CHECKING:
    from sayso.worker.openai_agents.sayso import Sayso

_MOST_COUNTED = 100


@click.group(cls=Group)
def traces() -> None:
    """Recorded runs as files. Needs an admin key."""


@traces.command()
@folder_argument
@click.option("--agent", help="Only this agent's runs.")
@click.option(
    "--status",
    type=click.Choice(["completed", "failed"], case_sensitive=False),
    help="Only runs that ended this way. By default: completed, or stopped by a guardrail.",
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
@click.option(
    "--app",
    metavar="MODULE:ATTR",
    help="Replay each trace on this Sayso object, and keep none that fails.",
)
@redaction_options
@exits
async def export(
    folder: Path,
    limit: int,
    run_ids: tuple[str, ...],
    overwrite: bool,
    app: str | None,
    redaction: suite.Redaction,
    status: str | None,
    **filters: Any,
) -> int:
    """Write a JSON file for each of the runs that differ most in tools, handoffs and decisions."""
    saved = suite.saved_redaction(folder)
    redaction = saved | redaction
    sayso = _load_for_replay(app) if app else None
    async with connect() as client:
        chosen = list(run_ids) or choose.most_different(
            await _candidates(client, status, filters), limit
        )
        if not run_ids:
            await _name_other_formats(client, status, filters)
        existing = suite.files_by_run(folder)
        # A file that is there may hold changes accepted with --update.
        kept = set() if overwrite else existing.keys() & set(chosen)
        if kept and redaction != saved:
            raise SaysoError(
                f"{folder} has {len(kept)} of these traces already. "
                "To redact them too, add --overwrite."
            )
        folder.mkdir(parents=True, exist_ok=True)
        suite.save_redaction(folder, redaction)
        written = 0
        replaced: Counter[str] = Counter()
        for run_id in progress([each for each in chosen if each not in kept], "Exporting"):
            exported = await client._send(
                "POST", path("runs", run_id, "export"), Export, repeats_safely=True
            )
            try:
                recorded = trace.from_export(exported)
                private = redact.redacted(recorded, redaction)
                if sayso:
                    await _require_same(sayso, private.trace, unredacted=recorded)
            except SaysoError as error:
                click.echo(f"Skipped: {visible(str(error))}", err=True)
                continue
            file = existing.get(recorded.run_id) or folder / suite.file_name(private.trace)
            trace.save(private.trace, file)
            replaced += private.replaced
            written += 1
    if not written and not kept:
        raise SaysoError(
            "Every run was skipped, so nothing was written."
            if chosen
            else "No recorded run matches, so nothing was written. "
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


def _load_for_replay(app: str) -> "Sayso":
    from sayso.replay import offline

    os.environ.setdefault(*offline.UNUSED_KEY)
    return load_app(app)


async def _candidates(client: Client, status: str | None, filters: dict[str, Any]) -> list[Outline]:
    async def newest(status: str) -> list[Outline]:
        listed = client._all(path("traces"), Page[Outline], status=status, **filters)
        return await first(listed, choose.CANDIDATES, quietly=True)

    if status:
        return await newest(status)
    return [*await newest("completed"), *filter(choose.has_tripped, await newest("failed"))]


async def _name_other_formats(client: Client, status: str | None, filters: dict[str, Any]) -> None:
    listed = client._all(
        path("traces"), Page[Outline], status=status, other_formats=True, **filters
    )
    if count := len(await first(listed, _MOST_COUNTED, quietly=True)):
        runs = counted(count, "run") + (" or more" if count == _MOST_COUNTED else "")
        say(f"Passed over {runs} of other frameworks or of `ask`, which cannot be replayed.")


async def _require_same(sayso: "Sayso", private: trace.Trace, *, unredacted: trace.Trace) -> None:
    from sayso.replay import offline

    if not (found := (await offline.replay(sayso, private)).differences):
        return
    cause = "Today's code does not replay it"
    if not (await offline.replay(sayso, unredacted)).differences:
        cause = "Redaction has changed a value that your code reads, so it does not replay"
    raise SaysoError(f"Run {private.run_id}. {cause}: {report.in_words(found[0])}")
