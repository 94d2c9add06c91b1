"""Jinja, for the pages that people read."""

import json
from contextvars import ContextVar
from datetime import UTC, datetime
from itertools import groupby
from typing import Any, Literal

import jinja2
from markupsafe import Markup, escape

from sayso.domain.caller import Caller
from sayso.server import wording
from sayso.store.queries.listing import MOST_COUNTED
from sayso.text import is_hidden, visible
from sayso.wire.approvals import Approval
from sayso.wire.facts import changed_names

# The path under which this request's links start.
root = ContextVar("sayso_root", default="")
_UNITS = ((86400, "d"), (3600, "h"), (60, "min"))


def _marked(text: str) -> Markup:
    """Text with each hidden character shown as a badge, which no ordinary text can imitate."""
    parts = groupby(text, key=lambda char: char not in "\n\t" and is_hidden(char))
    badge = Markup('<mark title="A hidden character">U+{:04X}</mark>')
    return Markup().join(
        Markup().join(badge.format(ord(char)) for char in chars) if hidden else "".join(chars)
        for hidden, chars in parts
    )


def _finalize(value: Any) -> Any:
    """Whatever a template prints hides nothing and cannot turn its neighbours round."""
    return visible(value, keep="\n\t") if type(value) is str else value


def _duration(seconds: float) -> str:
    size, unit = next((each for each in _UNITS if seconds >= each[0]), (1, "s"))
    return f"{round(seconds / size, 1):g} {unit}"


def _ago(moment: datetime) -> str:
    """As `times.js` writes it."""
    seconds = (datetime.now(UTC) - moment).total_seconds()
    size, unit = next((each for each in _UNITS if abs(seconds) >= each[0]), (1, "s"))
    amount = f"{abs(seconds) // size:.0f} {unit}"
    return f"{amount} ago" if seconds > -1 else f"in {amount}"


def _effect(approval: Approval, reader: Caller) -> Literal["runs", "counts", "none"]:
    """What the reader's approval would do: start the call, only be counted, or nothing."""
    if not approval.can.approve:
        return "none"
    is_the_last = all(
        each.votes == 1 and (not each.groups or not set(each.groups).isdisjoint(reader.groups))
        for each in approval.missing
    )
    return "runs" if is_the_last else "counts"


def _count(number: int) -> str:
    return f"{number:,}" if number <= MOST_COUNTED else f"over {MOST_COUNTED:,}"


_environment = jinja2.Environment(
    loader=jinja2.PackageLoader("sayso.server"),
    autoescape=True,
    finalize=_finalize,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_environment.globals["root"] = root.get
_environment.globals["stuck_titles"] = wording.STUCK_TITLES
_environment.filters |= {
    "pretty": lambda value: json.dumps(value, indent=2, ensure_ascii=False),
    "marked": _marked,
    # For a form's field, which must give back what it was given.
    "as_typed": escape,
    "ago": _ago,
    "duration": _duration,
    "total": _count,
    "about_call": wording.about_call,
    "about_run": wording.about_run,
    "name_of": wording.name_of,
    "effect": _effect,
    "changed_from": lambda facts, before: changed_names(before, facts),
}


def render(template: str, **values: Any) -> str:
    return _environment.get_template(template).render(values)
