"""A model's response as the journal keeps it, whole, and as the runner is given it again."""

import dataclasses
import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from agents import Model, ModelResponse, Usage
from openai.types.responses import Response, ResponseCompletedEvent, ResponseOutputItemDoneEvent
from pydantic_core import to_jsonable_python

from sayso.wire.base import Object
from sayso.worker.openai_agents import hosted_errors, sdk_private

_IN_A_RESPONSE = ("output", "usage", "response_id")
# A response repeats these from its request, and the tools can hold credentials.
_ECHOED = {"tools", "instructions"}


def dump(item: Any, exclude: set[str] | None = None) -> Object:
    return dict(
        item.model_dump(
            mode="json", exclude=exclude, exclude_unset=True, by_alias=True, warnings=False
        )
    )


def as_items(output: list[Object]) -> list[Any]:
    return Response.construct(output=[hosted_errors.mended(each) for each in output]).output


@dataclass(frozen=True, kw_only=True)
class Answer:
    """`envelope` is the Responses API's body without its output.

    `turn` is what the SDK's adapter said beside that, by the names of `ModelResponse`.
    """

    output: list[Any]
    envelope: Object
    turn: Object

    @classmethod
    def of_response(cls, response: ModelResponse) -> Self:
        turn = {
            field.name: value
            for field in dataclasses.fields(response)
            if field.init and field.name not in _IN_A_RESPONSE
            if (value := getattr(response, field.name)) is not None
        }
        return cls(
            output=sdk_private.whole_output(response),
            envelope={"id": response.response_id, "usage": to_jsonable_python(response.usage)},
            turn=to_jsonable_python(turn, fallback=str),
        )

    @classmethod
    def of_event(cls, event: Any, earlier_events: Sequence[Any]) -> Self | None:
        """None unless the event ends a stream with a response that the runner will accept."""
        turn = sdk_private.turn_decision(event)
        is_terminal = isinstance(event, ResponseCompletedEvent) or "checkpoint_reason" in turn
        if not is_terminal or turn.get("rejected"):
            return None
        response = event.response
        if request_id := getattr(response, "_request_id", None):
            turn["request_id"] = request_id
        done = [each for each in earlier_events if isinstance(each, ResponseOutputItemDoneEvent)]
        done.sort(key=lambda each: each.output_index)
        return cls(
            output=response.output or [each.item for each in done],
            envelope={"usage": None, **dump(response, exclude={"output", *_ECHOED})},
            turn={name: value for name, value in turn.items() if name != "rejected"},
        )

    @classmethod
    def of_record(cls, response: Object, turn: Object) -> Self:
        envelope = {name: value for name, value in response.items() if name != "output"}
        return cls(output=as_items(response["output"]), envelope=envelope, turn=turn)

    def _body(self) -> Response:
        body = Response.construct(**self.envelope)
        body.output = self.output
        return body

    def as_response(self) -> ModelResponse:
        body = self._body()
        counts = {
            field.name: value
            for field in dataclasses.fields(Usage)
            if (value := getattr(body.usage, field.name, None)) is not None
        }
        response = sdk_private.model_response(
            output=self.output, usage=Usage(**{"requests": 1, **counts}), response_id=body.id
        )
        for field in dataclasses.fields(response):
            if field.name in self.turn:
                setattr(response, field.name, self.turn[field.name])
        return response

    def as_event(self) -> ResponseCompletedEvent:
        body = self._body()
        body._request_id = self.turn.get("request_id")
        event = ResponseCompletedEvent.construct(
            type="response.completed", response=body, sequence_number=0
        )
        if not hasattr(Model, "with_turn_decision"):  # older versions of the SDK
            return event
        names = inspect.signature(Model.with_turn_decision).parameters
        decision = {name: value for name, value in self.turn.items() if name in names}
        return Model.with_turn_decision(event, **decision)
