"""Where a journal's steps go: to the server, or in a replay, into the new trace."""

from collections.abc import Sequence
from typing import Protocol

from sayso.wire.steps import Recorded, Step, StepReport, Steps, SubjectTaken, TakeSubject
from sayso.worker.lease import Lease
from sayso.worker.text_relay import TextRelay


class StepStore(Protocol):
    @property
    def is_open(self) -> bool:
        """Whether anything new may start, as far as is known."""

    async def confirm(self) -> None:
        """Bring `is_open` up to date, if it may be stale."""

    async def write(self, reports: Sequence[StepReport]) -> list[Step]:
        """Gives the steps that were to start, but that have a result already."""

    async def take_subject(self, step_key: str, subject: str) -> bool: ...

    def text_relay(self, step_key: str) -> TextRelay | None: ...


class OnServer:
    def __init__(self, lease: Lease) -> None:
        self._lease = lease

    @property
    def is_open(self) -> bool:
        return not (self._lease.lost or self._lease.cancel_requested)

    async def confirm(self) -> None:
        await self._lease.confirm()

    async def write(self, reports: Sequence[StepReport]) -> list[Step]:
        body = Steps(self._lease.token, list(reports))
        recorded = await self._lease.post("steps", Recorded, body)
        self._lease.cancel_requested |= recorded.cancel_requested
        return recorded.finished

    async def take_subject(self, step_key: str, subject: str) -> bool:
        body = TakeSubject(self._lease.token, step_key, subject)
        return (await self._lease.post("subject", SubjectTaken, body)).granted

    def text_relay(self, step_key: str) -> TextRelay:
        return TextRelay(self._lease, step_key)
