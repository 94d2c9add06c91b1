"""The `sayso` command.

Each command imports its heavy parts itself, so that the others start quickly.
"""

from typing import Any

import click

from sayso.cli import (
    approvals,
    audit,
    check,
    database,
    erase,
    events,
    holds,
    keys,
    people,
    policy,
    processes,
    replay,
    runs,
    sessions,
    traces,
    webhooks,
)
from sayso.errors import SaysoError
from sayso.text import visible


class _Group(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except SaysoError as error:
            raise click.ClickException(visible(str(error), keep="\n")) from None


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="sayso")
def main() -> None:
    """Approvals for the OpenAI Agents SDK.

    Commands that talk to a server read SAYSO_URL and SAYSO_KEY.
    """


main.add_command(processes.demo)
main.add_command(processes.serve)
main.add_command(processes.worker)
main.add_command(keys.keys)
main.add_command(people.people)
main.add_command(audit.audit)
main.add_command(approvals.approvals)
main.add_command(runs.runs)
main.add_command(holds.holds)
main.add_command(sessions.sessions)
main.add_command(erase.erase)
main.add_command(events.events)
main.add_command(webhooks.webhooks)
main.add_command(policy.policy)
main.add_command(traces.traces)
main.add_command(replay.replay)
main.add_command(check.check)
main.add_command(database.encryption)
