"""All that is on record about a run, for the few decisions that must know what each call did."""

from msgspec import Struct
from msgspec.structs import replace

from sayso.domain.approvals.approval import Approval
from sayso.domain.change import RunChange
from sayso.domain.runs.run import Leg, Run
from sayso.domain.runs.step import Step


class Transcript(Struct, frozen=True, kw_only=True):
    """Every approval with its call, and every step with its body, unless the run was erased."""

    run: Run
    approvals: dict[str, Approval]
    steps: dict[str, Step]
    current_leg: Leg
    # False for a run that was submitted: its first calls were made out of Sayso's sight.
    began_here: bool

    def step_for(self, approval_id: str) -> Step | None:
        return next((step for step in self.steps.values() if step.approval_id == approval_id), None)

    def after(self, change: RunChange) -> "Transcript":
        """As it will be once the change is saved."""
        withdrawn = change.before.steps.keys() - change.steps.keys()
        steps = {id: step for id, step in self.steps.items() if id not in withdrawn}
        for id, step in change.steps.items():
            steps[id] = replace(step, body=step.body or steps.get(id, step).body)
        approvals = dict(self.approvals)
        for id, approval in change.approvals.items():
            approvals[id] = replace(approval, call=approvals.get(id, approval).call)
        return replace(self, run=change.run, approvals=approvals, steps=steps)
