"""A rule judges the call that would really run, or leaves it to people."""

import pytest

from sayso import Rule
from sayso.domain.approvals.calls import Call
from sayso.domain.gate.holds import Hold
from sayso.domain.rules.apply import decide
from sayso.domain.rules.origin import Origin
from sayso.wire.base import encode
from sayso.worker import facts
from sayso.worker.openai_agents.tool_facts import function_for

OTHERWISE = Rule("otherwise", "true", "approve")


def ruling_on(arguments, *rules, schema=None, **fields):
    raw = encode(arguments).decode()
    call = Call("function", "c", "support", "pay", None, None, raw, parameters=schema, **fields)
    return decide(list(rules), call, Origin())


def test_a_misfit_that_is_forbidden_is_no_easier_to_approve_than_one_that_is_allowed():
    rules = Rule("never", "true", "reject"), Rule("two", "true", "review", 2, ["finance"])
    demand = ruling_on({}, *rules, schema={"required": ["cents"]}).demand
    assert (demand.quorum, demand.groups) == (2, ["finance"])


@pytest.mark.parametrize(
    ("when", "action"),
    [
        ("args.price == 0", "review"),
        ("0.0 == facts.left", "review"),
        ("args.price in [0, -1]", "review"),
        ("args.price != -1", "review"),
        ("double(args.price) == 0", "reject"),
        ('args.price == "0.00"', "reject"),
        ("args.note == 0", "approve"),
        ("tool == 'other' && args.price == 0", "approve"),
    ],
)
def test_a_decimal_that_comes_as_text_slips_past_no_rule(when, action):
    given = {"price": "0.00", "note": "Free"}
    ruling = ruling_on(given, Rule("free", when, "reject"), OTHERWISE, facts={"left": "0.00"})
    assert ruling.action == action


@pytest.mark.parametrize(("last", "action"), [("9", "approve"), ("x", "review")])
def test_many_values_of_a_long_enum_can_be_checked(last, action):
    schema = {"properties": {"codes": {"items": {"enum": [str(n) for n in range(250)]}}}}
    assert ruling_on({"codes": ["1"] * 30 + [last]}, OTHERWISE, schema=schema).action == action


def test_holds_and_facts_know_an_mcp_tool_behind_its_servers_name():
    name = "mcp_files__delete_file"
    assert Hold("h", tool="delete_file").stops([name], [], None)
    assert not Hold("h", tool="file").stops([name], [], None)
    assert function_for({"delete_file": print}, name) is print


async def test_a_set_among_the_facts_reads_the_same_in_any_order():
    assert await facts.read(lambda: {"ids": {0, 8}}) == await facts.read(lambda: {"ids": {8, 0}})
