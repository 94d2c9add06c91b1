"""Journalling model exchanges."""

import dataclasses
import time
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import aclosing, contextmanager, nullcontext
from datetime import datetime
from typing import Any

from agents import Agent, Model, ModelResponse
from msgspec.structs import replace
from pydantic_core import to_jsonable_python

from sayso.text import well_formed
from sayso.wire import request_delta
from sayso.wire.base import Object, checksum, objects
from sayso.wire.steps import StepReport
from sayso.wire.worker_data import ModelData
from sayso.worker.halt import TryAgain
from sayso.worker.openai_agents import (
    failures,
    hosted_errors,
    interception,
    notices,
    safeguards,
    sdk_private,
)
from sayso.worker.openai_agents.agent_journal import AgentJournal, CallPlace
from sayso.worker.openai_agents.hosted import HostedApprovals
from sayso.worker.openai_agents.http_capture import HttpCapture
from sayso.worker.openai_agents.patching import setting
from sayso.worker.openai_agents.responses import Answer, as_items, dump
from sayso.worker.openai_agents.unsafe_requests import RepeatGuard

_ARGUMENTS = (
    "system_instructions",
    "input",
    "model_settings",
    "tools",
    "output_schema",
    "handoffs",
    "tracing",
)
_FROM_HOSTED_SERVER = ("mcp_call", "mcp_list_tools")


def _with_unsent(outputs: list[Object], input: list[Object]) -> list[Object]:
    """Close what an earlier run left open at the provider, unless the application does so."""

    def answers(item: Object) -> Any:
        return item.get("call_id") or item.get("approval_request_id")

    answered = {answers(item) for item in input}
    return [*(item for item in outputs if answers(item) not in answered), *input]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Turn:
    """One agent's turn with its model. `path` lists the `as_tool` calls that led to it."""

    journal: AgentJournal
    path: tuple[str, ...]
    agent: Agent[Any]
    model: Model


