"""Matching a call that is about to run with the decision that allows it."""

import json
from dataclasses import dataclass
from typing import Any

from agents import CustomTool
from agents.tool_context import ToolContext

from sayso.wire.base import checksum
from sayso.wire.steps import Step, StepReport
from sayso.wire.worker_data import ToolData
from sayso.worker.assignment import DecidedCall
from sayso.worker.halt import NeedsAdmin, RunFailed
from sayso.worker.openai_agents import (
    definitions,
    safeguards,
    sandboxes,
    sdk_private,
    tool_facts,
)
from sayso.worker.openai_agents.agent_journal import AgentJournal, CallPlace


def has_gate(tool: Any) -> bool:
    """Whether a call may need approval, even if a function of the application's decides that."""
    return bool(getattr(tool, "needs_approval", False))


@dataclass(frozen=True)
class ApprovedCalls:
    """`path` lists the `as_tool` calls that led to the agent that makes the calls."""

    journal: AgentJournal
    path: tuple[str, ...]

    def _approval(self, agent: Any, tool: Any, call_id: str, arguments: str) -> DecidedCall | None:
        """The approval that this call runs on, checked against what is about to run."""
        place = CallPlace(self.path, agent.name, call_id)
        if place in self.journal.issued:
            return None
        pending = self.journal.assignment.calls_named(agent.name, call_id)
        # Where ids repeat, an edit can make one call look like another.
        edited = self.journal.edited.get(place)
        unedited = [each for each in pending if not each.decision.arguments_raw]
        for each in [edited] if edited else unedited:
            if each.decision.approved and each.tool == tool.name and _same(each, arguments):
                if each.approval_id not in self.journal.finished and (
                    halt := definitions.drift(tool.name, each.decision, tool, agent)
                ):
                    self.journal.halt(halt)
                return each
        if pending:
            self.journal.halt(
                NeedsAdmin(
                    f"The call to {tool.name!r} is not the one that was decided.",
                    reason="tool_changed",
                )
            )
        return None

    def step_for(
        self, agent: Any, tool: Any, call_id: str, arguments: str, *, may_end_run: bool = False
    ) -> StepReport:
        """`may_end_run` says that its output could become the run's, with no model to read it."""
        approval = self._approval(agent, tool, call_id, arguments)
        name = getattr(tool, "qualified_name", tool.name)
        is_repeatable = name in self.journal.registration.idempotent
        has_facts = bool(tool_facts.function_for(self.journal.registration.facts, name))
        place = checksum([self.path, agent.name, name, call_id, arguments])[:32]
        return StepReport(
            key=approval.approval_id if approval else f"tool:{place}",
            kind="tool",
            name=name,
            status="started",
            approval_id=approval.approval_id if approval else None,
            repeatable=is_repeatable,
            ungated=not (approval or has_gate(tool) or may_end_run),
            call_id=call_id,
            arguments=arguments,
            data=ToolData(
                path=list(self.path),
                agent=agent.name,
                sub_agent=sdk_private.sub_agent(tool) is not None,
                in_sandbox=sandboxes.can_write_files(agent, tool),
                screened=definitions.has_output_guardrails(tool),
                safeguards=safeguards.of_call(
                    tool, is_repeatable=is_repeatable, has_facts=has_facts
                ),
            ).written(),
        )

    def edited(self, context: ToolContext[Any]) -> DecidedCall | None:
        """First asked while the call still has the model's arguments, by which it is known."""
        agent = context.agent.name if context.agent else ""
        place = CallPlace(self.path, agent, context.tool_call_id)
        if place in self.journal.issued:
            return None
        for each in self.journal.assignment.calls_named(agent, context.tool_call_id):
            if (
                each.decision.arguments_raw
                and each.original_arguments_raw == context.tool_arguments
            ):
                self.journal.edited.setdefault(place, each)
        return self.journal.edited.get(place)

    def earlier_unapproved(self, name: str, call_id: str, arguments: str) -> Step | None:
        """This call's step, if an earlier attempt began or stopped it with no approval."""
        for step in self.journal.owed.values():
            is_same = (step.name, step.call_id, step.arguments) == (name, call_id, arguments)
            if (
                is_same
                and not step.approval_id
                and ToolData.read(step.data).path == list(self.path)
            ):
                return step
        return None

    def is_known(self, call_id: str | None) -> bool:
        """Whether an earlier attempt began a call with this id, or the pause asked about one."""
        was_begun = any(step.call_id == call_id for step in self.journal.owed.values())
        return was_begun or any(call.call_id == call_id for call in self.journal.assignment.calls)

    def needs_approval(self, tool: Any, call_id: str, arguments: str) -> bool | None:
        """What counts in place of the tool's own gate, if anything.

        A gate can change its mind between attempts, and an approval would then run a call again.
        """
        name = getattr(tool, "qualified_name", tool.name)
        if self.earlier_unapproved(name, call_id, arguments):
            return False
        if self.journal.retracing.ended_paths and not self.is_known(call_id):
            self.journal.retracing.refuse_if_ended(self.path)
        if has_gate(tool) and self.journal.repeats.needs_a_person(name, arguments):
            return True
        return None

    def refuse_unrecorded(self, step: StepReport, tool: Any, context: Any) -> None:
        """A yes that the application gave the SDK by itself is no decision on this call."""
        gate = getattr(tool, "needs_approval", False)
        if isinstance(tool, CustomTool):  # a sandbox's lets a malformed patch through, to refuse it
            gate = tool.runtime_needs_approval()
        gated = gate is True or (gate and context.is_tool_approved(step.name, step.call_id))
        if gated and step.approval_id is None and not self.journal.has_run(step.key):
            self.journal.halt(
                RunFailed(
                    f"{step.name!r} was about to run on an approval that Sayso did not record."
                )
            )


def _same(approval: DecidedCall, arguments: str) -> bool:
    if approval.kind in ("shell", "apply_patch"):  # objects, which were only written as text by us
        return bool(json.loads(arguments) == json.loads(approval.arguments_raw))
    return arguments == approval.arguments_raw
