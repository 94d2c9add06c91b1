"""Telling the model what no call's output can say, such as that a screenshot shows no result."""

from msgspec.structs import replace

from sayso.wire.base import Object
from sayso.wire.worker_data import Notice


def _is_output(item: Object) -> bool:
    return str(item.get("type")).endswith("_output")


def _place_of(notice: Notice, items: list[Object]) -> int | None:
    """After its call's output and that call's siblings', since nothing may stand among them."""
    for position in reversed(range(len(items))):
        if _is_output(items[position]) and items[position].get("call_id") == notice.call_id:
            later = range(position, len(items))
            return next((each for each in later if not _is_output(items[each])), len(items))
    # The provider holds the earlier items, or a filter has dropped them.
    return None if notice.is_told else len(items)


def with_notices(items: list[Object], notices: list[Notice], path: tuple[str, ...]) -> list[Object]:
    """A request's input with the notices for the agent at `path`."""
    for notice in notices:
        if notice.path == list(path) and (place := _place_of(notice, items)) is not None:
            items = [*items[:place], {"role": "developer", "content": notice.text}, *items[place:]]
    return items


def as_told(notices: list[Notice], path: tuple[str, ...]) -> list[Notice]:
    """The notices after the agent at `path` has had an answer."""
    return [replace(each, is_told=True) if each.path == list(path) else each for each in notices]
