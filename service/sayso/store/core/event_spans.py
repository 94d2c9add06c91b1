"""A run's events as spans of its trace, whichever request or job made them."""

from sayso import tracing
from sayso.domain.change import Change, RunChange


def record(change: Change | None) -> None:
    """Call this once the change is saved."""
    if not isinstance(change, RunChange) or not (parent := change.run.details.traceparent):
        return
    for event in change.events:
        attributes = {"sayso.run.id": change.run.id, "sayso.event.id": event.id}
        if approval_id := getattr(event.data, "approval_id", None):
            attributes["sayso.approval.id"] = approval_id
        with tracing.span(event.type, attributes, parent=parent):
            pass
