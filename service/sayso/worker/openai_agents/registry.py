"""An agent as the application registered it."""

import dataclasses
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from agents import Agent, Model, RunConfig, RunErrorHandlers, RunHooks
from openai import APIError

from sayso.errors import SaysoError
from sayso.wire.runs import Run
from sayso.worker.openai_agents import (
    credentials,
    sdk_fields,
    sdk_private,
)
from sayso.worker.openai_agents.compaction_options import Compaction
from sayso.worker.openai_agents.formatter import tool_error_formatter
from sayso.worker.openai_agents.hooks import mcp
from sayso.worker.openai_agents.hooks.tools import watch_hosted_callback, watch_is_enabled
from sayso.worker.openai_agents.tool_facts import FactsFunction
from sayso.worker.run_context import Contexts, RunInfo
from sayso.worker.values import awaited


def reachable(root: Agent[Any]) -> dict[str, Agent[Any]]:
    """The agent and all that it can hand off to or call, by name.

    A snapshot knows them by nothing else.
    """
    found = {root.name: root}
    routes = {root.name: root.name}
    queue = [root]
    for parent in queue:
        for link in (*parent.handoffs, *parent.tools):
            if (agent := sdk_private.sub_agent(link)) is None or found.get(agent.name) is agent:
                continue
            how = f"tool {link.name!r}" if any(link is tool for tool in parent.tools) else "handoff"  # type: ignore[union-attr]
            route = f"{routes[parent.name]} > {agent.name} ({how})"
            if agent.name in found:
                raise SaysoError(
                    f"Two agents are named {agent.name!r}: [{routes[agent.name]}] and [{route}]. "
                    "A paused run could resume as the wrong one, so give each its own name."
                )
            found[agent.name] = agent
            routes[agent.name] = route
            queue.append(agent)
    return found


Factory = Callable[
    [RunInfo], Agent[Any] | Awaitable[Agent[Any]] | AbstractAsyncContextManager[Agent[Any]]
]
Config = RunConfig | dict[str, Any]
ConfigSource = Config | Callable[[RunInfo], Config | Awaitable[Config | None] | None]


@dataclass(kw_only=True)
class Registration:
    # With `build`, this only holds the name until `for_run` has built the real one.
    agent: Agent[Any]
    build: Factory | None
    name: str
    version: str | None
    given_config: ConfigSource | None
    error_handlers: RunErrorHandlers[Any] | None
    contexts: Contexts
    hooks: RunHooks[Any] | None
    idempotent: frozenset[str]
    error_details: bool
    compaction: Compaction | None
    facts: Mapping[str, FactsFunction]
    # In a test, this answers every model request.
    stand_in_model: Model | None = None

    def __post_init__(self) -> None:
        self.agents = reachable(self.agent)
        for agent in self.agents.values():
            sdk_fields.check_agent(agent)
        self._watch_tools()

    def _watch_tools(self) -> None:
        for server in self.mcp_servers:
            mcp.watch_tool_lists(server)
            mcp.watch_tool_results(server)
        for agent in self.agents.values():
            for link in (*agent.tools, *agent.handoffs):
                watch_is_enabled(link)
                watch_hosted_callback(link)

    @asynccontextmanager
    async def for_run(self, run: RunInfo) -> AsyncIterator["Registration"]:
        """This registration, with what depends on the run filled in."""
        if self.build is None and not callable(self.given_config):
            self._watch_tools()  # an application may attach a server once it has connected that
            yield self
            return
        async with AsyncExitStack() as stack:
            agent = await awaited(self.build(run)) if self.build else self.agent
            if isinstance(agent, AbstractAsyncContextManager):
                agent = await stack.enter_async_context(agent)
            if not isinstance(agent, Agent):
                raise SaysoError(
                    f"The function for {self.name!r} gave a {type(agent).__name__}, not an Agent. "
                    "Make it return one."
                )
            config = await self.config_for(run)
            yield dataclasses.replace(self, agent=agent, build=None, given_config=config)

    async def config_for(self, run: RunInfo) -> RunConfig:
        if not callable(self.given_config):
            return sdk_private.as_run_config(self.given_config)
        config = sdk_private.as_run_config(await awaited(self.given_config(run)))
        sdk_fields.check_config(config, is_for_one_run=True)
        return config

    def starting_agent(self, name: str | None) -> Agent[Any]:
        if name is not None and name not in self.agents:
            raise SaysoError(
                f"`start_with` is {name!r}, but {self.name!r} leads only to: "
                f"{', '.join(self.agents)}."
            )
        return self.agents[name] if name else self.agent

    @cached_property
    def own_config(self) -> RunConfig:
        """The application's config. Ask it of the result of `for_run`."""
        assert not callable(self.given_config)
        return sdk_private.as_run_config(self.given_config)

    @cached_property
    def run_config(self) -> RunConfig:
        config = self.own_config
        formatter = tool_error_formatter(config.tool_error_formatter, details=self.error_details)
        return dataclasses.replace(config, tool_error_formatter=formatter)

    @property
    def mcp_servers(self) -> list[Any]:
        return [server for agent in self.agents.values() for server in agent.mcp_servers]

    def scrub(self, value: Any) -> Any:
        """A JSON value with these agents' credentials taken out of its text."""
        return credentials.removed(value, credentials.held_by(self.agents.values()))

    def describe(self, error: BaseException) -> str:
        """An error as it may be stored, logged and shown."""
        if isinstance(error, BaseExceptionGroup):  # its own text names no cause
            return "; ".join(map(self.describe, error.exceptions))[:10_000]
        code = (
            f" ({error.code})"
            if isinstance(error, APIError) and error.code and error.code not in str(error)
            else ""
        )
        return str(self.scrub(f"{type(error).__name__}: {error}{code}"))[:10_000]


class Registry:
    """A process's registrations. Of one name's versions, the last registered begins new runs."""

    def __init__(self) -> None:
        self.all: list[Registration] = []

    def add(self, new: Registration) -> None:
        if any((each.name, each.version) == (new.name, new.version) for each in self.all):
            raise SaysoError(
                f"An agent is already registered as {new.name!r}. "
                "Pass name= or version= to tell the two apart."
            )
        self.all.append(new)

    def find(self, agent: Agent[Any] | Factory | str) -> Registration:
        found = [
            each
            for each in self.all
            if agent is each.agent or agent is each.build or agent == each.name
        ]
        name = agent if isinstance(agent, str) else getattr(agent, "name", None) or agent.__name__  # type: ignore[union-attr]
        # An agent that a registered function has built is known only by its name.
        found = found or [each for each in self.all if each.build and each.name == name]
        if not found:
            raise SaysoError(
                f"The agent {name!r} is not registered here. Call sayso.register(agent) first."
            )
        if len({each.name for each in found}) > 1:
            raise SaysoError(
                f"The agent {name!r} is registered more than once. Pass one of its names instead."
            )
        return found[-1]

    def for_run(self, run: Run) -> Registration:
        """The run's own version if that is here."""
        same = (
            each for each in self.all if (each.name, each.version) == (run.agent, run.agent_version)
        )
        return next(same, None) or self.find(run.agent)
