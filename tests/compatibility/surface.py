"""Prints what programs can depend on, one fact to a line.

Run on the release and on today's code.
"""

import dataclasses
import inspect
import typing

import click
import msgspec

import sayso
import sayso.replay
from sayso.cli import main
from sayso.server import openapi
from sayso.server.app import create_app
from sayso.settings import Settings

# A program branches on these, so today's code may not have a value that the release lacked.
CLOSED_SETS = ("status", "execution", "reason", "kind", "resolution")


def schema_facts(place, schema, components, *, is_request):
    if "$ref" in schema:
        schema = components[schema["$ref"].rpartition("/")[2]]
    for part in (*schema.get("anyOf", ()), *schema.get("allOf", ())):
        yield from schema_facts(place, part, components, is_request=is_request)
    if "type" in schema:
        yield f"{place} may be {schema['type']}"
    for value in schema.get("enum", ()):
        closed = not is_request and place.endswith(CLOSED_SETS)
        yield f"{'demand: ' if closed else ''}{place} may be {value!r}"
    if isinstance(schema.get("items"), dict):
        yield from schema_facts(f"{place}[]", schema["items"], components, is_request=is_request)
    for name in schema.get("required", ()):
        yield f"demand: {place} needs {name}" if is_request else f"{place} always has {name}"
    for name, field in schema.get("properties", {}).items():
        yield f"{place}.{name}"
        yield from schema_facts(f"{place}.{name}", field, components, is_request=is_request)


def http_facts():
    app = create_app()
    for method, path, handler in openapi.operations(app):
        yield f"route {method} {path}"
        yield from (f"route {method} {path} admits {role}" for role in openapi.roles_of(handler))
    document = openapi.document(app)
    components = document["components"]["schemas"]
    for path, methods in (document["paths"] | document["webhooks"]).items():
        for method, operation in methods.items():
            place = f"{method} {path}"
            for parameter in operation["parameters"]:
                yield f"{place} takes {parameter.get('name')}"
            bodies = {"request": operation.get("requestBody", {}), **operation["responses"]}
            for label, body in bodies.items():
                yield f"{place} {label}"
                is_request = label == "request" and path.startswith("/")
                for content in body.get("content", {}).values():
                    yield from schema_facts(
                        f"{place} {label}", content["schema"], components, is_request=is_request
                    )
    for status, response in document["components"]["responses"].items():
        for code in response["description"].removeprefix("Codes: ").rstrip(".").split(", "):
            yield f"error {code} is {status}"


def argument_facts(place, function):
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind is parameter.VAR_KEYWORD:
            for options in typing.get_args(parameter.annotation):
                yield from (f"{place} takes {name}" for name in options.__optional_keys__)
            continue
        yield f"{place} takes {parameter.name}"
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            yield f"{place} takes {parameter.name} at {position}"
        if parameter.default is parameter.empty:
            yield f"demand: {place} needs {parameter.name}"
        else:
            yield f"{place} defaults {parameter.name} to {parameter.default!r}"


def library_facts():
    for module in (sayso, sayso.replay):
        for name in module.__all__:
            place, exported = f"{module.__name__}.{name}", getattr(module, name)
            yield place
            if not inspect.isclass(exported):
                yield from argument_facts(place, exported)
                continue
            yield from (f"{place} is a {base.__name__}" for base in exported.__mro__)
            if issubclass(exported, msgspec.Struct) or dataclasses.is_dataclass(exported):
                yield from argument_facts(place, exported)
            for member, value in inspect.getmembers(exported):
                if not member.startswith("_") or member in ("__init__", "__aenter__"):
                    yield f"{place}.{member}"
                    if inspect.isfunction(value):
                        yield f"{place}.{member} is async: {inspect.iscoroutinefunction(value)}"
                        yield from argument_facts(f"{place}.{member}", value)


def command_facts(place, command):
    yield place
    for position, parameter in enumerate(command.params):
        names = parameter.opts if isinstance(parameter, click.Option) else [f"argument {position}"]
        for name in names:
            yield f"{place} takes {name}"
            yield from (
                f"{place} {name} may be {each}" for each in getattr(parameter.type, "choices", ())
            )
            # The release declared `events --type` so only to refuse a second value.
            if parameter.multiple and name != "--type":
                yield f"{place} {name} repeats"
            if parameter.required:
                yield f"demand: {place} needs {name}"
    if isinstance(command, click.Group):
        for name in command.list_commands(None):
            yield from command_facts(f"{place} {name}", command.get_command(None, name))


if __name__ == "__main__":
    settings = (f"setting SAYSO_{name.upper()}" for name in Settings.__struct_fields__)
    print(
        "\n".join(
            {*http_facts(), *library_facts(), *command_facts("command sayso", main), *settings}
        )
    )
