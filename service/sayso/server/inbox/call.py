"""One call's page, and the forms that edit or answer it."""

from typing import Any

from litestar import Response, get, post
from litestar.params import FromPath

from sayso.domain.approvals.argument_fields import changes_in, editable_fields
from sayso.errors import ApiError
from sayso.server.http import ONCE_FOR_A_BODY, WATCHES, Http
from sayso.server.inbox.access import form_as, page, reader, redirect, reviewer
from sayso.server.inbox.live import live_page
from sayso.store.commands import votes
from sayso.store.db.connection import Db
from sayso.store.queries import approval_context, approvals, runs, story
from sayso.wire.approvals import Answer, Approval, Edit
from sayso.wire.runs import Run


async def _values(request: Http, approval: Approval, run: Run) -> dict[str, Any]:
    context = await request.read(approval_context.of_approval, approval.id)
    executions = await request.read(story.executions, run.id, [approval.id])
    return {
        "a": approval,
        "run": run,
        "context": context,
        "execution": executions.get(approval.id),
        "edit_fields": editable_fields(
            approval.editable, context.parameters, approval.arguments or {}
        ),
        "typed": {},
        "errors": {},
    }


async def _read_call(db: Db, approval_id: str) -> tuple[Approval, Run]:
    approval = await approvals.get(db, approval_id)
    return approval, await runs.get(db, approval.run_id)


@get("/approvals/{approval_id:str}", guards=[reader], opt=WATCHES)
async def approval_page(request: Http, approval_id: FromPath[str]) -> Response[Any]:
    return await live_page(
        request,
        "approval.html",
        look=lambda: request.read_shared(_read_call, approval_id),
        values=lambda found: _values(request, *found),
        run_id=(await request.read(approvals.get, approval_id)).run_id,
    )


async def _typed(request: Http) -> dict[str, str]:
    return {
        name: str(value).replace("\r\n", "\n") for name, value in (await request.form()).items()
    }


async def _refused(request: Http, approval_id: str, form: str, error: ApiError) -> Response[str]:
    approval, run = await request.read(_read_call, approval_id)
    typed = await _typed(request)
    if typed.get("digest") != approval.digest:
        # Their untouched fields would undo a colleague's edit. The browser keeps the touched ones.
        typed = {name: text for name, text in typed.items() if ":" not in name}
    values = await _values(request, approval, run)
    values |= {"typed": typed, "errors": error.extra.get("fields", {})}
    return page(
        request, "approval.html", error.status, seen="", form=form, refusal=error.detail, **values
    )


@post("/approvals/{approval_id:str}/edit", guards=[reviewer], opt=ONCE_FOR_A_BODY)
async def edit_from_page(request: Http, approval_id: FromPath[str]) -> Response[str]:
    typed = await _typed(request)
    approval = await request.read(approvals.get, approval_id)
    parameters = (await request.read(approval_context.of_approval, approval_id)).parameters
    fields = editable_fields(approval.editable, parameters, approval.arguments or {})
    changes, errors = changes_in(fields, typed)
    try:
        if errors:
            raise ApiError(
                "invalid_arguments",
                "Nothing was changed. Correct the marked fields.",
                fields=errors,
            )
        body = await form_as(request, Edit, arguments=changes)
        await request.write(votes.edit, approval_id, body)
    except ApiError as error:
        return await _refused(request, approval_id, "edit", error)
    return redirect(f"/approvals/{approval_id}")


@post("/approvals/{approval_id:str}/answer", guards=[reviewer], opt=ONCE_FOR_A_BODY)
async def answer_from_page(request: Http, approval_id: FromPath[str]) -> Response[str]:
    try:
        await request.write(votes.answer, approval_id, await form_as(request, Answer))
    except ApiError as error:
        return await _refused(request, approval_id, "answer", error)
    return redirect(f"/approvals/{approval_id}")


@get(["/approvals/{approval_id:str}/edit", "/approvals/{approval_id:str}/answer"], guards=[reader])
async def back_to_the_call(request: Http, approval_id: FromPath[str]) -> Response[str]:
    """A refused form leaves one of these in the address bar."""
    approval = await request.read(approvals.get, approval_id)
    return redirect(f"/approvals/{approval.id}")


handlers = (approval_page, back_to_the_call, edit_from_page, answer_from_page)
