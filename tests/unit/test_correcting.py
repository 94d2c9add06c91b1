"""Edits, answers and escalation, as the domain decides them."""

import pytest
from msgspec.structs import replace

from sayso import ApiError, Rule
from sayso.domain.approvals import correcting, schemas, voting
from sayso.domain.approvals.argument_fields import changes_in, defaults_of, field
from sayso.domain.caller import Caller
from sayso.domain.rules.advice import Known, advice
from sayso.domain.rules.origin import Origin
from sayso.domain.rules.trials import Rehearsal
from sayso.wire.approvals import Answer, Approve, Edit, Reject
from sayso.wire.policy import Escalate
from tests.support.memory import Memory

FIRST, SECOND = (Caller(name, "reviewer", ["finance"]) for name in ("first", "second"))
DIRECTOR = Caller("director", "reviewer", ["finance", "board"])
RULES = [
    Rule("huge", "args.cents > 100000", "reject", message="Never."),
    Rule("tiny", "args.cents < 100", "approve"),
    Rule("odd", "args.cents == 777 && args.missing", "review"),
    Rule("large", "args.cents > 1000", "review", 2, ["board"], 60),
    Rule("usual", "true", "review", 2, ["finance"], 3600, editable=["cents"]),
]


def paused(rules=RULES, name="function", **fields):
    return Memory(name, rules, **fields)


def edit(memory, by=FIRST, digest=None, **arguments):
    (approval,) = memory.approvals
    body = Edit(arguments, digest or approval.digest)
    memory.do(correcting.edit, approval.id, body, memory.policy.policy.rules, by=by)
    return memory.approvals[0]


def vote(memory, by, body):
    memory.do(voting.vote, memory.approvals[0].id, body, by=by)
    return memory.approvals[0]


def refusal(act, *arguments, **options):
    with pytest.raises(ApiError) as raised:
        act(*arguments, **options)
    return raised.value.code


def test_an_edit_voids_earlier_votes_and_no_rule_settles_it():
    memory = paused()
    before = vote(memory, SECOND, Approve())
    after = edit(memory, cents=50)
    assert (after.status, after.demand.quorum, after.expires_at) == (
        "pending",
        2,
        before.expires_at,
    )
    assert refusal(vote, memory, SECOND, Approve()) == "digest_mismatch"
    assert refusal(vote, memory, SECOND, Approve(digest=before.digest)) == "digest_mismatch"
    assert vote(memory, SECOND, Approve(digest=after.digest)).decided_by == ["first", "second"]


def test_demands_accumulate_and_the_narrowest_permission_counts():
    memory = paused()
    after = edit(memory, by=DIRECTOR, cents=5000)
    assert after.demand.group_sets == [["finance"], ["board"]]
    assert (after.expires_at - memory.now).total_seconds() == 60
    assert refusal(edit, memory, by=DIRECTOR, cents=50) == "not_editable"


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"order": "B2"}, "not_editable"),
        ({"cents": "fifty"}, "invalid_arguments"),
        ({"cents": 500}, "invalid_arguments"),
        ({"cents": 50, "digest": "0" * 64}, "digest_mismatch"),
        ({"cents": 200000}, "forbidden"),
        ({"cents": 777}, "forbidden"),
        ({"cents": 5000}, "forbidden"),
        ({"cents": 50, "by": Caller("outsider", "reviewer")}, "forbidden"),
        ({"cents": 50, "by": Caller("Requester", "reviewer", ["finance"])}, "forbidden"),
    ],
)
def test_an_edit_is_refused(options, code):
    assert refusal(edit, paused(requested_by="requester"), **options) == code


@pytest.mark.parametrize("name", ["hosted_mcp", "shell", "apply_patch", "custom"])
def test_other_kinds_of_call_are_neither_edited_nor_answered(name):
    memory = paused([Rule("all", "true", "review", editable=["*"], answerable=True)], name)
    assert refusal(edit, memory, anything=1) == "not_editable"
    assert (
        refusal(memory.do, correcting.answer, memory.approvals[0].id, Answer("x"), by=FIRST)
        == "not_answerable"
    )


