"""One attempt's view of its leg's journal: what is done, and whether anything new may start."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NoReturn, TypeVar

from msgspec.structs import replace

from sayso import tracing
from sayso.errors import ApiError, LeaseLost, SaysoError
from sayso.wire.base import checksum
from sayso.wire.steps import Step, StepReport
from sayso.wire.worker_data import ToolData
from sayso.worker import facts
from sayso.worker.assignment import Assignment
from sayso.worker.context_trail import ContextTrail
from sayso.worker.halt import Halt, HandBack, NeedsAdmin, TooLarge, TryAgain
from sayso.worker.repeats import Repeats
from sayso.worker.run_context import Contexts
from sayso.worker.step_store import StepStore
from sayso.worker.text_relay import TextRelay

T = TypeVar("T")

_idempotency_key: ContextVar[str | None] = ContextVar("sayso_idempotency_key", default=None)


_NOT_KEPT = "This call has run, but its result was too large to keep. Do not repeat it."
_RETRY_WITHOUT_IT = "Cancel the run, or retry it: no tool runs again, and the model is told why."


def idempotency_key() -> str | None:
    """Inside a tool: a key for this call that is the same on every attempt.

    A call that repeats one which was cut off gets that one's key. None outside a Sayso run.
    """
    return _idempotency_key.get()


@dataclass
class Result:
    """What became of a tool call.

    `live` is the Python side of it, for a call that ran in this attempt.
    """

    output: str | None
    raised: str | None = None
    data: ToolData = field(default_factory=ToolData)
    live: Callable[[], Any] | None = None
    # In a replay: what the tool raised, to be handled by the current code.
    error: Exception | None = None
    # Whether the output is an admin's or Sayso's, since the tool gave none.
    is_stand_in: bool = False
    is_cut_off: bool = False


class Journal:
    # Whether a result is useless without the changes that its tool made to the context.
    needs_context = True

    def __init__(self, assignment: Assignment, store: StepStore, contexts: Contexts) -> None:
        self.assignment = assignment
        self._store = store
        self.finished = {step.key: step for step in assignment.steps if step.status == "finished"}
        self.memo = assignment.memo
        self.repeats = Repeats(self.memo)
        # The calls that earlier attempts began, with or without a result.
        self.earlier_calls = {step.key: step for step in assignment.steps if step.kind == "tool"}
        # Those that this attempt has yet to be fed, or to enter again.
        self.owed = {
            key: step
            for key, step in self.earlier_calls.items()
            if key in self.finished or ToolData.read(step.data).sub_agent
        }
        # Sticky, since the SDK hands some exceptions to the model as tool errors and carries on.
        self.halted: Halt | None = None
        # Keys of model requests under way that can set off a hosted tool. They are not cut short.
        self.requests_with_effects: set[str] = set()
        # Steps that bar a failed model request from being sent again, by its key.
        self.unanswered_requests: dict[str, StepReport] = {}
        # Reports that wait for the next start, or for the attempt's ending, to carry them.
        self.deferred: list[StepReport] = []
        self._sending_deferred = asyncio.Lock()
        self._in_flight: set[asyncio.Task[Any]] = set()
        self.context_trail = ContextTrail(contexts, self.earlier_calls.values(), halt=self.halt)

    def halt(self, halt: Halt) -> NoReturn:
        self.halted = self.halted or halt
        raise self.halted

    def check(self) -> None:
        if self.halted or not self._store.is_open:
            self.halt(HandBack())

    def text_relay(self, step_key: str) -> TextRelay | None:
        """None unless the run's followers want the model's text."""
        return self._store.text_relay(step_key) if self.assignment.stream else None

    def has_run(self, key: str) -> bool:
        return key in self.finished

    async def may_start(self) -> None:
        await self._store.confirm()
        self.check()

    async def report(self, *reports: StepReport) -> list[Step]:
        try:
            have_results = await self._store.write(reports)
        except SaysoError as error:
            code = error.code if isinstance(error, ApiError) else None
            if code == "too_large":
                too_large = TooLarge(f"What {reports[-1].name!r} gave", error, _RETRY_WITHOUT_IT)
                self.halted = self.halted or too_large
                raise too_large from None
            if code in ("lease_lost", "cancel_requested", "held", "asked_again"):
                self.halt(HandBack())
            self.halt(TryAgain(f"A step could not be recorded: {error}"))
        self.finished |= {step.key: step for step in have_results}
        return have_results

    def defer(self, report: StepReport) -> None:
        """For a step that had no effect. It is committed before anything else starts."""
        self.deferred.append(report)

    async def flush(self, *reports: StepReport) -> list[Step]:
        """Report these together with the deferred steps, or after them."""
        async with self._sending_deferred:
            if deferred := list(self.deferred):
                have_results = await self.report(*deferred, *reports)
                del self.deferred[: len(deferred)]
                return have_results
        return await self.report(*reports) if reports else []

    def reader_of_facts(self, step: StepReport) -> facts.ReadFacts | None:
        """None for a call that has no facts."""
        return None

    def describe(self, error: BaseException) -> str:
        return f"{type(error).__name__}: {error}"

    async def with_facts(self, step: StepReport) -> StepReport:
        """The step with its facts as they are now. A call that has started before needs none."""
        read = None if step.key in self.earlier_calls else self.reader_of_facts(step)
        if read is None:
            return step

        async def take(subject: str) -> bool:
            self.check()
            # An agent that is used as a tool would keep the subject from its own calls.
            is_an_agent = ToolData.read(step.data).sub_agent
            return is_an_agent or await self._store.take_subject(step.key, subject)

        asked = self.assignment.call_of(step.approval_id)
        last_known = asked.facts if asked else None
        try:
            found = await facts.under_their_subject(read, take, last_known=last_known)
        except (Halt, LeaseLost):
            self.halt(HandBack())
        except Exception as error:
            cause = self.describe(error)
            self.halt(TryAgain(f"The facts of {step.name!r} could not be read. {cause}"))
        return replace(step, facts=found)

    async def start(self, *reports: StepReport) -> bool:
        """Commit the steps as started.

        False if one has a result after all, from a worker that reported late.
        """
        await self.may_start()
        try:
            if not await self.flush(*reports):
                # This process may have been frozen while the answer was on its way.
                await self.may_start()
                return True
        except Halt:
            await self.withdraw(*reports)
            raise
        await self.withdraw(*reports)
        return False

    async def withdraw(self, *reports: StepReport) -> None:
        await self.report(*(replace(report, status="withdrawn") for report in reports))

    async def release_unanswered_requests(self) -> None:
        """For a leg that is over: none of its requests will be sent again."""
        if self.unanswered_requests:
            await self.withdraw(*self.unanswered_requests.values())

    async def shielded(self, work: Coroutine[Any, Any, T]) -> T:
        """The SDK cancels a call when its sibling fails.

        One that has started must finish and report.
        """
        task = asyncio.create_task(work)
        self._in_flight.add(task)
        task.add_done_callback(self._landed)
        return await asyncio.shield(task)

    def _landed(self, task: asyncio.Task[Any]) -> None:
        self._in_flight.discard(task)
        if not task.cancelled():
            task.exception()  # nobody may be waiting for it any more

    async def drain(self) -> None:
        while self._in_flight:
            await asyncio.wait(self._in_flight)

    async def call(
        self, step: StepReport, context: Any, body: Callable[[], Awaitable[Result]]
    ) -> Result:
        """The call's recorded result; or else start it, run it and record that."""
        self.check()
        key = self._key_for(step)
        step = ToolData(idempotency_key=key).added_to(step)
        result = None
        if step.key not in self.finished:
            result = await self.shielded(self._run(step, key, context, body))
        result = result or await self._recorded(step, context)
        self.note_for_repeats(step, key, result)
        return result

    def note_for_repeats(self, step: StepReport, key: str, result: Result) -> None:
        if result.is_cut_off or (result.raised and step.repeatable):
            self.repeats.pass_key_on(step, key)
        elif result.raised and not step.ungated:
            for arguments in self._spellings(step):
                self.repeats.note_failure(step.name, arguments)

    async def pass_over(self, step: Step, context: Any) -> None:
        """Take on what a finished call did, though this attempt does not come to make it."""
        if (await self._recorded(step, context)).raised:
            self.repeats.note_failure(step.name, step.arguments or "")

    def _key_for(self, step: StepReport) -> str:
        earlier = self.earlier_calls.get(step.key)
        place = checksum([self.assignment.run_id, self.assignment.leg, step.key])[:32]
        return (
            (earlier and ToolData.read(earlier.data).idempotency_key)
            or self.repeats.inherited_key(step)
            or step.approval_id
            or f"call_{place}"
        )

    def _spellings(self, step: StepReport) -> list[str]:
        """The arguments that ran and, after an edit, those that the model asked for."""
        asked_for = self.assignment.unedited_arguments(step.approval_id)
        return [step.arguments or "", *([asked_for] if asked_for else [])]

    async def _recorded(self, step: Step | StepReport, context: Any) -> Result:
        done = self.finished[step.key]
        data = ToolData.read(done.data)
        self.owed.pop(step.key, None)
        if data.context_lost and self.needs_context:
            cause = f"{step.name!r} has run, but its changes to the context were not kept."
            self.halt(NeedsAdmin(f"{cause} {data.context_lost}", reason="incompatible"))
        await self.context_trail.restore(context, data)
        return Result(
            output=done.output,
            raised=done.raised,
            data=data,
            is_stand_in=done.cut_off or done.resolution is not None,
            is_cut_off=done.cut_off,
        )

    def _was_wrongly_called_repeatable(self, step: StepReport) -> bool:
        """A worker that records no keys says of every unapproved call that it may start again."""
        earlier = self.earlier_calls.get(step.key)
        if earlier is None or step.repeatable or step.approval_id:
            return False
        return ToolData.read(earlier.data).idempotency_key is None

    async def _run(
        self, step: StepReport, key: str, context: Any, body: Callable[[], Awaitable[Result]]
    ) -> Result | None:
        await self.context_trail.catch_up(context)
        step = await self.with_facts(step)
        if not await self.start(step):
            return None
        if self._was_wrongly_called_repeatable(step):  # it is now on record as what it is
            self.halt(TryAgain(f"{step.name!r} has started before."))
        _idempotency_key.set(key)
        attributes = {"gen_ai.tool.name": step.name, "sayso.approval.id": step.approval_id or ""}
        with tracing.span(f"execute_tool {step.name}", attributes):
            result = await body()
            if result.raised:
                tracing.fail("raised")
        data = await self.context_trail.added_to(result.data, context)
        finished = replace(
            step,
            status="finished",
            output=result.output,
            raised=result.raised,
            data={**(step.data or {}), **data.written()},
        )
        try:
            await self.report(finished)
        except TooLarge:
            only_that_it_ran = {**(step.data or {}), **ToolData(unchecked=True).written()}
            await self.report(replace(finished, output=_NOT_KEPT, data=only_that_it_ran))
            raise
        return result
