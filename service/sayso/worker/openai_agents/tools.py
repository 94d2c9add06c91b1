"""Journalling tool calls of every kind."""

import asyncio
import copy
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, NoReturn

from agents import Agent, ApplyPatchTool, CustomTool, FunctionTool, Model, UserError
from agents.tool_context import ToolContext
from msgspec.structs import replace

from sayso.domain.calls import edit_note
from sayso.domain.snapshot import payload
from sayso.text import label
from sayso.wire.base import checksum
from sayso.wire.steps import StepReport
from sayso.wire.worker_data import ToolData, ToolError
from sayso.worker import values
from sayso.worker.halt import Halt
from sayso.worker.journal import Result
from sayso.worker.openai_agents import edit_notes, formatter, sdk_patches
from sayso.worker.openai_agents.agent_journal import AgentJournal, CallPlace
from sayso.worker.openai_agents.approved_calls import ApprovedCalls
from sayso.worker.openai_agents.failures import got_no_answer, halt_for, leaves_doubt
from sayso.worker.openai_agents.models import Journalled, Turn
from sayso.worker.openai_agents.patch_editor import gathering_editor
from sayso.worker.openai_agents.patching import setting
from sayso.worker.openai_agents.results import as_object, stored
from sayso.worker.openai_agents.sdk_patches import Invoke
from sayso.worker.values import awaited


