"""`sayso approvals`."""

import json
from collections.abc import Callable
from typing import Any

import click

from sayso.cli.options import Group, choice, json_option, limit_option, search_options
from sayso.cli.output import facts, say, say_json, table, when, whole_file
from sayso.cli.running import api, connect, exits, first
from sayso.client import Client
from sayso.domain.approvals import argument_fields, spreadsheet
from sayso.errors import SaysoError
from sayso.text import counted
from sayso.wire.approvals import Approval, ApprovalStatus, Edited
from sayso.wire.base import Object

_comment = click.option("--comment", help="For the record. The model does not read it.")
_digest = click.option("--digest", help="Vote only if the call still has this digest.")
_always = click.option(
    "--always", is_flag=True, help="The same for the run's other calls to this tool."
)


def _progress(a: Approval) -> str:
    groups = f" from {', '.join(a.groups)}" if a.groups else ""
    return f"{sum(not vote.void for vote in a.votes)} of {a.quorum} approvals{groups}"


def show_list(found: list[Approval]) -> None:
    def brief(text: str) -> str:
        return text if len(text) <= 80 else f"{text[:60]}… ({len(text) - 60} more)"

    def status(a: Approval) -> str:
        return (
            f"{a.status} ({_progress(a)})"
            if a.status == "pending" and (a.quorum > 1 or a.groups)
            else a.status
        )

    rows = ((a.id, status(a), a.agent, a.tool, brief(a.arguments_raw)) for a in found)
    table(("ID", "STATUS", "AGENT", "TOOL", "ARGUMENTS"), rows, "No approvals.")


def _changes(edit: Edited) -> str:
    return ", ".join(
        f"{name} from {json.dumps(edit.before.get(name))} to {json.dumps(value)}"
        for name, value in edit.after.items()
    )


def _show(a: Approval, defaults: Object) -> None:
    refusal = "rejected" if a.answer is None else "answered"
    votes = [
        f"{vote.voter}{' (not counted)' if vote.void else ''} "
        f"{'approved' if vote.approve else refusal} "
        f"{vote.message or ''} {vote.comment or ''}".strip()
        for vote in a.votes
    ]
    facts(id=a.id, status=a.status, execution=a.execution, run=a.run_id, agent=a.agent)
    facts(
        tenant=a.tenant,
        requested_by=a.requested_by,
        tool=f"{a.tool} ({a.kind})",
        namespace=a.namespace,
        server=a.server,
    )
    facts(
        warning=a.arguments_error, arguments=a.arguments_raw if a.arguments is None else a.arguments
    )
    facts(defaults=defaults, facts=a.facts, facts_error=a.facts_error)
    if a.asked_again:
        facts(asked_again=a.asked_again.detail, facts_before=a.asked_again.facts_before)
    facts(over_budget=a.over_budget and a.over_budget.in_words, valid_until=when(a.valid_until))
    edits = [f"{each.editor}: {_changes(each)}" for each in a.edits]
    facts(edits="\n".join(edits), answer=a.answer, editable=", ".join(a.editable))
    facts(escalated_to=", ".join(a.escalated_to), escalates=when(a.escalates_at))
    facts(you_cannot=a.can.reason if a.status == "pending" else None)
    facts(identical_call_raised=a.earlier_error, blocked_by_guardrail=a.blocked_by)
    facts(tool_change=a.tool_change, replaced_by=a.replaced_by)
    facts(server_claims=a.annotations, digest=a.digest, votes="\n".join(votes))
    facts(
        rule=a.rule,
        rule_error=a.rule_error,
        quorum=a.quorum if a.quorum > 1 else None,
        groups=", ".join(a.groups),
    )
    facts(created=when(a.created_at), expires=when(a.expires_at))


def _voted(a: Approval) -> None:
    progress = f", with {_progress(a)}. Each person counts once" if a.status == "pending" else ""
    edited = f" It was edited: {_changes(a.edits[-1])}." if a.edits else ""
    say(f"{a.id} ({a.tool}) is {a.status if a.answer is None else 'answered'}{progress}.{edited}")


