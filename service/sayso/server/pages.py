"""Jinja, for the pages that people read."""

import json
from contextvars import ContextVar
from datetime import UTC, datetime
from itertools import groupby
from typing import Any

import jinja2
from markupsafe import Markup

from sayso.text import is_hidden, visible
from sayso.wire.approvals import Approval

# The path under which this request's links start.
root = ContextVar("sayso_root", default="")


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


def _ago(moment: datetime) -> str:
    """As `sayso.js` writes it."""
    seconds = (datetime.now(UTC) - moment).total_seconds()
    size, unit = next(
        (each for each in ((86400, "d"), (3600, "h"), (60, "min")) if abs(seconds) >= each[0]),
        (1, "s"),
    )
    return (
        f"{abs(seconds) // size:.0f} {unit} ago"
        if seconds > -1
        else f"in {abs(seconds) // size:.0f} {unit}"
    )


def standing(approval: Approval) -> str:
    """Where an approval stands, in a few words."""
    if approval.status != "pending":
        status = approval.status if approval.answer is None else "answered"
        return status.capitalize() + (
            f" by {', '.join(approval.decided_by)}" if approval.decided_by else ""
        )
    if approval.confirm:
        return f"Waits for {approval.requested_by} to confirm"
    groups = f" from {', '.join(approval.groups)}" if approval.groups else ""
    counted = sum(not vote.void for vote in approval.votes)
    return (
        f"{counted} of {approval.quorum} approvals{groups}"
        if approval.quorum > 1 or groups
        else "Pending"
    )


_environment = jinja2.Environment(
    loader=jinja2.PackageLoader("sayso.server"),
    autoescape=True,
    finalize=_finalize,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_environment.globals["root"] = root.get
_environment.filters |= {
    "pretty": lambda value: json.dumps(value, indent=2, ensure_ascii=False),
    "marked": _marked,
    "ago": _ago,
    "standing": standing,
}


def render(template: str, **values: Any) -> str:
    return _environment.get_template(template).render(values)
