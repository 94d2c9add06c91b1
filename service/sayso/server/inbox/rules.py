"""The rules: those in force, their history, and an editor that first shows its effect."""

import asyncio
import difflib
from dataclasses import dataclass, field
from typing import Annotated, Any

from litestar import Response, get, post
from litestar.params import QueryParameter

from sayso.domain.rules import policy_text
from sayso.errors import ApiError, SaysoError
from sayso.server.http import WATCHES, Http
from sayso.server.inbox.access import admin, admin_or_auditor, form_as, page, redirect
from sayso.server.inbox.live import live_page
from sayso.server.parameters import moment
from sayso.store.commands import policies
from sayso.store.db.connection import Db
from sayso.wire.base import checksum
from sayso.wire.policy import Policy, Rule, Rules, Trials

Version = Annotated[int | None, QueryParameter(ge=1, le=2**31 - 1)]
_LARGEST_FORM = 4 * 2**20


def _difference(before: list[Rule], after: list[Rule]) -> str:
    old, new = (policy_text.written(each).splitlines() for each in (before, after))
    lines = list(difflib.unified_diff(old, new, lineterm="", n=4))[2:]
    return "\n".join("@@" if line.startswith("@@") else line for line in lines)


@dataclass(frozen=True, kw_only=True)
class _Shown:
    policy: Policy
    newest: int


async def _read(db: Db, version: int | None) -> _Shown:
    return _Shown(
        policy=await policies.describe(db, version), newest=(await policies.get(db)).version
    )


@get("/rules", guards=[admin_or_auditor], opt=WATCHES)
async def rules_page(request: Http, version: Version = None) -> Response[Any]:
    async def values(shown: _Shown) -> dict[str, Any]:
        policy = shown.policy
        before = await request.read(policies.get, max(policy.version - 1, 0))
        return {
            "policy": policy,
            "newest": shown.newest,
            "changes": await asyncio.to_thread(_difference, before.rules, policy.rules),
            "history": await request.read(policies.history, min(policy.version + 10, shown.newest)),
        }

    return await live_page(
        request, "rules.html", look=lambda: request.read_shared(_read, version), values=values
    )


@dataclass(kw_only=True)
class _Editor:
    text: str
    # The version that was in force when the admin last looked.
    based_on: int
    since: str = ""
    sum: str = ""
    # By the name of the field.
    errors: dict[str, str] = field(default_factory=dict)
    # What a colleague has applied meanwhile.
    overtaken_by: Policy | None = None
    their_changes: str = ""
    changes: str = ""
    trials: Trials | None = None

    @property
    def proof(self) -> str:
        """Apply takes only the text whose effect was shown."""
        return checksum([self.text, self.based_on])


@get("/rules/edit", guards=[admin])
async def editor_page(request: Http, version: Version = None) -> Response[str]:
    shown = await request.read(_read, version)
    editor = _Editor(text=policy_text.written(shown.policy.rules), based_on=shown.newest)
    return page(request, "rules_editor.html", editor=editor)


async def _try(request: Http, editor: _Editor, draft: Rules) -> None:
    try:
        since = moment("since", editor.since)
    except ApiError:
        raise ApiError(
            "invalid_request", "Enter a date, such as 2026-01-15.", field="since"
        ) from None
    editor.trials = await request.read(
        policies.try_on_past, draft, since=since, sum=editor.sum or None
    )
    # Only now that nothing can fail is the admin sure to be shown a colleague's version.
    current = await request.read(policies.get)
    if current.version != editor.based_on:
        seen = await request.read(policies.get, editor.based_on)
        editor.their_changes = await asyncio.to_thread(_difference, seen.rules, current.rules)
        editor.overtaken_by = current
        editor.based_on = current.version
    editor.changes = await asyncio.to_thread(_difference, current.rules, draft.rules)


@post("/rules/edit", guards=[admin], request_max_body_size=_LARGEST_FORM)
async def check_or_apply(request: Http) -> Response[str]:
    form = await request.form()
    editor = _Editor(
        text=str(form.get("text", "")).replace("\r\n", "\n"),
        based_on=(await form_as(request, Rules, rules=[])).based_on or 0,
        since=str(form.get("since", "")).strip(),
        sum=str(form.get("sum", "")).strip(),
    )
    try:
        rules = await asyncio.to_thread(policy_text.read, editor.text, "the text")
        draft = await form_as(request, Rules, rules=rules, based_on=editor.based_on)
        if form.get("apply") == editor.proof:
            try:
                await request.transact(policies.save, draft)
                return redirect("/rules")
            except ApiError as error:
                if error.code != "stale_version":
                    raise
        await _try(request, editor, draft)
    except SaysoError as error:
        editor.errors[getattr(error, "extra", {}).get("field", "text")] = str(error)
    status = 422 if editor.errors else 409 if editor.overtaken_by else 200
    return page(request, "rules_editor.html", status, editor=editor, was_applying="apply" in form)


handlers = (rules_page, editor_page, check_or_apply)
