"""Whose call it is, and the variables that rules see of it."""

from typing import Any, Self

from msgspec import Struct

from sayso.domain.approvals.calls import Call
from sayso.domain.runs.run import Run
from sayso.text import fold
from sayso.wire import facts
from sayso.wire.base import Object


class Origin(Struct, frozen=True, kw_only=True):
    """What the application said about the run that makes a call."""

    agent: str = ""
    requested_by: str | None = None
    tenant: str | None = None
    metadata: Object = {}

    @classmethod
    def of(cls, run: Run) -> Self:
        return cls(
            agent=run.agent,
            requested_by=run.requested_by,
            tenant=run.tenant,
            metadata=run.details.metadata,
        )

    def variables_for(self, call: Call, arguments: Any) -> Object:
        """With `arguments` of None, a rule that reads them cannot be evaluated."""
        variables: Object = {
            "tool": call.tool,
            "kind": call.kind,
            "server": call.server or "",
            "agent": call.agent,
            "run_agent": self.agent,
            "annotations": call.annotations or {},
            "requested_by": self.requested_by or "",
            "tenant": fold(self.tenant or ""),
            "metadata": self.metadata,
            "facts": facts.compared(call.facts),
        }
        if call.kind == "custom":
            arguments = {"input": call.arguments_raw}
        return variables if arguments is None else variables | {"args": arguments}
