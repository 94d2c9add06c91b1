"""What rules ask of a call."""

import json

import pytest

from sayso import ApiError, Rule
from sayso.domain.approvals.calls import Call
from sayso.domain.rules.apply import decide
from sayso.domain.rules.check import check
from sayso.domain.rules.origin import Origin

SMALL = Rule("small", 'tool == "refund" && args.cents <= 100', "approve")


LARGE = Rule("large", 'tool == "refund" && args.cents > 1000', "review", 2, ["Finance"], 60)


NEVER = Rule("never", 'tool == "drop"', "reject", message="Not in production.")


ANY = Rule("any", "true", "approve")


def ruling(rules, arguments='{"cents": 50}', tool="refund", **facts):
    return decide(
        rules,
        Call("function", "c", "support", tool, None, None, arguments, **facts),
        Origin(requested_by="storefront", metadata={"env": "prod"}),
    )


def test_the_first_matching_rule_applies_and_the_default_is_one_reviewer():
    rules = [SMALL, LARGE, NEVER]
    assert (ruling(rules).action, ruling(rules).rule) == ("approve", "small")
    assert ruling(rules, tool="drop").message == "Not in production."
    large, middle = ruling([*rules, ANY], '{"cents": 5000}'), ruling(rules, '{"cents": 500}')
    assert (
        large.action,
        large.demand.quorum,
        large.demand.group_sets,
        large.expires_in_seconds,
    ) == (
        "review",
        2,
        [["finance"]],
        60,
    )
    assert (middle.action, middle.rule, middle.demand.quorum) == ("review", None, 1)
    every = 'kind == "function" && server == "" && agent == "support"'
    every += ' && requested_by == "storefront" && metadata.env == "prod"'
    assert ruling([Rule("all", every, "approve")]).action == "approve"


@pytest.mark.parametrize(
    "arguments",
    ["{}", '{"cents": "5"}', '{"cents": ', '{"cents": 5000, "cents": 5}', '{"cents": null}'],
)
def test_what_cannot_be_evaluated_goes_to_people_under_the_strictest_rule_that_might_apply(
    arguments,
):
    failed = ruling([SMALL, LARGE, ANY], arguments)
    assert (failed.action, failed.demand.quorum, failed.demand.group_sets) == (
        "review",
        2,
        [["finance"]],
    ) and failed.error


def test_a_failure_names_the_missing_field_and_the_other_rules_but_no_value():
    error = ruling([SMALL, LARGE], "{}").error
    assert "'small' failed: it reads `cents`" in error and "demands of 'large'" in error
    assert (
        "CANARY"
        not in ruling(
            [Rule("by key", "metadata[args.name] == 1", "approve")], '{"name": "CANARY"}'
        ).error
    )


def test_a_rule_never_approves_a_non_boolean_unsound_arguments_or_ones_that_the_sdk_would_coerce():
    assert ruling([Rule("odd", "args.cents", "approve")]).action == "review"
    assert ruling([ANY], '{"a": 1, "a": 2}').action == "review"
    rules, schema = (
        [Rule("force", "args.force == true", "reject"), ANY],
        {"properties": {"force": {"type": "boolean"}}},
    )
    assert [
        ruling(rules, f'{{"force": {each}}}', parameters=schema).action
        for each in ("true", '"true"', "false")
    ] == ["reject", "review", "approve"]


def test_an_annotation_can_add_a_demand_but_never_lift_one():
    hinted = Rule("hinted", "has(annotations.readOnlyHint)", "review")
    claims = {"annotations": {"readOnlyHint": True}}
    assert ruling([hinted, ANY], **claims).action == "review"
    assert ruling([hinted, NEVER], tool="drop", **claims).action == "reject"
    assert ruling([hinted, LARGE], '{"cents": 5000}', **claims).demand.quorum == 2


def test_ordinary_cel_passes_the_check():
    when = """args.items.all(i, i.cents < 5 && type(i.sku) == string)
              && tool.startsWith("a.b") && size(args.tool.x) > 0
              && agent.matches('tool.x') && server.contains("x")
              && !server.endsWith("y") && int(args.n) > args.l.size()
              && timestamp(args.at).getHours() < 5 && duration("1h") > duration("1s")
              && double(string(1)) > 0.0"""
    check([Rule("rich", when, "approve")])
    arguments = {
        "items": [{"cents": 1, "sku": "x"}],
        "tool": {"x": "y"},
        "n": "2",
        "l": [],
        "at": "2026-01-15T03:00:00Z",
    }
    call = Call("local_mcp", "c", "tool.x", "a.b", None, "x", json.dumps(arguments))
    assert decide([Rule("rich", when, "approve")], call, Origin()).action == "approve"


def test_a_confirmation_with_nobody_to_ask_does_not_hide_a_stricter_rule():
    rules = [Rule("own", "true", "confirm"), LARGE]
    call = Call("function", "c", "support", "refund", None, None, '{"cents": 5000}')
    assert decide(rules, call, Origin(requested_by="customer")).action == "confirm"
    assert decide(rules, call, Origin()).demand.quorum == 2


def test_the_edge_of_a_word_is_not_taken_for_a_backspace():
    with pytest.raises(ApiError, match="backspace"):
        check([Rule("no drop", r'args.sql.matches("\bdrop\b")', "reject")])
    check(rules := [Rule("no drop", r'args.sql.matches(r"\bdrop\b")', "reject")])
    assert ruling(rules, '{"sql": "drop table t"}').action == "reject"
