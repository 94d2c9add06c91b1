"""Programs of the release's users. They run on its code, with its own test helpers."""

import asyncio
import functools
import json
import multiprocessing
import signal
import sys
import tempfile
from pathlib import Path

import sayso
from sayso import ApiError, Client, Compaction, Rule, Sayso
from tests.support import crashing, shapes
from tests.support.model import Ledger, Model


async def approve_all(run_id):
    async with Client() as client:
        async for approval in client.list_approvals(run_id=run_id, status="pending"):
            await client.approve(approval.id, digest=approval.digest, comment="Checked.")


async def finish_every_shape():
    for number, (name, shape) in enumerate(shapes.SHAPES.items()):
        streamed = number % 2 == 1
        with tempfile.TemporaryDirectory() as folder:
            ledger = Ledger(Path(folder) / "effects")
            with Model(ledger, shape.scripts) as model:
                agent = shapes.build(name, model.url, ledger)
                async with Sayso() as worker, shapes.connected(agent):
                    worker.register(agent, compaction=Compaction(trigger=3))
                    run = await shapes.start(worker, agent, streamed, session_id=name)
                    if name == "two_pauses":
                        model.failures = [500]
                    run = await shapes.finish(worker, approve_all, run.id, streamed)
            assert (run.status, run.output, ledger.effects) == (
                "completed",
                shape.output,
                shape.effects,
            ), run
            print(name)


async def administer(stuck_run_id, paused_run_id, webhook_url):
    """Calls every method of the client, and prints any that it left out."""
    called = set()

    class Noting(Client):
        def __getattribute__(self, name):
            called.add(name)
            return super().__getattribute__(name)

    async def listed(items):
        found = [each async for each in items]
        assert found
        return found

    async with Noting() as client:
        await client.create_key("desk", "reviewer", groups=["finance"])
        await client.rotate_key("desk")
        assert (await client.revoke_key("desk")).revoked_at
        await listed(client.list_keys())

        rules = [Rule("large", "args.cents > 100", "review", quorum=2)]
        await client.put_policy(rules)
        assert (await client.get_policy()).rules == rules
        assert await client.test_policy(rules)

        hook = await client.create_webhook(webhook_url)
        delivery = await client.test_webhook(hook.id)
        await client.get_delivery(hook.id, delivery.event_id)
        await client.resend_delivery(hook.id, delivery.event_id)
        await listed(client.list_deliveries(hook.id))
        await client.rotate_webhook(hook.id)
        await client.enable_webhook(hook.id)
        await listed(client.list_webhooks())
        await client.delete_webhook(hook.id)

        first, second = await listed(client.list_approvals(run_id=paused_run_id))
        assert (await client.get_approval_context(first.id)).conversation
        await client.approve(first.id)
        await client.reject(second.id, message="No.")
        assert (await client.get_approval(second.id)).status == "rejected"
        assert (await client.cancel(paused_run_id)).status == "cancelled"
        assert (await client.erase_run(paused_run_id)).erased_at
        assert (await client.repair_session("s")).compaction.allowed
        await client.erase_session("s")
        assert (await client.get_session("s")).length == 0

        stuck = await client.get_run(stuck_run_id)
        await listed(client.list_steps(stuck.id))
        assert (
            await client.resolve(stuck.id, "done", output="paid", as_of=stuck.updated_at)
        ).status == "ready"
        try:
            await client.resolve(stuck.id, "retry")
        except ApiError as error:
            assert error.code == "not_stuck"
        await listed(client.list_runs())
        await listed(client.list_events())
    print(sorted(name for name in vars(Client) if not name.startswith("_") and name not in called))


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
