"""A model's text on its way to a run's followers.

Text that never reaches the journal is taken back.
"""

from sayso.domain.change import RunChange
from sayso.domain.runs.run import Draft
from sayso.errors import ApiError
from sayso.wire.streams import Delta, NewText


def _part(change: RunChange, key: str) -> str:
    return f"{change.run.leg}:{key}"


def add_text(change: RunChange, new: NewText) -> None:
    """A repeat of a request adds nothing."""
    if not change.run.stream:
        raise ApiError(
            "invalid_request", "This run was not started with `stream`. Send no text for it."
        )
    draft = change.run.draft
    sent = draft.length if draft and draft.key == new.key else 0
    if new.discard:
        discard_draft(change)
    elif new.offset > sent:
        raise ApiError(
            "invalid_request",
            f"Only {sent} characters of this step have come so far. "
            "Send the text from that offset.",
        )
    elif text := new.text[sent - new.offset :]:
        change.update(draft=Draft(key=new.key, length=sent + len(text)))
        change.delta = Delta(part=_part(change, new.key), text=text)


def keep_draft(change: RunChange, finished_key: str) -> None:
    """Another attempt would be fed this step, so its text stands."""
    if change.run.draft and change.run.draft.key == finished_key:
        change.update(draft=None)


def discard_draft(change: RunChange) -> None:
    if draft := change.run.draft:
        change.update(draft=None)
        change.delta = Delta(part=_part(change, draft.key), discard=True)
