"""Ids, postcodes and dates look like numbers. Rules that compare them as text still decide."""

import pytest

from sayso.domain.rules import decimals
from sayso.domain.rules.expressions import Undecided, Variables

IDS = [str(100_000 + n) for n in range(10_001)]
LINES = [{"sku": str(n), "tags": ["a", "b", "c", "d", "e", "f"]} for n in range(2000)]


@pytest.mark.parametrize(
    ("when", "args", "known", "expected"),
    [
        ("args.id in facts.ids", {"id": "100005"}, {"ids": IDS[:9000]}, True),
        (
            "args.to in facts.ids",
            {"to": "a@x.org", "zip": "10115"},
            {"ids": [f"{n}@x.org" for n in IDS]},
            False,
        ),
        ('args.zip >= "10000" && args.zip <= "14999"', {"zip": "10115"}, {}, True),
        ('args.zip.startsWith("10")', {"zip": "10115"}, {}, True),
        ('args.day >= "2026-01-01"', {"day": "2026-05-01", "id": "1"}, {}, True),
        ('args.day >= "20260101"', {"day": "20260501"}, {}, True),
        ('args.code in ["1", "01", "001"]', {"code": "01"}, {}, True),
        ('args.version in ["3.1", "3.10"]', {"version": "3.10"}, {}, True),
        ('args.country + args.zip == "DE10115"', {"country": "DE", "zip": "10115"}, {}, True),
        ('args.id == "00" + args.n', {"id": "000", "n": "0"}, {}, True),
        ("args.zip == string(facts.zip)", {"zip": "10115"}, {"zip": 10115}, True),
        ('args.id == "1" + string(facts.n)', {"id": "15"}, {"n": 5}, True),
        ('args.id == tenant + "-" + args.n', {"id": "t-1", "n": "1"}, {}, True),
        ("args.row[1] == 5", {"row": ["5", 5]}, {}, True),
        ("args.row[1] == size(args.row)", {"row": ["10115", 2]}, {}, True),
        (
            "args.address == facts.address",
            {"address": {"no": "1", "floor": 1}},
            {"address": {"no": "1", "floor": 1}},
            True,
        ),
        (
            "args.lines == facts.lines",
            {"lines": [{"id": "1", "count": 1}]},
            {"lines": [{"id": "1", "count": 1}]},
            True,
        ),
        (
            "args.lines.all(l, double(l.price) <= double(facts.most))",
            {"lines": [{"price": "5.00"}, {"price": "10.00"}]},
            {"most": "20"},
            True,
        ),
        (
            "args.lines.all(l, l.sku in facts.skus)",
            {"lines": [{"sku": "7"}]},
            {"skus": ["7", "007"]},
            True,
        ),
        (
            "args.lines.all(l, l.start <= l.end)",
            {"lines": [{"start": "0900", "end": "1000"}]},
            {},
            True,
        ),
        (
            "args.commit == facts.head",
            {"commit": "12e45678901234567890123456"},
            {"head": "abc"},
            False,
        ),
        ("args.commit == facts.head", {"commit": "1e999999999999999999"}, {"head": "0e5"}, False),
        ("args.x == facts.x", {"x": "sNaN", "y": "1"}, {"x": float("nan")}, False),
        ('double(args.x) in [1.0, double("inf")]', {"x": "1"}, {}, True),
        (
            'args.x == "1" || args.x == null || args.x == b"1" || args.x in {"1": 2}',
            {"x": "1"},
            {},
            True,
        ),
        ("args.x in facts.by_id", {"x": "1"}, {"by_id": {"1": 1}}, True),
        (" && ".join(f'args.x != "a{n}"' for n in range(200)), {"x": "1"}, {}, True),
        ('args.n == 2 ? args.x == "1" : false', {"x": "1", "n": 2}, {}, True),
        ('args.x == (has(args.n) ? "5" : "6")', {"x": "5", "n": 5}, {}, True),
        ("has(args.x) == true", {"x": "5"}, {}, True),
        ('size(args.id) == 5 && args.id != ""', {"id": "10115"}, {}, True),
        ('args.lines.exists_one(l, l.id == "1")', {"lines": [{"id": "1"}]}, {}, True),
        ('args.lines.map(l, l.id) == ["1"]', {"lines": [{"id": "1"}]}, {}, True),
        (
            'args.lines.filter(l, l.n > 0).map(l, l.id) == ["1"]',
            {"lines": [{"id": "1", "n": 1}]},
            {},
            True,
        ),
        ("args.lines.filter(l, l.n > 0) == args.lines", {"lines": [{"id": "1", "n": 1}]}, {}, True),
        ("args.lines != []", {"lines": LINES}, {}, True),
        ("args.lines != null", {"lines": LINES}, {}, True),
        ('args.ids[0] == "100000"', {"ids": IDS}, {}, True),
    ],
    ids=lambda each: each[:60] if isinstance(each, str) else "",
)
def test_a_rule_that_cel_reads_rightly_is_decided(when, args, known, expected):
    assert Variables({"args": args, "facts": known, "tenant": "t"}).satisfy(when) is expected


def test_a_rule_for_another_tool_is_not_followed_through_the_arguments(monkeypatch):
    monkeypatch.delattr(decimals, "would_misread")
    variables = Variables({"tool": "order", "args": {"price": "0.00"}})
    assert not variables.satisfy('tool == "refund" && args.price == 0')


def test_too_many_numbers_to_compare_go_to_people():
    with pytest.raises(Undecided, match="number as text"):
        Variables({"args": {"ids": IDS}}).satisfy("0 in args.ids")
