"""What can be erased from an event without breaking the chain: its names, and its digests.

The chain covers the event with these values masked, and a salted hash of each kind. Erasing masks
the values for good, and keeps that hash in place of its salt.
"""

from collections.abc import Collection
from typing import Any

from msgspec.structs import replace

from sayso.wire.base import checksum
from sayso.wire.events import Event

NAMES = "names"
DIGESTS = "digests"
KINDS = (NAMES, DIGESTS)
ERASED = "[erased]"
ERASED_USER = f"user:{ERASED}"
_KIND_OF_FIELD = {
    **dict.fromkeys(("session_id", "requested_by", "tenant"), NAMES),
    **dict.fromkeys(("digest", "previous_digest", "answer_hash"), DIGESTS),
}
# These name staff and rules, which stay, or an end user who has confirmed a call.
_VOTER_FIELDS = ("actor", "decided_by", "person")


def without_end_user(voter: str) -> str:
    return ERASED_USER if voter.startswith("user:") else voter


def _masked(value: Any, field: str, taken: dict[str, list[str]]) -> Any:
    """Adds what it takes out to `taken`, which has a list for each kind that is to go."""
    if isinstance(value, dict):
        return {name: _masked(value[name], name, taken) for name in sorted(value)}
    if isinstance(value, list):
        return [_masked(each, field, taken) for each in value]
    if not isinstance(value, str):
        return value
    if field in _VOTER_FIELDS and value.startswith("user:") and NAMES in taken:
        taken[NAMES].append(value)
        return ERASED_USER
    if (kind := _KIND_OF_FIELD.get(field, "")) in taken:
        taken[kind].append(value)
        return ERASED
    return value


def cleared(event: Event, kinds: Collection[str] = KINDS) -> Event:
    """The event without these values, as far as it has their salts."""
    taken: dict[str, list[str]] = {kind: [] for kind in kinds if kind in event.salts}
    actor = _masked(event.actor, "actor", taken)
    data = _masked(event.data, "data", taken)
    hashes = {kind: checksum([event.salts[kind], values]) for kind, values in taken.items()}
    salts = {kind: salt for kind, salt in event.salts.items() if kind not in taken}
    return replace(event, actor=actor, data=data, salts=salts, erased=event.erased | hashes)
