"""The journal, with what the SDK's hooks share during one attempt."""

import copy
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

from agents import Handoff
from msgspec.structs import replace

from sayso.domain.formats import run_state
from sayso.wire.base import Object, member, objects
from sayso.wire.runs import ToolFacts
from sayso.wire.steps import StepReport
from sayso.wire.worker_data import Notice, ToolData
from sayso.worker.assignment import Assignment, DecidedCall
from sayso.worker.facts import ReadFacts
from sayso.worker.halt import TryAgain
from sayso.worker.journal import Journal, Result
from sayso.worker.openai_agents import interception, states, tool_facts
from sayso.worker.openai_agents.input_queue import QueuedInput
from sayso.worker.openai_agents.mcp_connections import McpConnections
from sayso.worker.openai_agents.pause_check import check_pause
from sayso.worker.openai_agents.registry import Registration
from sayso.worker.openai_agents.retracing import Retracing
from sayso.worker.openai_agents.states import Pending
from sayso.worker.run_context import RunInfo
from sayso.worker.step_store import StepStore


class CallPlace(NamedTuple):
    """Call ids repeat between sub-agents. `path` lists the `as_tool` calls that led to one."""

    path: tuple[str, ...]
    agent: str
    call_id: str | None


class AgentJournal(Journal):
    def __init__(
        self,
        registration: Registration,
        assignment: Assignment,
        store: StepStore,
        connections: McpConnections | None = None,
    ) -> None:
        super().__init__(assignment, store, registration.contexts)
        self.registration = registration
        # It gets its context when the leg begins.
        self.run = RunInfo.of(assignment, None)
        # None in a replay, which reaches no server.
        self.connections = connections
        # Whether the run's own model has answered a request of this leg.
        self.has_been_answered = False
        self.edit_notes = copy.deepcopy(self.memo.edit_notes)
        self.notices: list[Notice] = list(self.memo.notices)
        self.queued_input = QueuedInput(
            self.memo.queued_input, recorded=[step.data or {} for step in assignment.steps]
        )
        # Calls that a model response of this leg made. Any other call comes from the snapshot.
        self.issued: set[CallPlace] = set()
        # The calls that have been given a reviewer's arguments.
        self.edited: dict[CallPlace, DecidedCall] = {}
        # The keys of the calls that an input guardrail has stopped.
        self.blocked: set[str] = set()
        # The hosted calls that a model has asked to make, by the request's id.
        self.hosted_requests: dict[str, Object] = {}
        # The names of the agents that a handoff has offered.
        self._offered: set[str] = set()
        self.retracing = Retracing(self)
        self.exchanges: Counter[str] = Counter()
        self.model_errors: list[BaseException] = []
        self.tool_errors: list[BaseException] = []
        # For traces: what MCP servers listed, and the hashes of each agent's last request.
        self.mcp_tools: dict[str, list[Object]] = {}
        self.unfiltered_servers: set[str] = set()
        self.last_requests: dict[str, Object] = {}

    def route(self, exchange: Any, model: Any, streamed: bool) -> Any:
        """What answers a model request. A replay puts its recording here."""
        return self.registration.stand_in_model or model

    def note_hosted_requests(self, output: list[Object]) -> None:
        asked = (each for each in output if each.get("type") == "mcp_approval_request")
        self.hosted_requests |= {each["id"]: each for each in asked}

    def note_hosted_failures(self, output: list[Object]) -> None:
        for each in output:
            if each.get("type") == "mcp_call" and each.get("error") and not self._was_skipped(each):
                name = f"{each.get('server_label')}.{each.get('name')}"
                self.repeats.note_failure(name, each.get("arguments") or "")

    def _was_skipped(self, mcp_call: Object) -> bool:
        """Whether its error is only an admin's word that it did not run."""
        skipped = (step.call_id for step in self.finished.values() if step.resolution == "skip")
        request_id = mcp_call.get("approval_request_id")
        return request_id is not None and request_id in skipped

    def on_approved_by_callback(self, step: StepReport) -> None:
        """Shown a hosted call that the application's callback has let through."""

    def on_handler_unchecked(self, tool: str) -> None:
        """Told of an error handler that needs more of an exception than a trace keeps."""

    def note_handoffs(self, handoffs: Iterable[Any]) -> None:
        """A `Handoff` that was built by hand gives only its agent's name."""
        self._offered |= {each.agent_name for each in handoffs if isinstance(each, Handoff)}

    def is_in_the_graph(self, agent_name: str) -> bool:
        return agent_name in self.registration.agents or agent_name in self._offered

    def describe(self, error: BaseException) -> str:
        return self.registration.describe(error)

    def reader_of_facts(self, step: StepReport) -> ReadFacts | None:
        """A call with arguments that its tool refuses has no effect, and gets the SDK's error.

        If it was approved on facts, though, their absence would pass for a change.
        """
        if not self.registration.facts or step.edit_fault:
            return None
        asked = self.assignment.call_of(step.approval_id)
        if ToolData.read(step.data).is_unparsable and not (asked and asked.facts):
            return None
        return tool_facts.reader(self.registration.facts, self.run, step.name, step.arguments or "")

    async def on_pausing(self, state: states.State, saved: Object) -> list[ToolFacts | None]:
        return await check_pause(self.registration, state, saved, self.run)

    def note_snapshot(self, saved: Object) -> None:
        """What the turns that paused have asked for, and may yet hand off to."""
        for state in run_state.states(saved):
            self.note_hosted_requests(objects(member(state, "last_model_response", "output")))
        for agent in self.registration.agents.values():
            self.note_handoffs(agent.handoffs)
        self.retracing.note_snapshot(saved)

    async def on_resuming(self, pending: list[Pending]) -> None:
        """Shown the snapshot's calls before their decisions are applied."""

    def sending(self) -> AbstractContextManager[None]:
        """Held while a model request is under way."""
        return nullcontext()

    async def call(
        self, step: StepReport, context: Any, body: Callable[[], Awaitable[Result]]
    ) -> Result:
        async def as_one_step() -> Result:
            interception.interceptor.set(None)  # an agent run inside a tool is part of that tool
            result = await body()
            result.data = replace(result.data, queued_input=self.queued_input.to_record())
            return result

        if self.retracing.ended_paths and step.key not in self.finished:
            self.retracing.refuse_if_ended(tuple(ToolData.read(step.data).path or ()))
        if context is not self.run.context:
            context = None  # a guardrail's agent can have one of its own
        return await super().call(step, context, as_one_step)

    async def confirm_connection(self, server: Any) -> None:
        """A call on a dead connection would be of unknown outcome, though it was never sent."""
        if self.connections is None:
            return
        try:
            reconnected = await self.connections.confirm(server)
        except Exception as error:
            cause = self.registration.describe(error)
            self.halt(TryAgain(f"An MCP server does not answer. {cause}"))
        if reconnected:  # it may have other tools now, which the next attempt checks
            self.halt(TryAgain("An MCP server had to be connected again."))

    async def list_tools(self, listing: interception.ToolListing) -> list[Any]:
        try:
            tools = await listing.ask()
        except Exception as error:
            if self.assignment.is_first_leg and not self.issued:
                raise
            # While it loads a snapshot the SDK hides the cause: this would pass for a misfit.
            self.halt(TryAgain(self.registration.describe(error)))
        self.mcp_tools[listing.name] = listing.as_sent(tools)
        if listing.filtered:
            self.unfiltered_servers.add(listing.name)
        return tools
