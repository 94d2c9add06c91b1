"""`ask`: one call that needs a yes, under the same lease, journal and gate as an agent's."""

import asyncio
import json
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

import msgspec
from pydantic import BaseModel

from sayso.client.ask_outcomes import Failed, InDoubt, NotStarted, Pending, Refused
from sayso.client.transport import Transport, path
from sayso.errors import SaysoError, Unreachable
from sayso.wire.base import Object, Page
from sayso.wire.runs import (
    ASK,
    Cancel,
    Claim,
    ClaimRequest,
    Complete,
    Ending,
    NewCall,
    Offer,
    Run,
    Submit,
)
from sayso.wire.steps import Step, StepReport
from sayso.worker import facts
from sayso.worker.assignment import Assignment
from sayso.worker.attempt import Attempt
from sayso.worker.halt import Halt, HandBack, RunFailed, TryAgain
from sayso.worker.journal import Journal, Result
from sayso.worker.lease import Lease, claim_run
from sayso.worker.run_context import Contexts
from sayso.worker.step_store import OnServer
from sayso.worker.tasks import despite_anyio, in_thread_unless_async
from sayso.worker.unanswered import got_no_answer

T = TypeVar("T")

# An approval ends the wait at once. This is how soon a cancel, or another process's result, shows.
_WAIT_SECONDS = 2
_LEAVING_SECONDS = 5
_NO_KEY = "The request is withdrawn, as it has no key by which to come back to it."
_JSON_TYPES = {
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}


def schema_like(arguments: Object) -> Object:
    """An edit may give each argument another value of the type that it has."""
    properties = {
        name: {} if value is None else {"type": _JSON_TYPES[type(value)]}
        for name, value in arguments.items()
    }
    return {"type": "object", "properties": properties, "additionalProperties": False}


@dataclass(kw_only=True)
class Question:
    tool: str
    arguments: Object
    do: Callable[..., Any]
    agent: str
    key: str | None
    timeout: float | None
    facts: Callable[[Object], Any] | None = None
    schema: Object | None = None
    description: str | None = None
    # The fields of `Submit` that are about the run.
    options: Object = field(default_factory=dict)
    # Is shown the run each time that it has to be waited for.
    on_waiting: Callable[[Run], None] = lambda _: None
    # Whether this process has called `do`.
    has_started: bool = False


class _Journal(Journal):
    def __init__(self, question: Question, claim: Claim, lease: Lease) -> None:
        super().__init__(Assignment.of(claim), OnServer(lease), Contexts())
        self._facts = question.facts

    def reader_of_facts(self, step: StepReport) -> facts.ReadFacts | None:
        return self._facts and partial(facts.read, self._facts, json.loads(step.arguments or "{}"))


class _Action:
    """The work of one attempt."""

    def __init__(self, question: Question, journal: _Journal) -> None:
        self._question = question
        self._journal = journal
        # What `do` gave or raised in this process.
        self.has_run = False
        self.value: Any = None
        self.error: BaseException | None = None

    def ending(self) -> Ending:
        return Ending(lease=self._journal.assignment.lease)

    def halt_for(self, error: BaseException) -> Halt:
        return TryAgain(self._journal.describe(error))

    async def _do(self, step: StepReport) -> Result:
        arguments = json.loads(step.arguments or "{}")
        self._question.has_started = True
        try:
            self.value = await in_thread_unless_async(partial(self._question.do, **arguments))
        except NotStarted as error:
            self.error = error
            self._question.has_started = False
            await self._journal.withdraw(step)
            self._journal.halt(HandBack())
        except (Exception, SystemExit) as error:
            if got_no_answer(error):
                self._journal.halt(TryAgain(f"It gave no result ({type(error).__name__})."))
            self.error = error
            return Result(output=self._journal.describe(error), raised=type(error).__name__)
        self.has_run = True
        return Result(output=_as_json(self.value))

    async def run(self) -> Complete:
        (call,) = self._journal.assignment.calls
        lease = self._journal.assignment.lease
        if not call.decision.approved:
            return Complete(lease=lease)
        step = StepReport(
            key=call.approval_id,
            kind="tool",
            name=call.tool,
            status="started",
            approval_id=call.approval_id,
            arguments=call.arguments_raw,
        )
        result = await self._journal.call(step, None, partial(self._do, step))
        if result.raised:
            raise RunFailed(result.output or result.raised)
        return Complete(lease=lease, output=_from_json(result.output))


def _plain(value: Any) -> Any:
    """An iterator, such as a file or a cursor, is the caller's to read."""
    return dict(value) if isinstance(value, BaseModel) else str(value)


def _as_json(value: Any) -> str:
    """What cannot be stored as it is must not keep the call from being recorded as finished."""
    try:
        return json.dumps(msgspec.to_builtins(value, enc_hook=_plain), allow_nan=False)
    except Exception:
        return json.dumps(repr(value))


def _from_json(output: str | None) -> Any:
    """An admin who says that the call took effect may give plain text."""
    try:
        return json.loads(output or "null", parse_constant=str)
    except ValueError:
        return output