def test_an_edit_or_answer_after_the_deadline_is_too_late():
    memory = paused(
        [Rule("all", "true", "review", expires_in_seconds=5, editable=["*"], answerable=True)]
    )
    memory.wait(5)
    assert refusal(edit, memory, cents=50) == "already_decided"
    assert (
        refusal(memory.do, correcting.answer, memory.approvals[0].id, Answer("x"), by=FIRST)
        == "already_decided"
    )


def test_no_standing_vote_reaches_an_edited_call():
    memory = paused(RULES[-1:], "parallel")
    edited, other = memory.approvals
    memory.do(correcting.edit, edited.id, Edit({"cents": 50}, edited.digest), RULES[-1:], by=FIRST)
    memory.do(voting.vote, other.id, Approve(always=True), by=SECOND)
    assert [vote.voter.name for vote in memory.approvals[0].votes] == ["first"]


def test_escalation_widens_only_its_own_rules_groups_once_and_never_approves():
    escalate = Escalate(10, ["Finance"])
    rules = [
        Rule("hinted", "!has(annotations.title)", "review", groups=["board"], escalate=escalate),
        Rule("usual", "true", "review", groups=["finance"]),
    ]
    memory = paused(rules)
    vote(memory, FIRST, Approve())
    for seconds in (9, 1, 1):
        memory.wait(seconds)
        memory.do(voting.pass_deadlines)
    assert [event.type for event in memory.events].count("approval.escalated") == 1
    assert memory.approvals[0].demand.group_sets == [["board", "finance"], ["finance"]]
    assert memory.approvals[0].status == "pending"
    assert vote(memory, FIRST, Approve()).status == "approved"


@pytest.mark.parametrize(
    ("earlier", "later", "is_shadowed"),
    [
        ("true", 'tool == "refund"', True),
        ('tool == "refund" && args.cents > 10', 'args.cents >= 50.5 && tool == "refund"', True),
        ('tool in ["a", "refund"]', 'tool == "refund" && args.cents < -1', True),
        ("args.cents > 50", "args.cents >= 50", False),
        ("args.cents < -5", "args.cents < -1", False),
        ("has(annotations.title)", "has(annotations.title)", False),
    ],
)
def test_a_shadowed_rule_is_warned_of(earlier, later, is_shadowed):
    found = advice([Rule("a", earlier, "review"), Rule("b", later, "review")], Known())
    assert len(found) == is_shadowed


def test_a_second_vote_counts_once_its_voter_has_joined_a_group_that_is_asked_for():
    rules = [
        Rule("hinted", "!has(annotations.title)", "review", groups=["board"]),
        Rule("usual", "true", "review", groups=["finance"]),
    ]
    memory = paused(rules)
    assert vote(memory, FIRST, Approve()).status == "pending"
    promoted = Caller("first", "reviewer", ["finance", "board"])
    assert vote(memory, promoted, Approve()).status == "approved"


DECIMAL = {"anyOf": [{"type": "number"}, {"type": "string"}]}


def read(schema, typed, shown):
    return field("amount", {"properties": {"amount": schema}}, {"amount": shown}).read(typed)


@pytest.mark.parametrize(
    ("schema", "shown", "typed", "value"),
    [
        ({"type": "integer"}, 5, " 1000 ", 1000),
        ({"type": "number"}, 5, "19.99", 19.99),
        (DECIMAL, 5, "0.123456789012345678", "0.123456789012345678"),
        (DECIMAL, "5.00", "19.90", "19.90"),
        ({"type": "string"}, "A1", " B2 ", "B2"),
        ({"type": "string"}, "  a: 3\n", "  a: 5\r\n", "  a: 5\n"),
    ],
)
def test_what_is_typed_reaches_the_tool_digit_for_digit(schema, shown, typed, value):
    assert read(schema, typed, shown) == value


@pytest.mark.parametrize(
    ("schema", "typed"),
    [
        *(({"type": "integer"}, typed) for typed in ("1.000", "1,000", "1e3", "")),
        ({"type": "number"}, "0.123456789012345678"),
        ({"type": "array"}, "[0.123456789012345678]"),
        ({"type": "array"}, "[1.000]"),
        ({"type": "number"}, "1.000"),
        (DECIMAL, "19,90"),
    ],
)
def test_a_number_that_is_ambiguous_or_would_be_rounded_gets_a_message(schema, typed):
    with pytest.raises(ValueError, match="Enter a"):
        read(schema, typed, 5)


