"""Keeping the messages of a run's `RunInputQueue`, which the SDK holds only in memory.

Every message is recorded with the next step. A retry hands each to the runner just before the
request that first carried it, so the recorded responses still answer what they answered then.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any
from weakref import WeakKeyDictionary

from agents import UserError

from sayso.wire.base import Object
from sayso.wire.worker_data import ModelData
from sayso.worker.halt import NeedsAdmin

ONE_QUEUE_A_RUN = (
    "An `input_queue` belongs to one run, or one person's messages reach another's. "
    "Give register a function as run_config=, and have it return each run's own queue."
)
_run_ids: WeakKeyDictionary[Any, str] = WeakKeyDictionary()


class QueuedInput:
    """`carried` was left in the queue at the last pause. `recorded` is the leg's steps' data."""

    def __init__(self, carried: list[str], *, recorded: Sequence[Object]) -> None:
        steps = [ModelData.read(data) for data in recorded if _is_about_input(data)]
        versions = [carried, *(step.queued_input for step in steps)]
        self._messages = max(versions, key=len).copy()
        # For each recorded request that is still to come, how many messages had been taken by then.
        self._taken = [step.inputs_taken for step in steps if step.inputs_taken is not None]
        self._recorded_count = len(self._messages)
        self._given_count = 0
        self._queue: Any = None
        self._give: Callable[[str], None] = lambda _: None

    @contextmanager
    def watching(self, queue: Any, run_id: str) -> Iterator[None]:
        """For an attempt. The run's config may have no queue."""
        if queue is None:
            yield
            return
        if _run_ids.setdefault(queue, run_id) != run_id:
            raise NeedsAdmin(ONE_QUEUE_A_RUN, reason="incompatible")
        self._queue = queue
        self._give = queue.add_input
        self._messages += queue.take_pending_input()
        queue.add_input = self._add
        try:
            self._catch_up()
            yield
        except BaseException:
            self._leave_only_unrecorded()
            raise
        finally:
            del queue.add_input

    def _add(self, text: str) -> None:
        if not self._taken:
            self._give(text)
            self._given_count += 1
        self._messages.append(text)

    def _catch_up(self) -> None:
        due = self._taken[0] if self._taken else len(self._messages)
        for text in self._messages[self._given_count : due]:
            self._give(text)
            self._given_count += 1

    def _leave_only_unrecorded(self) -> None:
        with suppress(UserError):  # a cancelled run can hold its queue a moment longer
            self._queue.take_pending_input()
            for text in self._messages[self._recorded_count :]:
                self._give(text)

    @property
    def taken_count(self) -> int | None:
        """How many messages the runner has put into requests. None if the run has no queue."""
        if self._queue is None:
            return None
        return self._given_count - len(self._queue.pending_input)

    def to_record(self) -> list[str]:
        self._recorded_count = len(self._messages)
        return list(self._messages)

    def after_response(self) -> None:
        """For each response to the run's own agents, recorded or new."""
        del self._taken[:1]
        if self._queue is not None:
            self._catch_up()

    def take_unsent(self) -> list[str]:
        """At a pause: the messages that the next leg must begin with."""
        if self._queue is None:
            return self._messages
        return [*self._queue.take_pending_input(), *self._messages[self._given_count :]]


def _is_about_input(data: Object) -> bool:
    return "queued_input" in data or "inputs_taken" in data
