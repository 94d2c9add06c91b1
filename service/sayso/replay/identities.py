"""The values by which the application said whose run it was."""

import re
from collections.abc import Set

from sayso.replay import personal_data
from sayso.replay.trace import Trace
from sayso.wire.base import flattened

KIND = personal_data.NAME
# Shorter values would take innocent text with them.
_SHORTEST = 3
# In metadata, these are settings far more often than names: "pro", "true", "0.5".
_A_SETTING = re.compile(r"[a-z_]+|-?[\d.]+")
_NAMES_SOMEBODY = re.compile(r"(id|name|number|customer|user|account|owner)s?$", re.IGNORECASE)


def of(trace: Trace, kept: Set[str]) -> set[str]:
    """Its requester, its session's id, and its metadata. `kept` names fields to leave out."""
    values = {trace.requested_by or "", trace.session_id or ""}
    for path, value in flattened(trace.metadata):
        is_kept = not kept.isdisjoint(path.lower().split("."))
        is_a_name = _NAMES_SOMEBODY.search(path) and value not in ("null", "true", "false")
        if not is_kept and (is_a_name or not _A_SETTING.fullmatch(value)):
            values.add(value)
    of_the_code = {trace.agent, *(each.agent for each in trace.exchanges)}
    of_the_code |= {each.name for each in trace.calls}
    return {
        value
        for value in values - of_the_code
        # An address or a number in it gets a stand-in that passes the same checks.
        if len(value) >= _SHORTEST and not any(personal_data.find(value))
    }
