"""Journalling calls to shell, patch, custom and computer tools."""

import copy
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any

from agents import Agent, ApplyPatchTool, CustomTool, RunContextWrapper, ToolApprovalItem
from msgspec.structs import replace

from sayso.domain.approvals.calls import payload
from sayso.wire.steps import StepReport
from sayso.wire.worker_data import Notice, ToolData
from sayso.worker import values
from sayso.worker.journal import Result
from sayso.worker.openai_agents import callbacks, formatter, results
from sayso.worker.openai_agents.approved_calls import ApprovedCalls, has_gate
from sayso.worker.openai_agents.doubt import stop_in_doubt
from sayso.worker.openai_agents.patch_editor import gathering_editor
from sayso.worker.unanswered import got_no_answer
from sayso.worker.values import awaited


@dataclass(frozen=True, kw_only=True)
class NativeCall:
    """`context` is the SDK's wrapper of the run's context."""

    approved: ApprovedCalls
    agent: Agent[Any]
    raw_call: Any
    context: Any

    def journalled_copy(self, tool: Any) -> Any:
        """A copy of a shell, patch or custom tool whose body is journalled."""
        raw = results.as_object(self.raw_call)
        call_id = raw.get("call_id") or raw["id"]

        async def run(act: Callable[[], Any]) -> Any:
            step = self.approved.step_for(self.agent, tool, call_id, payload(raw))
            if getattr(tool, "on_approval", None) is None:
                self.approved.refuse_unrecorded(step, tool, self.context)
            is_gated = bool(step.approval_id) or has_gate(tool)
            result = await self._call(step, act, is_gated=is_gated, hide_errors=True)
            if result.is_cut_off:  # the SDK shows this as a failure, where text would be a success
                raise RuntimeError(result.output)
            return self._value_of(step, result)

        twin = self._with_journalled_gate(tool, call_id, payload(raw))
        if isinstance(tool, ApplyPatchTool):
            twin.editor = gathering_editor(tool.editor, len(raw.get("operations") or [None]), run)
        elif isinstance(tool, CustomTool):
            twin.on_invoke_tool = lambda *args: run(lambda: tool.on_invoke_tool(*args))
        else:
            twin.executor = lambda request: run(lambda: tool.executor(request))
        return twin

    def _with_journalled_gate(self, tool: Any, call_id: str, arguments: str) -> Any:
        def on_approval(context: RunContextWrapper[Any], item: ToolApprovalItem) -> Awaitable[Any]:
            step = self.approved.step_for(self.agent, tool, call_id, arguments)
            ask = partial(callbacks.ask_on_approval, tool, call_id, context, item)
            return callbacks.answer(self.approved.journal, step, ask)

        twin = copy.copy(tool)
        earlier = self.approved.earlier_unapproved(tool.name, call_id, arguments)
        if earlier and earlier.blocked_by:
            twin.needs_approval = True
            twin.on_approval = on_approval
        elif (needs_approval := self.approved.needs_approval(tool, call_id, arguments)) is not None:
            twin.needs_approval = needs_approval
            twin.on_approval = None
        elif getattr(tool, "on_approval", None):
            twin.on_approval = on_approval
        return twin

    async def on_computer(self, act: Callable[[], Any], look: Callable[[], Any]) -> Any:
        """The screenshot after the call's actions. `look` takes one without acting."""
        raw = results.as_object(self.raw_call)
        # The application acknowledges safety checks, which is this tool's gate.
        is_gated = bool(raw.get("pending_safety_checks"))
        tool = SimpleNamespace(name="computer", needs_approval=is_gated)
        step = self.approved.step_for(self.agent, tool, raw["call_id"], payload(raw))
        result = await self._call(step, act, is_gated=is_gated, hide_errors=False)
        if result.is_stand_in:
            # Its output can only be a picture, so the words follow it.
            text = f"About the last computer call: {result.output}"
            notice = Notice(path=list(self.approved.path), call_id=step.call_id, text=text)
            self.approved.journal.notices.append(notice)
            step = replace(step, key=f"{step.key}:look", name="screenshot", repeatable=True)
            result = await self._call(step, look, is_gated=False, hide_errors=False)
        return self._value_of(step, result)

    async def _call(
        self, step: StepReport, act: Callable[[], Any], *, is_gated: bool, hide_errors: bool
    ) -> Result:
        """These tools have no error handler: the SDK would show the model their exceptions."""
        journal = self.approved.journal
        registration = journal.registration

        async def body() -> Result:
            try:
                value = results.sendable(await awaited(act()))
            except Exception as error:
                if is_gated and got_no_answer(error):
                    stop_in_doubt(journal, step, error)
                text = formatter.failure(step.name, error, registration.error_details)
                live = results.raising(RuntimeError(text) if hide_errors else error)
                return results.failed(error, output=text, live=live, scrub=registration.scrub)
            text, typed = results.stored(value)
            return Result(output=text, data=ToolData(value=typed), live=lambda: value)

        return await journal.call(step, self.context.context, body)

    def _value_of(self, step: StepReport, result: Result) -> Any:
        if result.live:
            return result.live()
        if result.error:
            details = self.approved.journal.registration.error_details
            raise RuntimeError(formatter.failure(step.name, result.error, details))
        if result.raised:
            raise RuntimeError(result.output)
        return values.load(result.data.value, result.output)
