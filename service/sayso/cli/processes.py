"""The commands that keep running."""

import asyncio
import gc
import logging
import os
import signal
import sys

import click

from sayso import logs
from sayso.cli.options import Amount, Command
from sayso.cli.running import exit_at_the_next_signal, load_app, until_signalled
from sayso.settings import Settings

_port = click.IntRange(0, 65535)
# At the default, 700, the requests under way are searched over and over for garbage.
_OBJECTS_BETWEEN_COLLECTIONS = 10_000


def _exit_on_sigterm() -> None:
    """Until the event loop takes the signal over, so that a starting cluster is stopped too."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))


@click.command(cls=Command)
@click.option(
    "--host", default="127.0.0.1", show_default=True, help="0.0.0.0 lets other machines in."
)
@click.option("--port", type=_port, default=8000, show_default=True, help="0 picks a free one.")
def serve(host: str, port: int) -> None:
    """Migrate the database and serve the API.

    Without SAYSO_DATABASE_URL, a private PostgreSQL cluster runs in SAYSO_HOME (~/.sayso).
    """
    import uvloop

    from sayso.server.embedded.cluster import database
    from sayso.server.serve import serving
    from sayso.store.db.pool import Store
    from sayso.store.identity import keys

    async def main(dsn: str) -> None:
        async with Store.open(dsn, settings) as store, serving(store, host, port) as url:
            async with store.connect() as db:
                has_keys = await keys.any_exist(db)
            gc.freeze()  # all that was imported lives on, and need not be searched again
            gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
            click.echo(f"Sayso is serving on {url}", err=True)
            if not has_keys:
                click.echo(
                    "There is no key yet. Make one with: sayso keys create NAME --role admin",
                    err=True,
                )
            await asyncio.Future()

    settings = Settings.from_env()
    logs.configure()
    _exit_on_sigterm()
    with database(settings) as dsn:
        until_signalled(main(dsn), uvloop.new_event_loop)


@click.command(cls=Command)
@click.argument("app", metavar="MODULE:ATTR")
@click.option(
    "--concurrency", type=click.IntRange(1), default=10, show_default=True, help="Runs at a time."
)
@click.option(
    "--grace",
    type=Amount(0),
    default=30,
    show_default=True,
    help="Seconds that runs get to pause or end when the worker is stopped.",
)
def worker(app: str, concurrency: int, grace: float) -> None:
    """Run and resume the agents of a Sayso object, such as app:sayso in app.py.

    On SIGTERM or Ctrl-C it takes no new run, waits for running tools, and hands its runs back.
    """
    logs.configure()
    sayso = load_app(app)

    async def main() -> None:
        try:
            await sayso.work(concurrency=concurrency, grace_seconds=grace)
        finally:
            exit_at_the_next_signal()

    until_signalled(main())


@click.command(cls=Command)
@click.option(
    "--auto",
    is_flag=True,
    help="Decide over HTTP without a person, then exit. The default if input is no terminal.",
)
@click.option("--port", type=_port, default=0, help="By default a free one.")
def demo(auto: bool, port: int) -> None:
    """Run a server, a worker and a sample agent, on a scripted model and a throwaway database."""
    import tempfile

    from sayso.demo import tour
    from sayso.server.embedded.cluster import database

    auto = auto or not (sys.stdin and sys.stdin.isatty())
    logs.configure(logging.ERROR)
    _exit_on_sigterm()
    with tempfile.TemporaryDirectory(prefix="sayso-demo-") as home:
        settings = Settings(
            home=home, webhook_allow="127.0.0.1", postgres_bin=os.environ.get("SAYSO_POSTGRES_BIN")
        )
        with database(settings) as dsn:
            completed = until_signalled(tour.run(dsn, settings, port, auto))
    sys.exit(0 if completed or not auto else 1)
