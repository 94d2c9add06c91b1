"""Telling the model what ran, after a reviewer has edited its call."""

import json
from contextlib import suppress

from agents import FunctionTool

from sayso.wire.base import Object


def add(notes: list[str], tool: FunctionTool, output_item: Object) -> None:
    """Only the item that the model and the session get is changed, not the tool's Python result."""
    note = "\n".join(notes)
    output = output_item["output"]
    if not isinstance(output, str):
        output_item["output"] = [*output, {"type": "input_text", "text": note}]
        return
    if tool.output_json_schema:  # it has to stay JSON
        with suppress(ValueError, TypeError):
            output_item["output"] = json.dumps({**json.loads(output), "reviewer_note": note})
            return
    output_item["output"] = f"{output}\n\n{note}"
