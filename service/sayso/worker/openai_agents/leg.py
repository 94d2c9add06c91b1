"""Running one leg with the SDK. An attempt does this under a lease, a replay against a trace."""

import asyncio
import platform
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from typing import Any

from agents import (
    HandoffOutputItem,
    OpenAIResponsesModel,
    Runner,
    RunResult,
    RunResultStreaming,
    RunState,
    StreamEvent,
)
from msgspec.structs import asdict, replace
from pydantic_core import to_jsonable_python

from sayso.installed import VERSION
from sayso.wire.base import Object
from sayso.wire.runs import Complete, Ending, Pause, Progress, Usage
from sayso.wire.worker_data import Memo, Notes
from sayso.worker.halt import Halt
from sayso.worker.openai_agents import (
    decisions,
    failures,
    interception,
    sandboxes,
    sdk_patches,
    sdk_private,
    states,
)
from sayso.worker.openai_agents.agent_journal import AgentJournal
from sayso.worker.openai_agents.patching import setting
from sayso.worker.openai_agents.sessions import Buffer
from sayso.worker.openai_agents.tools import Scope
from sayso.worker.run_context import RunInfo

Listener = Callable[[StreamEvent], None]


@cache
def packages() -> dict[str, str]:
    names = ("openai-agents", "openai", "mcp", "pydantic")
    return {
        **{name: version(name) for name in names},
        "sayso": VERSION,
        "python": platform.python_version(),
    }


def _outcomes(result: Any) -> Notes:
    """A leg's guardrail results and handoffs, from a run's result or the data on its exception."""
    guardrails = set()
    for kind in ("input", "output", "tool_input", "tool_output"):
        for each in getattr(result, f"{kind}_guardrail_results", []):
            if behavior := getattr(each.output, "behavior", None):
                verdict = behavior["type"]
            else:
                verdict = "tripped" if each.output.tripwire_triggered else "allow"
            guardrails.add((kind, each.guardrail.get_name(), verdict))
    handoffs = [
        [item.source_agent.name, item.target_agent.name]
        for item in getattr(result, "new_items", [])
        if isinstance(item, HandoffOutputItem)
    ]
    return Notes(guardrails=[list(each) for each in sorted(guardrails)], handoffs=handoffs)


def progress_of(result: RunResult | RunResultStreaming) -> Progress:
    used = result.context_wrapper.usage
    return Progress(
        last_agent=result.last_agent.name,
        last_response_id=result.last_response_id,
        usage=Usage(
            requests=used.requests,
            input_tokens=used.input_tokens,
            output_tokens=used.output_tokens,
            total_tokens=used.total_tokens,
        ),
    )


def _past_checkpoint(result: RunResult | RunResultStreaming) -> RunState[Any]:
    """The state to go on from, where a model has paused and needs no approval.

    Each new window of reasoning is a turn, so `max_turns` limits them.
    """
    state = result.to_state()
    if result.checkpoint_reason == "reasoning_deadline_exceeded" and state.has_remaining_turns:
        state.add_input([OpenAIResponsesModel.persistent_reasoning_update()])
    return state


