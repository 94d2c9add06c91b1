"""Why an attempt stops before its leg has ended."""

from collections.abc import Iterable
from typing import Literal


class Halt(Exception):
    """With no `error` the run is given back. With one it fails, unless `retryable` or `stuck`."""

    def __init__(
        self,
        error: str | None = None,
        *,
        retryable: bool = False,
        stuck: Literal["tool_changed", "incompatible"] | None = None,
        approval_ids: Iterable[str] = (),
    ) -> None:
        super().__init__(error or "The attempt was stopped.")
        self.error = error
        self.retryable = retryable
        self.stuck = stuck
        self.approval_ids = list(approval_ids)

    @property
    def leaves_run_open(self) -> bool:
        return self.error is None or self.retryable or self.stuck is not None
