"""The cycle's CPU in two setups of Sayso, measured in turn."""

import asyncio
import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

from aiohttp import web

from tests.bench.rig import p50, repeat
from tests.support.pgbouncer import pgbouncer
from tests.support.server import ROOT, SAYSO, new_database
from tests.support.stand_ins import serving


async def _cpu_of_each(rig, setups, rounds, cycles=48):
    """Rounds are short, as the machine's speed drifts within seconds."""
    async with setups[0]() as (one,), setups[1]() as (other,):
        used = {one: 0, other: 0}
        for load in used:
            await repeat(load.cycle, 200)
        for round in range(rounds):
            for load in (one, other) if round % 2 else (other, one):
                began = sum(rig.cpu(load.server))
                await repeat(load.cycle, cycles)
                await load.send("GET", "/v1/events/checkpoint")  # it pays for its own chaining
                used[load] += sum(rig.cpu(load.server)) - began
    return [seconds * 1000 / cycles / rounds for seconds in used.values()]


async def _compare_cpu(rig, first, second, pairs=5, rounds=16):
    """Two processes of the same code differ by a few percent, so each pair is started anew."""
    results = [await _cpu_of_each(rig, (first, second), rounds) for _ in range(pairs)]
    base, changed = map(p50, zip(*results, strict=True))
    ratios = sorted(other / one for one, other in results)
    print(
        f"{changed:.1f} CPU ms against {base:.1f}, median ratio {p50(ratios):.2f} "
        f"({ratios[0]:.2f} to {ratios[-1]:.2f})"
    )


async def before(rig):
    """CPU per cycle beside that of the commit in BEFORE, by default the last one."""
    folder = Path(rig.folder, "before")
    folder.mkdir()
    archive = subprocess.check_output(
        ["git", "archive", os.environ.get("BEFORE", "HEAD")], cwd=ROOT
    )
    await asyncio.to_thread(subprocess.run, ["tar", "-x"], input=archive, cwd=folder, check=True)
    path = json.dumps(str(folder / "service"))
    start = f"import sys; sys.path.insert(0, {path}); from sayso.cli import main; main()"
    await _compare_cpu(rig, partial(rig.sayso, program=[sys.executable, "-c", start]), rig.sayso)


async def traced(rig):
    """CPU per cycle with every span exported, beside tracing off."""

    async def discard(request):
        await request.read()
        return web.Response()

    async with serving([web.post("/v1/traces", discard)]) as collector:
        program = ["env", f"OTEL_EXPORTER_OTLP_ENDPOINT={collector}", *SAYSO]
        await _compare_cpu(rig, rig.sayso, partial(rig.sayso, program=program), pairs=3)


async def pooled(rig):
    """CPU per cycle behind this machine's PgBouncer, whose own is left out, beside none."""
    dsn = await new_database(rig.dsn)
    with pgbouncer(dsn) as url:
        await _compare_cpu(rig, rig.sayso, partial(rig.sayso, dsn=url, listen_url=dsn), pairs=1)


ALL = (traced, pooled, before)
