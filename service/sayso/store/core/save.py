"""Save: one statement writes what differs, with its events, deliveries and the request's reply."""

import json
from collections.abc import Sequence

import msgspec
import structlog
from msgspec.structs import replace

from sayso.domain.approvals.approval import Approval
from sayso.domain.change import Change, NewEvent, RunChange
from sayso.domain.gate import charges, subjects
from sayso.domain.runs.run import NO_OUTCOME, Run
from sayso.domain.sessions.session import SessionEdit
from sayso.store.content.large_values import LargeValues
from sayso.store.content.search_terms import Hasher, Subject, Terms
from sayso.store.core.parts import approvals, gate, runs, sessions
from sayso.store.core.parts.events import InsertEvents, RunSignal
from sayso.store.core.parts.part import Part, as_json, combined
from sayso.store.core.rows import ApprovalRow, StepRow, VoteRow
from sayso.store.db.connection import Db
from sayso.text import fold
from sayso.wire.base import encode
from sayso.wire.facts import subject_of


def _is_being_decided(approval: Approval, before: Approval | None) -> bool:
    if before is None or approval.votes != before.votes:
        return True
    return approval.status == "approved" and before.status == "pending"


class Save:
    """Gathers the parts of one statement."""

    def __init__(self, db: Db) -> None:
        self._db = db
        self._vault = db.vault
        self._parts: list[Part] = []
        # The one that the run will have.
        self._revision = 0
        self._large = LargeValues(vault=db.vault, run_id=None, session_id=None)

    def add(self, part: Part) -> None:
        self._parts.append(part)

    async def commit(self) -> None:
        """Send it as the last statement of a request.

        It writes even if nothing has changed. A commit that was cut off while it waited for the
        standby shows on the primary all the same, so a reply that rests on it must wait too.
        """
        marks, slot = self._db.marks, self._db.slot
        slot.issued += 1
        self.add(
            gate.RaiseMark(
                process=marks.process,
                slot=slot.number,
                mark=slot.issued,
                acknowledged=slot.acknowledged,
                server=marks.server,
            )
        )
        await self.send()
        self._db.note_mark(slot.issued)

    async def send(self) -> None:
        """Raises SerializationError or UniqueViolationError if another request came first."""
        if not self._parts:
            return
        statement, arguments = combined(self._parts)
        if not self._large.need_writing:
            await self._db.execute(statement, **arguments)
            return
        async with self._db.transaction():
            await self._db.execute(statement, **arguments)
            await self._large.write(self._db)

    def add_change(self, change: Change) -> None:
        run = change.run if isinstance(change, RunChange) else None
        session_id = run.session_id if run else None
        self._large = LargeValues(
            vault=self._vault,
            run_id=run.id if run else None,
            session_id=change.history.session.id if change.history else session_id,
        )
        if isinstance(change, RunChange):
            self._revision = change.before.revision + 1
            self._add_legs(change)
            self._add_for_followers(change)
            self._add_approvals(change)
            self._lock_voters(change)
            self._add_steps(change)
            self._add_charges(change)
            if change.before.revision == 0:
                self._insert_run(change)
            elif self._parts or change.events or run != change.before.run:
                self._update_run(change)
            self._add_subjects(change)
            if change.passes_gate:
                self.add(gate.PassGate(gate_revision=change.context.gate_revision))
            if change.next_run_id:
                self.add(runs.TakeFromQueue(next_run_id=change.next_run_id))
        if change.history:
            self._add_history(change.history)
        self.add_events(change.events, run)

    def _run_columns(self, change: RunChange) -> runs.RunColumns:
        structlog.contextvars.bind_contextvars(run_id=change.run.id)
        was_running = change.before.revision and change.before.run.status == "running"
        is_newly_leased = change.run.status == "running" and not was_running
        return runs.RunColumns.of(
            change.run, new_leases=[self._revision] if is_newly_leased else []
        )

    def _insert_run(self, change: RunChange) -> None:
        run = change.run
        self.add(
            runs.InsertRun(
                columns=self._run_columns(change),
                agent=run.agent,
                queued=run.queued_behind is not None,
                stream=run.stream,
                run_session_id=run.session_id,
                requested_by=run.requested_by,
                tenant=run.tenant and fold(run.tenant),
                tenant_name=run.tenant,
                format=run.format,
                run_key=change.key,
                details=self._vault.pack(run.details, "runs.details", run.id),
                history=run.keeps_history,
                created_at=run.created_at,
            )
        )
        if terms := self._terms(run, "run"):
            self.add(
                runs.IndexRun(run_id=run.id, run_lasting=terms.lasting, run_content=terms.content)
            )

    def _update_run(self, change: RunChange) -> None:
        run = change.run
        outcome = None if run.outcome == NO_OUTCOME else run.outcome
        self.add(
            runs.UpdateRun(
                columns=self._run_columns(change),
                run_revision=change.before.revision,
                resumed_leg=run.resumed_leg,
                attempts=run.attempts,
                lost_worker=run.lost_worker,
                draft_key=run.draft.key if run.draft else None,
                draft_length=run.draft.length if run.draft else 0,
                claim_key=run.lease.claim_key if run.lease else None,
                outcome=self._vault.pack(outcome, "runs.outcome", run.id),
                cancel_requested=run.cancel_requested,
                ended_at=run.ended_at,
                erased_at=run.erased_at,
                waits_for=run.waits_for,
                subjects=json.dumps(run.subjects) if run.subjects else None,
                unaccounted_since=run.unaccounted_since,
                needs_admin=run.status == "stuck" or bool(change.unanswered_steps),
            )
        )
        if run.erased_at != change.before.run.erased_at:
            self.add(runs.EraseRun(run_id=run.id))
            self._large.erases_run = True

    def _terms(self, run: Run, subject: Subject) -> Terms:
        return Hasher(self._vault.search_secret, subject).terms(
            requested_by=run.requested_by,
            session_id=run.session_name,
            metadata=run.details.metadata,
        )

    def _add_for_followers(self, change: RunChange) -> None:
        run = change.run
        if change.delta:
            delta = self._vault.pack(change.delta, "deltas.delta", run.id, self._revision)
            self.add(runs.InsertDelta(run_id=run.id, revision=self._revision, delta=delta))
        is_news = (
            change.delta
            or change.steps != change.before.steps
            or change.approvals != change.before.approvals
            or run.status != change.before.run.status
        )
        if run.stream and is_news:
            self.add(runs.WakeFollowers(run_id=run.id))

    def _add_legs(self, change: RunChange) -> None:
        seal = self._large.seal
        run = change.run
        earlier_leg = change.before.run.leg
        if earlier_leg < run.leg or change.notes is not None or change.unfinished_items:
            place = (run.id, earlier_leg)
            self.add(
                runs.UpdateLeg(
                    run_id=run.id,
                    leg=run.leg,
                    earlier_leg=earlier_leg,
                    notes=seal(change.notes, "legs.notes", *place),
                    unfinished_items=seal(change.unfinished_items or None, "legs.items", *place),
                )
            )
        if leg := change.new_leg:
            place = (run.id, run.leg)
            if isinstance(leg.snapshot, bytes):
                snapshot: bytes | None = self._vault.seal(leg.snapshot, "legs.snapshot", *place)
            else:
                snapshot = seal(leg.snapshot, "legs.snapshot", *place)
            start = seal(leg.start, "legs.start", *place)
            self.add(runs.InsertLeg(run_id=run.id, leg=run.leg, start=start, snapshot=snapshot))

    def _add_approvals(self, change: RunChange) -> None:
        run = change.run
        new = []
        changed = {}
        votes = []
        for approval in change.approvals.values():
            before = change.before.approvals.get(approval.id)
            if before is approval:
                continue
            is_same_call = before is not None and before.call is approval.call
            stored = ApprovalRow.of(
                replace(approval, call=None) if is_same_call else approval, self._vault
            )
            row = msgspec.structs.asdict(stored) | {
                "escalates_at": approval.escalates_at,
                "groups": approval.demand.groups,
                "requester": fold(run.requested_by or "") or None,
            }
            if before is None:
                subject = subject_of(approval.known_call.facts)
                new.append(row | {"subject": subject and subjects.key_of(change, subject)})
            else:
                changed[approval.id] = row
            votes += [
                VoteRow.of(vote, approval.id, self._vault)
                for vote in approval.votes
                if before is None or vote not in before.votes
            ]
        if new:
            self.add(approvals.InsertApprovals(run_id=run.id, new_approvals=as_json(new)))
            if terms := self._terms(run, "call"):
                self.add(
                    approvals.IndexApprovals(
                        run_id=run.id, call_lasting=terms.lasting, call_content=terms.content
                    )
                )
        if changed:
            self.add(
                approvals.UpdateApprovals(
                    changed_ids=list(changed), changed_approvals=as_json(changed)
                )
            )
        if votes:
            self.add(approvals.WriteVotes(votes=as_json(votes)))

    def _lock_voters(self, change: RunChange) -> None:
        """Whoever is counted on a call that this change votes on or settles."""
        voters = [
            vote.voter
            for approval in change.approvals.values()
            if _is_being_decided(approval, change.before.approvals.get(approval.id))
            for vote in approval.votes
            if vote.counts and not vote.voter.is_end_user
        ]
        if voters:
            self.add(
                approvals.LockVoters(
                    voter_ids=list({voter.person for voter in voters if voter.person}),
                    voter_keys=[voter.key for voter in voters if voter.key],
                )
            )

    def _add_steps(self, change: RunChange) -> None:
        before = change.before.steps
        written = [step for step in change.steps.values() if before.get(step.id) is not step]
        if written:
            rows = [
                StepRow.of(step, self._large.seal(step.body, "steps.body", step.id))
                for step in written
            ]
            self.add(
                runs.WriteSteps(run_id=change.run.id, revision=self._revision, steps=as_json(rows))
            )
        if withdrawn := before.keys() - change.steps.keys():
            self.add(runs.WithdrawSteps(withdrawn_ids=list(withdrawn)))

    def _add_subjects(self, change: RunChange) -> None:
        had = set(change.before.run.subjects.values())
        has = set(change.run.subjects.values())
        if had != has:
            self.add(
                gate.WriteSubjects(
                    run_id=change.run.id,
                    taken_subjects=list(has - had),
                    freed_subjects=list(had - has),
                )
            )

    def _add_charges(self, change: RunChange) -> None:
        rows = [
            {
                "approval_id": approval_id,
                "key": charge.key,
                "name": fold(charge.budget.name),
                "tenant": charge.tenant_key,
                "amount": charge.amount,
                "window_seconds": charge.budget.window_seconds,
            }
            for approval_id, its_charges in change.charges.items()
            for charge in its_charges
            if charge.amount
        ]
        if rows:
            self.add(gate.InsertCharges(new_charges=as_json(rows)))
        if states := charges.changed_by(change):
            self.add(gate.UpdateCharges(charged_ids=list(states), charge_states=as_json(states)))

    def _add_history(self, history: SessionEdit) -> None:
        session = history.session
        write = sessions.UpdateSession if session.revision else sessions.InsertSession
        state = msgspec.to_builtins(session.state) or None
        self.add(
            write(
                session_id=session.id,
                session_name=session.name,
                session_tenant=session.tenant or "",
                session_revision=session.revision,
                version=session.version,
                length=session.length,
                next_position=session.next_position,
                groups=self._vault.pack(session.groups or None, "sessions.groups", session.id),
                agents=session.agents,
                opened_for=session.opened_for,
                waiting=session.waiting,
                state=self._vault.pack(state, "sessions.state", session.id),
            )
        )
        removed = list(history.removed)
        self._large.clears_history = history.cleared
        self._large.removed_positions = removed
        if history.cleared:
            self.add(sessions.ClearItems(session_id=session.id))
        elif removed:
            self.add(sessions.RemoveItems(session_id=session.id, removed_positions=removed))
        if history.added:
            items = [
                self._large.seal(item, "items.item", session.id, position, position=position)
                for position, item in history.added.items()
            ]
            self.add(
                sessions.InsertItems(
                    session_id=session.id, positions=list(history.added), items=items
                )
            )

    def add_events(self, events: Sequence[NewEvent], run: Run | None = None) -> None:
        """Every replica is told of them. For a run's events, it is told where the run stands."""
        if not events:
            return
        rows = [
            {**msgspec.structs.asdict(each), "data": encode(each.data).decode()} for each in events
        ]
        self.add(
            InsertEvents(
                events=as_json(rows),
                event_ids=[each.id for each in events],
                revision=self._revision,
                signal=as_json(RunSignal.of(run) if run else {}),
            )
        )


async def publish(db: Db) -> None:
    """Write the events that have been announced so far."""
    statement = Save(db)
    statement.add_events(db.announced)
    await statement.send()
    db.announced.clear()
