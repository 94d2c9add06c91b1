"""`sayso runs`."""

import asyncio
from typing import Any

import click

from sayso.cli import approvals
from sayso.cli.options import Group, choice, json_option, limit_option, search_options
from sayso.cli.output import facts, say, say_json, table, when
from sayso.cli.running import api, connect, first
from sayso.client import Client
from sayso.errors import ApiError, SaysoError
from sayso.text import counted
from sayso.wire.runs import Run, RunStatus
from sayso.wire.steps import Step


def _show_list(found: list[Run]) -> None:
    rows = (
        (
            r.id,
            r.status,
            r.agent,
            when(r.created_at),
            r.requested_by,
            r.stuck.reason if r.stuck else "a call is in doubt" if r.steps_in_doubt else r.waiting,
        )
        for r in found
    )
    table(("ID", "STATUS", "AGENT", "CREATED", "FOR", "NOTE"), rows, "No runs.")


def _remedy(run: Run) -> str | None:
    if run.stuck is None:
        return "\n".join(
            f"sayso runs resolve {run.id} --step {id} --done OUTPUT | --skip"
            for id in run.steps_in_doubt
        )
    command = f"sayso runs resolve {run.id} --as-of {run.updated_at.isoformat()}"
    if run.stuck.step_ids:
        steps = (
            [f" --step {id}" for id in run.stuck.step_ids] if len(run.stuck.step_ids) > 1 else [""]
        )
        lines = [f"{command}{step} --done OUTPUT | --retry | --skip" for step in steps]
        if len(lines) > 1:
            lines.append("Run one of these. Its answer has the commands for the rest.")
        return "\n".join(lines)
    choices = ["--review"] if run.stuck.reviewable else []
    choices += ["--retry", "--skip"] if run.stuck.approval_ids else ["--retry"]
    return f"{command} {' | '.join(choices)}, or: sayso runs cancel {run.id}"


def _show(run: Run) -> None:
    facts(
        id=run.id,
        status=run.status + (" (cancelling)" if run.cancel_requested and not run.ended_at else ""),
    )
    facts(
        agent=run.agent,
        version=run.agent_version,
        tenant=run.tenant,
        session=run.session_id,
        requested_by=run.requested_by,
    )
    facts(created=when(run.created_at), ended=when(run.ended_at), erased=when(run.erased_at))
    facts(metadata=run.metadata, waiting=run.waiting)
    facts(
        output=run.output, error=None if run.stuck and run.error == run.stuck.detail else run.error
    )
    facts(stuck=run.stuck and f"{run.stuck.reason}: {run.stuck.detail}", then=_remedy(run))
    if run.approvals:
        say("")
        approvals.show_list(run.approvals)


def _calls_in_doubt(run: Run, steps: list[Step]) -> str:
    """A step that no worker reported has its arguments only in its approval."""
    approved: dict[str | None, str] = {each.id: each.arguments_raw for each in run.approvals}
    return "\n".join(
        f"{step.id} {step.name} {step.arguments or approved.get(step.approval_id, '')}"
        for step in steps
        if step.id in run.steps_in_doubt
    )


def _state_of(step: Step) -> str:
    if step.blocked_by:
        return f"blocked by {step.blocked_by}"
    if step.reported_late:
        return f"{step.execution}, reported late: {step.late_output}"
    return step.resolution or ("unknown" if step.execution == "unknown" else step.status)


def _show_steps(found: list[Step]) -> None:
    rows = (
        (s.id, s.leg, s.kind, s.name, _state_of(s), s.raised, s.arguments, s.output) for s in found
    )
    table(
        ("ID", "LEG", "KIND", "NAME", "STATUS", "RAISED", "ARGUMENTS", "OUTPUT"), rows, "No steps."
    )


@click.group(cls=Group)
def runs() -> None:
    """Find, inspect, cancel, resolve and erase runs."""


@runs.command("list")
@click.option("--status", type=choice(RunStatus), help="Only these.")
@click.option("--agent", help="Only this agent's runs.")
@click.option("--needs-admin", is_flag=True, help="Stuck, or ended with a call in doubt.")
@search_options
@limit_option
@api(_show_list)
async def list_runs(client: Client, limit: int, **filters: Any) -> list[Run]:
    """List runs, newest first."""
    return await first(client.list_runs(**filters), limit)


