"""A snapshot holds a digest of each call, and does not resume if the call differs from it."""

import json
from collections.abc import Iterator
from typing import Any

from sayso.wire.base import Object
from sayso.worker.openai_agents import sdk_private


def _digests(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        if identity := sdk_private.private("tool_invocation_identity")(value):
            _kind, _call_id, digest = identity
            yield digest
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _digests(item)


def renewed(original: Object, changed: Object) -> Object:
    """`changed` has the same calls as `original`, with other text in their arguments."""
    text = json.dumps(changed)
    for old, new in set(zip(_digests(original), _digests(changed), strict=False)):
        text = text.replace(old, new)
    return dict(json.loads(text))
