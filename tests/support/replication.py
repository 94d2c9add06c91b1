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
        self.dsn = self.start(self.primary)

    def _new_node(self):
        return Cluster(
            Settings(home=str(next(self._homes)), postgres_bin=os.environ.get("SAYSO_POSTGRES_BIN"))
        )

    def start(self, node):
        self._running[node] = self.enter_context(ExitStack())
        return self._running[node].enter_context(node.running())

    def _copy_primary(self, *options):
        node = self._new_node()
        copy = [node.bin / "pg_basebackup", "-d", self.dsn, "-D", node.data, "-N", "-c", "fast"]
        subprocess.run([*copy, *options], check=True)
        self._give_to_postgres(node)
        return node

    def _give_to_postgres(self, node):
        owner = node.folder.stat()
        subprocess.run(["chown", "-R", f"{owner.st_uid}:{owner.st_gid}", node.data], check=True)

    async def base_backup(self):
        """A node that has not been started. As it is, it is like a snapshot of the disk."""
        await sql(self.dsn, "ALTER SYSTEM SET wal_keep_size = '256MB'")
        await sql(self.dsn, "SELECT pg_reload_conf()")
        return await asyncio.to_thread(self._copy_primary)

    async def recover(self, node, *, to):
        """Replay the primary's log on a base backup, up to a named restore point."""
        await sql(self.dsn, "SELECT pg_switch_wal()")
        shutil.copytree(self.primary.data / "pg_wal", node.data / "archive")
        (node.data / "recovery.signal").touch()
        with (node.data / "postgresql.auto.conf").open("a") as settings:
            settings.write("restore_command = 'cp archive/%f %p'\n")
            settings.write(f"recovery_target_name = '{to}'\nrecovery_target_action = promote\n")
        self._give_to_postgres(node)
        dsn = await asyncio.to_thread(self.start, node)
        await eventually(lambda: sql(dsn, "SELECT WHERE NOT pg_is_in_recovery()"))
        return dsn

    async def cut_standby_off(self):
        """It has all that was committed so far, and gets nothing more."""
        await self.require_standby(self.dsn, "")
        await sql(self.standby_dsn, "ALTER SYSTEM SET primary_conninfo = ''")
        await sql(self.standby_dsn, "SELECT pg_reload_conf()")
        alone = "SELECT WHERE NOT EXISTS (SELECT FROM pg_stat_replication)"
        await eventually(lambda: sql(self.dsn, alone))

    async def require_standby(self, dsn, names):
        await sql(dsn, f"ALTER SYSTEM SET synchronous_standby_names = '{names}'")
        await sql(dsn, "SELECT pg_reload_conf()")

    async def add_standby(self):
        self.standby = await asyncio.to_thread(self._copy_primary, "-R")
        self.standby_dsn = await asyncio.to_thread(self.start, self.standby)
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
