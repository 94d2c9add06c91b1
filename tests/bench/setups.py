"""The cycle's CPU in two setups of Sayso, measured in turn."""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

from aiohttp import web

from tests.bench.rig import p50, repeat
from tests.support.pgbouncer import pgbouncer
from tests.support.server import ROOT, SAYSO, new_database
from tests.support.stand_ins import serving


async def _compare_cpu(rig, first, second, rounds=30, cycles=80):
    async with first as (one,), second as (other,):
        used = {one: [], other: []}
        for round in range(rounds + 1):
            for load in (one, other) if round % 2 else (other, one):
                began = sum(rig.cpu(load.server))
                await repeat(load.cycle, cycles)
                used[load].append((sum(rig.cpu(load.server)) - began) * 1000 / cycles)
    base, changed = (p50(used[load][1:]) for load in (one, other))
    ratio = p50([b / a for a, b in zip(used[one][1:], used[other][1:], strict=True)])
    print(f"{changed:.1f} CPU ms against {base:.1f}, median ratio of a round {ratio:.2f}")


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
    await _compare_cpu(rig, rig.sayso(program=[sys.executable, "-c", start]), rig.sayso())


async def traced(rig):
    """CPU per cycle with every span exported, beside tracing off."""

    async def discard(request):
        await request.read()
        return web.Response()

    async with serving([web.post("/v1/traces", discard)]) as collector:
        program = ["env", f"OTEL_EXPORTER_OTLP_ENDPOINT={collector}", *SAYSO]
        await _compare_cpu(rig, rig.sayso(), rig.sayso(program=program))


async def pooled(rig):
    """CPU per cycle behind this machine's PgBouncer, whose own is left out, beside none."""
    dsn = await new_database(rig.dsn)
    with pgbouncer(dsn) as url:
        await _compare_cpu(rig, rig.sayso(), rig.sayso(dsn=url, listen_url=dsn), rounds=8)


ALL = (traced, pooled, before)
