"""Running a command's work: against the API, on the application, or until a signal."""

import asyncio
import functools
import importlib
import os
import signal
import sys
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

import click

from sayso.cli.options import (
    json_option,
)
from sayso.cli.output import say_json
from sayso.client import Client
from sayso.errors import SaysoError
from sayso.text import visible

if TYPE_CHECKING:
    from sayso.worker.openai_agents.sayso import Sayso

T = TypeVar("T")


def connect() -> Client:
    """A person is waiting, so a server that is away is not waited for."""
    return Client(retry_for=2)


def api(
    show: Callable[[Any], None],
) -> Callable[[Callable[..., Awaitable[Any]]], Callable[..., None]]:
    """Make a command of a coroutine that takes a client.

    Its result goes to `show`, or out as JSON.
    """

    def decorate(work: Callable[..., Awaitable[Any]]) -> Callable[..., None]:
        async def call(options: dict[str, Any]) -> Any:
            async with connect() as client:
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
                say_json(result)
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


def _stopping_signals() -> list[signal.Signals]:
    """Windows has no SIGHUP, and under nohup it stays ignored."""
    hangs_up = hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN
    return [signal.SIGINT, signal.SIGTERM, *([signal.SIGHUP] if hangs_up else [])]


def _on_signal(number: signal.Signals, act: Callable[[], object]) -> None:
    loop = asyncio.get_running_loop()
    try:
        loop.add_signal_handler(number, act)
    except NotImplementedError:  # Windows
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(act))


def exit_at_the_next_signal() -> None:
    """For when the work has ended, but a thread that cannot be cancelled may hold the process."""
    for each in _stopping_signals():
        _on_signal(each, lambda: os._exit(1))


def until_signalled(
    main: Coroutine[Any, Any, T], new_loop: Callable[[], asyncio.AbstractEventLoop] | None = None
) -> T | None:
    """Run until SIGINT or SIGTERM cancels `main`.

    Each further signal cancels it again, to hurry it.
    """

    async def run() -> T | None:
        task = asyncio.create_task(main)
        for each in _stopping_signals():
            _on_signal(each, task.cancel)
        with suppress(asyncio.CancelledError):
            return await task
        return None

    with asyncio.Runner(loop_factory=new_loop) as runner:
        return runner.run(run())


def load_app(target: str) -> "Sayso":
    from sayso.worker.openai_agents.sayso import Sayso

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


def exits(work: Callable[..., Coroutine[Any, Any, int]]) -> Callable[..., None]:
    """Make a command of a coroutine that gives its exit code.

    One that could not run exits with 2.
    """

    @functools.wraps(work)
    def command(**options: Any) -> None:
        try:
            sys.exit(asyncio.run(work(**options)))
        except (click.ClickException, ModuleNotFoundError):
            raise
        except Exception as error:
            said = str(error) if isinstance(error, SaysoError | OSError) else traceback.format_exc()
            click.echo(f"Error: {visible(said, keep=chr(10))}", err=True)
            sys.exit(2)

    return command
