"""Fixtures for recording runs and replaying them."""

import sys
from types import SimpleNamespace

import pytest
from agents import Agent

from sayso.replay import offline, suite, trace
from tests.support import shapes
from tests.support.model import model_at


@pytest.fixture
def record(service, deploy, tmp_path):
    """Runs an agent to its end and exports it. Gives the trace."""

    async def record(agent, streamed=False, export=(), register=None, **options):
        sayso = deploy(agent, **(register or {}))
        run = await shapes.start(sayso, agent, streamed, **options)
        await shapes.finish(sayso, service.approve_all, run.id, streamed)
        await service.cli("traces", "export", tmp_path / "traces", "--run", run.id, *export)
        return trace.load(suite.files_by_run(tmp_path / "traces")[run.id])

    return record


@pytest.fixture
def first_difference(deploy):
    async def first_difference(agent, recorded, **options):
        return next(
            iter((await offline.replay(deploy(agent, **options), recorded)).differences), None
        )

    return first_difference


@pytest.fixture
def sayso_command(service, deploy, monkeypatch):
    """Runs a command with `--app` set to a worker that has this agent."""

    async def sayso_command(agent, *arguments, exit=0, **options):
        monkeypatch.setitem(
            sys.modules, "current_app", SimpleNamespace(sayso=deploy(agent, **options))
        )
        return await service.cli(*arguments, "--app", "current_app:sayso", exit=exit)

    return sayso_command


@pytest.fixture
def live(sayso_command, tmp_path):
    async def live(agent, *options, exit=0, budget=1):
        # A client's connections belong to one event loop, and the command has its own.
        agent = agent.clone(model=model_at(str(agent.model._client.base_url), agent.model.model))
        return await sayso_command(
            agent,
            "replay",
            tmp_path / "traces",
            "--live",
            "--budget",
            budget,
            "--price",
            "1,2",
            *options,
            exit=exit,
        )

    return live


@pytest.fixture
def agent(model):
    """Makes an agent of any name from a script."""

    def agent(name, *turns, **options):
        return Agent(name, model=model.scripted(*turns, name=name), **options)

    return agent
