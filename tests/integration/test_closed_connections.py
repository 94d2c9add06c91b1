"""The watchdog may close a connection at any moment. That is an outage, which clients wait out."""

import asyncpg
import pytest

from sayso.settings import Settings
from sayso.store.db.connection import OUTAGE
from sayso.store.db.pool import Store
from sayso.store.db.statement import Statement
from tests.support.server import new_database


@pytest.mark.parametrize("background", [False, True], ids=["in use", "being set up"])
async def test_between_preparing_and_executing(cluster, monkeypatch, background):
    prepare = asyncpg.Connection._get_statement

    async def prepare_then_lose_it(connection, *arguments, **options):
        statement = await prepare(connection, *arguments, **options)
        store.watchdog.replace_all("a test")
        return statement

    async with Store.open(await new_database(cluster, "migrated"), Settings()) as store:
        with monkeypatch.context() as patched, pytest.raises(OUTAGE):
            patched.setattr(asyncpg.Connection, "_get_statement", prepare_then_lose_it)
            async with store.connect(background=background) as db:
                await db.value(Statement("one", "SELECT 1"))
