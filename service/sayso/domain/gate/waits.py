"""The values of a run's `waits_for`. A hold is named by its id."""

from typing import Literal

# Before a subject's key: its holder is running, or is not and may need an admin.
SUBJECT = "subject:"
SUBJECT_IN_DOUBT = "subject_in_doubt:"


def kind_of(waits_for: str) -> Literal["hold", "subject", "subject_in_doubt"]:
    if waits_for.startswith(SUBJECT):
        return "subject"
    return "subject_in_doubt" if waits_for.startswith(SUBJECT_IN_DOUBT) else "hold"
