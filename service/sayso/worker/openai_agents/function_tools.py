"""Journalling a call to a function tool, which includes a local MCP server's tools."""

import asyncio
import copy
import dataclasses
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from agents import FunctionTool, UserError
from agents.tool_context import ToolContext
from msgspec.structs import replace

from sayso.text import well_formed
from sayso.wire.steps import StepReport
from sayso.worker import values
from sayso.worker.journal import Result
from sayso.worker.openai_agents import interception, parsed_arguments, results, sdk_private
from sayso.worker.openai_agents.agent_journal import AgentJournal
from sayso.worker.openai_agents.approved_calls import has_gate
from sayso.worker.openai_agents.doubt import leaves_doubt, stop_in_doubt
from sayso.worker.openai_agents.hooks import mcp
from sayso.worker.openai_agents.interception import Invoke
from sayso.worker.openai_agents.patching import setting


@dataclass(frozen=True, kw_only=True)
class FunctionCall:
    journal: AgentJournal
    step: StepReport
    tool: FunctionTool
    context: ToolContext[Any]
    invoke: Invoke

    @property
    def _is_gated(self) -> bool:
        return bool(self.step.approval_id) or has_gate(self.tool)

    async def run(self) -> Any:
        """What the SDK's own invocation gives, from the tool or from the journal."""
        journal = self.journal
        server_name = sdk_private.mcp_server_name(self.tool)
        servers = sdk_private.mcp_servers(self.context.agent, server_name)
        if self._is_gated and not journal.has_run(self.step.key):
            for server in servers:
                await journal.confirm_connection(server)
        step = self.step
        if not journal.has_run(step.key):
            data = parsed_arguments.parse(self.tool, self.context, step.arguments or "")
            step = replace(data, local_server=server_name if servers else None).added_to(step)
            if data.is_unparsable and journal.assignment.unedited_arguments(step.approval_id):
                fault = parsed_arguments.why_refused(self.tool, step.arguments or "")
                step = replace(step, edit_fault=fault)
        with journal.connections.calling(servers) if journal.connections else nullcontext():
            result = await journal.call(step, self.context.context, self._invoke)
        try:
            if result.live:
                return result.live()
            if result.error:
                result.output = await self._handled(result, result.error)
        except Exception as error:
            journal.tool_errors.append(error)
            raise
        return self._from_journal(result)

    async def _handled(self, result: Result, error: Exception) -> str:
        """In a replay, what the tool raised goes through today's error handler."""
        if result.output is None:
            raise error
        handle = sdk_private.private("maybe_invoke_function_tool_failure_error_function")
        try:
            with setting(interception.raised, None):  # or it would count as a parent agent's
                text = await handle(function_tool=self.tool, context=self.context, error=error)
        except AttributeError as lacking:
            if lacking.obj is not error:
                raise
            self.journal.on_handler_unchecked(self.step.name)
            return result.output
        if not isinstance(text, str):
            raise error
        return text

    def _from_journal(self, result: Result) -> Any:
        if result.output is None and result.raised:
            cause = result.data.error and result.data.error.text
            raise UserError(f"Error running tool {self.tool.name}: {cause}")
        self.context._custom_data = result.data.custom_data
        return sdk_private.private("_FunctionToolInvocationResult")(
            values.load(result.data.value, result.output),
            # Words in the tool's place have no reason to fit its output schema.
            is_sdk_generated_error=result.data.unchecked or result.is_stand_in,
        )

    async def _invoke(self) -> Result:
        tool = self.tool
        if self._is_gated and tool.timeout_seconds:
            tool = copy.copy(tool)
            tool.timeout_behavior = "raise_exception"  # or it would look like any other output
        is_sent_once = self._is_gated and not self.step.repeatable
        errors: list[BaseException] = []
        invoked = None
        inside = interception.InsideCall()
        try:
            with (
                setting(interception.raised, errors),
                setting(interception.inside_call, inside),
                mcp.retries_off() if is_sent_once else nullcontext(),
            ):
                invoked = await self.invoke(tool)
        except asyncio.CancelledError as error:
            # The tool's own: a call in flight is shielded from ours.
            if self._is_gated:
                stop_in_doubt(self.journal, self.step, error)
            raise
        except Exception as error:
            errors.append(error)
        for each in errors:
            if self._is_gated and leaves_doubt(tool, each):
                stop_in_doubt(self.journal, self.step, each)
        result = self._result_of(invoked, errors)
        result.data = replace(
            result.data, mcp_result=inside.mcp_result, agents_inside=sorted(inside.agents)
        )
        return result

    def _result_of(self, invoked: Any, errors: list[BaseException]) -> Result:
        scrub = self.journal.registration.scrub
        if invoked is None:
            live = results.raising(errors[-1])
            return results.failed(errors[0], output=None, live=live, scrub=scrub)
        if isinstance(invoked.output, str):
            invoked = dataclasses.replace(invoked, output=well_formed(invoked.output))
        text, value = results.stored(invoked.output)
        result = Result(output=text, live=lambda: invoked)
        if errors and isinstance(errors[0], interception.McpToolError):
            result.raised = type(errors[0]).__name__  # no handler sees it, and its output says why
        elif errors:
            result = results.failed(errors[0], output=text, live=lambda: invoked, scrub=scrub)
        result.data = replace(
            result.data,
            value=value,
            unchecked=invoked.is_sdk_generated_error,
            custom_data=self.context._custom_data,
        )
        return result