@runs.command()
@click.argument("run_id")
@json_option
def show(run_id: str, as_json: bool) -> None:
    """Show a run, the approvals of its latest pause and, to an admin, what its tools raised."""

    async def read() -> tuple[Run, list[Step]]:
        async with connect() as client:
            run = await client.get_run(run_id.strip())
            return run, [] if as_json else [each async for each in client.list_steps(run.id)]

    run, steps = asyncio.run(read())
    if as_json:
        say_json(run)
        return
    _show(run)
    facts(in_doubt=_calls_in_doubt(run, steps))
    facts(raised="\n".join(f"{each.name}: {each.error}" for each in steps if each.error))


@runs.command()
@click.argument("run_id")
@api(_show_steps)
async def steps(client: Client, run_id: str) -> list[Step]:
    """List a run's model exchanges and tool calls."""
    return [step async for step in client.list_steps(run_id)]


@runs.command()
@click.argument("run_id")
@click.option("--reason", help="Why, for the record.")
@api(_show)
async def cancel(client: Client, run_id: str, reason: str | None) -> Run:
    """Cancel an open run."""
    return await client.cancel(run_id, reason=reason)


def _show_resolved(resolved: Run | list[Run]) -> None:
    if isinstance(resolved, Run):
        _show(resolved)
    else:
        _show_list(resolved)


async def _resolve_every_call(client: Client, run_id: str, action: Any, output: str | None) -> Run:
    run = await client.get_run(run_id)
    step_ids: list[str | None] = list(run.steps_in_doubt)
    for step_id in step_ids or [None]:
        run = await client.resolve(
            run_id, action, step_id=step_id, output=output, as_of=run.updated_at
        )
    return run


@runs.command()
@click.argument("run_ids", metavar="RUN_ID...", nargs=-1, required=True)
@click.option(
    "--done", metavar="OUTPUT", help="The call took effect, and this is what the model reads."
)
@click.option(
    "--retry", is_flag=True, help="Try again. A call with no result starts a second time."
)
@click.option("--skip", is_flag=True, help="The call did not run. Tell the model so.")
@click.option("--review", is_flag=True, help="The tool has changed. Ask the reviewers again.")
@click.option("--step", "step_id", help="Which call, when several have no result.")
@click.option(
    "--as-of",
    type=click.DateTime(["%Y-%m-%dT%H:%M:%S.%f%z", "%Y-%m-%dT%H:%M:%S%z"]),
    metavar="TIME",
    help="As `runs show` prints it. Refuse if the run has moved since.",
)
@click.option("--replace", is_flag=True, help="Correct an earlier answer about the call in --step.")
@click.option("--every-call", is_flag=True, help="Give this answer for each call in doubt.")
@api(_show_resolved)
async def resolve(
    client: Client, run_ids: tuple[str, ...], done: str | None, every_call: bool, **options: Any
) -> Run | list[Run]:
    """Say how stuck runs go on. `runs show` gives the choices. Needs an admin key."""
    chosen: list[Any] = [action for action in ("retry", "skip", "review") if options.pop(action)]
    if done is not None:
        chosen.append("done")
    if len(chosen) != 1:
        raise click.UsageError("Give exactly one of --done OUTPUT, --retry, --skip and --review.")
    if (every_call or len(run_ids) > 1) and any(options.values()):
        raise click.UsageError("--step, --as-of and --replace are about one call of one run.")
    resolved = []
    for run_id in dict.fromkeys(each.strip() for each in run_ids):
        try:
            if every_call:
                resolved.append(await _resolve_every_call(client, run_id, chosen[0], done))
            else:
                resolved.append(await client.resolve(run_id, chosen[0], output=done, **options))
        except ApiError as error:
            if len(run_ids) == 1:
                raise
            before = counted(len(resolved), "run")
            raise SaysoError(f"Stopped at {run_id}, after resolving {before}. {error}") from None
    return resolved if len(run_ids) > 1 else resolved[0]


@runs.command()
@click.argument("run_id")
@click.confirmation_option(prompt="Erase this run's content for good?")
@api(_show)
async def erase(client: Client, run_id: str) -> Run:
    """Erase an ended run's content. Who decided what, and when, stays. Needs an admin key."""
    return await client.erase_run(run_id)
