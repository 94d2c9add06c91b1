"""A curl command for each route in the API's reference."""

import json
import re
import shlex

from sayso.wire.base import Object

# Fields whose example could never be right. They come from shell variables, as a path's ids do.
_TEXTS = {"lease": "LEASE", "digest": "DIGEST", "approval_id": "APPROVAL_ID", "url": "WEBHOOK_URL"}
_NUMBERS = {"version": "VERSION"}


def _body(example: Object) -> str:
    """One shell word. Fields that the example leaves empty are left out."""

    def filled(value: object) -> object:
        if isinstance(value, list):
            return [filled(each) for each in value]
        if not isinstance(value, dict):
            return value
        return {
            name: f"<{name}>" if name in _TEXTS | _NUMBERS else filled(each)
            for name, each in value.items()
            if each not in (None, False, [], {})
        }

    word = shlex.quote(json.dumps(filled(example)))
    for name, variable in _TEXTS.items():
        word = word.replace(f"<{name}>", f"'\"${variable}\"'")
    for name, variable in _NUMBERS.items():
        word = word.replace(f'"<{name}>"', f"'\"${variable}\"'")
    return word


def command(method: str, path: str, operation: Object) -> str:
    url = "$SAYSO_URL" + re.sub(r"\{(\w+)\}", lambda match: f"${match[1].upper()}", path)
    options = "-sS" if method == "get" else f"-sS -X {method.upper()}"
    if "text/event-stream" in operation["responses"].get("200", {}).get("content", {}):
        options += " --no-buffer"
    parts = [f'curl {options} "{url}"']
    if operation["security"]:
        parts.append('-H "Authorization: Bearer $SAYSO_KEY"')
    for media_type, content in operation.get("requestBody", {}).get("content", {}).items():
        parts.append(f'-H "Content-Type: {media_type}"')
        parts.append(
            f"-d {_body(content['example'])}" if "example" in content else '--data-binary "@$FILE"'
        )
    return " \\\n  ".join(parts)


def variables(command: str) -> list[str]:
    """Those that the reader must set, apart from the address and the key."""
    names = re.findall(r"\$([A-Z_]+)", command)
    return [name for name in dict.fromkeys(names) if not name.startswith("SAYSO_")]
