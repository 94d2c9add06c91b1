"""A program written against the release keeps working."""

import subprocess
import sys
from pathlib import Path

from sayso import Client
from tests.support import shapes
from tests.support.consumer import Consumer
from tests.support.shapes import SHAPES

HERE = Path(__file__).parent
PROGRAM = HERE / "released_program.py"


def broken_promises(released, today):
    """Facts that are gone, and demands that are new on something that the release had."""
    gone = {fact for fact in released - today if not fact.startswith("demand: ")}
    places = {
        fact.removeprefix("demand: ").split(" needs ")[0].split(" may be ")[0] for fact in released
    }
    demanded = {
        fact
        for fact in today - released
        if fact.startswith("demand: ")
        if fact.removeprefix("demand: ").split(" needs ")[0].split(" may be ")[0] in places
    }
    return sorted(gone | demanded)


async def test_every_released_route_field_name_argument_flag_and_setting_still_exists(release):
    released = set((await release.python(HERE / "surface.py")).splitlines())
    today = set(
        subprocess.check_output([sys.executable, HERE / "surface.py"], text=True).splitlines()
    )
    assert broken_promises(released, today) == []

    samples = {
        "route post /v1/claims",
        "get /v1/runs/{run_id} 200.approvals[].digest",
        "sayso.Sayso.run takes session_id",
        "command sayso runs resolve takes --as-of",
        "setting SAYSO_LEASE_SECONDS",
    }
    assert broken_promises(released, today - samples) == sorted(samples)
    new_status = "demand: get /v1/runs/{run_id} 200.status may be 'queued'"
    assert broken_promises(released, today | {new_status}) == [new_status]


async def test_the_released_worker_finishes_every_shape_on_todays_server(release, service):
    printed = await release.python(
        PROGRAM, "finish_every_shape", url=service.url, key=service.admin.key
    )
    assert printed.split() == list(SHAPES)


async def test_every_method_of_the_released_client_works_on_todays_server(release, service):
    stuck = await service.ready()
    await service.claim()
    await service.lose_worker(stuck["id"])
    paused = await service.submit("parallel", session_id="s")
    with Consumer() as hook:
        arguments = ("administer", stuck["id"], paused["id"], hook.url)
        left_out = await release.python(PROGRAM, *arguments, url=service.url, key=service.admin.key)
    assert left_out == "[]\n"


RESUME = """
import asyncio, sys
from sayso import ApiError, Sayso
from tests.support import shapes
from tests.support.model import Ledger

async def main(url, ledger, *run_ids):
    sayso = Sayso()
    sayso.register(shapes.build("function", url, Ledger(ledger)))
    for run_id in run_ids:
        try:
            print((await sayso.resume(run_id)).status)
        except ApiError as error:
            print(error.code)
    await asyncio.wait([asyncio.create_task(sayso.work())], timeout=1)

asyncio.run(main(*sys.argv[1:]))
"""


async def test_the_released_worker_never_gets_an_edit_and_takes_an_answer(
    release, service, deploy, model, ledger
):
    await service.admin.send("PUT", "/v1/policy", {"rules": [shapes.CORRECTABLE]})
    model.scripts = SHAPES["function"].scripts
    sayso = deploy(shapes.build("function", model.url, ledger))
    ids = []
    async with Client(service.url, service.admin.key) as client:
        for how in ("edited", "answered"):
            ids.append((await sayso.run("support", "Go")).id)
            await shapes.deciding(client, how)(ids[-1])
    printed = await release.python(
        "-c", RESUME, model.url, ledger.path, *ids, url=service.url, key=service.worker.key
    )
    assert (printed.split(), ledger.effects) == (["feature_needed", "completed"], [])
    assert "Paid in cash." in model.outputs()[0]
    assert "Upgrade Sayso" in (await service.run(ids[0]))["waiting"]
    assert ((await sayso.resume(ids[0])).status, ledger.effects) == ("completed", ["refund C3"])