class Exchange:
    """One request to the model.

    Its key is its place in the conversation of one agent on one path.
    """

    def __init__(self, turn: Turn, request: Object) -> None:
        journal = self.journal = turn.journal
        self.path = turn.path
        self.agent = turn.agent
        self.model = turn.model
        self.request = request
        self.capture = HttpCapture()
        self._asked_at = datetime.now().astimezone()
        # Of a stream, what came before its last event.
        self.events: list[Any] | None = None
        line: list[Any] = [turn.path, turn.agent.name]
        self.is_aside = not journal.is_in_the_graph(turn.agent.name)
        if self.is_aside:
            # A guardrail's agent can run several times at once. Only its input tells those apart.
            line.append(to_jsonable_python(request["input"], fallback=str))
        else:
            journal.note_handoffs(request["handoffs"])
            journal.retracing.note_request(turn.path)
        self.line = f"model:{checksum(line)[:24]}"
        self.step = StepReport(
            key=f"{self.line}:{journal.exchanges[self.line]}",
            kind="model",
            name=turn.agent.name,
            status="started",
            repeatable=True,
        )
        # Whether it is a turn of the run itself, and not a sub-agent's or a guardrail's.
        self.is_main = not (turn.path or self.is_aside)
        self._inputs_taken = journal.queued_input.taken_count if self.is_main else None
        if isinstance(request["input"], list):
            items = [hosted_errors.mended(each) for each in request["input"]]
            request["input"] = self._with_additions(items)
        request["input"] = well_formed(request["input"])
        self.hosted = HostedApprovals(journal, turn.path, turn.agent.name, request)
        # Output guardrails judge the text only once it is whole.
        is_screened = (
            turn.agent.output_guardrails or journal.registration.run_config.output_guardrails
        )
        is_public = self.is_main and not is_screened
        self.relay = journal.text_relay(self.step.key) if is_public else None
        self.guard = RepeatGuard(journal, self.step.key, turn.model, request)

    def _with_additions(self, items: list[Object]) -> list[Object]:
        journal = self.journal
        if self.is_aside:
            return items
        if self.is_main and journal.memo.unsent and not journal.has_been_answered:
            items = _with_unsent(journal.memo.unsent, items)
        return notices.with_notices(items, journal.notices, self.path)

    async def recorded(self) -> Answer | None:
        """The response of an earlier attempt. Without one, the request is cleared to go out."""
        self.journal.check()
        while self.step.key not in self.journal.finished:
            if await self._start():
                self.began = time.monotonic()
                return None
        data = ModelData.read(self.journal.finished[self.step.key].data)
        stored = data.response or {}
        self.journal.retracing.note_fed(self.step.key, self.path, stored["output"])
        self._count(stored["output"])
        # Unknown here, so the next request is stored whole.
        self.journal.last_requests[self.line] = {}
        return Answer.of_record(stored, data.turn)

    async def _start(self) -> bool:
        """Commit what the request could set off.

        False if the journal has just learnt of a result.
        """
        if not self.is_aside:
            self.journal.retracing.refuse_if_ended(self.path)
            await self.journal.context_trail.catch_up(self.journal.run.context)
        effects = [*self.hosted.prepare(), *self.guard.prepare()]
        if not effects:
            await self.journal.flush()
            await self.journal.may_start()
            return True
        self.journal.requests_with_effects.add(self.step.key)
        # The model step starts too, so that its response is taken even after the lease has run out.
        return await self.journal.start(*effects, self._with_queued_input())

    def _with_queued_input(self) -> StepReport:
        data = ModelData(queued_input=self.journal.queued_input.to_record())
        return replace(self.step, data=data.written() or None)

    @contextmanager
    def sending(self) -> Iterator[None]:
        has_effects = self.step.key in self.journal.requests_with_effects
        once = sdk_private.model_retries_off() if has_effects else nullcontext()
        with once, setting(interception.http_capture, self.capture), self.journal.sending():
            yield

    async def failed(self, error: BaseException) -> None:
        self.journal.model_errors.append(error)
        if self.relay:
            await self.relay.discard()
        had_effects = self.step.key in self.journal.requests_with_effects
        self.journal.requests_with_effects.discard(self.step.key)
        if (unanswered := self._with_queued_input()).data:
            self.journal.defer(unanswered)
        answered = bool(self.events)
        if had_effects and not answered and failures.was_not_processed(error):
            await self.journal.withdraw(*self.hosted.steps, *self.guard.steps, self.step)
            return
        if self.hosted.steps:
            reason = (
                "The request that carried the approval failed. "
                f"{self.journal.registration.describe(error)}"
            )
            self.journal.halted = self.journal.halted or TryAgain(reason)
        await self.guard.failed(error, answered=answered)

    async def finish(self, answer: Answer) -> Answer:
        """Record the response before any of its calls starts.

        Returns the one that the runner is to see, which is the same unless it lacked hosted calls.
        """
        if self.relay:
            await self.relay.flush()
        # A hosted server can quote its own credentials. An error is cleaned for the snapshot and
        # history too.
        scrub = self.journal.registration.scrub
        for item in answer.output:
            if item.type in _FROM_HOSTED_SERVER and item.error:
                item.error = as_items([scrub(dump(item))])[0].error
        dumped = [
            scrub(dump(item)) if item.type in _FROM_HOSTED_SERVER else dump(item)
            for item in answer.output
        ]
        added, finished = self.hosted.finish(dumped)
        data = replace(
            self._for_trace(),
            path=list(self.path),
            aside=self.is_aside,
            seconds=round(time.monotonic() - self.began, 3),
            response={**scrub(answer.envelope), "output": added + dumped},
            turn=answer.turn,
            queued_input=self.journal.queued_input.to_record(),
            inputs_taken=self._inputs_taken,
        )
        parts = [part for item in dumped for part in objects(item.get("content"))]
        text = "\n".join(part.get("text") or "" for part in parts)
        report = replace(self.step, status="finished", output=text, data=data.written())
        if self.step.key in self.journal.requests_with_effects or self.request.get(
            "conversation_id"
        ):
            await self.journal.shielded(
                self.journal.report(*finished, *self.guard.lifted(), report)
            )
        else:
            self.journal.defer(report)
        self.journal.requests_with_effects.discard(self.step.key)
        self._count(added + dumped)
        if not self.is_aside:
            self.journal.notices = notices.as_told(self.journal.notices, self.path)
        if not added:
            return answer
        return dataclasses.replace(answer, output=[*as_items(added), *answer.output])

    def _for_trace(self) -> ModelData:
        journal = self.journal
        scrub = journal.registration.scrub
        wire = self.capture.wire()
        before = journal.last_requests.get(self.line, journal.memo.requests.get(self.line, {}))
        request = scrub(self.capture.request(self.request, self.model))
        difference, journal.last_requests[self.line] = request_delta.shrink(request, before)
        data = ModelData(
            request=difference,
            wire=scrub(wire) or None,
            endpoint=self.capture.endpoint,
            asked_at=self._asked_at.isoformat(),
            safeguards=safeguards.of_agent(self.agent, journal.registration.run_config),
        )
        if self.events is None:
            return data
        deltas = (getattr(event, "delta", None) for event in self.events)
        data = replace(
            data, streamed_text="".join(each for each in deltas if isinstance(each, str))
        )
        if wire:
            return data
        events = [dump(event) for event in self.events if not hasattr(event, "response")]
        return replace(data, events=scrub(events))

    def _count(self, output: list[Object]) -> None:
        self.journal.exchanges[self.line] += 1
        if self.is_main:
            self.journal.has_been_answered = True
            self.journal.queued_input.after_response()
        self.journal.note_hosted_requests(output)
        self.journal.note_hosted_failures(output)
        self.journal.issued |= {
            CallPlace(self.path, self.agent.name, item.get("call_id") or item["id"])
            for item in output
            if item.get("call_id") or item.get("type") == "mcp_approval_request"
        }


