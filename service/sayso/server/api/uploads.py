"""The route for a body that is too large for one request."""

from typing import Annotated

from litestar import Router, put
from litestar.params import FromPath, PathParameter

from sayso.errors import ApiError
from sayso.server.http import Http
from sayso.server.identity.guards import worker
from sayso.store.content import uploads
from sayso.wire.large_values import MAX_CONTENT_BYTES, UPLOAD_PART_BYTES

Part = Annotated[int, PathParameter(ge=0)]


@put("/{upload_id:str}/{part:int}", opt={"takes_bytes": True})
async def upload_part(request: Http, upload_id: FromPath[str], part: Part) -> dict[str, int]:
    """Send part of a large body.

    The request that uses it has `Sayso-Upload: ID; parts=COUNT` and no body.
    """
    if part * UPLOAD_PART_BYTES >= MAX_CONTENT_BYTES:
        raise ApiError("too_large", f"An upload has at most {MAX_CONTENT_BYTES // 2**20} MB.")
    content = await request.body()
    if len(content) > UPLOAD_PART_BYTES:
        raise ApiError("too_large", f"A part has at most {UPLOAD_PART_BYTES // 2**20} MB.")
    await request.read(uploads.add_part, upload_id, part, content)
    return {"bytes": len(content)}


router = Router("/uploads", tags=["Workers"], guards=[worker], route_handlers=[upload_part])
