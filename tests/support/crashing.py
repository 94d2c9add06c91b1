"""Worker processes that are killed, or frozen, at a chosen moment."""

import asyncio
import itertools
import logging
import os
import signal

from agents import Agent, RunContextWrapper, function_tool
from msgspec.structs import replace

from sayso import Client, Sayso, logs
from sayso.worker.journal import Journal
from sayso.worker.lease import Lease
from sayso.worker.openai_agents.approved_calls import ApprovedCalls
from tests.support import shapes
from tests.support.forking import processes
from tests.support.model import Ledger, model_at


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def switch_journal_off(patch=setattr):
    """The worker still says that it keeps a journal, but writes nothing to it."""

    async def report(self, *reports):
        return []

    patch(Journal, "report", report)
    patch(Journal, "defer", lambda self, report: None)


def switch_cut_off_off(patch=setattr):
    """The worker says of every ungated call that it may start again."""

    def step_for(*arguments, original=ApprovedCalls.step_for, **options):
        step = original(*arguments, **options)
        return replace(step, repeatable=step.repeatable or step.ungated)

    patch(ApprovedCalls, "step_for", step_for)


def _work(url, key, model_url, ledger_path, shape, streamed, moment, signal_number, sabotage):
    """One whole run, approving as it goes.

    Moments are: before and after each report, and inside each tool.
    """
    logs.configure(logging.ERROR)
    moments = itertools.count()

    def reach(name):
        if moment in (next(moments), name):
            os.kill(os.getpid(), signal_number)

    class Fatal(Ledger):
        def add(self, effect):
            super().add(effect)
            reach(f"inside {effect}")

    async def post(self, action, type, body, original=Lease.post):
        name = action
        if action == "steps":
            step = next((each for each in body.steps if each.kind == "tool"), body.steps[0])
            name = f"{step.name} {step.status}"
        reach(f"before {name}")
        reply = await original(self, action, type, body)
        reach(f"after {name}")
        return reply

    Lease.post = post
    if sabotage:
        sabotage()

    async def main():
        sayso, client = Sayso(url, key), Client(url, key)

        async with shapes.connected(shapes.build(shape, model_url, Fatal(ledger_path))) as agent:
            sayso.register(agent)
            run = await shapes.start(sayso, agent, streamed, session_id=ledger_path.name)
            await shapes.finish(sayso, shapes.deciding(client, shape), run.id, streamed)

    asyncio.run(main())


def spawn(
    service, model, shape, moment, *, streamed=False, signal_number=signal.SIGKILL, sabotage=None
):
    """The run's session is named after the model's ledger."""
    where = (service.url, service.admin.key, model.url, model.ledger.path)
    process = processes.Process(
        target=_work, args=(*where, shape, streamed, moment, signal_number, sabotage), daemon=True
    )
    process.start()
    return process


async def crash(service, model, shape, moment, **options):
    """The id of the run that a killed worker left behind, or None if the run ended before that
    moment.
    """
    process = spawn(service, model, shape, moment, **options)
    await asyncio.to_thread(process.join)
    assert process.exitcode in (0, -signal.SIGKILL)
    return await run_of(service, model) if process.exitcode else None


async def run_of(service, model):
    runs = (await service.admin.get("/v1/runs", session_id=model.ledger.path.name))["items"]
    return runs[0]["id"] if runs else None


def work_until_run_0(url, key, model_url, ledger_path):
    """Run 0 kills the process. The others are still in their tool when it first does."""
    logs.configure(logging.ERROR)
    ledger = Ledger(ledger_path)

    @function_tool
    async def lookup(ctx: RunContextWrapper[dict], order: str) -> str:
        ledger.add(f"lookup {ctx.context['n']}")
        while ctx.context["n"] == 0 and len(ledger.effects) < 6:
            await asyncio.sleep(0.01)
        if ctx.context["n"] == 0:
            os.kill(os.getpid(), signal.SIGKILL)
        await asyncio.sleep(60 if ledger.effects.count(f"lookup {ctx.context['n']}") == 1 else 0.2)
        return "found"

    sayso = Sayso(url, key)
    agent = Agent("support", model=model_at(model_url, "scripted"), tools=[lookup])
    sayso.register(agent, idempotent=["lookup"])
    asyncio.run(sayso.work())
