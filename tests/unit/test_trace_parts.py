"""Storing requests as differences, and choosing runs to export."""

from hypothesis import given, settings
from hypothesis import strategies as st

from sayso.replay.choose import most_different
from sayso.wire import request_delta
from sayso.wire.exports import Outline


@settings(max_examples=40)
@given(
    st.lists(
        st.fixed_dictionaries(
            {
                "input": st.lists(st.sampled_from([{"a": n} for n in range(4)])) | st.text(),
                "tools": st.sampled_from(["x" * 99, []]),
            }
        )
    )
)
def test_any_series_of_requests_comes_back_from_its_differences(requests):
    hashes, previous = {}, {}
    for request in requests:
        shrunk, hashes = request_delta.shrink(request, hashes)
        previous = request_delta.expand(shrunk, previous)
        assert previous == request


def test_the_runs_that_differ_most_are_chosen():
    common = [Outline(f"common-{n}", ["a", "b"]) for n in range(50)]
    rare = [Outline("handoff", ["a", "b", "c"]), Outline("rejected", ["d"])]
    assert sorted(most_different(common + rare, 3)) == ["common-0", "handoff", "rejected"]
