"""`sayso ask`."""

import asyncio
import shutil
import signal
import subprocess
import sys
from typing import Any, NoReturn

import click

from sayso.cli.options import Amount, Command, metadata_option, tenant_option
from sayso.cli.running import until_signalled
from sayso.client import Client
from sayso.client.ask_outcomes import Failed, InDoubt, NotStarted, Pending, Refused
from sayso.errors import SaysoError
from sayso.text import visible
from sayso.wire.base import member
from sayso.wire.runs import Run

# As in sysexits.h, and in a shell.
_UNAVAILABLE = 69
_TRY_LATER = 75
_REFUSED = 77
_CANNOT_EXECUTE = 126
_NOT_FOUND = 127
_KILLED_BY_SIGNAL = 128


def _stop(status: int, message: object) -> NoReturn:
    click.echo(visible(str(message)), err=True)
    sys.exit(status)


async def _run(command: list[str]) -> dict[str, int]:
    """A first signal lets the command finish. A second cancels this."""
    try:
        process = subprocess.Popen(command)  # no signal may come between this and the wait
    except OSError as error:
        raise NotStarted(
            f"{command[0]!r} could not be started: {error.strerror}. A script must begin with a "
            "#! line that names an installed program, and be saved without CRLF or a BOM."
        ) from None
    try:
        status = await asyncio.to_thread(process.wait)
    except asyncio.CancelledError:
        process.terminate()
        raise
    return {"exit_status": status if status >= 0 else _KILLED_BY_SIGNAL - status}


@click.command(cls=Command)
@click.argument("tool")
@click.argument("command", nargs=-1, required=True)
@click.option("--key", help="The command runs at most once for this, however often you ask.")
@click.option("--timeout", type=Amount(0), help="Seconds to wait. By default, no limit.")
@click.option("--agent", default="script", show_default=True, help="Who asks, for rules and keys.")
@click.option("--description", help="What reviewers read above the command.")
@click.option("--requested-by", metavar="NAME", help="This person cannot approve it.")
@click.option(
    "--expires-in",
    "expires_in_seconds",
    type=Amount(0, min_open=True),
    help="Seconds after which it counts as refused.",
)
@tenant_option
@metadata_option("A value for rules and reviewers. Repeatable.")
def ask(
    tool: str,
    command: tuple[str, ...],
    key: str | None,
    timeout: float | None,
    agent: str,
    description: str | None,
    **options: Any,
) -> None:
    """Run COMMAND once it has been approved, as in: sayso ask deploy -- ./deploy.sh web

    It needs a worker key, and uses no shell. The exit status is the command's: or 77 if it was
    refused, 75 if it is pending or in doubt, and 69 if it could not be asked.
    """
    from sayso.worker import asking

    if shutil.which(command[0]) is None:
        _stop(
            _NOT_FOUND,
            f"There is no program {command[0]!r} that can be run, so nobody was asked. "
            "The form is: sayso ask TOOL -- COMMAND",
        )
    client = Client()
    told: set[str] = set()
    own_result: dict[str, int] = {}

    def say_why_it_waits(run: Run) -> None:
        scheme, _, address = client._transport.url.partition("://")
        link = f"{scheme}://{address.rpartition('@')[2]}/approvals/{run.approvals[0].id}"
        cause = {"paused": "Waiting for approval", "running": "Another process has it"}
        line = f"{cause.get(run.status, run.waiting)}: {link}"
        if line not in told:
            told.add(line)
            click.echo(visible(line), err=True)

    async def do(**_: object) -> dict[str, int]:
        own_result.update(await _run(list(command)))
        return own_result

    # Without a schema, no reviewer can edit it.
    question = asking.Question(
        tool=tool.strip(),
        arguments={"command": list(command)},
        do=do,
        agent=agent.strip(),
        key=key and key.strip(),
        timeout=timeout,
        description=description,
        options=options,
        on_waiting=say_why_it_waits,
    )

    async def wait_and_run() -> tuple[Run, Any]:
        async with client:
            return await asking.ask(client._transport, question)

    try:
        ended = until_signalled(wait_and_run())
    except Refused as refusal:
        _stop(_REFUSED, refusal)
    except (Pending, InDoubt) as error:
        _stop(_TRY_LATER, error)
    except NotStarted as error:
        then = " The approval stands: correct that, and ask again with the same key." if key else ""
        _stop(_CANNOT_EXECUTE, f"{error}{then}")
    except Failed as error:
        _stop(_CANNOT_EXECUTE, error)
    except SaysoError as error:
        if own_result:
            _stop(own_result["exit_status"], f"It has run, but that was not recorded. {error}")
        _stop(_UNAVAILABLE, error)
    if own_result:
        sys.exit(own_result["exit_status"])
    if ended is None and question.has_started:
        _stop(_KILLED_BY_SIGNAL + signal.SIGINT, "Interrupted while the command was running.")
    if ended is None:
        _stop(_TRY_LATER, "Interrupted before the command ran here.")
    run, result = ended
    if run.approvals[0].answer is not None:
        _stop(_REFUSED, f"It did not run. A reviewer answered: {result}")
    click.echo("It has run before under this key, and was not repeated.", err=True)
    sys.exit(member(result, "exit_status") or 0)
