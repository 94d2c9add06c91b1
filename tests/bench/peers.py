"""The same cycle without Sayso: store a snapshot, approve, a waiting worker gets it, complete."""

import asyncio
import uuid
from contextlib import asynccontextmanager
from typing import TypedDict

import asyncpg

from tests.bench.rig import CONCURRENCY, SNAPSHOT


@asynccontextmanager
async def bare(dsn):
    """Four statements and a notification. No HTTP, keys, rules, audit or lease."""
    async with asyncpg.create_pool(dsn, min_size=10, max_size=10) as pool:
        await pool.execute(
            "CREATE TABLE runs (id uuid PRIMARY KEY, status text, snapshot bytea, output text)"
        )
        listener, waiting = await asyncpg.connect(dsn), {}
        await listener.add_listener(
            "ready", lambda *notice: waiting.pop(notice[-1]).set_result(None)
        )

        async def pause():
            id = str(uuid.uuid4())
            await pool.execute("INSERT INTO runs VALUES ($1, 'paused', $2)", id, SNAPSHOT.encode())
            return id

        async def approve_and_wake(id):
            woken = waiting[id] = asyncio.Future()
            await pool.execute(
                """WITH r AS (UPDATE runs SET status = 'ready' WHERE id = $1 RETURNING id)
                   SELECT pg_notify('ready', id::text) FROM r""",
                id,
            )
            await woken
            return await pool.fetchval(
                "UPDATE runs SET status = 'running' WHERE id = $1 RETURNING snapshot", id
            )

        async def cycle():
            id = await pause()
            assert await approve_and_wake(id)
            await pool.execute(
                "UPDATE runs SET status = 'completed', output = 'done' WHERE id = $1", id
            )

        cycle.pause, cycle.approve_and_wake = pause, approve_and_wake
        yield cycle
        await listener.close()


@asynccontextmanager
async def langgraph(dsn):
    """A one-node graph that interrupts, checkpointed only on exit.

    The approver resumes it in the same process.
    """
    from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
    from langgraph.graph import START, StateGraph
    from langgraph.types import Command, interrupt
    from psycopg_pool import AsyncConnectionPool

    class State(TypedDict, total=False):
        snapshot: str
        output: str

    async def gate(state):
        return {"output": interrupt("approve?")}

    async with AsyncConnectionPool(
        dsn, min_size=10, max_size=10, kwargs={"autocommit": True}, open=False
    ) as pool:
        saver = AsyncPostgresSaver(pool)
        await saver.setup()
        graph = StateGraph(State).add_node(gate).add_edge(START, "gate").compile(saver)

        async def cycle():
            config = {"configurable": {"thread_id": str(uuid.uuid4())}}
            await graph.ainvoke({"snapshot": SNAPSHOT}, config, durability="exit")
            assert (await graph.ainvoke(Command(resume="done"), config, durability="exit"))[
                "output"
            ] == "done"

        yield cycle


@asynccontextmanager
async def dbos(dsn):
    """A workflow that takes the snapshot and waits for a message."""
    from dbos import DBOS

    config = {
        "name": "bench",
        "system_database_url": dsn.replace("@/", "@localhost/"),
        "log_level": "ERROR",
    }
    DBOS(config={**config, "sys_db_pool_size": 2 * CONCURRENCY})

    @DBOS.workflow()
    async def gated(snapshot):
        return await DBOS.recv_async("decision", timeout_seconds=60)

    async def cycle():
        handle = await DBOS.start_workflow_async(gated, SNAPSHOT)
        await DBOS.send_async(handle.workflow_id, "done", "decision")
        assert await handle.get_result() == "done"

    DBOS.launch()
    try:
        yield cycle
    finally:
        DBOS.destroy()
