"""Taking runs from the server, and seeing each attempt at them through."""

from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any

import msgspec
from agents import (
    Agent,
)

from sayso import logs
from sayso.client import Client
from sayso.client.session_routes import SessionRoutes
from sayso.client.transport import Transport, path
from sayso.errors import ApiError, SaysoError
from sayso.wire.base import MAX_WAIT
from sayso.wire.runs import PYTHON_SDK, Claim, ClaimRequest, Offer, Run, Started
from sayso.worker import loop
from sayso.worker.assignment import Assignment
from sayso.worker.attempt import Attempt
from sayso.worker.lease import Lease, claim_run
from sayso.worker.openai_agents import sdk_private
from sayso.worker.openai_agents.agent_journal import AgentJournal
from sayso.worker.openai_agents.compaction import Compactor, SummaryJob
from sayso.worker.openai_agents.leg import LegRunner, Listener
from sayso.worker.openai_agents.mcp_connections import McpConnections
from sayso.worker.openai_agents.options import (
    Input,
    RunOptions,
    start_request,
)
from sayso.worker.openai_agents.registry import Factory, Registration, Registry
from sayso.worker.openai_agents.sessions import Buffer, SaysoSession
from sayso.worker.run_context import RunInfo
from sayso.worker.step_store import OnServer
from sayso.worker.tasks import despite_anyio

_SUMMARY_GRACE_SECONDS = 5
_FEATURES = ["edit", "packed_snapshot", "start_with", "facts"]


@dataclass(frozen=True)
class Obstacle:
    """Why a run would not resume here: in short, and as a sentence."""

    reason: str
    detail: str


def _may_wait_long(run: Run) -> bool:
    return bool(run.queued_behind) or run.waits_for in ("hold", "subject_in_doubt")


class Driver:
    def __init__(self, client: Client, registry: Registry) -> None:
        self.client = client
        self._registry = registry
        self.compactor = Compactor()
        self._connections = McpConnections()
        self._schemas = sorted(sdk_private.private("SUPPORTED_SCHEMA_VERSIONS"))

    @property
    def _transport(self) -> Transport:
        return self.client._transport

    async def start(
        self,
        agent: Agent[Any] | Factory | str,
        input: Input,
        options: RunOptions,
        listener: Listener | None,
    ) -> Run:
        start = await start_request(self._registry.find(agent), input, options)
        started = await self._transport.send("POST", path("runs"), Started, start)
        if started.run.queued_behind:
            return started.run
        claim = Claim(
            **msgspec.structs.asdict(started),
            input=start.input,
            max_turns=start.max_turns,
            history=True,
            start_with=start.start_with,
            stream=start.stream,
        )
        run = await self._attempt(claim, listener, options.get("context"))
        return await self._drive(run or await self.client.get_run(claim.run.id), listener)

    async def resume(self, run_id: str, listener: Listener | None) -> Run:
        claim = None
        with suppress(ApiError):  # reading the run tells more
            claim = await self._claim(self._registry.all, run_id, wait=0)
        run = await self._attempt(claim, listener) if claim else None
        return await self._drive(run or await self.client.get_run(run_id), listener)

    async def _attempt(
        self, claim: Claim, listener: Listener | None = None, context: Any = None
    ) -> Run | None:
        """The run as one attempt left it, or None if its lease was lost."""
        registration = self._registry.for_run(claim.run)
        lease = Lease(self._transport, claim)
        assignment = Assignment.of(claim)
        journal = AgentJournal(registration, assignment, OnServer(lease), self._connections)
        session_id = claim.run.session_id
        buffer = None
        # The SDK takes no session for a conversation that the provider keeps.
        if claim.history and session_id and not journal.memo.conversation:
            buffer = Buffer(
                session_id,
                SaysoSession(
                    SessionRoutes(self._transport, session_id, claim.run.tenant)
                ).get_items,
                is_first_leg=assignment.is_first_leg,
            )
        compaction = registration.compaction if buffer else None

        def summary_job() -> SummaryJob:
            return SummaryJob(self._transport, registration, RunInfo.of(assignment, leg.context))

        leg: LegRunner = LegRunner(
            journal=journal,
            buffer=buffer,
            listener=listener,
            context=context,
            make_room=(lambda: summary_job().make_room(journal.check)) if compaction else None,
        )
        run = await Attempt(lease=lease, journal=journal, work=leg).run()
        if not (run and run.ended_at and compaction):
            return run
        if not leg.was_too_long:
            most = compaction.max_tokens
            is_large = most is not None and leg.last_tokens >= most
            await self.compactor.start(summary_job(), is_large=is_large)
        elif leg.has_made_calls:  # it may be their outputs that fill the window
            await summary_job().make_room(lambda: None)
        return run

    def mismatch(self, registration: Registration, run: Run) -> Obstacle | None:
        """Why the server would not hand this process the run."""
        if run.format != PYTHON_SDK:
            return Obstacle("format", f"It has the format {run.format!r}.")
        if run.agent_version not in (None, registration.version):
            pinned = (
                f"The run is pinned to version {run.agent_version!r}, and this is "
                f"{registration.version!r}."
            )
            return Obstacle("agent version", pinned)
        if run.schema_version not in (None, *self._schemas):
            return Obstacle(
                "schema version", f"This SDK does not read snapshot schema {run.schema_version}."
            )
        return None

    async def _drive(self, run: Run, listener: Listener | None) -> Run:
        """Take the run whenever it is ready, and wait while another worker has it."""
        while run.status in ("ready", "running") and not _may_wait_long(run):
            registration = self._registry.for_run(run)
            if mismatch := self.mismatch(registration, run):
                raise SaysoError(f"Run {run.id} is left for another worker. {mismatch.detail}")
            claim = await self._claim([registration], run.id, wait=0.25)
            ended = await self._attempt(claim, listener) if claim else None
            run = ended or await self.client.get_run(run.id)
        return run

    async def _claim(
        self,
        registered: Iterable[Registration],
        run_id: str | None,
        wait: float,
        skip_suspects: bool = False,
    ) -> Claim | None:
        offers = [Offer(each.name, each.version) for each in registered]
        request = ClaimRequest(
            agents=offers,
            schema_versions=self._schemas,
            journal=True,
            run_id=run_id,
            wait=wait,
            features=_FEATURES,
            skip_suspects=skip_suspects,
        )
        return await claim_run(self._transport, request)

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        """Keeps the local MCP servers connected. A deploy that cannot reach one fails here."""
        async with AsyncExitStack() as stack:
            for registration in self._registry.all:
                for server in registration.mcp_servers:
                    try:
                        await stack.enter_async_context(self._connections.kept([server]))
                    except Exception as error:
                        raise SaysoError(
                            f"Cannot connect to an MCP server of {registration.name!r}: "
                            f"{registration.describe(error)}. Check its command or its URL."
                        ) from None
            yield

    async def work(self, concurrency: int, grace_seconds: float) -> None:
        async def resume(claim: Claim) -> None:
            run = await self._attempt(claim)
            logs.library().info("leg_ended", run_id=claim.run.id, status=run and run.status)

        async def claim(*, skip_suspects: bool) -> Claim | None:
            wait = 0.25 if skip_suspects else MAX_WAIT / 2
            return await self._claim(self._registry.all, None, wait, skip_suspects)

        async with self.connected():
            logs.library().info(
                "worker_started",
                agents=[each.name for each in self._registry.all],
                concurrency=concurrency,
            )
            try:
                await loop.work(claim, resume, concurrency, grace_seconds)
            finally:
                with despite_anyio():
                    await self.compactor.finish(min(grace_seconds, _SUMMARY_GRACE_SECONDS))