class Journalled:
    """Stands in for a model during one turn.

    It passes for that model, so the SDK builds the same request.
    """

    def __init__(self, turn: Turn) -> None:
        self._sayso_turn = turn
        self._sayso_model = turn.model

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._sayso_model)

    def __copy__(self) -> "Journalled":
        """Tracing libraries copy a model before they wrap its methods."""
        return Journalled(self._sayso_turn)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._sayso_model, name)

    def get_live_input_mode(self) -> str:
        """Never "steer": the runner would drop a recorded response, which a retry then acts on."""
        mode = self._sayso_model.get_live_input_mode()
        return "queue" if mode == "steer" else mode

    def _reports_dispatch(self, *, stream: bool) -> bool:
        """The runner must count the turn itself, as a recorded response is never sent."""
        return False

    async def get_response(self, **request: Any) -> ModelResponse:
        exchange = Exchange(self._sayso_turn, request)
        if (recorded := await exchange.recorded()) is not None:
            return recorded.as_response()
        model = exchange.journal.route(exchange, self._sayso_model, streamed=False)
        try:
            with exchange.sending():
                response: ModelResponse = await model.get_response(**request)
        except BaseException as error:
            await exchange.failed(error)
            raise
        answer = Answer.of_response(response)
        finished = await exchange.finish(answer)
        return response if finished is answer else finished.as_response()

    async def stream_response(self, *positional: Any, **named: Any) -> AsyncIterator[Any]:
        exchange = Exchange(
            self._sayso_turn, dict(zip(_ARGUMENTS, positional, strict=False)) | named
        )
        if (recorded := await exchange.recorded()) is not None:
            yield recorded.as_event()
            return
        model = exchange.journal.route(exchange, self._sayso_model, streamed=True)
        stream = model.stream_response(
            *(exchange.request[name] for name in _ARGUMENTS[: len(positional)]), **named
        )
        seen = exchange.events = []
        completed = False
        try:
            async with aclosing(self._events(exchange, stream)) as events:
                async for event in events:
                    if answer := Answer.of_event(event, seen):
                        completed = True
                        event.response.output = (await exchange.finish(answer)).output
                    elif exchange.relay and event.type == "response.output_text.delta":
                        exchange.relay.add(event.delta)
                    seen.append(event)
                    yield event
        except BaseException as error:
            if not completed:
                await exchange.failed(error)
            raise
        if not completed:  # the SDK would fail the run for good
            cut = ConnectionError("The model's stream ended before its response was complete.")
            await exchange.failed(cut)
            raise cut

    async def _events(self, exchange: Exchange, stream: Any) -> AsyncGenerator[Any]:
        try:
            while True:
                with exchange.sending():
                    # Never across a yield: the runner may resume us in another context.
                    event = await anext(stream, None)
                if event is None:
                    return
                yield event
        finally:
            if hasattr(stream, "aclose"):
                await stream.aclose()
