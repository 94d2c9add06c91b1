"""Reading a pending call."""

import json

import pytest

from sayso.domain.approvals.calls import Call, changes, fingerprint
from sayso.domain.formats import run_state as reader
from tests.support.server import snapshot


@pytest.mark.parametrize(
    "raw", ['{"a": ', '{"a": 1, "a": 2}', '{"a": "\0"}', '{"a": NaN}', '{"a": 1e999}', "[1]"]
)
def test_unsound_arguments_are_not_parsed(raw):
    arguments, error = Call("function", "c", "a", "t", None, None, raw).arguments()
    assert arguments is None and error


def test_hosted_annotations_come_from_the_tool_list_and_absent_stays_absent():
    listed, unlisted = (
        reader.pending_calls(json.loads(snapshot(name)))[-1] for name in ("hosted_mcp", "mixed")
    )
    assert (listed.annotations, unlisted.annotations) == ({"destructiveHint": True}, None)


def test_a_change_of_definition_is_named():
    before = fingerprint({"properties": {"cents": {"type": "integer"}}}, "https://a")
    after = fingerprint({"properties": {"amount": {"type": "integer"}}}, "https://b")
    assert changes(before, before) == []
    assert changes(before, after) == [
        "parameter 'amount' was added",
        "parameter 'cents' was removed",
        "the endpoint changed",
    ]
