"""Hosted MCP: the provider runs the tool, so the request that carries the approval is the call."""

from collections.abc import Awaitable, Callable
from typing import Any

from msgspec.structs import replace

from sayso.domain.formats.run_state_text import result_text
from sayso.domain.sessions.history_groups import unanswered_approvals
from sayso.wire.base import Object, checksum, member, objects
from sayso.wire.steps import StepReport
from sayso.wire.worker_data import ToolData
from sayso.worker.assignment import DecidedCall
from sayso.worker.halt import RunFailed
from sayso.worker.openai_agents import callbacks, definitions, safeguards
from sayso.worker.openai_agents.agent_journal import AgentJournal, CallPlace
from sayso.worker.openai_agents.hooks.tools import watch_hosted_callback
from sayso.worker.openai_agents.hosted_errors import error_object

_NOT_CALLED = "The call was approved, but the provider's response does not show it."
_HAS_FAILED = {
    "approve": False,
    "reason": "An identical call has failed in this run, and may have taken effect. "
    "It is not repeated: tell the user.",
}


def _step_for(journal: AgentJournal, path: tuple[str, ...], asked: Object) -> StepReport:
    """For a call that no person has decided."""
    server, name = asked.get("server_label"), asked["name"]
    is_repeatable = bool({f"{server}.{name}", f"{server}.*"} & journal.registration.idempotent)
    return StepReport(
        key=f"hosted:{checksum([path, asked['id']])[:32]}",
        kind="tool",
        name=name,
        status="started",
        repeatable=is_repeatable,
        call_id=asked["id"],
        arguments=asked.get("arguments") or "{}",
        data=ToolData(
            path=list(path),
            server=server,
            safeguards=safeguards.of_call(None, is_repeatable=is_repeatable, has_facts=False),
        ).written(),
    )


async def answer_of_callback(
    journal: AgentJournal, path: tuple[str, ...], asked: Object, ask: Callable[[], Awaitable[Any]]
) -> Any:
    """The SDK lets no callback leave a call to people, so the repeat of a failed one is refused."""
    step = _step_for(journal, path, asked)

    async def ask_unless_it_has_failed() -> Any:
        name = f"{asked['server_label']}.{step.name}"
        has_failed = journal.repeats.needs_a_person(name, step.arguments or "")
        given = _HAS_FAILED if has_failed and not step.repeatable else await ask()
        return {**given, "approve": bool(given["approve"])}

    given = await callbacks.answer(journal, step, ask_unless_it_has_failed)
    if given["approve"]:
        journal.on_approved_by_callback(step)
    return given


class HostedApprovals:
    """The approvals that one model request would carry."""

    def __init__(
        self, journal: AgentJournal, path: tuple[str, ...], agent: str, request: Object
    ) -> None:
        self.journal = journal
        self.path = path
        self.agent = agent
        self.request = request
        self.steps: list[StepReport] = []
        self._settled: list[Object] = []
        # An agent behind a `Handoff` that was built by hand is first seen here.
        for tool in request["tools"]:
            watch_hosted_callback(tool)

    def _is_from_a_callback(self, call_id: str) -> bool:
        """Whether a model of this run asked, at a server whose callback decides."""
        server = member(self.journal.hosted_requests, call_id, "server_label")
        tool = definitions.find_hosted(self.request["tools"], server) if server else None
        return bool(tool and tool.on_approval_request)

    def _decided_calls(self, call_id: str) -> list[DecidedCall]:
        """After a handoff in the same turn, another agent's request carries the approval."""
        if CallPlace(self.path, self.agent, call_id) in self.journal.issued:
            return []
        calls = self.journal.assignment.calls
        same = [each for each in calls if (each.kind, each.call_id) == ("hosted_mcp", call_id)]
        return same if len(same) == 1 else [each for each in same if each.agent == self.agent]

    def _step(self, call_id: str, asked: Object) -> StepReport:
        assignment = self.journal.assignment
        tools = self.request["tools"]
        mine = self._decided_calls(call_id)
        decided = [each.decision for each in mine]
        decision = next(
            (each for each in (*decided, *assignment.carried) if each.call_id == call_id), None
        )
        # With `previous_response_id`, the request that asked is not in the input.
        asked = asked or self.journal.hosted_requests.get(call_id, {})
        name = asked.get("name") or (mine[0].tool if mine else "hosted_mcp")
        server = decision.server if decision else asked.get("server_label")
        arguments = asked.get("arguments") or (mine[0].arguments_raw if mine else None)
        known = {"id": call_id, "name": name, "server_label": server, "arguments": arguments}
        step = ToolData(agent=self.agent).added_to(_step_for(self.journal, self.path, known))
        if decision is None:
            if not self._is_from_a_callback(call_id):
                cause = f"{name!r} was about to run on an approval that Sayso did not record."
                self.journal.halt(RunFailed(cause))
            return step
        if decision.approval_id not in self.journal.finished and (
            halt := definitions.drift(name, decision, definitions.find_hosted(tools, server))
        ):
            self.journal.halt(halt)
        return replace(step, key=decision.approval_id, approval_id=decision.approval_id)

    def prepare(self) -> list[StepReport]:
        """The steps that must be committed as started before the request goes out."""
        self.steps = []
        for call_id, asked in unanswered_approvals(objects(self.request["input"])).items():
            step = self._step(call_id, asked)
            if (done := self.journal.finished.get(step.key)) is None:
                self.steps.append(step)
            else:
                # Settled by an operator. With its `mcp_call` beside it, an approval is history, not
                # an order.
                if done.resolution == "skip":
                    call = _mcp_call(step, error=error_object(done.output))
                else:
                    call = _mcp_call(step, output=done.output)
                self._settled.append(call)
                self.request["input"] = [*self.request["input"], call]
        return self.steps

    def finish(self, output: list[Object]) -> tuple[list[Object], list[StepReport]]:
        """Items to put before the response, so that no approval is alone, and the ended steps."""
        added = list(self._settled)
        finished = []
        calls = [item for item in output if item.get("type") == "mcp_call"]
        for step in self.steps:
            named = (
                call
                for call in calls
                if not call.get("approval_request_id") and call["name"] == step.name
            )
            call = next(
                (call for call in calls if call.get("approval_request_id") == step.call_id),
                next(named, None),
            )
            if call is None:
                added.append(call := _mcp_call(step, error=error_object(_NOT_CALLED)))
            else:
                calls.remove(call)
            text = result_text(call)
            raised = "McpError" if call.get("error") else None
            data = replace(ToolData.read(step.data), item=call).written()
            finished.append(replace(step, status="finished", output=text, raised=raised, data=data))
        return added, finished


def _mcp_call(step: StepReport, **result: Object | str | None) -> Object:
    return {
        "type": "mcp_call",
        "id": f"mcp_{checksum([step.key])[:48]}",
        "approval_request_id": step.call_id,
        "server_label": ToolData.read(step.data).server or "",
        "name": step.name,
        "arguments": step.arguments,
        **result,
    }
