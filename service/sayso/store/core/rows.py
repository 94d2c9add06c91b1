"""The rows of a run and a session, and the domain's values to and from them."""

import json
from datetime import datetime
from typing import Self

import msgspec
from msgspec import Struct

from sayso.domain.approvals.approval import Approval, Note, Standing, Vote, Voter
from sayso.domain.approvals.calls import Call
from sayso.domain.approvals.demand import Demand
from sayso.domain.runs.run import Details, Draft, Lease, Leg, LegStart, Outcome, Run
from sayso.domain.runs.step import IfLost, Resolved, Step, StepBody
from sayso.domain.sessions.history_groups import Group
from sayso.domain.sessions.session import Session, SessionState
from sayso.store.content.vault import PACKED, Vault
from sayso.wire.approvals import ApprovalStatus, Execution, Kind
from sayso.wire.keys import Via
from sayso.wire.runs import Progress, RunStatus
from sayso.wire.steps import StepKind


class RunRow(Struct):
    id: str
    revision: int
    agent: str
    agent_version: str | None
    sdk_version: str | None
    schema_version: str | None
    format: str
    session_id: str | None
    session_name: str | None
    requested_by: str | None
    tenant_name: str | None
    status: RunStatus
    leg: int
    resumed_leg: int
    attempts: int
    lost_worker: bool
    needs: list[str]
    queued_behind: str | None
    unstarted: bool
    stream: bool
    draft_key: str | None
    draft_length: int
    progress: str | None
    lease: str | None
    lease_expires_at: datetime | None
    claim_key: bytes | None
    journal: bool
    history: bool
    held: int
    cancel_requested: bool
    details: bytes | None
    outcome: bytes | None
    ready_at: datetime | None
    created_at: datetime
    updated_at: datetime
    ended_at: datetime | None
    erased_at: datetime | None
    waits_for: str | None
    subjects: str | None
    unaccounted_since: datetime | None

    def value(self, vault: Vault) -> Run:
        lease = None
        if self.lease and self.lease_expires_at:
            lease = Lease(
                token=self.lease, expires_at=self.lease_expires_at, claim_key=self.claim_key
            )
        details = vault.unpack(self.details, "runs.details", self.id)
        outcome = vault.unpack(self.outcome, "runs.outcome", self.id)
        return Run(
            id=self.id,
            agent=self.agent,
            agent_version=self.agent_version,
            sdk_version=self.sdk_version,
            format=self.format,
            schema_version=self.schema_version,
            session_id=self.session_id,
            session_name=self.session_name,
            requested_by=self.requested_by,
            tenant=self.tenant_name,
            status=self.status,
            leg=self.leg,
            resumed_leg=self.resumed_leg,
            attempts=self.attempts,
            lost_worker=self.lost_worker,
            needs=self.needs,
            queued_behind=self.queued_behind,
            unstarted=self.unstarted,
            stream=self.stream,
            draft=Draft(key=self.draft_key, length=self.draft_length) if self.draft_key else None,
            progress=msgspec.convert(json.loads(self.progress), Progress)
            if self.progress
            else None,
            lease=lease,
            worker_keeps_journal=self.journal,
            keeps_history=self.history,
            held_items=self.held,
            cancel_requested=self.cancel_requested,
            details=msgspec.convert(details or {}, Details),
            outcome=msgspec.convert(outcome or {}, Outcome),
            ready_at=self.ready_at,
            created_at=self.created_at,
            updated_at=self.updated_at,
            ended_at=self.ended_at,
            erased_at=self.erased_at,
            waits_for=self.waits_for,
            subjects=json.loads(self.subjects) if self.subjects else {},
            unaccounted_since=self.unaccounted_since,
        )


class LegRow(Struct):
    run_id: str
    leg: int
    start: bytes | None
    snapshot: bytes | None
    items: bytes | None

    def value(self, vault: Vault) -> Leg:
        place = (self.run_id, self.leg)
        snapshot = self.snapshot and vault.open(self.snapshot, "legs.snapshot", *place)
        return Leg(
            start=msgspec.convert(vault.unpack(self.start, "legs.start", *place) or {}, LegStart),
            snapshot=vault.parse(snapshot) if snapshot and snapshot[:1] == PACKED else snapshot,
            unfinished_items=vault.unpack(self.items, "legs.items", *place) or [],
        )


# When a key or a person stopped counting, and then the fields of their `Standing`.
_VoterNow = tuple[datetime | None, bool, list[str], list[str] | None, list[str] | None]


class VoteRow(Struct):
    approval_id: str
    voter: str
    approve: bool
    note: bytes | None
    always: bool
    standing: bool
    outdated: bool
    created_at: datetime
    person: str | None
    groups: list[str]
    via: Via
    key: str | None
    key_now: _VoterNow | None = None
    person_now: _VoterNow | None = None

    @classmethod
    def of(cls, vote: Vote, approval_id: str, vault: Vault) -> Self:
        note = None if vote.note == Note() else vote.note
        return cls(
            approval_id=approval_id,
            voter=vote.voter.name,
            person=vote.voter.person,
            key=vote.voter.key,
            groups=vote.voter.groups,
            via=vote.voter.via,
            approve=vote.approve,
            note=vault.pack(note, "votes.note", approval_id, vote.voter.name),
            always=vote.always,
            standing=vote.standing,
            outdated=vote.outdated,
            created_at=vote.created_at,
        )

    def value(self, vault: Vault) -> Vote:
        note = vault.unpack(self.note, "votes.note", self.approval_id, self.voter)
        endings = [each[0] for each in (self.key_now, self.person_now) if each and each[0]]
        now = self.key_now if self.key else self.person_now
        return Vote(
            voter=Voter(
                name=self.voter,
                person=self.person,
                groups=self.groups,
                via=self.via,
                key=self.key,
                revoked_at=min(endings, default=None),
                now=Standing(*now[1:]) if now else None,
            ),
            approve=self.approve,
            note=msgspec.convert(note or {}, Note),
            always=self.always,
            standing=self.standing,
            outdated=self.outdated,
            created_at=self.created_at,
        )


