"""What a reviewer does with a call: a vote, an edit or an answer."""

import asyncio

from sayso.domain import views
from sayso.domain.approvals import correcting, voting
from sayso.domain.change import RunChange
from sayso.store.commands import policies
from sayso.store.core.load import APPROVAL, APPROVAL_AND_SIBLINGS, Loaded
from sayso.store.core.perform import Decided, perform, perform_with
from sayso.store.db.connection import Db
from sayso.wire.approvals import Answer, Approval, Approve, Edit
from sayso.wire.policy import Policy


def _showing(change: RunChange, approval_id: str) -> Decided[Approval]:
    (reply,) = views.approvals(change, [change.approvals[approval_id]])
    return Decided(change=change, reply=reply)


async def vote(db: Db, approval_id: str, body: Approve) -> Approval:
    def decide(loaded: Loaded) -> Decided[Approval]:
        return _showing(voting.vote(loaded.run, loaded.context, approval_id, body), approval_id)

    plan = APPROVAL_AND_SIBLINGS if body.always else APPROVAL
    return await perform(db, plan.of(approval_id=approval_id), decide)


async def edit(db: Db, approval_id: str, body: Edit) -> Approval:
    async def read_its_policy(loaded: Loaded) -> Policy:
        return await policies.get(db, loaded.run.approvals[approval_id].demand.policy_version or 0)

    def decide(loaded: Loaded, policy: Policy) -> Decided[Approval]:
        change = correcting.edit(loaded.run, loaded.context, approval_id, body, policy.rules)
        return _showing(change, approval_id)

    return await perform_with(
        db, APPROVAL.of(approval_id=approval_id), read_its_policy, decide, asyncio.to_thread
    )


async def answer(db: Db, approval_id: str, body: Answer) -> Approval:
    def decide(loaded: Loaded) -> Decided[Approval]:
        change = correcting.answer(loaded.run, loaded.context, approval_id, body)
        return _showing(change, approval_id)

    return await perform(db, APPROVAL.of(approval_id=approval_id), decide)
