"""Why `ask` has no result to give."""

from sayso.errors import SaysoError
from sayso.wire.runs import Run


class NoResult(SaysoError):
    def __init__(self, message: str, run: Run) -> None:
        super().__init__(message)
        self.run = run


class Refused(NoResult):
    """It was rejected, expired or cancelled. Under this key, the action never runs."""


class Pending(NoResult):
    """The timeout has passed. Ask again with the same key to go on waiting."""


class InDoubt(NoResult):
    """An admin must resolve it. The action may have taken effect."""


class Failed(NoResult):
    """The action has raised, in an earlier call or another process. It is not run again."""


class NotStarted(SaysoError):
    """Raised by a `do` that can prove that it did nothing. Its approval still stands."""
