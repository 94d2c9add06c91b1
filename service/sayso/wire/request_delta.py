"""A model request as its difference from the one before, so that a run is stored in linear space.

A field that has not changed becomes `{"$previous": true}`. In the list of input items,
`{"$previous": [a, b]}` stands for the previous request's items from a up to b.
"""

from typing import Any

from sayso.wire.base import Object, checksum, member

_MARK = "$previous"
_LISTS = ("input", "messages")


def _hash(value: Any) -> str:
    return checksum(value)[:16]


def shrink(request: Object, before: Object) -> tuple[Object, Object]:
    """The difference, and the hashes to pass as `before` with the next request."""
    delta: Object = {}
    hashes: Object = {}
    for name, value in request.items():
        if name not in _LISTS or not isinstance(value, list):
            hashes[name] = _hash(value)
            delta[name] = (
                {_MARK: True}
                if isinstance(value, dict | list | str)
                and len(str(value)) > 80
                and before.get(name) == hashes[name]
                else value
            )
            continue
        hashes[name] = [_hash(item) for item in value]
        delta[name] = []
        old = before.get(name) or []
        places = (
            {each: at for at, each in reversed(list(enumerate(old)))}
            if isinstance(old, list)
            else {}
        )
        for item, hash in zip(value, hashes[name], strict=True):
            span = member(delta[name][-1], _MARK) if delta[name] else None
            if span and old[span[1] : span[1] + 1] == [hash]:
                span[1] += 1
            else:
                delta[name].append(
                    {_MARK: [places[hash], places[hash] + 1]} if hash in places else item
                )
    return delta, hashes


def expand(delta: Object, previous: Object) -> Object:
    request: Object = {}
    for name, value in delta.items():
        if name in _LISTS and isinstance(value, list):
            spans = [(item, member(item, _MARK)) for item in value]
            request[name] = [
                each
                for item, span in spans
                for each in (previous[name][slice(*span)] if span else [item])
            ]
        else:
            request[name] = previous[name] if member(value, _MARK) else value
    return request