@dataclass(frozen=True)
class Scope:
    """The journal as one agent run sees it.

    `path` lists the `as_tool` calls that led to that run.
    """

    journal: AgentJournal
    path: tuple[str, ...] = ()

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
        self.journal.halt(Halt(cause, retryable=True))

    def model(self, agent: Agent[Any], model: Model) -> Any:
        return Journalled(Turn(journal=self.journal, path=self.path, agent=agent, model=model))

    def edited_arguments(self, context: ToolContext[Any]) -> str | None:
        approval = self.approved.edited(context)
        return approval.arguments_raw if approval else None

    def annotate(self, tool: FunctionTool, context: ToolContext[Any], output_item: Any) -> None:
        """A sub-agent may not pass an edit on, so each of its parents is told too."""
        owed = self.journal.edit_notes
        notes = owed.pop(checksum([*self.path, context.tool_call_id]), [])
        if approval := self.approved.edited(context):
            notes.append(edit_note(tool.name, approval.arguments_raw))
        if notes:
            edit_notes.add(notes, tool, output_item)
        if notes and self.path:
            owed.setdefault(checksum(self.path), []).extend(notes)

    def has_run(self, tool: FunctionTool, context: ToolContext[Any]) -> bool:
        step = self.approved.step_for(
            context.agent, tool, context.tool_call_id, context.tool_arguments
        )
        return self.journal.has_run(step.key)

    async def list_tools(self, name: str, ask: Callable[[], Awaitable[Any]]) -> Any:
        return await self.journal.list_tools(name, ask)

    def ran_ungated(self, call_id: str) -> bool:
        steps = (
            step
            for step in self.journal.owed.values()
            if step.approval_id is None and step.call_id == call_id
        )
        return any(ToolData.read(step.data).path == list(self.path) for step in steps)

    def owes_result(self, tool: FunctionTool) -> bool:
        return any(step.name == tool.qualified_name for step in self.journal.owed.values())

    def _in_doubt(self, step: StepReport, error: BaseException) -> NoReturn:
        """The step stays started.

        The server then retries it or stops the run, as `repeatable` says.
        """
        self.journal.halt(
            Halt(f"{step.name!r} gave no result ({type(error).__name__}).", retryable=True)
        )

    def _failed(self, error: BaseException, output: str | None, live: Callable[[], Any]) -> Result:
        scrub = self.journal.registration.scrub
        simple = {
            name: value for name, value in vars(error).items() if isinstance(value, str | int)
        }
        facts = ToolError(
            type=values.type_name(type(error)),
            text=scrub(f"{type(error).__name__}: {error}")[:10_000],
            attributes=scrub(simple),
        )
        raised = label(type(error).__name__)[:200]
        return Result(output=output, raised=raised, data=ToolData(error=facts), live=live)

    async def function(
        self, tool: FunctionTool, context: ToolContext[Any], arguments: str, invoke: Invoke
    ) -> Any:
        step = self.approved.step_for(context.agent, tool, context.tool_call_id, arguments)
        # A sub-agent that paused further in is entered again without an approval of its own.
        place = CallPlace(self.path, context.agent.name if context.agent else "", step.call_id)
        if not sdk_patches.sub_agent(tool) or place in self.journal.issued:
            self.approved.refuse_unrecorded(step, tool, context)
        if sdk_patches.sub_agent(tool):
            return await self._sub_agent(replace(step, repeatable=True), tool, context, invoke)
        servers = sdk_patches.mcp_servers(context.agent, sdk_patches.mcp_server_name(tool))
        if step.approval_id and not self.journal.has_run(step.key):
            for server in servers:
                await self.journal.confirm_connection(server)
        connections = self.journal.connections
        with connections.calling(servers) if connections else nullcontext():
            result = await self.journal.call(
                step, context.context, lambda: self._invoke(step, tool, invoke)
            )
        try:
            if result.live:
                return result.live()
            if result.error:
                result.output = await self._handled(tool, context, result, result.error)
        except Exception as error:
            self.journal.tool_errors.append(error)
            raise
        return self._from_journal(tool, result)

    async def _handled(
        self, tool: FunctionTool, context: ToolContext[Any], result: Result, error: Exception
    ) -> str:
        """In a replay, what the tool raised goes through today's error handler."""
        if result.output is None:
            raise error
        handle = sdk_patches.private("maybe_invoke_function_tool_failure_error_function")
        with setting(sdk_patches.raised, None):  # or it would count as an enclosing sub-agent's
            text = await handle(function_tool=tool, context=context, error=error)
        if not isinstance(text, str):
            raise error
        return text

    def _from_journal(self, tool: FunctionTool, result: Result) -> Any:
        if result.output is None and result.raised:
            raise UserError(
                f"Error running tool {tool.name}: {result.data.error and result.data.error.text}"
            )
        # Text that an operator supplied has no reason to fit the tool's output schema.
        unchecked = result.data.unchecked or result.data.path is None
        output = values.load(result.data.value, result.output)
        return sdk_patches.private("_FunctionToolInvocationResult")(
            output, is_sdk_generated_error=unchecked
        )

    async def _invoke(self, step: StepReport, tool: FunctionTool, invoke: Invoke) -> Result:
        if step.approval_id and tool.timeout_seconds:
            tool = copy.copy(tool)
            tool.timeout_behavior = (
                "raise_exception"  # or a timeout would look like any other output
            )
        errors: list[BaseException] = []
        invoked = None
        try:
            with (
                setting(sdk_patches.raised, errors),
                nullcontext() if step.repeatable else sdk_patches.mcp_retries_off(),
            ):
                invoked = await invoke(tool)
        except asyncio.CancelledError as error:
            # The tool's own: a call in flight is shielded from ours.
            if step.approval_id:
                self._in_doubt(step, error)
            raise
        except Exception as error:
            errors.append(error)
        if step.approval_id and (
            doubt := next((each for each in errors if leaves_doubt(tool, each)), None)
        ):
            self._in_doubt(step, doubt)
        if invoked is None:
            return self._failed(errors[0], None, lambda: _raise(errors[-1]))
        text, value = stored(invoked.output)
        result = Result(output=text, live=lambda: invoked)
        if errors:
            result = self._failed(errors[0], text, lambda: invoked)
        result.data = replace(result.data, value=value, unchecked=invoked.is_sdk_generated_error)
        return result

    async def _sub_agent(
        self, step: StepReport, tool: FunctionTool, context: ToolContext[Any], invoke: Invoke
    ) -> Any:
        """A sub-agent is entered again on a retry, and fed its own steps."""
        self.journal.check()
        recorded = step.key in self.journal.finished or not await self.journal.start(step)
        errors: list[BaseException] = []
        inner = Scope(self.journal, (*self.path, context.tool_call_id))
        with setting(sdk_patches.interceptor, inner), setting(sdk_patches.raised, errors):
            invoked = await invoke(tool)
        if self.journal.halted:
            raise self.journal.halted
        # The SDK would tell the parent that the tool failed, and drop the sub-agent's approved
        # work.
        if errors and (halt := halt_for(errors[0], self.journal)).leaves_run_open:
            self.journal.halt(halt)
        self.journal.owed.pop(step.key, None)
        if not recorded:
            output = None if invoked.output is None else stored(invoked.output)[0]
            raised = type(errors[0]).__name__ if errors else None
            data = replace(ToolData.read(step.data), sub_agent=True).written()
            await self.journal.report(
                replace(step, status="finished", output=output, raised=raised, data=data)
            )
        return invoked

    async def _plain(
        self, step: StepReport, context: Any, act: Callable[[], Any], hide_errors: bool = True
    ) -> Any:
        """A call to a tool with no error handler: the SDK would show the model its exception."""
        details = self.journal.registration.error_details

        async def body() -> Result:
            try:
                value = await awaited(act())
            except Exception as error:
                if step.approval_id and got_no_answer(error):
                    self._in_doubt(step, error)
                text = formatter.failure(step.name, error, details)
                shown = RuntimeError(text) if hide_errors else error
                return self._failed(error, text, lambda: _raise(shown))
            text, typed = stored(value)
            return Result(output=text, data=ToolData(value=typed), live=lambda: value)

        result = await self.journal.call(step, context.context, body)
        if result.live:
            return result.live()
        if result.raised:
            raise RuntimeError(
                formatter.failure(step.name, result.error, details)
                if result.error
                else result.output
            )
        return values.load(result.data.value, result.output)

    def native(self, agent: Agent[Any], tool: Any, raw_call: Any, context: Any) -> Any:
        """A copy of a shell, patch or custom tool whose body is journalled."""
        raw = as_object(raw_call)

        async def run(act: Callable[[], Any]) -> Any:
            step = self.approved.step_for(
                agent, tool, raw.get("call_id") or raw["id"], payload(raw)
            )
            if getattr(tool, "on_approval", None) is None:
                self.approved.refuse_unrecorded(step, tool, context)
            elif context.is_tool_approved(tool.name, step.call_id):
                # By the application's own callback, perhaps.
                step = replace(step, repeatable=step.name in self.journal.registration.idempotent)
            return await self._plain(step, context, act)

        twin = copy.copy(tool)
        if self.ran_ungated(raw.get("call_id") or raw["id"]):
            twin.needs_approval = False
        if isinstance(tool, ApplyPatchTool):
            twin.editor = gathering_editor(tool.editor, len(raw.get("operations") or [None]), run)
        elif isinstance(tool, CustomTool):
            twin.on_invoke_tool = lambda *args: run(lambda: tool.on_invoke_tool(*args))
        else:
            twin.executor = lambda request: run(lambda: tool.executor(request))
        return twin

    async def computer(
        self, agent: Agent[Any], raw_call: Any, context: Any, act: Callable[[], Any]
    ) -> Any:
        raw = as_object(raw_call)
        step = self.approved.step_for(
            agent, SimpleNamespace(name="computer"), raw["call_id"], payload(raw)
        )
        return await self._plain(step, context, act, hide_errors=False)


def _raise(error: BaseException) -> NoReturn:
    raise error
