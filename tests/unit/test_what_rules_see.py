"""A rule judges the call that would really run, or leaves it to people."""

from dataclasses import dataclass
from decimal import Decimal

import pytest
from pydantic import BaseModel, Field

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
        ("args.price != 0", "review"),
        ("args.price != -1", "reject"),
        ("args.price == 5", "approve"),
        ('args.price == "0"', "review"),
        ("args.price == facts.left", "reject"),
        ('args.price < "0.50"', "reject"),
        ("double(args.price) < double(facts.left) + 1.0", "reject"),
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


@pytest.mark.parametrize(
    "when",
    [
        'args["price"] == 0',
        "args.lines[0].price == 0",
        "args.lines.exists(line, line.price == 0)",
        "0 in args.prices",
        "args.price == facts.nothing",
        "args.price == double(facts.nothing)",
        "args.price == facts.nothing * 2",
        "args.prices == [0]",
        "0 in args.lines.map(line, line.price)",
        "args.lines.filter(line, true).exists(each, each.price == 0)",
        "(true ? args.price : 1) == 0",
    ],
)
def test_a_decimal_slips_past_no_rule_however_it_is_reached(when):
    given = {"price": "0.00", "prices": ["0.00"], "lines": [{"price": "0.00"}]}
    ruling = ruling_on(given, Rule("free", when, "reject"), OTHERWISE, facts={"nothing": 0})
    assert ruling.action == "review" and "number as text" in ruling.error


async def test_two_decimals_are_not_ordered_as_text():
    known = await facts.read(lambda: {"paid": Decimal("20.00")})
    rule = Rule("within", "args.amount <= facts.paid", "approve")
    assert ruling_on({"amount": "1000.00"}, rule, facts=known).action == "review"
    assert ruling_on({"amount": "10.00"}, rule, facts=known).action == "approve"


def test_a_number_as_text_keeps_no_other_argument_from_a_rejection():
    rule = Rule("never", 'args.payee == "blocked" || args.price == 0', "reject")
    assert ruling_on({"payee": "blocked", "price": "5.00"}, rule).action == "reject"


@pytest.mark.parametrize(
    ("pattern", "payee"),
    [(r"^[\w ]{1,50}$", "José Müller"), (r"^\w{2,30}$", "Müller"), (r"^\b\w+\b$", "José")],
)
def test_an_accent_is_no_misfit_under_any_pattern_that_the_tool_accepts(pattern, payee):
    class Arguments(BaseModel):
        payee: str = Field(pattern=pattern)

    Arguments(payee=payee)
    schema = Arguments.model_json_schema()
    ruling = ruling_on({"payee": payee}, Rule("never", "true", "reject"), schema=schema)
    assert (ruling.action, ruling.error) == ("reject", None)


class Order(BaseModel):
    ids: set[int]


@dataclass
class Basket:
    ids: set[int]


@pytest.mark.parametrize("holder", [Order, Basket])
async def test_a_set_inside_an_object_among_the_facts_reads_the_same_in_any_order(holder):
    one = await facts.read(lambda: {"order": holder(ids={0, 8})})
    assert one == await facts.read(lambda: {"order": holder(ids={8, 0})})
