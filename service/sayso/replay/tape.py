"""A journal that answers from a trace, and records what the current code does with the answers."""

import asyncio
import builtins
import json
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from datetime import UTC, datetime
from functools import cache
from typing import Any, NoReturn

import httpx2
from agents import ModelResponse
from mcp.types import Tool as McpTool
from msgspec.structs import asdict, replace
from openai import BaseModel
from openai.types.responses import ResponseStreamEvent

from sayso.errors import SaysoError
from sayso.replay import gates
from sayso.replay.compare import with_hint
from sayso.replay.difference import UNGATED, Difference
from sayso.replay.trace import Exchange, RecordedLeg, ToolCall, Trace
from sayso.wire.base import Object
from sayso.wire.runs import ToolFacts
from sayso.wire.steps import Step, StepReport
from sayso.wire.worker_data import ToolData, ToolError
from sayso.worker import values
from sayso.worker.assignment import Assignment
from sayso.worker.halt import RunFailed
from sayso.worker.journal import Result
from sayso.worker.openai_agents import interception, models
from sayso.worker.openai_agents.agent_journal import AgentJournal
from sayso.worker.openai_agents.input_queue import QueuedInput
from sayso.worker.openai_agents.patching import setting
from sayso.worker.openai_agents.registry import Registration
from sayso.worker.openai_agents.responses import Answer
from sayso.worker.openai_agents.states import Pending, State

_NO_TIME = datetime.fromtimestamp(0, UTC)
# How long a guardrail that tripped in the recording gets to trip again, beside the agent.
_TRIP_SECONDS = 2
# Of a call's step, these are made by today's code before the call starts.
_MADE_TODAY = ("safeguards", "parsed", "is_unparsable", "screened")
_offline = ContextVar("sayso_offline", default=False)


@cache
def _guard_the_network() -> None:
    """The last line, should a model that was recorded on the OpenAI client now use another."""

    def audit(event: str, _arguments: object) -> None:
        if event == "socket.connect" and _offline.get():
            raise SaysoError(
                "The model tried to reach the network: it no longer uses the OpenAI client."
            )

    sys.addaudithook(audit)


def as_step(call: ToolCall) -> Step:
    """A trace keeps no times."""
    return Step(
        id=call.key,
        leg=0,
        kind="tool",
        status="finished",
        execution="failed" if call.raised else "finished",
        approval_id=None,
        started_at=_NO_TIME,
        finished_at=_NO_TIME,
        **asdict(call),
    )


class _Event(BaseModel):
    event: ResponseStreamEvent


class _StandIn:
    """For a model that is not on the OpenAI client: its recorded answer, as the runner got it."""

    def __init__(self, recorded: Exchange) -> None:
        self._events = recorded.events or []
        self._answer = Answer.of_record(recorded.response, recorded.turn)

    async def get_response(self, **_: Any) -> ModelResponse:
        return self._answer.as_response()

    async def stream_response(self, *_: Any, **__: Any) -> AsyncIterator[Any]:
        for event in self._events:
            yield _Event.construct(event=event).event
        yield self._answer.as_event()


class _Unanswered:
    """For a request that the recording lacks. `stop` does not return."""

    def __init__(self, stop: Callable[[], Awaitable[Any]]) -> None:
        self._stop = stop

    async def get_response(self, **_: Any) -> Any:
        return await self._stop()

    async def stream_response(self, *_: Any, **__: Any) -> AsyncIterator[Any]:
        yield await self._stop()


class _InTrace:
    """Keeps the steps that today's code makes. Nobody cancels or follows a replay."""

    is_open = True

    def __init__(self) -> None:
        self.reports: list[StepReport | Step] = []

    async def confirm(self) -> None:
        pass

    async def write(self, reports: Sequence[StepReport]) -> list[Step]:
        self.reports += reports
        return []

    async def take_subject(self, step_key: str, subject: str) -> bool:
        return True

    def text_relay(self, step_key: str) -> None:
        return None


