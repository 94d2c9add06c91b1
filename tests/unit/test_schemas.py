"""Ordinary schemas get the right answer, and no schema takes unbounded work."""

import json

import pytest

from sayso import Rule
from sayso.domain.approvals.calls import Call
from sayso.domain.rules.apply import decide
from sayso.domain.rules.origin import Origin
from sayso.wire.base import MAX_ITEMS, parse
from tests.support.hard_inputs import HARD_INPUTS


@pytest.mark.parametrize("name", HARD_INPUTS)
def test_a_rule_approves_only_what_is_known_to_fit(name):
    schema, arguments, fits = HARD_INPUTS[name]
    call = Call(
        "function", "c", "support", "tool", None, None, json.dumps(arguments), parameters=schema
    )
    ruling = decide([Rule("any", "true", "approve")], call, Origin())
    assert ruling.action == ("approve" if fits else "review")
    assert ("do not fit" in (ruling.error or "")) == (fits is False)


def test_commas_inside_text_are_not_items():
    assert len(parse(json.dumps(['\\",' * MAX_ITEMS + ","]))) == 1
