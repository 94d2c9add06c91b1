"""What a run remembers of calls that gave no clean result, for identical calls that follow."""

from sayso.domain.approvals.calls import signature
from sayso.wire.steps import StepReport
from sayso.wire.worker_data import Memo


class Repeats:
    def __init__(self, memo: Memo) -> None:
        self.inherited_keys = dict(memo.inherited_keys)
        self.failed_calls = set(memo.failed_calls)

    def inherited_key(self, step: StepReport) -> str | None:
        """The idempotency key of an identical call that may have taken effect."""
        if not self.inherited_keys:
            return None
        return self.inherited_keys.get(signature(step.name, step.arguments or ""))

    def needs_a_person(self, tool: str, arguments: str) -> bool:
        """Whether an identical call has raised, so that no gate may let this one through."""
        return bool(self.failed_calls) and signature(tool, arguments) in self.failed_calls

    def pass_key_on(self, step: StepReport, key: str) -> None:
        self.inherited_keys.setdefault(signature(step.name, step.arguments or ""), key)

    def note_failure(self, tool: str, arguments: str) -> None:
        self.failed_calls.add(signature(tool, arguments))
