"""`sayso policy`."""

from collections import defaultdict
from typing import BinaryIO

import click
import msgspec
import yaml

from sayso.cli import policy_file
from sayso.cli.options import Group
from sayso.cli.output import say, table, when
from sayso.cli.running import api
from sayso.client import Client
from sayso.text import counted, fold, visible
from sayso.wire.policy import BudgetUse, Policy, Rule, Trial, Trials

_file = click.argument("file", type=click.File("rb"))


def _warn(policy: Policy | Trials) -> None:
    for warning in policy.warnings:
        click.echo(visible(f"Warning: {warning}"), err=True)


def _show_saved(saved: Policy) -> None:
    _warn(saved)
    say(f"Version {saved.version} is in force, with {counted(len(saved.rules), 'rule')}.")


def _show(current: Policy) -> None:
    _warn(current)
    say(
        f"# Version {current.version}"
        + (f", by {current.author} at {when(current.created_at)}" if current.author else "")
    )
    document = {"rules": msgspec.to_builtins(current.rules)}
    text = yaml.safe_dump(document, sort_keys=False, width=200, allow_unicode=True)
    if visible(text, keep="\n") != text:  # YAML's own escapes read back as they were
        text = yaml.safe_dump(document, sort_keys=False, width=200)
    say(text.rstrip())


def _note(trial: Trial) -> str | None:
    if trial.error is None and trial.over_budget:
        return f"over the budget {trial.over_budget.budget!r}"
    return trial.error


def _show_budgets(found: list[BudgetUse]) -> None:
    rows = (
        (b.budget.name, b.used, b.budget.max, f"{b.budget.window_seconds:g} s", b.budget.per)
        for b in found
    )
    table(("NAME", "USED", "MAX", "WINDOW", "HIGHEST PER"), rows, "No rule has a budget.")


def _show_trials(trials: list[Trial]) -> None:
    alike = defaultdict(list)
    for each in trials:
        alike[each.rule, each.action, _note(each)].append(each)
    rows = (
        (t.rule or "(none)", t.action, 1 + len(more), t.approval_id, _note(t))
        for t, *more in sorted(alike.values(), key=len, reverse=True)
    )
    nothing = "The draft is valid. There are no past approvals to try it on."
    table(("RULE", "WOULD", "CALLS", "NEWEST", "NOTE"), rows, nothing)
    if trials:
        say("\nWhere people decided the opposite:")
        opposed = (
            (t.approval_id, t.tool, t.action, t.rule, f"{t.status} by {', '.join(t.decided_by)}")
            for t in trials
            if t.disagrees
        )
        table(("ID", "TOOL", "WOULD", "RULE", "WAS"), opposed, "Nowhere.")


async def _read(client: Client, file: BinaryIO) -> list[Rule]:
    """Too few reviewers is a warning, not an error: their keys may be made later."""
    rules = policy_file.read(file)
    voters = {
        fold(key.name): key.groups
        async for key in client.list_keys()
        if key.role in ("reviewer", "admin") and not key.revoked_at
    }
    async for person in client.list_people():
        if person.disabled:
            voters.pop(person.name, None)
        elif person.role:
            voters[person.name] = [*voters.get(person.name, []), *person.groups]
    for rule in rules:
        groups = {fold(each) for each in rule.groups}
        able = sum(not groups or not groups.isdisjoint(own) for own in voters.values())
        if rule.action == "review" and able < rule.quorum:
            needs = counted(rule.quorum, "approval") + (
                f" from {' or '.join(rule.groups)}" if groups else ""
            )
            warning = (
                f"Warning: rule {rule.name!r} needs {needs}, and "
                f"{counted(able, 'reviewer')} can give one."
            )
            click.echo(visible(warning), err=True)
    return rules


@click.group(cls=Group)
def policy() -> None:
    """Manage the rules. Needs an admin key."""


@policy.command()
@_file
@api(_show_saved)
async def apply(client: Client, file: BinaryIO) -> Policy:
    """Replace the rules with those of a YAML file."""
    return await client.put_policy(await _read(client, file))


@policy.command()
@click.option("--version", type=click.IntRange(0), help="An earlier version, not the one in force.")
@api(_show)
async def show(client: Client, version: int | None) -> Policy:
    """Print the rules as YAML that `apply` takes."""
    return await client.get_policy(version)


@policy.command()
@_file
@click.option(
    "--limit",
    type=click.IntRange(1, 10_000),
    default=1000,
    show_default=True,
    help="Newest approvals to try.",
)
@api(_show_trials)
async def test(client: Client, file: BinaryIO, limit: int) -> list[Trial]:
    """Show what a YAML file's rules would have done to past approvals."""
    tried = await client._try_policy(await _read(client, file), limit)
    _warn(tried)
    return tried.items


@policy.command()
@api(_show_budgets)
async def budgets(client: Client) -> list[BudgetUse]:
    """Show how much of each budget is used."""
    return await client.list_budgets()
