"""What the SDK's hooks do inside a Sayso run: each request and call goes through the journal."""

import dataclasses
import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, NoReturn

from agents import Agent, FunctionTool, Handoff, Model, ToolInputGuardrailTripwireTriggered
from agents.tool_context import ToolContext
from msgspec.structs import replace

from sayso.domain.approvals.calls import edit_note
from sayso.text import label
from sayso.wire.base import Object, checksum
from sayso.wire.steps import Step, StepReport
from sayso.wire.worker_data import ToolData
from sayso.worker.halt import NeedsAdmin, RunFailed, TryAgain
from sayso.worker.openai_agents import (
    definitions,
    edit_notes,
    formatter,
    hosted,
    interception,
    sdk_private,
    sub_sessions,
)
from sayso.worker.openai_agents.agent_journal import AgentJournal, CallPlace
from sayso.worker.openai_agents.approved_calls import ApprovedCalls, has_gate
from sayso.worker.openai_agents.failures import halt_for
from sayso.worker.openai_agents.function_tools import FunctionCall
from sayso.worker.openai_agents.interception import Blocked, Invoke
from sayso.worker.openai_agents.models import Journalled, Turn
from sayso.worker.openai_agents.native_tools import NativeCall
from sayso.worker.openai_agents.patching import setting
from sayso.worker.openai_agents.results import stored


