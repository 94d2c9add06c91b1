"""The OpenAPI document, generated from the app's routes and the wire types."""

import inspect
import json
from collections.abc import Iterator
from functools import cache
from typing import Any, get_args, get_origin

import msgspec
import yaml
from litestar import Litestar, Response
from litestar.handlers import HTTPRouteHandler
from litestar.params import PathParameter
from litestar.routes import HTTPRoute
from litestar.typing import FieldDefinition

from sayso.errors import ApiError
from sayso.installed import VERSION
from sayso.server import problems
from sayso.server.examples import EXAMPLES
from sayso.server.identity.guards import Guard
from sayso.wire.base import Object
from sayso.wire.events import DATA, Event
from sayso.wire.problems import STATUS_BY_CODE, Problem
from sayso.wire.streams import DATA_OF

_REF = "#/components/schemas/{name}"
_IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "The same request with the same key gives its first result, for 24 hours.",
    "schema": {"type": "string"},
}


def operations(app: Litestar) -> Iterator[tuple[str, str, HTTPRouteHandler]]:
    for route in app.routes:
        if isinstance(route, HTTPRoute):
            for handler in sorted(route.route_handlers, key=lambda each: each.handler_name):
                for method in sorted(handler.http_methods - {"OPTIONS"}):
                    yield str(method).lower(), route.path_format, handler


def roles_of(handler: HTTPRouteHandler) -> tuple[str, ...]:
    guards = [guard for layer in handler.ownership_layers for guard in layer.guards or []]
    return next((guard.roles for guard in guards if isinstance(guard, Guard)), ())


def _for_generators(schema: Object) -> Object:
    """The same schema, in the form that generators of client types read rightly.

    They take a field with a `default` as required, and an object with no properties as empty.
    """
    result = dict(schema)
    if "description" in result:
        result["description"] = " ".join(result["description"].split())
    if (default := result.pop("default", None)) not in (None, [], {}):
        said = result.get("description", "")
        result["description"] = f"{said} Default: {json.dumps(default)}.".strip()
    if result.get("type") == "object" and "properties" not in result:
        result.setdefault("additionalProperties", True)
    for keyword in ("items", "additionalProperties"):
        if isinstance(result.get(keyword), dict):
            result[keyword] = _for_generators(result[keyword])
    if "anyOf" in result:
        result["anyOf"] = [_for_generators(each) for each in result["anyOf"]]
    if "properties" in result:
        fields = result["properties"].items()
        result["properties"] = {name: _for_generators(each) for name, each in fields}
    return result


class _Schemas:
    """msgspec describes the types that it also validates, limits and unknown fields included."""

    def __init__(self) -> None:
        self.components: Object = {}

    def of(self, type: Any) -> Object:
        (schema,), components = msgspec.json.schema_components([type], ref_template=_REF)
        self.components |= {name: _for_generators(each) for name, each in components.items()}
        return _for_generators(schema)

    def content(self, type: Any, media_type: str = "application/json") -> Object:
        example = {"example": msgspec.to_builtins(EXAMPLES[type])} if type in EXAMPLES else {}
        return {media_type: {"schema": self.of(type), **example}}


def _operation(schemas: _Schemas, method: str, handler: HTTPRouteHandler) -> Object:
    roles = roles_of(handler)
    signature = handler.parsed_fn_signature
    result = signature.return_type.annotation
    result = get_args(result)[0] if get_origin(result) is Response else result
    summary, _, more = " ".join((inspect.getdoc(handler.fn) or "").split()).partition(". ")
    responses: Object = {
        str(handler.status_code): {"description": "Done.", "content": schemas.content(result)}
    }
    if handler.opt.get("streams"):
        data = {"anyOf": [schemas.of(each) for each in DATA_OF.values()]}
        lines = {
            "event": {"enum": list(DATA_OF)},
            "id": {"type": "string"},
            "data": {
                "type": "string",
                "contentMediaType": "application/json",
                "contentSchema": data,
            },
        }
        event = {"type": "object", "properties": lines}
        responses["200"]["content"] = {"text/event-stream": {"schema": event}}
    if empty := handler.opt.get("or_empty"):
        responses["204"] = {"description": empty}
    if later := handler.opt.get("or_later"):
        responses["202"] = {**responses["200"], "description": later}
    errors = [400, 401, 403, 404, 429, 500, 503] if roles else [503]
    if roles and method != "get":
        errors += [409, 413, 422]
    responses |= {
        str(status): {"$ref": f"#/components/responses/{status}"} for status in sorted(errors)
    }
    fields = [
        field for name, field in signature.parameters.items() if name not in ("request", "data")
    ]
    parameters = [_parameter(schemas, field) for field in fields]
    if method == "post":
        parameters.append({"$ref": "#/components/parameters/IdempotencyKey"})
    operation: Object = {
        "operationId": handler.handler_name,
        "tags": handler.resolve_tags(),
        "summary": summary.removesuffix("."),
        "description": f"{more} Role: {', '.join(roles) or 'no key needed'}.".strip(),
        "security": [{"key": []}] if roles else [],
        "parameters": parameters,
    }
    if body := signature.parameters.get("data"):
        operation["requestBody"] = {
            "required": not body.has_default,
            "content": schemas.content(body.annotation),
        }
    if handler.opt.get("takes_bytes"):
        operation["requestBody"] = {
            "required": True,
            "content": {
                "application/octet-stream": {"schema": {"type": "string", "format": "binary"}}
            },
        }
    return {**operation, "responses": responses}


