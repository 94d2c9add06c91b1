"""A `key` makes a request for approval repeatable: the same calls give the same run."""

from sayso.domain.approvals.calls import signature
from sayso.domain.caller import Caller
from sayso.domain.formats.snapshots import Interruption
from sayso.domain.rules.budgets import KeyedHash
from sayso.domain.runs.run import Run
from sayso.errors import ApiError
from sayso.text import fold
from sayso.wire.base import checksum
from sayso.wire.runs import Submit


def hashed(key: str, tenant: str | None, keyed_hash: KeyedHash) -> str:
    return keyed_hash("key", fold(tenant or ""), key)


def digest_of(body: Submit, interruption: Interruption) -> str:
    """All that rules and reviewers go by, but for facts: those are read again at the start."""
    calls = [signature(call.qualified_tool, call.arguments_raw) for call in interruption.calls]
    requester = fold(body.requested_by or "")
    return checksum([body.agent, body.format, calls, requester, body.metadata])


def require_same(run: Run, body: Submit, interruption: Interruption, caller: Caller) -> None:
    caller.require_agent(body.agent)
    if run.erased_at:
        detail = f"The key {body.key!r} has been used, and the result has been erased."
        raise ApiError("key_reused", detail)
    if run.details.request_digest != digest_of(body, interruption):
        detail = (
            f"The key {body.key!r} has been used for other calls, or with another requester or "
            "other metadata. Repeat that request exactly, or give this one a key of its own."
        )
        raise ApiError("key_reused", detail)
