"""Erasing a customer."""

from typing import Annotated

from msgspec import Meta, Struct

from sayso.wire.base import Body, Name


class Customer(Body, frozen=True):
    """Give `requested_by` or `metadata` (KEY=VALUE). `tenant` narrows either, or stands alone.

    A `dry_run` only counts.
    """

    requested_by: Name | None = None
    metadata: Annotated[str, Meta(max_length=2000, pattern=r"^\s*[^=\s][^=]*=")] | None = None
    tenant: Name | None = None
    dry_run: bool = False

    def __post_init__(self) -> None:
        if self.requested_by and self.metadata:
            raise ValueError("give `requested_by` or `metadata`, not both")
        if not (self.requested_by or self.metadata or self.tenant):
            raise ValueError("name the customer by `requested_by`, `metadata` or `tenant`")


class Erasure(Struct, kw_only=True):
    """What was erased, or would be. While `is_finished` is false, send the request again."""

    runs: int = 0
    # Those of the runs that are not the customer's own, but share a session with them.
    others_runs: int = 0
    sessions: int = 0
    # Events that were written without salts keep their names and digests.
    events_not_cleared: int = 0
    # These are left alone, with their sessions: each is open, or keeps a subject in doubt.
    open_run_ids: list[str] = []
    is_finished: bool = True
