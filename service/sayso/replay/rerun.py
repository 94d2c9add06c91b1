"""Running a trace again, leg by leg, and crossing each pause by saving and loading the state."""

import copy
import itertools
from collections.abc import Callable
from typing import Any

import agents
from msgspec.structs import replace

from sayso.domain.approvals.calls import Call
from sayso.domain.formats import run_state
from sayso.replay.compare import Difference
from sayso.replay.tape import Tape
from sayso.replay.trace import Decided, RecordedLeg, Trace, leg_of
from sayso.wire.approvals import Approval, Decision
from sayso.wire.base import Object, encode
from sayso.wire.runs import Claim, Complete, Run
from sayso.worker.openai_agents import leg as legs
from sayso.worker.openai_agents import sdk_patches
from sayso.worker.openai_agents.registry import Registration
from sayso.worker.openai_agents.sessions import Buffer

Decide = Callable[[Call, int], Decided | None]


def _partial(type: Any, **known: Any) -> Any:
    """A wire struct with only the fields that running a leg reads."""
    return type(**(dict.fromkeys(type.__struct_fields__) | known))


def as_recorded(trace: Trace) -> Decide:
    undecided = [list(leg.pause) for leg in trace.legs]

    def decide(call: Call, number: int) -> Decided | None:
        same = (
            each
            for each in undecided[number]
            if (each.agent, each.call_id) == (call.agent, call.call_id)
        )
        if found := next(same, None):
            undecided[number].remove(found)
        return found

    return decide


def _resuming(claim: Claim, state: Object, pause: list[Decided], memo: Object) -> Claim:
    """The claim that a worker would be given.

    A changed tool shows in the requests, so no fingerprint is kept.
    """
    approvals = []
    decisions = []
    for position, (call, each) in enumerate(
        zip(run_state.pending_calls(state), pause, strict=True)
    ):
        original = call.arguments_raw if each.edited_arguments else None
        call = replace(call, arguments_raw=each.edited_arguments or call.arguments_raw)
        known = {"agent": call.agent, "tool": call.tool, "kind": call.kind, "call_id": call.call_id}
        shown = {"arguments": call.arguments()[0], "arguments_raw": call.arguments_raw}
        approvals.append(
            _partial(
                Approval,
                id=each.id,
                position=position,
                original_arguments_raw=original,
                **known,
                **shown,
            )
        )
        digest = replace(call, fingerprint=None).digest
        decisions.append(
            Decision(
                approval_id=each.id,
                position=position,
                call_id=call.call_id,
                approved=each.approved,
                message=each.message,
                digest=digest,
                server=call.server,
                arguments_raw=each.edited_arguments,
                answer=each.answer,
            )
        )
    run = replace(claim.run, approvals=approvals)
    carried = [each for each in (*claim.carried, *claim.decisions) if each.approved]
    return Claim(
        run=run,
        lease="",
        lease_seconds=0,
        snapshot=encode(state).decode(),
        decisions=decisions,
        carried=carried,
        memo=memo,
    )


async def rerun(
    registration: Registration, trace: Trace, tape_for: Callable[[Claim, int], Tape], decide: Decide
) -> tuple[Trace, Difference | None]:
    """The trace that the current code makes, and what kept it from the end, if anything."""
    new = replace(trace, legs=[], output=None, error=None, packages=legs.packages())
    start = copy.deepcopy(
        {"input": trace.input, "context": trace.context, "max_turns": trace.max_turns}
    )
    claim = Claim(
        run=_partial(
            Run,
            id=trace.run_id,
            agent=trace.agent,
            session_id=trace.session_id,
            metadata=trace.metadata,
            approvals=[],
        ),
        lease="",
        lease_seconds=0,
        **start,
        start_with=trace.start_with,
        memo=trace.memo,
    )
    state = trace.snapshot
    memo = trace.memo
    history = list(trace.history or [])
    has_history = trace.history is not None or (
        state is not None and run_state.used_a_session(state)
    )
    previous: dict[str, Object] = {}
    if state:
        new.legs.append(RecordedLeg())

    async def read_history(limit: int | None) -> list[Any]:
        return copy.deepcopy(history if limit is None else history[max(len(history) - limit, 0) :])

    for number in itertools.count(len(new.legs)):
        if state:
            for call in run_state.pending_calls(state):
                if (decided := decide(call, number - 1)) is None:
                    detail = f"{call.tool} now needs approval"
                    return new, Difference(
                        "call newly gated", f"approvals.{call.tool}", detail, f"leg {number - 1}"
                    )
                new.legs[-1].pause.append(decided)
            claim = _resuming(claim, state, new.legs[-1].pause, memo)
        tape = tape_for(claim, number)
        buffer = (
            Buffer(trace.session_id or "", read_history, is_first_leg=state is None)
            if has_history
            else None
        )
        listener = (lambda _: None) if tape.leg.streamed else None
        leg = legs.LegRunner(journal=tape, buffer=buffer, listener=listener)
        ending = None
        try:
            with agents.trace("replay", disabled=True), sdk_patches.replaying():
                ending = await leg.run()
        except Exception as error:
            new.error = str(tape.halted) if tape.halted else registration.describe(error)
        new.legs.append(leg_of(tape.reports, leg.ending().notes or {}, previous))
        if ending is None or tape.stopped_by or isinstance(ending, Complete):
            new.output = getattr(ending, "output", None)
            return new, tape.stopped_by
        history += ending.items
        state = run_state.load(ending.snapshot)
        memo = ending.memo
    raise AssertionError("unreachable")
