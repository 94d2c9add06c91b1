"""Testing an application's agents against a real, private Sayso, with no key and no network.

In conftest.py: `pytest_plugins = ["sayso.testing"]`. Then use the fixture `private_sayso`.
"""

import os
import secrets
from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack
from typing import Any

import asyncpg
import pytest
from agents import set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message, function_call

from sayso.client import Client
from sayso.client.blocking import wait_for
from sayso.server.embedded.cluster import Cluster
from sayso.server.serve import serving
from sayso.settings import Settings
from sayso.store.db.pool import Store
from sayso.store.identity import keys
from sayso.wire.keys import NewKey
from sayso.worker.openai_agents.sayso import Sayso

__all__ = ["PrivateSayso", "call", "private_sayso"]


def call(tool: str, /, **arguments: Any) -> Any:
    """For a script: the model calls this tool."""
    return function_call(tool, arguments, call_id=f"call_{secrets.token_hex(6)}")


def _response(turn: Any) -> list[Any]:
    parts = turn if isinstance(turn, list) else [turn]
    return [
        assistant_message(each, item_id=f"msg_{secrets.token_hex(6)}")
        if isinstance(each, str)
        else each
        for each in parts
    ]


class PrivateSayso:
    """A server with an empty database. `key` and `client` are an admin's."""

    def __init__(self, url: str, key: str, monkeypatch: pytest.MonkeyPatch) -> None:
        self.url = url
        self.key = key
        self.client = Client(url, key)
        self._monkeypatch = monkeypatch

    def use(self, sayso: Sayso, script: Sequence[Any]) -> ScriptedModel:
        """Point an application at this server for one test, and script its agents' models.

        Each entry of `script` is one response: a text, a `call`, or a list of those.
        """
        model = ScriptedModel([_response(turn) for turn in script])
        self._monkeypatch.setattr(sayso._driver, "client", self.client)
        for registration in sayso._registry.all:
            self._monkeypatch.setattr(registration, "stand_in_model", model)
        return model


@pytest.fixture(scope="session")
def _sayso_cluster(tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    home = str(tmp_path_factory.mktemp("sayso"))
    with Cluster(
        Settings(home=home, postgres_bin=os.environ.get("SAYSO_POSTGRES_BIN"))
    ).running() as dsn:
        yield dsn


@pytest.fixture
def private_sayso(_sayso_cluster: str, monkeypatch: pytest.MonkeyPatch) -> Iterator[PrivateSayso]:
    """It needs PostgreSQL's programs on the machine, as `sayso serve` does."""
    set_tracing_disabled(True)
    monkeypatch.setenv("OPENAI_API_KEY", "unused-in-tests")
    stack = AsyncExitStack()

    async def start() -> PrivateSayso:
        name = f"test_{secrets.token_hex(6)}"
        connection = await asyncpg.connect(_sayso_cluster)
        await connection.execute(f"CREATE DATABASE {name}")
        await connection.close()
        dsn = _sayso_cluster.replace("/postgres?", f"/{name}?")
        store = await stack.enter_async_context(Store.open(dsn, Settings(retry_seconds=0)))
        async with store.connect() as db:
            key = await keys.create(db, NewKey("tester", "admin"))
        url = await stack.enter_async_context(serving(store, "127.0.0.1", 0))
        private = PrivateSayso(url, key.key or "", monkeypatch)
        # So that a client which a tool makes does not reach a real server.
        monkeypatch.setenv("SAYSO_URL", private.url)
        monkeypatch.setenv("SAYSO_KEY", private.key)
        stack.push_async_callback(private.client.close)
        return private

    try:
        yield wait_for(start())
    finally:
        wait_for(stack.aclose())
