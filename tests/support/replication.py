"""A primary with a synchronous streaming standby, and failing over to that."""

import asyncio
import itertools
import os
import shutil
import signal
import subprocess
from contextlib import ExitStack

from sayso.server.embedded.cluster import Cluster
from sayso.settings import Settings
from tests.support.server import eventually, sql


class Pair(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self._homes = (folder / f"node-{n}" for n in itertools.count())
        self._running = {}
        self.primary = self._new_node()
        self.dsn = self._start(self.primary)

    def _new_node(self):
        return Cluster(
            Settings(home=str(next(self._homes)), postgres_bin=os.environ.get("SAYSO_POSTGRES_BIN"))
        )

    def _start(self, node):
        self._running[node] = self.enter_context(ExitStack())
        return self._running[node].enter_context(node.running())

    def _copy_primary(self):
        node = self._new_node()
        copy = [
            node.bin / "pg_basebackup",
            "-d",
            self.dsn,
            "-D",
            node.data,
            "-R",
            "-N",
            "-c",
            "fast",
        ]
        subprocess.run(copy, check=True)
        owner = node.folder.stat()
        subprocess.run(["chown", "-R", f"{owner.st_uid}:{owner.st_gid}", node.data], check=True)
        return node, self._start(node)

    async def require_standby(self, dsn, names):
        await sql(dsn, f"ALTER SYSTEM SET synchronous_standby_names = '{names}'")
        await sql(dsn, "SELECT pg_reload_conf()")

    async def add_standby(self):
        self.standby, self.standby_dsn = await asyncio.to_thread(self._copy_primary)
        await self.require_standby(self.dsn, "*")
        await eventually(
            lambda: sql(self.dsn, "SELECT FROM pg_stat_replication WHERE sync_state = 'sync'")
        )
        await sql(self.dsn, "SELECT pg_logical_emit_message(true, 'the standby', 'has caught up')")

    def kill_primary(self):
        os.kill(int((self.primary.data / "postmaster.pid").read_text().split()[0]), signal.SIGKILL)

    async def promote(self):
        """The old primary is gone for good, and the standby takes over alone."""
        await asyncio.to_thread(self._running.pop(self.primary).close)
        await self.require_standby(self.standby_dsn, "")
        await sql(self.standby_dsn, "SELECT pg_promote()")
        shutil.rmtree(self.primary.data, ignore_errors=True)
        self.primary, self.dsn = self.standby, self.standby_dsn
