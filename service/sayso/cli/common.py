"""What the commands share: calling the API, printing, signals, and loading the application."""

import asyncio
import functools
import importlib
import json
import os
import signal
import sys
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, TypeVar, get_args

import click
import msgspec
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sayso.client import Client
from sayso.errors import SaysoError
from sayso.text import visible

if TYPE_CHECKING:
    from sayso.worker import Sayso

T = TypeVar("T")

limit_option = click.option(
    "--limit", type=click.IntRange(1), default=100, show_default=True, help="Rows at most."
)

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")


def _as_metadata(
    _context: click.Context, _option: object, pairs: tuple[str, ...]
) -> dict[str, str]:
    metadata = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals or key.strip() in metadata:
            raise click.BadParameter("write KEY=VALUE, once for each key.")
        metadata[key.strip()] = value
    return metadata


def search_options(command: Callable[..., None]) -> Callable[..., None]:
    """The filters by which both runs and calls are found."""
    options = [
        click.option("--session", "session_id", help="Only in this session."),
        click.option("--requested-by", metavar="NAME", help="Only for this requester."),
        click.option(
            "--since", metavar="TIME", help="A date (UTC), or a time such as 2026-01-15T09:30Z."
        ),
        click.option("--until", metavar="TIME", help="Only before this date or time."),
        click.option(
            "--metadata",
            metavar="KEY=VALUE",
            multiple=True,
            callback=_as_metadata,
            help="Only with this in the run's metadata. Repeatable.",
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


class Command(click.Command):
    """Refuses an option that is given twice. Click would keep only its last value."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option in given:
            takes_one_value = isinstance(option, click.Option) and not (
                option.multiple or option.is_flag
            )
            if takes_one_value and given.count(option) > 1:
                raise click.UsageError(f"Give {option.opts[0]} once: it takes one value.", ctx)
        return super().parse_args(ctx, args)


class Group(click.Group):
    command_class = Command


def choice(literal: Any, *more: str) -> click.Choice[str]:
    return click.Choice([*get_args(literal), *more], case_sensitive=False)


def api(
    show: Callable[[Any], None],
) -> Callable[[Callable[..., Awaitable[Any]]], Callable[..., None]]:
    """Make a command of a coroutine that takes a client.

    Its result goes to `show`, or out as JSON.
    """

    def decorate(work: Callable[..., Awaitable[Any]]) -> Callable[..., None]:
        async def call(options: dict[str, Any]) -> Any:
            async with Client(retry_for=2) as client:
                return await work(client, **options)

        @json_option
        @functools.wraps(work)
        def command(as_json: bool, **options: Any) -> None:
            ids = {
                name: value.strip()
                for name, value in options.items()
                if name.endswith("_id") and value
            }
            result = asyncio.run(call(options | ids))
            if as_json:
                click.echo(json.dumps(msgspec.to_builtins(result), indent=2))
            else:
                show(result)

        return command

    return decorate


async def first(items: AsyncIterator[T], limit: int, quietly: bool = False) -> list[T]:
    found: list[T] = []
    async for item in items:
        if len(found) == limit:
            if not quietly:
                click.echo(f"Showing the first {limit}. Raise --limit for more.", err=True)
            break
        found.append(item)
    return found


def say(text: str) -> None:
    click.echo(visible(text, keep="\n"))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], empty: str) -> None:
    """The first column is an id, and is never broken across lines."""
    grid = Table(box=None, pad_edge=False, header_style="bold")
    for number, heading in enumerate(headings):
        grid.add_column(heading, no_wrap=number == 0, overflow="fold")
    for row in rows:
        grid.add_row(*(Text(visible("" if cell is None else str(cell))) for cell in row))
    if grid.row_count:
        Console(width=None if sys.stdout.isatty() else 10_000).print(grid)
    else:
        click.echo(empty)


def facts(**values: object) -> None:
    """Continuation lines are indented, so a value cannot pass for another field."""
    for name, value in values.items():
        if value not in (None, "", [], {}):
            text = (
                value
                if isinstance(value, str)
                else json.dumps(value, indent=2, ensure_ascii=False, default=str)
            )
            say(f"{name.replace('_', ' '):<14}" + text.replace("\n", "\n" + " " * 14))


def when(moment: datetime | None) -> str | None:
    return moment.astimezone(UTC).strftime("%Y-%m-%d %H:%M:%SZ") if moment else None


def until_signalled(
    main: Coroutine[Any, Any, T], new_loop: Callable[[], asyncio.AbstractEventLoop] | None = None
) -> T | None:
    """Run until SIGINT or SIGTERM cancels `main`.

    Each further signal cancels it again, to hurry it.
    """

    async def run() -> T | None:
        task = asyncio.create_task(main)
        for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if each != signal.SIGHUP or signal.getsignal(each) != signal.SIG_IGN:  # nohup
                asyncio.get_running_loop().add_signal_handler(each, task.cancel)
        with suppress(asyncio.CancelledError):
            return await task
        return None

    with asyncio.Runner(loop_factory=new_loop) as runner:
        return runner.run(run())


def load_app(target: str) -> "Sayso":
    from sayso.worker import Sayso

    name, _, attribute = target.strip().partition(":")
    name = name.removesuffix(".py").removeprefix("./").replace("/", ".")
    if not name or not attribute:
        raise SaysoError(
            f"Name the Sayso object as MODULE:ATTR, for example app:sayso, not {target!r}."
        )
    sys.path.insert(0, os.getcwd())
    try:
        module = importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise SaysoError(f"Cannot import {name!r} from {os.getcwd()}: {error}.") from None
    if not isinstance(app := getattr(module, attribute, None), Sayso):
        raise SaysoError(
            f"The module {name!r} has no Sayso object named {attribute!r}. "
            "Put the name of its Sayso() after the colon."
        )
    return app


def exits(work: Callable[..., Awaitable[int]]) -> Callable[..., None]:
    """Make a command of a coroutine that gives its exit code.

    One that could not run exits with 2.
    """

    @functools.wraps(work)
    def command(**options: Any) -> None:
        async def main() -> int:
            return await work(**options)

        try:
            sys.exit(asyncio.run(main()))
        except click.ClickException:
            raise
        except Exception as error:
            said = str(error) if isinstance(error, SaysoError | OSError) else traceback.format_exc()
            click.echo(f"Error: {visible(said, keep=chr(10))}", err=True)
            sys.exit(2)

    return command
