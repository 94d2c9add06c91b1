"""`sayso audit`."""

import copy
import json
from collections.abc import AsyncIterator
from pathlib import Path

import click
import msgspec

from sayso.cli.options import Group
from sayso.cli.output import say, whole_file
from sayso.cli.running import connect, exits
from sayso.client import Client
from sayso.client.transport import path
from sayso.domain.audit import Trail
from sayso.errors import ApiError, SaysoError
from sayso.text import counted, visible
from sayso.wire.base import MAX_PAGE, Page, encode
from sayso.wire.events import Checkpoint, Event

_MOST_SHOWN = 50
_file = click.Path(path_type=Path, dir_okay=False)


async def _checkpoint(client: Client) -> Checkpoint:
    """This also refuses a key that would see only part of the trail."""
    return await client._send("GET", path("events", "checkpoint"), Checkpoint)


class _Feed:
    """Each pass goes on from where the last one ended."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._cursor: str | None = None

    async def __aiter__(self) -> AsyncIterator[Event]:
        while True:
            query = {"cursor": self._cursor, "limit": MAX_PAGE}
            page = await self._client._send("GET", path("events"), Page[Event], query=query)
            self._cursor = page.next_cursor or self._cursor
            for event in page.items:
                yield event
            if len(page.items) < MAX_PAGE:
                return


@click.group(cls=Group)
def audit() -> None:
    """Check that the record of who decided what has not been altered.

    Needs a key that is not limited to some agents or tenants.
    """


@audit.command()
@exits
async def checkpoint() -> int:
    """Print the end of the trail. Keep it where the database's admins cannot write."""
    async with connect() as client:
        say(encode(await _checkpoint(client)).decode())
    return 0


@audit.command()
@click.argument("file", type=_file)
@exits
async def export(file: Path) -> int:
    """Write the whole trail to FILE, as JSON Lines."""
    count = 0
    async with connect() as client:
        await _checkpoint(client)
        with whole_file(str(file)) as lines:
            async for event in _Feed(client):
                lines.write(encode(event) + b"\n")
                count += 1
    click.echo(visible(f"Wrote {counted(count, 'event')} to {file}."), err=True)
    return 0


def _read_checkpoint(file: Path) -> Checkpoint:
    try:
        return msgspec.convert(json.loads(file.read_bytes()), Checkpoint)
    except ValueError:
        raise SaysoError(f"{file} is not what `sayso audit checkpoint` prints.") from None


def _check_file(trail: Trail, file: Path) -> None:
    with file.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            try:
                if line.strip():
                    trail.add(msgspec.convert(json.loads(line), Event))
            except ValueError:
                trail.faults.append(f"Line {number} is not an event.")
    if not trail.count:
        raise SaysoError(f"{file} has no events. It must be from `sayso audit export`, in UTF-8.")


async def _check_server(trail: Trail, client: Client) -> None:
    await _checkpoint(client)
    feed = _Feed(client)
    async for event in feed:
        trail.add(event)
    doubtful = set(trail.approvals)
    async for approval in client.list_approvals():
        doubtful.add(approval.id)
        if trail.disagreement(approval) is None:
            doubtful.remove(approval.id)
    for approval_id in sorted(doubtful):
        if fault := await _lasting_fault(trail, feed, client, approval_id):
            trail.faults.append(fault)


async def _lasting_fault(trail: Trail, feed: _Feed, client: Client, approval_id: str) -> str | None:
    """People go on deciding meanwhile, so a fault counts only if no event has just overtaken it."""
    while True:
        before = copy.deepcopy(trail.approvals.get(approval_id))
        try:
            fault = trail.disagreement(await client.get_approval(approval_id))
        except ApiError as error:
            if error.code != "not_found":
                raise
            fault = f"Approval {approval_id} has events, but is gone."
        async for event in feed:
            trail.add(event)
        if trail.approvals.get(approval_id) == before:
            return fault


@audit.command()
@click.option(
    "--checkpoint",
    "checkpoint_file",
    type=_file,
    help="An earlier checkpoint, which the trail must contain.",
)
@click.option("--file", type=_file, help="Check this export, without a server.")
@exits
async def verify(checkpoint_file: Path | None, file: Path | None) -> int:
    """Exit with 0 if the trail is whole, 1 if it was altered, and 2 if it could not be checked."""
    trail = Trail(_read_checkpoint(checkpoint_file).hash) if checkpoint_file else Trail()
    if file:
        _check_file(trail, file)
    else:
        async with connect() as client:
            await _check_server(trail, client)
    if not trail.passed_checkpoint:
        trail.faults.append(
            "The checkpoint is not in the trail, so that was shortened or rewritten."
        )
    for fault in trail.faults[:_MOST_SHOWN]:
        say(fault)
    if trail.faults:
        say(f"The trail was altered: {counted(len(trail.faults), 'finding')}.")
        if file:
            say("That holds if the file is from `sayso audit export`. A selection never passes.")
        return 1
    say(f"The trail is whole: {counted(trail.count, 'event')}.")
    if checkpoint_file is None:
        say("Without --checkpoint, a trail that was cut short or rewritten whole would pass too.")
    return 0
