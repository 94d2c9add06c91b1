"""Rules against the CEL language definition. None stands for an error, which goes to a person."""

import json

import pytest

from sayso import Rule
from sayso.domain.approvals.calls import Call
from sayso.domain.rules.apply import decide
from sayso.domain.rules.check import check
from sayso.domain.rules.origin import Origin

NOON = "2026-07-01T12:00:00Z"
ADDRESS = r"args.v.matches('^\\w+@corp\\.com$')"

STRINGS = [
    ("size(args.v) == 2", "é😀", True),
    ("size(bytes(args.v)) == 6", "é😀", True),
    ("args.v == 'é'", "e\u0301", False),
    ("args.v > '\\uffff'", "😀", True),
    ("args.v.startsWith('a') && args.v.endsWith('c') && args.v.contains('b')", "abc", True),
    ("args.v.contains('a')", ["a"], None),
    ("args.v == 'a'", "a\0b", None),
    ("'a' in args.v", {"a\0b": 1}, None),
    ("args.v.all(each, each == 'a')", ["a", "a\ud800"], None),
    ("tool == 'other' && args.v == 'a'", "a\0b", False),
]
RE2 = [
    (ADDRESS, "anna@corp.com", True),
    (ADDRESS, "\u0430nna@corp.com", False),
    (ADDRESS, "anna@corp.com\n", False),
    (r"args.v.matches('^\\d+$')", "\u0665", False),
    (r"args.v.matches('\\s')", "\u00a0", False),
    (r"args.v.matches('^\\pL+$')", "é", True),
    ("args.v.matches('^.$')", "😀", True),
    ("matches(args.v, 'b')", "abc", True),
    ("'aa'.matches(args.v)", r"(a)\1", None),
]
DURATIONS = [
    ("duration(args.v) <= duration('1h')", "59m59.5s", True),
    ("duration(args.v) <= duration('1h')", "1h1ns", False),
    ("duration(args.v) <= duration('1h')", "1h500h", False),
    *(
        ("duration(args.v) <= duration('1h')", text, None)
        for text in ("1h 500h", "1s!", "1d", "1", "", "-inf")
    ),
    ("duration(args.v).getMinutes() == 90", "1h30m", True),
]
TIMESTAMPS = [
    ("timestamp(args.v).getHours('Europe/Paris') == 14", NOON, True),
    ("timestamp(args.v).getHours('-02:30') == 9", NOON, True),
    ("timestamp(args.v).getHours() == 12", "2026-07-01T14:00:00+02:00", True),
    ("timestamp(args.v).getMonth() == 6 && timestamp(args.v).getDate() == 1", NOON, True),
    ("timestamp(args.v).getDayOfMonth() == 0 && timestamp(args.v).getDayOfWeek() == 3", NOON, True),
    (f"timestamp(args.v) > timestamp('{NOON}')", "2026-07-01T12:00:00.000000001Z", True),
    *(
        ("timestamp(args.v).getFullYear() > 0", text, None)
        for text in (
            "2026-07-01",
            "2026-02-30T00:00:00Z",
            "2026-7-1T12:00:00Z",
            f" {NOON}",
            "2026-07-01T12:00:00+02",
        )
    ),
    ("timestamp(args.v) + duration('48h') > timestamp(args.v)", "9999-12-31T00:00:00Z", None),
]
NUMBERS = [
    ("args.v <= 100", 100.0, True),
    ("args.v <= 100", 100.5, False),
    ("args.v == 5.0", 5, True),
    ("size(args.v) < 1.5", "a", True),
    ("args.v == 9007199254740992", 2**53 + 1, False),
    ("args.v / 2 == -3 && args.v % 2 == -1", -7, True),
    ("int(args.v) == -1", -1.9, True),
    *(("args.v <= 100", value, None) for value in (True, "5", None, 2**63, -(2**63) - 1, -1e300)),
    ("args.v + 1 < 100", 2**63 - 1, None),
    ("-args.v < 100", -(2**63), None),
    ("100 / args.v < 1", 0, None),
]
LOGIC = [
    ("args.missing || args.v", True, True),
    ("args.missing && args.v", False, False),
    ("args.missing && args.v", True, None),
    ("args.v.all(a, args.v.all(b, a == b))", [1] * 200, None),
]


@pytest.mark.parametrize(
    ("when", "value", "expected"), [*STRINGS, *RE2, *DURATIONS, *TIMESTAMPS, *NUMBERS, *LOGIC]
)
def test_a_rule_means_what_the_spec_says(when, value, expected):
    rules = [Rule("tried", when, "approve")]
    check(rules)
    call = Call("function", "c", "support", "refund", None, None, json.dumps({"v": value}))
    ruling = decide(rules, call, Origin())
    assert (None if ruling.error else ruling.action == "approve") == expected
    assert ruling.action == ("approve" if expected else "review")


def test_a_name_or_metadata_that_would_be_cut_short_goes_to_a_person():
    call = Call("function", "c", "support", "lookup\0refund", None, None, "{}")
    for when in ("tool == 'lookup'", "metadata.env == 'dev'"):
        assert (
            "holds a NUL"
            in decide([Rule("r", when, "approve")], call, Origin(metadata={"env": "dev\0"})).error
        )
