"""Errors on the wire: RFC 9457 problems with a stable `code`."""

import msgspec

STATUS_BY_CODE = {
    "invalid_request": 400,
    "unauthorized": 401,
    "forbidden": 403,
    "not_answerable": 403,
    "not_editable": 403,
    "not_found": 404,
    "method_not_allowed": 405,
    "already_decided": 409,
    "already_resolved": 409,
    "asked_again": 409,
    "cancel_requested": 409,
    "compaction_blocked": 409,
    "digest_mismatch": 409,
    "feature_needed": 409,
    "held": 409,
    "key_reused": 409,
    "lease_lost": 409,
    "name_taken": 409,
    "not_approved": 409,
    "not_stuck": 409,
    "run_changed": 409,
    "webhook_disabled": 409,
    "run_ended": 409,
    "run_open": 409,
    "session_busy": 409,
    "stale_version": 409,
    "step_unfinished": 409,
    "subject_not_taken": 409,
    "upload_missing": 409,
    "would_settle": 409,
    "too_large": 413,
    "destination_refused": 422,
    "idempotency_mismatch": 422,
    "invalid_arguments": 422,
    "invalid_policy": 422,
    "invalid_snapshot": 422,
    "no_pending_call": 422,
    "unpaired_item": 422,
    "too_many_requests": 429,
    "internal": 500,
    "undecryptable": 500,
    "unavailable": 503,
}


class Problem(msgspec.Struct):
    """An error. Some codes add members of their own, such as `blockers`."""

    type: str
    title: str
    status: int
    code: str
    detail: str
