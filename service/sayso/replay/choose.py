"""Choosing which runs to export."""

from collections.abc import Sequence

from sayso.wire.exports import Outline

# How many of the newest runs are looked at.
CANDIDATES = 10_000


def most_different(outlines: Sequence[Outline], limit: int) -> list[str]:
    """Starting from the richest run, keep taking the one least like any taken so far.

    Ties go to the newest.
    """
    features = [frozenset(each.features) for each in outlines]
    distance = {at: 1 + len(each) / 1000 for at, each in enumerate(features)}
    chosen: list[str] = []
    while distance and len(chosen) < limit:
        best = max(distance, key=distance.__getitem__)
        chosen.append(outlines[best].run_id)
        del distance[best]
        for at in distance:
            distance[at] = min(
                distance[at],
                1 - len(features[at] & features[best]) / len(features[at] | features[best]),
            )
    return chosen
