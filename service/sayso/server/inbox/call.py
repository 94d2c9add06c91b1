"""One call's page, and the forms that edit or answer it."""

from typing import Any

from litestar import Response, get, post
from litestar.params import FromPath

from sayso.domain.argument_fields import editable_fields
from sayso.errors import ApiError
from sayso.server.http import Http
from sayso.server.inbox.access import form_as, page, redirect, reviewer
from sayso.store import approvals, surroundings
from sayso.wire.approvals import Answer, Edit


async def _call_page(
    request: Http, approval_id: str, status: int = 200, /, **form: Any
) -> Response[str]:
    """`form` has what was `typed` into a form that was refused, and the `errors` by field."""
    approval = await request.read(approvals.get, approval_id)
    context = await request.read(surroundings.of_approval, approval_id)
    fields = editable_fields(approval.editable, context.parameters, approval.arguments or {})
    values = {"typed": {}, "errors": {}, **form}
    return page(
        request, "approval.html", status, a=approval, context=context, edit_fields=fields, **values
    )


@get("/approvals/{approval_id:str}", guards=[reviewer])
async def approval_page(request: Http, approval_id: FromPath[str]) -> Response[str]:
    return await _call_page(request, approval_id)


async def _typed(request: Http) -> dict[str, str]:
    return {
        name: str(value).replace("\r\n", "\n") for name, value in (await request.form()).items()
    }


async def _refused(request: Http, approval_id: str, form: str, error: ApiError) -> Response[str]:
    errors = error.extra.get("fields", {})
    typed = await _typed(request)
    return await _call_page(
        request,
        approval_id,
        error.status,
        form=form,
        typed=typed,
        errors=errors,
        refusal=error.detail,
    )


@post("/approvals/{approval_id:str}/edit", guards=[reviewer])
async def edit_from_page(request: Http, approval_id: FromPath[str]) -> Response[str]:
    typed = await _typed(request)
    approval = await request.read(approvals.get, approval_id)
    parameters = (await request.read(surroundings.of_approval, approval_id)).parameters
    changes = {}
    errors = {}
    for field in editable_fields(approval.editable, parameters, approval.arguments or {}):
        text = typed.get(f"argument:{field.name}", field.text)
        try:
            if text.strip() != field.text.strip():
                changes[field.name] = field.read(text)
        except ValueError as error:
            errors[field.name] = str(error)
    try:
        if errors:
            raise ApiError(
                "invalid_arguments",
                "Nothing was changed. Correct the marked fields.",
                fields=errors,
            )
        await request.write(
            approvals.edit, approval_id, await form_as(request, Edit, arguments=changes)
        )
    except ApiError as error:
        return await _refused(request, approval_id, "edit", error)
    return redirect(f"/approvals/{approval_id}")


@post("/approvals/{approval_id:str}/answer", guards=[reviewer])
async def answer_from_page(request: Http, approval_id: FromPath[str]) -> Response[str]:
    try:
        await request.write(approvals.answer, approval_id, await form_as(request, Answer))
    except ApiError as error:
        return await _refused(request, approval_id, "answer", error)
    return redirect(f"/approvals/{approval_id}")


handlers = (approval_page, edit_from_page, answer_from_page)