class Tape(AgentJournal):
    needs_context = False

    def __init__(
        self, registration: Registration, assignment: Assignment, trace: Trace, number: int
    ) -> None:
        store = _InTrace()
        super().__init__(registration, assignment, store)
        self.trace = trace
        self.number = number
        self.leg = trace.legs[number] if number < len(trace.legs) else RecordedLeg()
        self.reports = store.reports
        self.stopped_by: Difference | None = None
        # Differences that the two traces do not show, and that stop nothing.
        self.found: list[Difference] = []
        self.not_checked: set[str] = set()
        # By server: the names of the tools that today's filter lets through.
        self.offered: dict[str, list[str]] = {}
        self._unasked = {each.key: each for each in self.leg.exchanges}
        recorded = [
            each.data if isinstance(each, ToolCall) else asdict(each) for each in self.leg.steps
        ]
        self.queued_input = QueuedInput(self.memo.queued_input, recorded=recorded)
        self.prepare()

    @property
    def next_asked_at(self) -> str | None:
        """When the recording made the request that comes next."""
        return next((each.asked_at for each in self._unasked.values()), None)

    def after_request(self) -> None:
        """Called once a recorded request has been made again."""

    def prepare(self) -> None:
        """What the model read in place of a lost call's result is part of the recording."""
        self.finished = {each.key: as_step(each) for each in self.leg.calls if each.is_stand_in}
        self.reports += self.finished.values()
        carried = {each.approval_id for each in self.assignment.carried}
        earlier = (each for leg in self.trace.legs[: self.number] for each in leg.calls)
        self.finished |= {
            each.key: as_step(each) for each in earlier if each.is_stand_in and each.key in carried
        }

    def stop(self, kind: str, path: str, detail: str) -> NoReturn:
        self.stopped_by = self.stopped_by or Difference(kind, path, detail, f"leg {self.number}")
        self.halt(RunFailed(detail))

    async def stop_unless_a_guardrail_trips(self, kind: str, path: str, detail: str) -> NoReturn:
        """The recording may end here only because a guardrail was quicker than the agent."""
        if self.trace.has_tripped and self.leg is self.trace.legs[-1]:
            await asyncio.sleep(_TRIP_SECONDS)
            kind, path = "guardrail result", "error"
            detail = f"the run no longer ends with {self.trace.error}"
        self.stop(kind, path, detail)

    async def on_pausing(self, state: State, saved: Object) -> list[ToolFacts | None]:
        """Nobody is asked, and the next leg loads the snapshot at once."""
        return []

    async def on_resuming(self, pending: list[Pending]) -> None:
        """A submitted run's first pause is not made again, so its gates are asked here."""
        if not (self.trace.snapshot and self.number == 1):
            return
        for each in pending:
            tool = each.call.tool
            if (asks := await gates.would_ask(each)) is None:
                self.not_checked.add(f"the gate of tool {tool}, in a submitted run")
            elif not asks:
                self._stop_as_ungated(tool, each.call.arguments_raw)

    def _stop_as_ungated(self, tool: str, arguments: str | None) -> NoReturn:
        detail = with_hint(f"{tool} would now run without approval", arguments)
        self.stop(UNGATED, f"approvals.{tool}", detail)

    def on_approved_by_callback(self, step: StepReport) -> None:
        if any(each.call_id == step.call_id for each in self.trace.decided):
            self._stop_as_ungated(step.name, step.arguments)

    def on_handler_unchecked(self, tool: str) -> None:
        self.not_checked.add(f"the error handler of tool {tool}, which reads more than is recorded")

    def defer(self, report: StepReport) -> None:
        self.reports.append(report)

    def reader_of_facts(self, step: StepReport) -> None:
        """They come from real systems. The trace has those that were read."""

    def has_run(self, key: str) -> bool:
        return False

    async def recorded_call(self, step: StepReport) -> ToolCall:
        place = (step.name, step.call_id, ToolData.read(step.data).path)
        for each in self.leg.calls:
            if (
                each.key == step.key
                or (each.name, each.call_id, ToolData.read(each.data).path) == place
            ):
                return each
        if any(each.call_id == step.call_id for each in self.leg.pause):
            self._stop_as_ungated(step.name, step.arguments)
        return await self.stop_unless_a_guardrail_trips(
            "unrecorded call",
            f"tools.{step.name}",
            f"{step.name} would now run, and did not in the recording",
        )

    async def call(
        self, step: StepReport, context: Any, body: Callable[[], Awaitable[Result]]
    ) -> Result:
        """No tool's body is run. For a local MCP call, the SDK's own code reads the result."""
        recorded = await self.recorded_call(step)
        today = step.data or {}
        data = {name: each for name, each in recorded.data.items() if name not in _MADE_TODAY}
        data |= {name: today[name] for name in _MADE_TODAY if name in today}
        finished = replace(
            step,
            status="finished",
            output=recorded.output,
            raised=recorded.raised,
            data=data,
            facts=recorded.facts,
        )
        if ToolData.read(today).local_server and not recorded.is_stand_in:
            if mcp_result := recorded.details.mcp_result:
                with setting(interception.recorded_mcp_result, mcp_result):
                    result = await body()
                self.reports.append(result.data.added_to(replace(finished, output=result.output)))
                self.note_for_repeats(step, step.key, result)
                return result
            self.not_checked.add(f"how the result of MCP tool {step.name} is read")
        self.finished[step.key] = as_step(recorded)
        if not recorded.is_stand_in:
            self.reports.append(finished)
        result = await super().call(step, context, body)
        result.error = _revived(result.data.error) if result.data.error else None
        return result

    def recorded_list(self, name: str) -> tuple[list[Object], bool]:
        """A server's tools, and whether they are from before its filter."""
        for leg in (self.leg, *self.trace.legs):
            if name in leg.mcp_tools:
                return leg.mcp_tools[name], name in leg.unfiltered_servers
        detail = f"the MCP server {name} is not in the recording"
        return self.stop("tool schema", f"mcp_servers.{name}", detail)

    async def list_tools(self, listing: interception.ToolListing) -> list[Any]:
        name = listing.name
        listed, was_unfiltered = self.recorded_list(name)
        self.mcp_tools[name] = listed
        self.not_checked.add(f"what MCP server {name} lists today: `sayso check` compares that")
        if was_unfiltered:
            self.unfiltered_servers.add(name)
        if not (was_unfiltered and listing.filtered):
            self.not_checked.add(f"which tools of MCP server {name} pass its filter")
        tools = [McpTool.model_validate(each) for each in listed]
        tools = await listing.filtered(tools) if listing.filtered else tools
        self.offered[name] = [each.name for each in tools]
        return tools

    def sending(self) -> AbstractContextManager[None]:
        _guard_the_network()
        return setting(_offline, True)

    def route(self, exchange: models.Exchange, model: Any, streamed: bool) -> Any:
        name = exchange.agent.name
        path = list(exchange.path)
        # A guardrail's agent is known by its input. If that has changed, the request that it
        # replaces is the next.
        others = (
            each for each in self._unasked.values() if (each.agent, each.path) == (name, path)
        )
        recorded = self._unasked.get(exchange.step.key) or next(others, None)
        if recorded is None:
            instead = (each.agent for each in self._unasked.values() if each.path == path)
            if not self.trace.has_tripped and (expected := next(instead, None)):
                self.stop(
                    "handoff", "handoffs", f"{name} is now asked where the recording has {expected}"
                )
            detail = f"{name} is asked once more than in the recording"
            return _Unanswered(
                lambda: self.stop_unless_a_guardrail_trips(
                    "more model requests", "requests", detail
                )
            )
        del self._unasked[recorded.key]
        self.after_request()
        exchange.step = replace(exchange.step, key=recorded.key)
        wire = recorded.wire
        if wire is None or ("events" in wire) != streamed:
            # The second is a step from an attempt in the other mode. Its request cannot be built
            # again.
            exchange.capture.endpoint = recorded.endpoint
            exchange.capture.sent = wire and json.loads(json.dumps(recorded.request))
            return _StandIn(recorded)

        async def answer(request: httpx2.Request, _send: object) -> httpx2.Response:
            frames = "".join(f"data: {json.dumps(each)}\n\n" for each in wire.get("events", []))
            content, type = (
                (frames, "text/event-stream")
                if streamed
                else (json.dumps(wire["body"]), "application/json")
            )
            return httpx2.Response(
                200, headers={"content-type": type}, content=content, request=request
            )

        exchange.capture.answer = answer
        return model


def _revived(facts: ToolError) -> Exception:
    """An exception of the recorded type and text, for today's handlers.

    Its constructor is not known, so not run.
    """
    found = values.find_type(facts.type)
    base = (
        found
        if found and issubclass(found, Exception) and found is not builtins.ExceptionGroup
        else Exception
    )
    name, _, text = facts.text.partition(": ")
    twin: Any = type(name, (base,), {"__str__": lambda _: text})
    error: Exception = twin.__new__(twin)
    error.args = (text,)
    vars(error).update(facts.attributes)
    return error