@pytest.mark.parametrize("typed", ["Cents", "cent"])
def test_a_mistyped_name_does_not_approve_the_call_as_it_was(typed):
    memory = paused([Rule("all", "true", "review", editable=["*"])])
    del memory.approvals[0].call.parameters["additionalProperties"]  # as without strict_mode
    with pytest.raises(ApiError, match=f"no argument '{typed}'. It has: order, cents"):
        edit(memory, **{typed: 50})


def test_a_refusal_for_always_that_comes_second_is_not_taken_for_recorded():
    memory = paused()
    vote(memory, FIRST, Reject(always=True))
    assert vote(memory, FIRST, Reject(always=True)).status == "rejected"
    assert refusal(vote, memory, SECOND, Reject(always=True)) == "already_decided"


def test_a_rule_that_failed_does_not_choose_the_slack_channel():
    rules = [
        Rule("acme", 'metadata.account == "acme"', "review", slack="acme"),
        Rule("globex", 'tenant == "globex"', "review", slack="globex"),
    ]
    assert paused(rules, tenant="globex").approvals[0].demand.slack == "globex"


def with_schema(rules, **properties):
    memory = paused(rules)
    memory.approvals[0].call.parameters["properties"] |= properties
    return memory


def test_only_what_was_typed_must_have_its_format():
    rules = [Rule("all", "true", "review", 2, editable=["*"])]
    memory = with_schema(rules, order={"type": "string", "format": "date"})
    assert edit(memory, cents=50).edited
    assert refusal(edit, memory, order="B2") == "invalid_arguments"


def test_nor_must_an_untouched_value_beside_it_in_an_object():
    memory = with_schema([Rule("all", "true", "review", 2, editable=["*"])], trip={})
    edit(memory, trip={"on": "Monday", "seats": 1})
    trip = {"properties": {"on": {"format": "date"}}}
    memory.approvals[0].call.parameters["properties"]["trip"] = trip
    assert edit(memory, trip={"on": "Monday", "seats": 2}).edited


def test_a_letter_beyond_ascii_is_no_misfit_that_gets_past_a_rule():
    schema = {"properties": {"payee": {"pattern": r"^[\w ]+$"}}}
    assert schemas.faults(schema, {"payee": "José Müller"}, size=30) == []
    assert schemas.faults(schema, {"payee": "José; DROP"}, size=30) != []


def test_an_emptied_entry_of_a_list_is_not_sent_as_empty_text():
    schema = {"properties": {"seats": {"type": "array", "items": {"type": "string"}}}}
    seats = field("seats", schema, {"seats": ["1A", "1B"]})
    _, errors = changes_in([seats], {"argument:seats/0": " "})
    assert "Remove entry 1" in errors["seats/0"]


def test_defaults_are_found_at_any_depth():
    target = {"properties": {"path": {}, "recursive": {"default": True}}}
    targets = {"type": "array", "items": {"anyOf": [{"$ref": "#/$defs/T"}, {"type": "string"}]}}
    schema = {"properties": {"what": targets, "force": {"default": False}}, "$defs": {"T": target}}
    schema["anyOf"] = [{"required": ["what"]}, {"required": ["force"]}]
    given = '{"what": [{"path": "/", "recursive": false}, {"path": "/tmp"}]}'
    call = replace(paused().approvals[0].call, parameters=schema, arguments_raw=given)
    assert defaults_of(call) == {"what/1/recursive": True, "force": False}


def test_a_draft_is_tried_on_the_call_as_the_model_made_it():
    memory = paused([Rule("all", "true", "review", editable=["cents"])])
    corrected = edit(memory, cents=5)
    rehearsal = Rehearsal([Rule("small", "args.cents <= 1000", "approve")], "args.cents")
    assert rehearsal.try_on(corrected, Origin.of(memory.run)).disagrees
    assert rehearsal.totals[0].sum == "500"
    declined = replace(paused().approvals[0], status="rejected", decided_by=["user:customer"])
    assert rehearsal.try_on(declined, Origin.of(memory.run)).disagrees
