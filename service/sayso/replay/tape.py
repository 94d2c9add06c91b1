"""A journal that answers from a trace, and records what the current code does with the answers."""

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
from sayso.replay.compare import UNGATED, Difference
from sayso.replay.trace import Exchange, RecordedLeg, ToolCall, Trace
from sayso.wire.steps import Step, StepReport
from sayso.wire.worker_data import ToolData, ToolError
from sayso.worker import values
from sayso.worker.assignment import Assignment
from sayso.worker.halt import RunFailed
from sayso.worker.journal import Result
from sayso.worker.openai_agents import models
from sayso.worker.openai_agents.agent_journal import AgentJournal
from sayso.worker.openai_agents.input_queue import QueuedInput
from sayso.worker.openai_agents.patching import setting
from sayso.worker.openai_agents.registry import Registration
from sayso.worker.openai_agents.responses import Answer

_NO_TIME = datetime.fromtimestamp(0, UTC)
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
        self._unasked = {each.key: each for each in self.leg.exchanges}
        recorded = [
            each.data if isinstance(each, ToolCall) else asdict(each) for each in self.leg.steps
        ]
        self.queued_input = QueuedInput(self.memo.queued_input, recorded=recorded)
        self.prepare()

    def prepare(self) -> None:
        """What the model read in place of a lost call's result is part of the recording."""
        self.finished = {each.key: as_step(each) for each in self.leg.calls if each.is_stand_in}
        self.reports += self.finished.values()

    def stop(self, kind: str, path: str, detail: str) -> NoReturn:
        self.stopped_by = self.stopped_by or Difference(kind, path, detail, f"leg {self.number}")
        self.halt(RunFailed(detail))

    def defer(self, report: StepReport) -> None:
        self.reports.append(report)

    def has_run(self, key: str) -> bool:
        return False

    def recorded_call(self, step: StepReport) -> ToolCall:
        place = (step.name, step.call_id, ToolData.read(step.data).path)
        for each in self.leg.calls:
            if (
                each.key == step.key
                or (each.name, each.call_id, ToolData.read(each.data).path) == place
            ):
                return each
        if any(each.call_id == step.call_id for each in self.leg.pause):
            self.stop(
                UNGATED, f"approvals.{step.name}", f"{step.name} would now run without approval"
            )
        return self.stop(
            "unrecorded call",
            f"tools.{step.name}",
            f"{step.name} would now run, and did not in the recording",
        )

    async def call(
        self, step: StepReport, context: Any, body: Callable[[], Awaitable[Result]]
    ) -> Result:
        """The body is never run."""
        recorded = self.recorded_call(step)
        self.finished[step.key] = as_step(recorded)
        if not recorded.is_stand_in:
            self.reports.append(
                replace(
                    step,
                    status="finished",
                    output=recorded.output,
                    raised=recorded.raised,
                    data=recorded.data,
                )
            )
        result = await super().call(step, context, body)
        result.error = _revived(result.data.error) if result.data.error else None
        return result

    async def list_tools(self, name: str, ask: Callable[[], Awaitable[Any]]) -> Any:
        legs = (self.leg, *self.trace.legs)
        listed = next((leg.mcp_tools[name] for leg in legs if name in leg.mcp_tools), None)
        if listed is None:
            self.stop(
                "tool schema",
                f"mcp_servers.{name}",
                f"the MCP server {name} is not in the recording",
            )
        self.mcp_tools[name] = listed
        return [McpTool.model_validate(each) for each in listed]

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
            if expected := next(
                (each.agent for each in self._unasked.values() if each.path == path), None
            ):
                self.stop(
                    "handoff", "handoffs", f"{name} is now asked where the recording has {expected}"
                )
            self.stop(
                "more model requests",
                "requests",
                f"{name} is asked once more than in the recording",
            )
        del self._unasked[recorded.key]
        exchange.step = replace(exchange.step, key=recorded.key)
        wire = recorded.wire
        if wire is None or ("events" in wire) != streamed:
            # The second is a step from an attempt in the other mode. Its request cannot be built
            # again.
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