class ApprovalRow(Struct):
    id: str
    run_id: str
    leg: int
    position: int
    kind: Kind
    agent: str
    tool: str
    digest: str
    call: bytes | None
    scope: str
    policy_version: int | None
    rule: str | None
    rule_error: str | None
    rule_message: str | None
    quorum: int
    group_sets: str
    status: ApprovalStatus
    decided_by: list[str]
    created_at: datetime
    expires_at: datetime | None
    settled_at: datetime | None
    replaced_by: str | None
    run_agent: str
    terms: str
    edited: bool
    tenant: str | None

    @classmethod
    def of(cls, approval: Approval, vault: Vault) -> Self:
        demand = approval.demand
        terms = {
            name: value
            for name, value in msgspec.to_builtins(demand).items()
            if name not in cls.__struct_fields__
        }
        return cls(
            id=approval.id,
            run_id=approval.run_id,
            leg=approval.leg,
            position=approval.position,
            kind=approval.kind,
            agent=approval.agent,
            tool=approval.tool,
            digest=approval.digest,
            call=vault.pack(approval.call, "approvals.call", approval.id),
            scope=approval.scope,
            policy_version=demand.policy_version,
            rule=demand.rule,
            rule_error=demand.rule_error,
            rule_message=demand.rule_message,
            quorum=demand.quorum,
            group_sets=json.dumps(demand.group_sets),
            status=approval.status,
            decided_by=approval.decided_by,
            created_at=approval.created_at,
            expires_at=approval.expires_at,
            settled_at=approval.settled_at,
            replaced_by=approval.replaced_by,
            run_agent=approval.run_agent,
            terms=json.dumps(terms),
            edited=approval.edited,
            tenant=approval.tenant,
        )

    def value(self, vault: Vault, votes: list[VoteRow]) -> Approval:
        call = vault.unpack(self.call, "approvals.call", self.id)
        return Approval(
            id=self.id,
            run_id=self.run_id,
            leg=self.leg,
            position=self.position,
            kind=self.kind,
            agent=self.agent,
            tool=self.tool,
            digest=self.digest,
            call=call and msgspec.convert(call, Call),
            scope=self.scope,
            demand=msgspec.structs.replace(
                msgspec.json.decode(self.terms, type=Demand),
                policy_version=self.policy_version,
                rule=self.rule,
                rule_error=self.rule_error,
                rule_message=self.rule_message,
                quorum=self.quorum,
                group_sets=msgspec.json.decode(self.group_sets),
            ),
            status=self.status,
            votes=tuple(vote.value(vault) for vote in votes),
            decided_by=self.decided_by,
            created_at=self.created_at,
            expires_at=self.expires_at,
            settled_at=self.settled_at,
            replaced_by=self.replaced_by,
            run_agent=self.run_agent,
            edited=self.edited,
            tenant=self.tenant,
        )


class StepRow(Struct):
    id: str
    leg: int
    key: str
    kind: StepKind
    name: str
    approval_id: str | None
    lease: str
    if_lost: IfLost
    raised: str | None
    blocked_by: str | None
    resolution: Resolved | None
    is_handed_over: bool
    late_execution: Execution | None
    body: bytes | None
    started_at: datetime
    finished_at: datetime | None
    earlier_starts: list[datetime]

    @classmethod
    def of(cls, step: Step, body: bytes | None) -> Self:
        return cls(**{**msgspec.structs.asdict(step), "body": body})

    def value(self, vault: Vault) -> Step:
        stored = vault.unpack(self.body, "steps.body", self.id)
        body = stored and msgspec.convert(stored, StepBody)
        return Step(**{**msgspec.structs.asdict(self), "body": body})


class SessionRow(Struct):
    id: str
    name: str
    tenant: str
    revision: int
    version: int
    length: int
    next_position: int
    groups: bytes | None
    agents: list[str]
    opened_for: list[str] | None
    has_had_runs: bool
    waiting: list[str]
    state: bytes | None

    def value(self, vault: Vault) -> Session:
        groups = vault.unpack(self.groups, "sessions.groups", self.id)
        state = vault.unpack(self.state, "sessions.state", self.id)
        return Session(
            id=self.id,
            name=self.name,
            tenant=self.tenant or None,
            revision=self.revision,
            version=self.version,
            length=self.length,
            next_position=self.next_position,
            groups=msgspec.convert(groups or [], list[Group]),
            agents=self.agents,
            opened_for=self.opened_for,
            has_had_runs=self.has_had_runs,
            waiting=self.waiting,
            state=msgspec.convert(state or {}, SessionState),
        )
