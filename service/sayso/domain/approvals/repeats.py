"""A call that repeats one which raised. No exception proves that nothing happened."""

from msgspec.structs import replace

from sayso.domain.approvals.calls import Call, signature
from sayso.domain.change import RunChange
from sayso.domain.runs.step import Step
from sayso.text import label
from sayso.wire.worker_data import ToolData


def with_earlier_errors(change: RunChange, calls: list[Call]) -> list[Call]:
    """The calls, each with the error of an identical one that may not simply start again."""
    failed = [step for step in change.steps.values() if step.raised and step.if_lost == "ask"]
    if not failed:
        return calls
    errors = {each: _error_of(step) for step in failed for each in _signatures(change, step)}
    return [replace(call, earlier_error=errors.get(_signature_of(call))) for call in calls]


def _signature_of(call: Call) -> str:
    return signature(label(call.qualified_tool), call.arguments_raw)


def _signatures(change: RunChange, step: Step) -> list[str]:
    """After an edit, the model may repeat what it asked for or what ran."""
    if step.approval_id:
        call = change.approvals[step.approval_id].known_call
        return [_signature_of(call), _signature_of(call.as_asked)]
    return [signature(step.name, step.body.arguments or "")] if step.body else []


def _error_of(step: Step) -> str:
    error = ToolData.read(step.body.data if step.body else None).error
    return error.text if error else ": ".join(filter(None, (step.raised, step.output)))[:10_000]
