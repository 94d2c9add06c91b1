"""Calls that a run leaves open in a conversation that the provider keeps.

The provider refuses every later request until they have outputs, so the next run sends those first.
"""

from sayso.domain.formats import snapshots
from sayso.domain.runs.transcript import Transcript
from sayso.domain.sessions import history_repair
from sayso.domain.sessions.history_groups import Group, advance
from sayso.wire.base import Object, member, objects
from sayso.wire.worker_data import Memo, ModelData


def id_in(memo: Object) -> object:
    return member(Memo.read(memo).conversation, "conversation_id")


def _last_response(ended: Transcript) -> Object | None:
    for step in reversed(ended.steps.values()):
        if step.kind == "model" and step.body and step.finished_at:
            data = ModelData.read(step.body.data)
            if data.response and not data.path and not data.aside:
                return data.response
    # A run that was submitted has its last response only in the snapshot.
    return snapshots.last_response(ended.current_leg.snapshot)


def unsent_outputs(ended: Transcript, conversation_id: object) -> list[Object]:
    """What the conversation still lacks after this run."""
    leg = ended.current_leg
    if id_in(leg.start.memo) != conversation_id:
        return []
    if (response := _last_response(ended)) is None:
        return Memo.read(leg.start.memo).unsent
    items = objects(response.get("output"))
    groups: list[Group] = []
    for position, item in enumerate(items):
        advance(groups, item, position)
    outputs = []
    for group in groups:
        if not group.background and group.type not in ("reasoning", "computer_call"):
            fate = history_repair.fate(ended, group) or history_repair.unrecorded(ended)
            outputs += history_repair.outputs_for(items[group.position], group, fate)
    return outputs
