from collections import Counter
from typing import BinaryIO

import click
import msgspec
import yaml

from sayso.cli import policy_file
from sayso.cli.common import api, say, table, when
from sayso.client import Client
from sayso.wire.policy import Policy, Trial

_file = click.argument("file", type=click.File("rb"))


def _show(current: Policy) -> None:
    say(
        f"# Version {current.version}"
        + (f", by {current.author} at {when(current.created_at)}" if current.author else "")
    )
    say(yaml.safe_dump({"rules": msgspec.to_builtins(current.rules)}, sort_keys=False, width=200).rstrip())


def _show_trials(trials: list[Trial]) -> None:
    counts = Counter((each.rule or "(none)", each.action, each.error) for each in trials)
    rows = ((rule, action, count, error) for (rule, action, error), count in counts.most_common())
    table(("RULE", "WOULD", "CALLS", "NOTE"), rows, "The draft is valid. There are no past approvals to try it on.")
    if trials:
        say("\nWhere people decided the opposite:")
        opposed = (
            (t.approval_id, t.tool, t.action, t.rule, f"{t.status} by {', '.join(t.decided_by)}")
            for t in trials
            if t.disagrees
        )
        table(("ID", "TOOL", "WOULD", "RULE", "WAS"), opposed, "Nowhere.")


@click.group()
def policy() -> None:
    """Manage the rules. Needs an admin key."""


@policy.command()
@_file
@api(lambda saved: say(f"Version {saved.version} is in force, with {len(saved.rules)} rules."))
async def apply(client: Client, file: BinaryIO) -> Policy:
    """Replace the rules with those of a YAML file."""
    return await client.put_policy(policy_file.read(file))


@policy.command()
@click.option("--version", type=click.IntRange(0))
@api(_show)
async def show(client: Client, version: int | None) -> Policy:
    """Print the rules as YAML that `apply` takes."""
    return await client.get_policy(version)


@policy.command()
@_file
@click.option(
    "--limit", type=click.IntRange(1, 10_000), default=1000, show_default=True, help="Newest approvals to try."
)
@api(_show_trials)
async def test(client: Client, file: BinaryIO, limit: int) -> list[Trial]:
    """Show what a YAML file's rules would have done to past approvals."""
    return await client.test_policy(policy_file.read(file), limit=limit)
