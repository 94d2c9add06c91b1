"""Running a trace again, leg by leg, and crossing each pause by saving and loading the state."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import agents
from msgspec.structs import replace

from sayso.domain.approvals.calls import Call
from sayso.domain.formats import run_state
from sayso.replay import coverage
from sayso.replay.compare import with_hint
from sayso.replay.difference import Difference
from sayso.replay.tape import Tape
from sayso.replay.trace import Decided, RecordedLeg, Trace, leg_of
from sayso.wire.approvals import Decision
from sayso.wire.base import Object, encode
from sayso.wire.runs import Complete
from sayso.wire.worker_data import Memo
from sayso.worker.assignment import Assignment, DecidedCall
from sayso.worker.openai_agents import leg as legs
from sayso.worker.openai_agents.hooks.runner import replaying
from sayso.worker.openai_agents.registry import Registration
from sayso.worker.openai_agents.sessions import Buffer

Decide = Callable[[Call, int], Decided | None]


@dataclass(kw_only=True)
class Rerun:
    """`trace` is the one that today's code makes. `stopped_by` kept it from the end."""

    trace: Trace
    stopped_by: Difference | None = None
    found: list[Difference] = field(default_factory=list)
    not_checked: set[str] = field(default_factory=set)
    # The parts of the application that the run could reach.
    present: set[str] = field(default_factory=set)

    def take_from(self, tape: Tape) -> None:
        self.stopped_by = tape.stopped_by
        self.found += [each for each in tape.found if each not in self.found]
        self.not_checked |= tape.not_checked
        self.present |= coverage.parts_of(tape.registration) | coverage.offered_tools(tape.offered)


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


def _decided_call(call: Call, position: int, decided: Decided) -> DecidedCall:
    """A changed tool shows in the requests, so no fingerprint is kept."""
    to_run = replace(
        call, arguments_raw=decided.edited_arguments or call.arguments_raw, fingerprint=None
    )
    return DecidedCall(
        kind=call.kind,
        agent=call.agent,
        tool=call.tool,
        call_id=call.call_id,
        arguments_raw=to_run.arguments_raw,
        original_arguments_raw=call.arguments_raw if decided.edited_arguments else None,
        decision=Decision(
            approval_id=decided.id,
            position=position,
            call_id=call.call_id,
            approved=decided.approved,
            message=decided.message,
            digest=to_run.digest,
            server=call.server,
            arguments_raw=decided.edited_arguments,
            answer=decided.answer,
        ),
    )


def _resuming(before: Assignment, state: Object, pause: list[Decided], memo: Object) -> Assignment:
    earlier = [*before.carried, *(each.decision for each in before.calls)]
    pending = zip(run_state.pending_calls(state), pause, strict=True)
    return Assignment(
        run_id=before.run_id,
        session_id=before.session_id,
        tenant=before.tenant,
        metadata=before.metadata,
        memo=Memo.read(memo),
        snapshot=encode(state).decode(),
        calls=[_decided_call(call, at, decided) for at, (call, decided) in enumerate(pending)],
        carried=[each for each in earlier if each.approved],
    )


async def rerun(
    registration: Registration,
    trace: Trace,
    tape_for: Callable[[Assignment, int], Tape],
    decide: Decide,
) -> Rerun:
    new = replace(trace, legs=[], output=None, error=None, packages=legs.packages())
    result = Rerun(trace=new, not_checked=set(coverage.beyond_any_replay(trace, registration)))
    assignment = Assignment(
        run_id=trace.run_id,
        session_id=trace.session_id,
        tenant=trace.tenant,
        metadata=trace.metadata,
        memo=Memo.read(trace.memo),
        input=copy.deepcopy(trace.input),
        context=copy.deepcopy(trace.context),
        max_turns=trace.max_turns,
        start_with=trace.start_with,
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

    while True:
        number = len(new.legs)
        if state:
            for call in run_state.pending_calls(state):
                if (decided := decide(call, number - 1)) is None:
                    detail = with_hint(f"{call.tool} now needs approval", call.arguments_raw)
                    result.stopped_by = Difference(
                        "call newly gated", f"approvals.{call.tool}", detail, f"leg {number - 1}"
                    )
                    return result
                new.legs[-1].pause.append(decided)
            assignment = _resuming(assignment, state, new.legs[-1].pause, memo)
        tape = tape_for(assignment, number)
        buffer = (
            Buffer(trace.session_id or "", read_history, is_first_leg=state is None)
            if has_history
            else None
        )
        listener = (lambda _: None) if tape.leg.streamed else None
        leg = legs.LegRunner(journal=tape, buffer=buffer, listener=listener)
        ending = None
        try:
            with agents.trace("replay", disabled=True), replaying():
                ending = await leg.run()
        except Exception as error:
            new.error = str(tape.halted) if tape.halted else registration.describe(error)
        new.legs.append(leg_of(tape.reports, leg.ending().notes or {}, previous))
        result.take_from(tape)
        if ending is None or tape.stopped_by or isinstance(ending, Complete):
            new.output = getattr(ending, "output", None)
            return result
        history += ending.items
        state = run_state.load(ending.snapshot or "")
        memo = ending.memo
