"""What reviewers read of a call and a run, for every combination of their states."""

import itertools
import re
from typing import get_args

from msgspec.structs import replace

from sayso.domain import views
from sayso.domain.change import RunChange
from sayso.server.wording import about_call, about_run
from sayso.wire.approvals import Execution, WhyNotStarted
from sayso.wire.runs import RunStatus, Stuck, StuckReason
from tests.support.memory import Memory

MEMORY = Memory("function")
RUN = views.run(RunChange.of(MEMORY.record, MEMORY.context()))
(CALL,) = RUN.approvals
ENDED = ("completed", "failed", "cancelled")


def is_plain(told):
    """No id, field name or flag."""
    return not re.search(r"_|`|--|None", told.badge + told.sentence)


def calls():
    for status, execution, because, replaced_by in itertools.product(
        ("approved", "rejected", "expired", "cancelled"),
        get_args(Execution),
        (None, *get_args(WhyNotStarted)),
        (None, "apr_2"),
    ):
        has_started = execution != "not_started"
        if (has_started and (because or replaced_by)) or (
            status != "approved" and (has_started or because)
        ):
            continue
        yield replace(
            CALL,
            status=status,
            execution=execution,
            not_started_because=because,
            replaced_by=replaced_by,
            decided_by=["ann", "rule:small"] if status in ("approved", "rejected") else [],
        )


def test_each_state_of_a_call_says_who_decided_and_what_comes_next():
    states = {}
    for call in calls():
        told = about_call(call)
        assert is_plain(told) and told.sentence
        if call.replaced_by:
            assert told.badge == "Asked again"
            continue
        assert ("by ann, the rule “small”" in told.badge) == bool(call.decided_by)
        will_start = call.not_started_because in ("other_calls", "hold", "subject", "worker")
        assert bool(re.search("It starts|waits its turn", told.sentence)) == will_start
        assert ("admin must check" in told.sentence) == (call.execution == "unknown")
        assert states.setdefault(told.sentence, call) == call
    assert len(states) == 15


def runs():
    for status, is_cancelled, hold_id, in_doubt, error, reason in itertools.product(
        get_args(RunStatus),
        (False, True),
        (None, "hld_1"),
        ([], ["stp_1"]),
        (None, "It broke."),
        get_args(StuckReason),
    ):
        if (
            (is_cancelled and status not in ("running", "cancelled"))
            or (hold_id and status != "ready")
            or (in_doubt and status not in ("stuck", "cancelled"))
        ):
            continue
        stuck = Stuck(reason=reason, detail="stp_1", step_ids=in_doubt, approval_ids=[])
        yield replace(
            RUN,
            status=status,
            cancel_requested=is_cancelled,
            hold_id=hold_id,
            steps_in_doubt=in_doubt,
            error=error,
            stuck=stuck if status == "stuck" else None,
            ended_at=MEMORY.now if status in ENDED else None,
        )


def test_each_state_of_a_run_is_told_truly():
    seen = set()
    for run in runs():
        told = about_run(run)
        seen.add(run.status)
        assert is_plain(told)
        assert told.sentence or run.status in ("running", *ENDED)
        assert (told.tone == "stuck") == bool(run.stuck or run.steps_in_doubt)
        assert (told.badge == "Stopping") == (run.cancel_requested and not run.ended_at)
        assert (told.badge == "On hold") == bool(run.hold_id)
        is_retried = run.status == "ready" and bool(run.error) and not run.hold_id
        assert ("tried again" in told.sentence) == is_retried
    assert seen == set(get_args(RunStatus))