@dataclass(frozen=True)
class Scope:
    """The journal as one agent run sees it."""

    journal: AgentJournal
    # The `as_tool` calls that led to that run.
    path: tuple[str, ...] = ()
    # Whether that run's output could become the whole run's, with no model reading it first.
    is_last_word: bool = True
    # A sub-agent's own session, and what it is given in that one's place on a retry.
    own_session: Any = None
    rewound_session: Any = None

    @property
    def approved(self) -> ApprovedCalls:
        return ApprovedCalls(self.journal, self.path)

    def check(self) -> None:
        self.journal.check()

    def bypassed(self, what: str) -> NoReturn:
        cause = (
            f"Sayso's hooks did not see {what}, so it was not let out. "
            "Another library has replaced "
            "a function of the SDK's runner: set that library up before runs start."
        )
        self.journal.halt(TryAgain(cause))

    def session_for(self, given: Any) -> Any:
        return self.rewound_session if given is self.own_session and self.rewound_session else given

    def model(self, agent: Agent[Any], model: Model) -> Any:
        return Journalled(Turn(journal=self.journal, path=self.path, agent=agent, model=model))

    def edited_arguments(self, context: ToolContext[Any]) -> str | None:
        approval = self.approved.edited(context)
        return approval.arguments_raw if approval else None

    def annotate(self, tool: FunctionTool, context: ToolContext[Any], output_item: Any) -> None:
        """A sub-agent may not pass an edit on, so each of its parents is told too."""
        owed = self.journal.edit_notes
        notes = owed.pop(checksum([*self.path, context.tool_call_id]), [])
        approval = self.approved.edited(context)
        if approval and approval.approval_id not in self.journal.blocked:
            notes.append(edit_note(tool.name, approval.arguments_raw))
        if notes:
            edit_notes.add(notes, tool, output_item)
        if notes and self.path:
            owed.setdefault(checksum(self.path), []).extend(notes)

    async def list_tools(self, listing: interception.ToolListing) -> list[Any]:
        return await self.journal.list_tools(listing)

    def needs_approval(self, tool: FunctionTool, call_id: str, arguments: str) -> bool | None:
        return self.approved.needs_approval(tool, call_id, arguments)

    async def hosted_callback(self, asked: Object, ask: Callable[[], Awaitable[Any]]) -> Any:
        return await hosted.answer_of_callback(self.journal, self.path, asked, ask)

    def owes_result(self, link: FunctionTool | Handoff[Any, Any], agent: Agent[Any]) -> bool:
        retracing = self.journal.retracing
        if isinstance(link, Handoff):
            return retracing.owes_handoff(self.path, agent.name, link.tool_name)
        return retracing.owes_call(self.path, link.qualified_name)

    async def before_gate(self, call_id: str | None) -> None:
        """A gate may read the context, so for a new call that must be up to date."""
        journal = self.journal
        if not self.approved.is_known(call_id):
            await journal.context_trail.catch_up(journal.run.context)

    def _may_end_run(self, tool: FunctionTool, context: ToolContext[Any]) -> bool:
        a_function_decides = callable(getattr(context.agent, "tool_use_behavior", None))
        return self.is_last_word and (
            a_function_decides
            or definitions.ends_run(context.agent, tool.name, tool.qualified_name)
        )

    def _step_for(
        self, tool: FunctionTool, context: ToolContext[Any], arguments: str
    ) -> StepReport:
        may_end_run = self._may_end_run(tool, context)
        return self.approved.step_for(
            context.agent, tool, context.tool_call_id, arguments, may_end_run=may_end_run
        )

    async def screen_input(
        self,
        tool: FunctionTool,
        context: ToolContext[Any],
        ask: Callable[[], Awaitable[Blocked | None]],
    ) -> str | None:
        """What the model reads if the tool's input guardrails stop the call.

        An earlier attempt's verdict stands. Asked again, one might now say "already refunded".
        """
        journal = self.journal
        step = self._step_for(tool, context, context.tool_arguments)
        if earlier := journal.owed.get(step.key):
            if not earlier.blocked_by:
                return None
            journal.blocked.add(journal.owed.pop(step.key).key)
            return earlier.output
        try:
            blocked = await ask()
        except ToolInputGuardrailTripwireTriggered as tripped:
            self._record_block(step, Blocked(tripped.guardrail.get_name(), formatter.refusal(None)))
            raise
        if blocked:
            self._record_block(step, blocked)
        return blocked.message if blocked else None

    def _record_block(self, step: StepReport, blocked: Blocked) -> None:
        name = label(blocked.guardrail)[:200].strip() or "unnamed"
        self.journal.blocked.add(step.key)
        self.journal.defer(
            replace(step, status="finished", output=blocked.message, blocked_by=name)
        )

    async def function(
        self, tool: FunctionTool, context: ToolContext[Any], arguments: str, invoke: Invoke
    ) -> Any:
        step = self._step_for(tool, context, arguments)
        # A sub-agent that paused further in is entered again without an approval of its own.
        place = CallPlace(self.path, context.agent.name if context.agent else "", step.call_id)
        is_new = place in self.journal.issued
        if not sdk_private.sub_agent(tool) or is_new:
            self.approved.refuse_unrecorded(step, tool, context)
        if sdk_private.sub_agent(tool):
            if is_new or step.approval_id:
                step = await self.journal.with_facts(step)
            return await self._sub_agent(step, tool, context, invoke)
        call = FunctionCall(
            journal=self.journal, step=step, tool=tool, context=context, invoke=invoke
        )
        return await call.run()

    async def _with_session(
        self, step: StepReport, session: Any, context: ToolContext[Any]
    ) -> tuple["Scope", StepReport]:
        """A sub-agent's scope and step, if the agent has a session of its own."""
        earlier = self.journal.earlier_calls.get(step.key)
        mark = ToolData.read(earlier.data).session_mark if earlier else None
        stored = await sub_sessions.all_items(session, context)
        scope = self
        if mark:
            rewound = sub_sessions.RewoundSession(
                session, stored, mark, has_finished=step.key in self.journal.finished
            )
            scope = dataclasses.replace(self, own_session=session, rewound_session=rewound)
        data = ToolData(session_mark=mark or sub_sessions.mark_of(stored))
        return scope, data.added_to(step)

    async def _sub_agent(
        self, step: StepReport, tool: FunctionTool, context: ToolContext[Any], invoke: Invoke
    ) -> Any:
        """A sub-agent is entered again on a retry, and fed its own steps."""
        self.journal.check()
        inner = Scope(
            self.journal,
            path=(*self.path, context.tool_call_id),
            is_last_word=self._may_end_run(tool, context),
        )
        if (session := sdk_private.options_of(tool).get("session")) is not None:
            inner, step = await inner._with_session(step, session, context)
        entering = replace(step, repeatable=True)
        if step.key not in self.journal.finished:
            self.journal.retracing.refuse_if_ended(self.path)
            await self.journal.start(entering)
        recorded = self.journal.finished.get(step.key)
        # One that only paused has no output.
        ended = recorded if recorded and (recorded.raised or recorded.output is not None) else None
        if ended:
            self.journal.retracing.ended_paths.add(inner.path)
        errors: list[BaseException] = []
        deadline = time.monotonic() + (tool.timeout_seconds or math.inf)
        with setting(interception.interceptor, inner), setting(interception.raised, errors):
            invoked = await invoke(tool)
        if self.journal.halted:
            raise self.journal.halted
        if ended:
            invoked = await inner._as_it_ended(ended, invoked, context)
        elif errors:
            inner._halt_unless_final(errors[0], tool)
        if errors or invoked.output is not None:
            sdk_private.forget_pause_inside(context)
        self.journal.owed.pop(step.key, None)
        if (ended.raised if ended else errors) and has_gate(tool) and not step.repeatable:
            self.journal.repeats.note_failure(step.name, step.arguments or "")
        if not recorded:
            output = None if invoked.output is None else stored(invoked.output)[0]
            raised = type(errors[0]).__name__ if errors else None
            if time.monotonic() >= deadline or (errors and errors[0] in self.journal.model_errors):
                step = ToolData(was_cut_short=True).added_to(step)
            # With its last response, which no retry would ask for again.
            await self.journal.flush(replace(step, status="finished", output=output, raised=raised))
        return invoked

    async def _as_it_ended(self, ended: Step, invoked: Any, context: ToolContext[Any]) -> Any:
        """The parent reads what it read before, however this sub-agent has fared now."""
        self.journal.retracing.ended_paths.discard(self.path)
        for step in self.journal.retracing.results_owed_within(self.path):
            await self.journal.pass_over(step, context.context)
        if stored(invoked.output)[0] == ended.output:
            return invoked
        return dataclasses.replace(invoked, output=ended.output, is_sdk_generated_error=True)

    def _halt_unless_final(self, error: BaseException, tool: FunctionTool) -> None:
        """The SDK would tell the parent that this sub-agent failed, and drop its work."""
        if not isinstance(halt := halt_for(error, self.journal), RunFailed):
            self.journal.halt(halt)
        if self.journal.retracing.results_owed_within(self.path):
            detail = (
                f"{tool.name!r} has made calls, but now fails before it comes to them, so its "
                f"parent might make them again. Correct that and retry, or cancel the run. {halt}"
            )
            self.journal.halt(NeedsAdmin(detail, reason="incompatible"))

    def native(self, agent: Agent[Any], tool: Any, raw_call: Any, context: Any) -> Any:
        call = NativeCall(approved=self.approved, agent=agent, raw_call=raw_call, context=context)
        return call.journalled_copy(tool)

    async def computer(
        self,
        agent: Agent[Any],
        raw_call: Any,
        context: Any,
        act: Callable[[], Any],
        look: Callable[[], Any],
    ) -> Any:
        call = NativeCall(approved=self.approved, agent=agent, raw_call=raw_call, context=context)
        return await call.on_computer(act, look)