async def _request_for(question: Question) -> Submit:
    known = error = None
    if question.facts:
        try:
            known = await facts.read(question.facts, question.arguments)
        except Exception as cause:
            error = f"{type(cause).__name__}: {cause}"[:10_000]
    call = NewCall(
        tool=question.tool,
        arguments=question.arguments,
        schema=question.schema,
        description=question.description,
        facts=known,
        facts_error=error,
    )
    return Submit(
        agent=question.agent, calls=[call], format=ASK, key=question.key, **question.options
    )


async def _claim(transport: Transport, question: Question, run: Run, wait: float) -> Claim | None:
    request = ClaimRequest(
        agents=[Offer(run.agent)],
        run_id=run.id,
        wait=wait,
        journal=True,
        features=["edit", "facts"] if question.facts else ["edit"],
        formats=[ASK],
    )
    return await claim_run(transport, request)


def _why_refused(run: Run) -> str:
    (call,) = run.approvals
    if call.status in ("approved", "cancelled"):
        return run.error or "An admin chose not to run it."
    messages = [call.rule_message, *(vote.message for vote in call.votes)]
    reasons = "".join(f" {message}" for message in messages if message)
    by = f" by {', '.join(call.decided_by)}" if call.decided_by else ""
    return f"It was {call.status}{by}.{reasons}"


async def _recorded_result(transport: Transport, run: Run) -> Any:
    (call,) = run.approvals
    if run.stuck or call.execution in ("started", "unknown"):
        cause = run.stuck.detail if run.stuck else "It was cancelled with no result."
        raise InDoubt(f"An admin must resolve run {run.id}. {cause}", run)
    if call.answer is not None:
        return call.answer
    if call.execution == "not_started":
        raise Refused(f"{call.tool!r} did not run. {_why_refused(run)}", run)
    (step,) = (await transport.send("GET", path("runs", run.id, "steps"), Page[Step])).items
    if call.execution == "failed":
        raise Failed(f"{call.tool!r} has run and failed. {step.output}", run)
    return _from_json(step.output)


async def _leave(transport: Transport, question: Question, submitting: "asyncio.Task[Run]") -> None:
    """Leave no run open that nobody will come back for."""
    if question.has_started:
        # This attempt starts nothing: it is fed the recorded result, and ends the run.
        quietly = replace(question, on_waiting=lambda _: None)
        await _see_through(transport, quietly, await submitting, deadline=0)
    elif question.key is None:
        run = await submitting
        body = Cancel(reason="Whoever asked has stopped waiting.")
        await transport.send("POST", path("runs", run.id, "cancel"), Run, body)


async def ask(transport: Transport, question: Question) -> tuple[Run, Any]:
    """The run as it has ended, and the result."""
    deadline = time.monotonic() + (math.inf if question.timeout is None else question.timeout)
    body = await _request_for(question)
    submitting = asyncio.create_task(transport.send("POST", path("interruptions"), Run, body))
    try:
        run = await asyncio.shield(submitting)
        return await _see_through(transport, question, run, deadline)
    except (Pending, NotStarted, asyncio.CancelledError):
        with despite_anyio(), suppress(SaysoError, TimeoutError):
            await asyncio.wait_for(_leave(transport, question, submitting), _LEAVING_SECONDS)
        raise
    finally:
        submitting.cancel()


async def _through_outages(request: Callable[[], Awaitable[T]], deadline: float) -> T:
    """Giving up early would leave a request in the inbox, and waste its yes."""
    while True:
        try:
            return await request()
        except Unreachable:
            if time.monotonic() >= deadline:
                raise
            await asyncio.sleep(1)


async def _see_through(
    transport: Transport, question: Question, run: Run, deadline: float
) -> tuple[Run, Any]:
    read_run = partial(transport.send, "GET", path("runs", run.id), Run)
    is_last_try = False
    while not (run.ended_at or run.stuck):
        if is_last_try:
            then = "Ask again with the same key." if question.key else _NO_KEY
            raise Pending(f"{question.tool!r} has not run yet. {then}", run)
        if run.status != "ready" or run.waits_for:
            question.on_waiting(run)
        left = max(deadline - time.monotonic(), 0)
        is_last_try = left == 0
        take = partial(_claim, transport, question, run, wait=min(left, _WAIT_SECONDS))
        if claim := await _through_outages(take, deadline):
            lease = Lease(transport, claim)
            journal = _Journal(question, claim, lease)
            action = _Action(question, journal)
            left_as = await Attempt(lease=lease, journal=journal, work=action).run()
            if action.error:
                raise action.error
            if action.has_run:
                return left_as or run, action.value
        run = await _through_outages(read_run, deadline)
    if run.stuck and question.key is None and run.approvals[0].execution == "not_started":
        raise Pending(f"{question.tool!r} has not run. {run.stuck.detail} {_NO_KEY}", run)
    return run, await _recorded_result(transport, run)
