"""What `record.py` runs on a release's own code, with that release's test helpers."""

import asyncio
import functools
import json
import multiprocessing
import signal
import sys
from pathlib import Path

import sayso
from sayso import Client, Sayso
from tests.support import crashing, shapes
from tests.support.model import Ledger


async def approve_all(run_id):
    async with Client() as client:
        async for approval in client.list_approvals(run_id=run_id, status="pending"):
            await client.approve(approval.id, digest=approval.digest, comment="Checked.")


async def leave_runs_behind(model_url, ledger_path):
    """Prints the ids of runs that the library has left in each state.

    The model's scripts are `two_pauses`.
    """
    agent = shapes.build("two_pauses", model_url, Ledger(ledger_path))
    async with Sayso() as worker, Client() as client:
        worker.register(agent)

        async def start(session_id, **options):
            options = {
                "session_id": session_id,
                "metadata": {"ticket": "é"},
                "requested_by": "shop",
                **options,
            }
            return (await shapes.start(worker, agent, False, **options)).id

        names = ("completed", "paused", "ready", "cancelled", "erased", "second_pause")
        runs = {name: await start(name) for name in names}
        runs["failed"] = await start("failed", max_turns=1)
        await shapes.finish(worker, approve_all, runs["completed"])
        await approve_all(runs["ready"])
        await approve_all(runs["second_pause"])
        await worker.resume(runs["second_pause"])
        await client.cancel(runs["cancelled"], reason="Withdrawn.")
        await client.cancel(runs["erased"])
        await client.erase_run(runs["erased"])
    print(json.dumps(runs))


def die(model_url, ledger_path, *moments):
    """One worker is killed at each moment. Its run's session is named after its ledger."""
    for number, moment in enumerate(moments):
        work = functools.partial(
            crashing._work,
            url=None,
            key=None,
            model_url=model_url,
            ledger_path=Path(f"{ledger_path}-{number}"),
            shape="two_pauses",
            streamed=False,
            moment=moment,
            signal_number=signal.SIGKILL,
            journal=True,
        )
        process = multiprocessing.get_context("fork").Process(target=work)
        process.start()
        process.join()
        assert process.exitcode == -signal.SIGKILL


if __name__ == "__main__":
    assert Path(sayso.__file__).is_relative_to(Path.cwd()), "this is not the released code"
    if program := globals()[sys.argv[1]](*sys.argv[2:]):
        asyncio.run(program)
