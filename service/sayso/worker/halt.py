"""The ways in which an attempt stops before its leg has ended."""

from collections.abc import Iterable
from typing import Literal

from msgspec.structs import asdict

from sayso.wire.runs import CurrentTool, Ending, Fail, Release


class Halt(Exception):
    def ending(self, handed_in: Ending) -> Release:
        """What the server is told."""
        raise NotImplementedError


class HandBack(Halt):
    """Another worker may have the run. That costs no attempt."""

    def __init__(self) -> None:
        super().__init__("The attempt was stopped.")

    def ending(self, handed_in: Ending) -> Release:
        return Release(**asdict(handed_in))


class TryAgain(Halt):
    def __init__(self, error: str, *, retry_after: float = 0) -> None:
        super().__init__(error)
        self._retry_after = retry_after

    def ending(self, handed_in: Ending) -> Fail:
        return Fail(
            error=str(self),
            retryable=True,
            retry_after_seconds=self._retry_after,
            **asdict(handed_in),
        )


class NeedsAdmin(Halt):
    def __init__(
        self,
        error: str,
        *,
        reason: Literal["tool_changed", "incompatible"],
        approval_ids: Iterable[str] = (),
        current_tools: dict[str, CurrentTool] | None = None,
    ) -> None:
        super().__init__(error)
        self.reason = reason
        self.approval_ids = list(approval_ids)
        self.current_tools = current_tools or {}

    def ending(self, handed_in: Ending) -> Fail:
        return Fail(
            error=str(self),
            stuck=self.reason,
            approval_ids=self.approval_ids,
            current_tools=self.current_tools,
            **asdict(handed_in),
        )


class TooLarge(NeedsAdmin):
    """Another attempt would make the same content."""

    def __init__(self, what: str, refusal: Exception, remedy: str = "Cancel the run.") -> None:
        super().__init__(f"{what} is too large to keep. {refusal} {remedy}", reason="incompatible")


class RunFailed(Halt):
    """The only one of these that ends the run."""

    def ending(self, handed_in: Ending) -> Fail:
        return Fail(error=str(self), **asdict(handed_in))
