"""The `sayso` command.

A command's module is imported only when it is used. So each starts quickly, and `sayso-client` runs
those for which it has the packages.
"""

from importlib import import_module
from typing import Any

import click

from sayso.errors import SaysoError
from sayso.installed import VERSION, what_to_install
from sayso.text import visible

# Each of these is in the module of its own name.
_OWN = (
    "approvals",
    "ask",
    "audit",
    "check",
    "erase",
    "events",
    "holds",
    "keys",
    "people",
    "policy",
    "replay",
    "runs",
    "sessions",
    "traces",
    "webhooks",
)
_MODULE_OF = {
    **{name: name for name in _OWN},
    **dict.fromkeys(("demo", "serve", "worker"), "processes"),
    "encryption": "database",
}


class _Group(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_MODULE_OF)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULE_OF:
            return None
        try:
            command: click.Command = getattr(
                import_module(f"sayso.cli.{_MODULE_OF[cmd_name]}"), cmd_name
            )
        except ModuleNotFoundError as error:
            return _not_installed(cmd_name, error)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except SaysoError as error:
            raise click.ClickException(visible(str(error), keep="\n")) from None
        except ModuleNotFoundError as error:
            raise click.ClickException(what_to_install(error)) from None


def _not_installed(name: str, error: ModuleNotFoundError) -> click.Command:
    @click.command(name, help="Not installed.", context_settings={"ignore_unknown_options": True})
    @click.argument("arguments", nargs=-1)
    def command(arguments: tuple[str, ...]) -> None:
        raise error

    return command


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION)
def main() -> None:
    """Approvals for agents and scripts.

    Commands that talk to a server read SAYSO_URL and SAYSO_KEY.
    """
