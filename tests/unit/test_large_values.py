"""Packing a value and unpacking it gives the same value."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso.wire.large_values import LARGE_TEXT, Packer, from_envelope, to_envelope, unpack

texts = st.sampled_from(["", "a", "\0", "\0t" + "0" * 32, "\0e1", "\ud800", "x" * LARGE_TEXT])
values = st.recursive(
    texts | st.integers(),
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda each: each * 9)
        | st.dictionaries(st.sampled_from(["input", "other"]), inner)
    ),
    max_leaves=3,
)


@given(values)
def test_any_value_comes_back(value):
    packer = Packer(group_conversations=True)
    assert unpack(packer.pack(value), packer.values.__getitem__) == value
    assert from_envelope(json.loads(json.dumps(to_envelope(value)))) == value


def test_a_small_envelope_cannot_unpack_to_any_size():
    with pytest.raises(OverflowError):
        from_envelope(to_envelope(["x" * 2**20] * 513))
