"""Why an attempt stops before its leg has ended."""

from collections.abc import Iterable
from typing import Literal

from sayso.wire.runs import CurrentTool


class Halt(Exception):
    """With no `error` the run is given back. With one it fails, unless `retryable` or `stuck`."""

    def __init__(
        self,
        error: str | None = None,
        *,
        retryable: bool = False,
        stuck: Literal["tool_changed", "incompatible"] | None = None,
        approval_ids: Iterable[str] = (),
        current_tools: dict[str, CurrentTool] | None = None,
        retry_after: float = 0,
    ) -> None:
        super().__init__(error or "The attempt was stopped.")
        self.error = error
        self.retryable = retryable
        self.stuck = stuck
        self.approval_ids = list(approval_ids)
        self.current_tools = current_tools or {}
        self.retry_after = retry_after

    @property
    def leaves_run_open(self) -> bool:
        return self.error is None or self.retryable or self.stuck is not None


class TooLarge(Halt):
    """Another attempt would make the same content, so the run stops for a person."""

    def __init__(self, what: str, refusal: Exception, remedy: str = "Cancel the run.") -> None:
        super().__init__(f"{what} is too large to keep. {refusal} {remedy}", stuck="incompatible")
