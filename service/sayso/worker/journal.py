"""One attempt's view of its leg's journal: what is done already, and whether anything new may start."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Literal, NoReturn, TypeVar

from agents import AgentsException
from msgspec.structs import replace

from sayso.errors import ApiError, SaysoError
from sayso.wire.base import Object, checksum
from sayso.wire.runs import Claim
from sayso.wire.steps import Recorded, Step, StepReport, Steps
from sayso.worker import sdk_patches
from sayso.worker.lease import Lease
from sayso.worker.registry import Registration

T = TypeVar("T")

_idempotency_key: ContextVar[str | None] = ContextVar("sayso_idempotency_key", default=None)


def idempotency_key() -> str | None:
    """Inside a tool: a key for this call that is the same on every attempt. None outside a Sayso run."""
    return _idempotency_key.get()


class Halt(AgentsException):
    """Stop the attempt. With no `error` the run is simply given back."""

    def __init__(
        self,
        error: str | None = None,
        *,
        retryable: bool = False,
        stuck: Literal["tool_changed", "incompatible"] | None = None,
        approval_ids: Iterable[str] = (),
    ) -> None:
        super().__init__(error or "The attempt was stopped.")
        self.error, self.retryable, self.stuck, self.approval_ids = (error, retryable, stuck, list(approval_ids))

    @property
    def leaves_run_open(self) -> bool:
        return self.error is None or self.retryable or self.stuck is not None


@dataclass
class Result:
    """What became of a tool call. `live` is the Python side of it, for a call that ran in this attempt."""

    output: str | None
    raised: str | None = None
    data: Object = field(default_factory=dict)
    live: Callable[[], Any] | None = None
    # In a replay: what the tool raised, to be handled by the current code.
    error: Exception | None = None


class Journal:
    # Whether a result is useless without the changes that its tool made to the context.
    needs_context = True

    def __init__(self, registration: Registration, claim: Claim, lease: Lease) -> None:
        self.registration = registration
        self.claim = claim
        self._lease = lease
        self.finished = {step.key: step for step in claim.steps if step.status == "finished"}
        # Earlier attempts' tool results that this one has not been fed yet.
        self.owed = {key: step for key, step in self.finished.items() if step.kind == "tool"}
        # Sticky, since the SDK hands some exceptions to the model as tool errors and carries on.
        self.halted: Halt | None = None
        # Calls that a model response of this leg made. Any other call comes from the snapshot.
        self.issued: set[tuple[tuple[str, ...], str, str]] = set()
        self.exchanges: Counter[str] = Counter()
        self.model_errors: list[BaseException] = []
        # Keys of model requests under way that can set off a hosted tool. They are not cut short.
        self.requests_with_effects: set[str] = set()
        # Steps that bar a failed model request from being sent again, by its key.
        self.barred_requests: dict[str, StepReport] = {}
        # For traces: what MCP servers listed, and the hashes of each agent's last request in this leg.
        self.mcp_tools: dict[str, list[Object]] = {}
        self.last_requests: dict[str, Object] = {}
        self._in_flight: set[asyncio.Task[Any]] = set()
        self._context_saved: Object | None = None
        self._context_restored = 0
        self._context_version = max(((step.data or {}).get("context_version", 0) for step in claim.steps), default=0)

    def halt(self, halt: Halt) -> NoReturn:
        self.halted = self.halted or halt
        raise self.halted

    def check(self) -> None:
        if self.halted or self._lease.lost or self._lease.cancel_requested:
            self.halt(Halt())

    def has_run(self, key: str) -> bool:
        return key in self.finished

    def route(self, exchange: Any, model: Any, streamed: bool) -> Any:
        """What answers a model request. A replay puts its recording here."""
        return model

    def sending(self) -> AbstractContextManager[None]:
        """Held while a model request is under way."""
        return nullcontext()

    async def list_tools(self, name: str, ask: Callable[[], Awaitable[Any]]) -> Any:
        try:
            tools = await ask()
        except Exception as error:
            if self.claim.snapshot is None:
                raise
            # While it loads a snapshot the SDK hides the cause, and an outage would pass for an incompatibility.
            self.halt(Halt(self.registration.describe(error), retryable=True))
        self.mcp_tools[name] = [tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in tools]
        return tools

    async def may_start(self) -> None:
        await self._lease.confirm()
        self.check()

    async def report(self, *reports: StepReport) -> list[Step]:
        try:
            recorded = await self._lease.post("steps", Recorded, Steps(self._lease.token, list(reports)))
        except SaysoError as error:
            given_up = isinstance(error, ApiError) and error.code in ("lease_lost", "cancel_requested")
            self.halt(Halt() if given_up else Halt(f"A step could not be recorded: {error}", retryable=True))
        self._lease.cancel_requested |= recorded.cancel_requested
        self.finished |= {step.key: step for step in recorded.finished}
        return recorded.finished

    async def start(self, *reports: StepReport) -> bool:
        """Commit the steps as started. False if one has a result after all, from a worker that reported late."""
        await self.may_start()
        try:
            if not await self.report(*reports):
                await self.may_start()  # this process may have been frozen while the answer was on its way
                return True
        except Halt:
            await self.withdraw(*reports)
            raise
        await self.withdraw(*reports)
        return False

    async def withdraw(self, *reports: StepReport) -> None:
        await self.report(*(replace(report, status="withdrawn") for report in reports))

    async def lift_bars(self) -> None:
        """For a leg that is over: none of its requests will be sent again."""
        if self.barred_requests:
            await self.withdraw(*self.barred_requests.values())

    async def shielded(self, work: Coroutine[Any, Any, T]) -> T:
        """The SDK cancels a call when its sibling fails. One that has started must finish and report."""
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

    async def call(self, step: StepReport, context: Any, body: Callable[[], Awaitable[Result]]) -> Result:
        """The call's recorded result; or else start it, run it and record that."""
        self.check()
        if step.key not in self.finished and (result := await self.shielded(self._run(step, context, body))):
            return result
        done = self.finished[step.key]
        data = done.data or {}
        self.owed.pop(step.key, None)
        if (lost := data.get("context_lost")) and self.needs_context:
            self.halt(
                Halt(
                    f"{step.name!r} has run, but its changes to the context were not kept. {lost}", stuck="incompatible"
                )
            )
        # Parallel calls come back in any order. The context of the last to finish has the others' changes.
        if data.get("context_version", 0) > self._context_restored and context is not None:
            self._context_restored = data["context_version"]
            self.registration.contexts.restore(context, data["context"])
        return Result(done.output, done.raised, data)

    async def _run(self, step: StepReport, context: Any, body: Callable[[], Awaitable[Result]]) -> Result | None:
        if not await self.start(step):
            return None
        run = self.claim.run
        _idempotency_key.set(step.approval_id or f"call_{checksum([run.id, run.leg, step.key])[:32]}")
        sdk_patches.interceptor.set(None)  # an agent run inside a tool is part of that tool's one step
        result = await body()
        data = {**(step.data or {}), **result.data}
        try:
            data |= self._context_change(context)
        except SaysoError as error:  # this matters only if the run pauses or is tried again
            data["context_lost"] = str(error)
        await self.report(replace(step, status="finished", output=result.output, raised=result.raised, data=data))
        return result

    def _context_change(self, context: Any) -> Object:
        dumped = self.registration.contexts.dump(context)
        if dumped is None or dumped == self._context_saved:
            return {}
        self._context_saved = dumped
        self._context_version += 1
        return {"context": dumped, "context_version": self._context_version}