@click.group(cls=Group)
def approvals() -> None:
    """Review calls. Needs a reviewer key."""


def _filters(*, default_status: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    options = [
        click.option(
            "--status",
            type=choice(ApprovalStatus, "all"),
            default=default_status,
            show_default=True,
            callback=lambda _context, _option, status: None if status == "all" else status,
            help="Only these.",
        ),
        click.option("--run", "run_id", help="Only this run's calls."),
        click.option("--agent", help="Only calls that this agent asked for."),
        click.option("--tool", help="Only calls to this tool."),
        click.option("--run-agent", help="The registered name. A handoff does not change it."),
        click.option(
            "--needs-me", is_flag=True, help="Only calls that you may approve and have not."
        ),
    ]

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        command = search_options(command)
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


@approvals.command("list")
@_filters(default_status="pending")
@limit_option
@api(show_list)
async def list_approvals(client: Client, limit: int, **filters: Any) -> list[Approval]:
    """List approvals, oldest first."""
    return await first(client.list_approvals(**filters), limit)


@approvals.command()
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True))
@_filters(default_status="all")
@exits
async def export(file: str, **filters: Any) -> int:
    """Write calls to FILE as CSV, oldest first: who decided, when, and what ran."""
    count = 0
    async with connect() as client:
        with whole_file(file) as lines:
            lines.write(spreadsheet.heading())
            async for approval in client.list_approvals(**filters):
                lines.write(spreadsheet.rows([approval]))
                count += 1
    click.echo(f"Wrote {counted(count, 'call')}.", err=True)
    return 0


@approvals.command()
@click.argument("approval_id")
@json_option
@exits
async def show(approval_id: str, as_json: bool) -> int:
    """Show a call in full."""
    async with connect() as client:
        approval = await client.get_approval(approval_id.strip())
        if as_json:
            say_json(approval)
        else:
            _show(approval, (await client.get_approval_context(approval.id)).defaults)
    return 0


@approvals.command()
@click.argument("approval_id")
@_comment
@_digest
@_always
@api(_voted)
async def approve(client: Client, approval_id: str, **vote: Any) -> Approval:
    """Approve a call."""
    return await client.approve(approval_id, **vote)


@approvals.command()
@click.argument("approval_id")
@click.option("--message", "-m", help="The reason that the model reads.")
@_comment
@_digest
@_always
@api(_voted)
async def reject(client: Client, approval_id: str, **vote: Any) -> Approval:
    """Reject a call."""
    return await client.reject(approval_id, **vote)


@approvals.command()
@click.argument("approval_id")
@click.option(
    "--set",
    "settings",
    metavar="NAME=VALUE",
    multiple=True,
    required=True,
    help="An argument's new value. Repeatable.",
)
@_comment
@_digest
@api(_voted)
async def edit(
    client: Client,
    approval_id: str,
    settings: tuple[str, ...],
    comment: str | None,
    digest: str | None,
) -> Approval:
    """Correct a call's arguments, and approve the result. A rule must allow it."""
    approval = await client.get_approval(approval_id)
    if approval.edits and not digest:
        raise SaysoError("This call has been edited. Read it with `show`, and pass its --digest.")
    parameters = (await client.get_approval_context(approval_id)).parameters
    changes = {}
    for setting in settings:
        name, equals, typed = setting.partition("=")
        name = name.strip()
        if not equals or name in changes:
            raise click.UsageError("Write --set NAME=VALUE, once for each argument.")
        try:
            changes[name] = argument_fields.field(name, parameters, approval.arguments or {}).read(
                typed
            )
        except ValueError as error:
            raise SaysoError(f"{name}: {error}.") from None
    return await client.edit(
        approval_id, changes, digest=digest or approval.digest, comment=comment
    )


@approvals.command()
@click.argument("approval_id")
@click.argument("output")
@_comment
@_digest
@api(_voted)
async def answer(client: Client, approval_id: str, output: str, **vote: Any) -> Approval:
    """Give OUTPUT as a call's result, in place of its tool. A rule must allow it."""
    return await client.answer(approval_id, output, **vote)
