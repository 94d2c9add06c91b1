"""Jinja, for the pages that people read."""

import json
from typing import Any

import jinja2

_environment = jinja2.Environment(
    loader=jinja2.PackageLoader("sayso.server"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_environment.filters["pretty"] = lambda value: json.dumps(value, indent=2, ensure_ascii=False)


def render(template: str, **values: Any) -> str:
    return _environment.get_template(template).render(values)
