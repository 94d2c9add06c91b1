"""Reading a request's body as a wire type, and saying plainly why it is not one."""

import re
from typing import Any

import msgspec

from sayso.errors import ApiError
from sayso.wire.base import TooManyItems, member, parse
from sayso.wire.large_values import MAX_EXPANDED_BYTES, from_envelope


def read_as(wanted: Any, body: bytes, packed: bool) -> Any:
    try:
        value = from_envelope(parse(body)) if packed else parse(body)
        return msgspec.convert(value, wanted)
    except TooManyItems as error:
        raise ApiError("too_large", f"The body is too large: {error}.") from None
    except OverflowError:
        limit = MAX_EXPANDED_BYTES // 2**20
        raise ApiError(
            "too_large", f"Unpacked, the body is beyond the limit of {limit} MB."
        ) from None
    except msgspec.ValidationError as error:
        cause = _plainly(str(error), value)
        raise ApiError("invalid_request", f"The body is not valid: {cause}.") from None
    except ValueError as error:
        raise ApiError("invalid_request", f"The body cannot be read as JSON: {error}.") from None


def _plainly(message: str, body: Any) -> str:
    if message.startswith("Expected `str` matching regex"):
        slash = ", no slash" if "[^/" in message else ""
        message = (
            f"{message.rpartition(' - at ')[2]} must have no control character{slash} and no "
            "space at either end"
        )
    # An entry of a list is easier to find by its name than by its number.
    if (place := re.search(r"`\$\.(\w+)\[(\d+)\][^`]*`[^`]*$", message)) and isinstance(
        entries := member(body, place[1]), list
    ):
        name = member(dict(enumerate(entries)).get(int(place[2])), "name")
        message += f" (in {name!r})" if name else ""
    return message