@dataclass(kw_only=True)
class LegRunner:
    journal: AgentJournal
    buffer: Buffer | None
    listener: Listener | None
    # The caller's own object, on the first attempt of a run. Otherwise it is rebuilt.
    context: Any = None
    # Summarises a history that is too long, before the session's next turn can meet it.
    make_room: Callable[[], Awaitable[None]] | None = None
    # What the last request and its answer used, and whether one was refused as too long.
    last_tokens: int = 0
    was_too_long: bool = False
    _progress: Progress | None = None
    _outcomes: Notes = field(default_factory=Notes)
    _has_lost_sandbox: bool = False

    def ending(self) -> Ending:
        """What every ending carries: the history items, and what a trace needs beside the steps."""
        journal = self.journal
        scrub = journal.registration.scrub
        is_first = journal.assignment.is_first_leg
        notes = replace(
            self._outcomes,
            packages=packages(),
            # A guardrail that trips cancels the request that runs beside it.
            model_failed=any(isinstance(each, Exception) for each in journal.model_errors),
            sandbox_lost=self._has_lost_sandbox,
            streamed=self._is_streamed,
            mcp_tools=scrub(journal.mcp_tools),
            unfiltered_servers=sorted(journal.unfiltered_servers),
            history=scrub(self.buffer.prior) if self.buffer and is_first else None,
        )
        # A message that no model could take would make every later turn fail too.
        adds_nothing = self.was_too_long and not self.has_made_calls
        items = self.buffer.items if self.buffer and not adds_nothing else []
        return Ending(
            lease=journal.assignment.lease,
            items=items,
            notes=notes.written(),
            progress=self._progress,
        )

    @property
    def has_made_calls(self) -> bool:
        return bool(self.journal.issued) or not self.journal.assignment.is_first_leg

    @property
    def _is_streamed(self) -> bool:
        return self.listener is not None or self.journal.assignment.stream

    def halt_for(self, error: BaseException) -> Halt:
        self.was_too_long = failures.is_too_long(error)
        return failures.halt_for(error, self.journal)

    async def run(self) -> Pause | Complete:
        journal = self.journal
        if notices := sandboxes.notices_of_loss(journal):
            journal.notices += notices
            self._has_lost_sandbox = True
        saved = journal.assignment.parsed_snapshot()
        if self.context is None:
            self.context = await states.context_of(journal.registration, journal.assignment, saved)
        run = journal.run = RunInfo.of(journal.assignment, self.context)
        async with journal.registration.for_run(run) as journal.registration:
            if journal.connections:
                await journal.connections.revive(journal.registration.mcp_servers)
            queue = getattr(journal.registration.run_config, "input_queue", None)
            try:
                with (
                    setting(interception.interceptor, Scope(journal)),
                    journal.queued_input.watching(queue, run.id),
                ):
                    return await self._run_from(saved)
            finally:
                await journal.drain()  # calls in flight may need what the agent's function opened

    async def _run_from(self, snapshot: Object | None) -> Pause | Complete:
        registration = self.journal.registration
        assignment = self.journal.assignment
        input: Any = assignment.input
        if snapshot is not None:
            input, pending = await states.load(registration, assignment, snapshot, self.context)
            self.journal.note_snapshot(snapshot)
            await self.journal.on_resuming(pending)
            await decisions.apply(input, pending, assignment, registration.run_config)
        try:
            result = await self._run_agent(input)
            while getattr(result, "checkpoint_reason", None):
                result = await self._run_agent(_past_checkpoint(result))
        except Exception as error:
            self._outcomes = _outcomes(getattr(error, "run_data", None))
            if self.make_room and assignment.is_first_leg and failures.is_too_long(error):
                with setting(interception.interceptor, None):  # it is no part of the run
                    await self.make_room()
            raise
        self._outcomes = _outcomes(result)
        self._progress = progress_of(result)
        if result.raw_responses:
            self.last_tokens = result.raw_responses[-1].usage.total_tokens
        if not result.interruptions:
            output = to_jsonable_python(result.final_output, inf_nan_mode="null", fallback=str)
            return Complete(output=output, **asdict(self.ending()))
        state, context = result.to_state(), result.context_wrapper.context
        saved = await states.dump(registration, state, context)
        tools = await self.journal.on_pausing(state, saved)
        memo = Memo(
            context_type=registration.contexts.type_of(context),
            conversation=self.journal.memo.conversation,
            requests=self.journal.last_requests,
            edit_notes=self.journal.edit_notes,
            notices=self.journal.notices,
            inherited_keys=self.journal.repeats.inherited_keys,
            failed_calls=sorted(self.journal.repeats.failed_calls),
            queued_input=self.journal.queued_input.take_unsent(),
        )
        return Pause(
            snapshot=saved,
            tools=tools,
            sdk_version=sdk_private.SDK_VERSION,
            memo=memo.written(),
            **asdict(self.ending()),
        )

    async def _run_agent(self, input: Any) -> RunResult | RunResultStreaming:
        registration = self.journal.registration
        assignment = self.journal.assignment
        options: Object = {
            "run_config": registration.run_config,
            "hooks": registration.hooks,
            "error_handlers": registration.error_handlers,
            "session": self.buffer,
        }
        if not isinstance(input, RunState):
            options |= {"context": self.context, **(self.journal.memo.conversation or {})}
            if assignment.max_turns:
                options["max_turns"] = assignment.max_turns
        sdk_patches.install()
        agent = registration.starting_agent(assignment.start_with)
        if not self._is_streamed:
            return await Runner.run(agent, input, **options)
        streamed = Runner.run_streamed(agent, input, **options)
        try:
            async for event in streamed.stream_events():
                if self.listener:
                    self.listener(event)
        except asyncio.CancelledError:
            streamed.cancel()
            raise
        return streamed
