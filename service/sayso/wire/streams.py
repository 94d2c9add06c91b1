"""What a follower of a run is sent."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from sayso.wire.base import Body, Name
from sayso.wire.runs import ENDED, RunStatus
from sayso.wire.steps import Step


class StatusChange(Struct):
    """The data of a `run` event. The last one has the run's `output` or `error`."""

    id: str
    status: RunStatus
    output: Any = None
    error: str | None = None


class Delta(Struct):
    """The data of a `delta` event: more text of one model response, which `part` names.

    With `discard`, that response was cut off. Drop all the text that you have of its `part`.
    """

    part: str
    text: str = ""
    discard: bool = False


class NewText(Body, frozen=True):
    """More text of the model step `key`. `offset` counts the characters that were sent before."""

    lease: Name
    key: Name
    offset: Annotated[int, Meta(ge=0, le=2**30)] = 0
    text: Annotated[str, Meta(max_length=1_000_000)] = ""
    discard: bool = False


@dataclass(frozen=True)
class Followed:
    """One server-sent event. `id` is what to resume from."""

    id: str
    type: Literal["run", "step", "delta"]
    data: StatusChange | Step | Delta

    @property
    def is_last(self) -> bool:
        return isinstance(self.data, StatusChange) and self.data.status in ENDED


DATA_OF: dict[str, type[StatusChange | Step | Delta]] = {
    "run": StatusChange,
    "step": Step,
    "delta": Delta,
}