def _parameter(schemas: _Schemas, field: FieldDefinition) -> Object:
    declared = field.kwarg_definition
    # An optional parameter is left out of a URL, never sent as null.
    schema = schemas.of(field.args[0] if field.is_optional else field.annotation)
    bounds = {"minimum": getattr(declared, "ge", None), "maximum": getattr(declared, "le", None)}
    schema |= {key: value for key, value in bounds.items() if value is not None}
    in_path = isinstance(declared, PathParameter)
    parameter = {
        "name": field.name,
        "in": "path" if in_path else "query",
        "required": in_path,
        "schema": schema,
    }
    description = getattr(declared, "description", None)
    return parameter | ({"description": description} if description else {})


def _webhook(schemas: _Schemas, type: str, data: Any) -> Object:
    payload = {
        "allOf": [
            schemas.of(Event),
            {"properties": {"type": {"const": type}, "data": schemas.of(data)}},
        ]
    }
    headers = [f"webhook-{name}" for name in ("id", "timestamp", "signature")]
    return {
        "operationId": f"on_{type.replace('.', '_')}",
        "summary": f"{type}, signed as Standard Webhooks describes",
        "parameters": [
            {"name": name, "in": "header", "required": True, "schema": {"type": "string"}}
            for name in headers
        ],
        "requestBody": {"content": {"application/json": {"schema": payload}}},
        "responses": {
            "2XX": {"description": "Received."},
            "410": {"description": "Disables the endpoint."},
        },
    }


def _error(schemas: _Schemas, status: int) -> Object:
    codes = [code for code, each in STATUS_BY_CODE.items() if each == status]
    content = schemas.content(Problem, problems.MEDIA_TYPE)
    content[problems.MEDIA_TYPE]["example"] = problems.body_of(
        ApiError(codes[0], "The cause, and what to do.")
    )
    return {"description": f"Codes: {', '.join(codes)}.", "content": content}


@cache
def document(app: Litestar) -> Object:
    schemas = _Schemas()
    paths: Object = {}
    for method, path, handler in operations(app):
        if handler.resolve_include_in_schema() and method != "head":
            paths.setdefault(path, {})[method] = _operation(schemas, method, handler)
    errors = {
        str(status): _error(schemas, status)
        for status in sorted(set(STATUS_BY_CODE.values()) - {405})
    }
    webhooks = {type: {"post": _webhook(schemas, type, data)} for type, data in DATA.items()}
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "Sayso",
            "version": VERSION,
            "description": (
                "Approvals for the OpenAI Agents SDK. Clients ignore unknown response fields."
            ),
            "license": {"name": "MIT", "identifier": "MIT"},
        },
        "paths": paths,
        "webhooks": webhooks,
        "components": {
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
            "parameters": {"IdempotencyKey": _IDEMPOTENCY_KEY},
            "responses": errors,
            "schemas": dict(sorted(schemas.components.items())),
        },
    }


@cache
def as_yaml(app: Litestar) -> str:
    # Through JSON, so that shared objects do not become YAML anchors.
    plain = msgspec.json.decode(msgspec.json.encode(document(app)))
    return yaml.safe_dump(plain, sort_keys=False, width=110)
