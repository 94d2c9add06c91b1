"""Calls that a run leaves open in a conversation that the provider keeps.

The provider refuses every later request until they have outputs, so the next run sends those first.
"""

from collections.abc import Iterator

from sayso.domain.formats import snapshots
from sayso.domain.runs.transcript import Transcript
from sayso.domain.sessions import history_repair
from sayso.domain.sessions.history_groups import OUTPUT_OF, Group, advance
from sayso.domain.sessions.history_repair import NOT_RUN, Fate
from sayso.wire.base import Object, checksum, member, objects
from sayso.wire.worker_data import Memo, ModelData

_CALL_OF = {
    "mcp_approval_response": "mcp_approval_request",
    **{output: call for call, output in OUTPUT_OF.items()},
}
_ERASED = Fate("The record of this call has been erased. It may have taken effect.")


def id_in(memo: Object) -> object:
    return member(Memo.read(memo).conversation, "conversation_id")


def previous_response_in(memo: Object) -> object:
    return member(Memo.read(memo).conversation, "previous_response_id")


def is_continued_by(memo: Object) -> bool:
    return bool(id_in(memo) or previous_response_in(memo))


def _responses(ended: Transcript) -> Iterator[Object]:
    """Those of the run's own model, newest first."""
    for step in reversed(ended.steps.values()):
        if step.kind == "model" and step.body and step.finished_at:
            data = ModelData.read(step.body.data)
            if data.response and not data.path and not data.aside:
                yield data.response
    # A run that was submitted has its last response only in the snapshot.
    if response := snapshots.last_response(ended.current_leg.snapshot):
        yield response


def _id_of(response: Object) -> object:
    return response.get("id") or response.get("response_id")


def unsent_outputs(ended: Transcript, memo: Object) -> list[Object]:
    """What the provider lacks after this run, for a new one that begins with `memo`."""
    if ended.run.erased_at:
        return ended.run.outcome.unsent.get(checksum(id_in(memo) or previous_response_in(memo)), [])
    if conversation_id := id_in(memo):
        return _lacking_in(ended, conversation_id)
    return _lacking_after(ended, previous_response_in(memo))


def _lacking_after(ended: Transcript, response_id: object) -> list[Object]:
    for response in _responses(ended):
        if _id_of(response) == response_id:
            return _outputs_for(ended, response)
    earlier = ended.current_leg.start.memo
    return Memo.read(earlier).unsent if previous_response_in(earlier) == response_id else []


def _lacking_in(ended: Transcript, conversation_id: object) -> list[Object]:
    leg = ended.current_leg
    if id_in(leg.start.memo) != conversation_id:
        return []
    if (response := next(_responses(ended), None)) is None:
        return Memo.read(leg.start.memo).unsent
    return _outputs_for(ended, response)


def _outputs_for(ended: Transcript, response: Object) -> list[Object]:
    items = objects(response.get("output"))
    groups: list[Group] = []
    for position, item in enumerate(items):
        advance(groups, item, position)
    outputs = []
    for group in groups:
        if not group.background and group.type not in ("reasoning", "computer_call"):
            fate = history_repair.fate(ended, group) or history_repair.unrecorded(ended)
            fate = history_repair.with_inner_calls(fate, ended, group.call_id)
            outputs += history_repair.outputs_for(items[group.position], group, fate)
    return outputs


def _without_content(output: Object) -> Object:
    has_not_run = NOT_RUN.text in (output.get("output"), output.get("reason"))
    call_id = output.get("call_id") or output.get("approval_request_id")
    group = Group(type=_CALL_OF[output["type"]], call_id=call_id, tool=None, position=0)
    (blank,) = history_repair.outputs_for(output, group, NOT_RUN if has_not_run else _ERASED)
    return blank | {"id": output["id"]} if "id" in output else blank


def kept_through_erasure(ended: Transcript) -> dict[str, list[Object]]:
    """The same outputs with no content, by a checksum of the id that the next run will give."""
    memo = ended.current_leg.start.memo
    if not Memo.read(memo).conversation or ended.run.erased_at:
        return {}
    if next_id := id_in(memo):
        outputs = _lacking_in(ended, next_id)
    else:
        last_response_id = ended.run.progress and ended.run.progress.last_response_id
        next_id = last_response_id or previous_response_in(memo)
        outputs = _lacking_after(ended, next_id)
    blanks = [_without_content(each) for each in outputs if each.get("type") in _CALL_OF]
    return {checksum(next_id): blanks} if blanks else {}
