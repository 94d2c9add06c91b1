"""`sayso policy`."""

import asyncio
from collections import defaultdict
from typing import Any, BinaryIO

import click

from sayso.cli.options import Group, json_option, since_option, tenant_option, until_option
from sayso.cli.output import say, say_json, table, when
from sayso.cli.running import api, connect
from sayso.client import Client
from sayso.domain.rules import policy_text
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
    say(policy_text.written(current.rules).rstrip())


def _note(trial: Trial) -> str | None:
    if trial.error is None and trial.over_budget:
        return f"over the budget {trial.over_budget.budget!r}"
    return trial.error


def _show_budgets(found: list[BudgetUse]) -> None:
    rows = (
        (b.budget.name, b.used, b.budget.max, f"{b.budget.window_seconds:g} s", b.budget.per)
        for b in found
    )
    table(("NAME", "USED", "MAX", "WINDOW", "COUNTED PER"), rows, "No rule has a budget.")


def _show_trials(tried: Trials) -> None:
    has_sums = any(each.sum is not None for each in tried.totals)
    totals = (
        (each.rule or "(none)", each.action, each.calls, *([each.sum] if has_sums else []))
        for each in tried.totals
    )
    nothing = "The draft is valid. There are no past approvals to try it on."
    table(("RULE", "WOULD", "CALLS", *(["SUM"] if has_sums else [])), totals, nothing)
    for each in tried.left_out:
        say(f"Left out: {each}")
    alike = defaultdict(list)
    for trial in filter(_note, tried.items):
        alike[_note(trial)].append(trial.approval_id)
    if alike:
        say("")
        table(
            ("CALLS", "NEWEST", "NOTE"),
            ((len(ids), ids[0], note) for note, ids in alike.items()),
            "",
        )
    if tried.items:
        say("\nWhere people decided the opposite:")
        opposed = (
            (t.approval_id, t.tool, t.action, t.rule, _what_people_did(t))
            for t in tried.items
            if t.disagrees
        )
        table(("ID", "TOOL", "WOULD", "RULE", "WAS"), opposed, "Nowhere.")


def _what_people_did(trial: Trial) -> str:
    corrected = "corrected and " if trial.edited else ""
    return f"{corrected}{trial.status} by {', '.join(trial.decided_by)}"


async def _read(client: Client, file: BinaryIO) -> list[Rule]:
    """Too few reviewers is a warning, not an error: their keys may be made later."""
    rules = policy_text.read(file.read(), file.name)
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
@click.option(
    "--based-on",
    type=click.IntRange(0),
    metavar="VERSION",
    help="Refuse if another version is in force.",
)
@api(_show_saved)
async def apply(client: Client, file: BinaryIO, based_on: int | None) -> Policy:
    """Replace the rules with those of a YAML file."""
    return await client.put_policy(await _read(client, file), based_on=based_on)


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
    type=click.IntRange(1, 100_000),
    help="Newest calls to try. By default 1,000, or with --since all.",
)
@since_option
@until_option
@click.option("--sum", metavar="EXPRESSION", help="Add up this amount, such as args.cents.")
@json_option
def test(file: BinaryIO, as_json: bool, **options: Any) -> None:
    """Show what a YAML file's rules would have done to past approvals.

    --json lists the calls, or with --sum gives the totals too.
    """

    async def rehearse() -> Trials:
        async with connect() as client:
            return await client.rehearse_policy(await _read(client, file), **options)

    tried = asyncio.run(rehearse())
    _warn(tried)
    if as_json:
        say_json(tried if options["sum"] else tried.items)
    else:
        _show_trials(tried)


@policy.command()
@tenant_option
@api(_show_budgets)
async def budgets(client: Client, tenant: str | None) -> list[BudgetUse]:
    """Show how much of each budget is used."""
    return await client.list_budgets(tenant=tenant)
