"""Choosing which runs to export."""

from collections.abc import Sequence

from sayso.replay.trace import is_a_trip
from sayso.wire.exports import Outline

# How many of the newest runs are looked at.
CANDIDATES = 10_000


def has_tripped(outline: Outline) -> bool:
    errors = (each.removeprefix("error:") for each in outline.features if each.startswith("error:"))
    return any(map(is_a_trip, errors))


def _safeguards_at_work(outline: Outline) -> set[str]:
    kinds = (
        ("rejected:", "blocked:", "error:") if has_tripped(outline) else ("rejected:", "blocked:")
    )
    return {each for each in outline.features if each.startswith(kinds)}


def most_different(outlines: Sequence[Outline], limit: int) -> list[str]:
    """Starting from the richest run, keep taking the one least like any taken so far.

    A run in which a safeguard is seen at work for the first time goes first. Ties go to the newest.
    """
    features = [frozenset(each.features) for each in outlines]
    distance = {at: 1 + len(each) / 1000 for at, each in enumerate(features)}
    chosen: list[str] = []
    at_work = [_safeguards_at_work(each) for each in outlines]
    unseen = set().union(*at_work)
    while distance and len(chosen) < limit:
        best = max(distance, key=lambda at: (len(at_work[at] & unseen), distance[at]))
        unseen -= at_work[best]
        chosen.append(outlines[best].run_id)
        del distance[best]
        for at in distance:
            distance[at] = min(
                distance[at],
                1 - len(features[at] & features[best]) / len(features[at] | features[best]),
            )
    return chosen
