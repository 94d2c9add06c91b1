"""Each curl line on /docs is run as a reader would copy it."""

import html
import json
import re

import pytest

from tests.support.consumer import Consumer
from tests.support.server import environment, program, shell
from tests.support.shapes import CORRECTABLE


@pytest.mark.timeout(300)
async def test_every_line_works(service, tmp_path):
    program("curl")
    reference = (await service.http.get(f"{service.url}/docs")).text
    lines = re.findall(r'class="card" id="(\w+)">.*?class="curl">(.*?)</pre>', reference, re.DOTALL)
    assert len(lines) > 50
    (tmp_path / "part").write_text("{}")
    refusals = {}
    with Consumer() as hook:
        for number, (name, escaped) in enumerate(lines):
            line = html.unescape(escaped)
            values = await state_for(service, name, line, number, hook)
            env = environment(url=service.url, key=service.admin.key) | values
            answer = await shell(f"set -u; {line} -w '\\n%{{http_code}}'", tmp_path, **env)
            body, _, status = answer.rpartition("\n")
            if not status.startswith("2"):
                refusals[name] = json.loads(body)["detail"]
    assert refusals == {}


async def state_for(service, name, line, number, hook):
    """Make what the line names, as its reader would have. Gives the shell's variables."""
    own = f"own-{number}"
    values = {"SESSION_ID": own, "NAME": own, "UPLOAD_ID": own, "PART": "0", "FILE": "part"}
    values |= {"WEBHOOK_URL": hook.url, "VERSION": "1"}
    await service.sql("DELETE FROM holds")
    if "$HOLD_ID" in line:
        values["HOLD_ID"] = (await service.admin.post("/v1/holds", {"reason": "Why"}))["id"]
    if "$NAME" in line:
        await service.key(own, "reviewer")
    if "$SESSION_ID" in line:
        await service.worker.post(
            f"/v1/sessions/{own}/items", {"items": [{"role": "user", "content": "Hello"}]}
        )
    if "$WEBHOOK_ID" in line:
        await hook.subscribe(service, events=["*"])
        values["WEBHOOK_ID"] = hook.id
    if re.search(r"\$(RUN|APPROVAL|EVENT)_ID", line):
        rule = {**CORRECTABLE, "editable": ["cents"]}
        await service.admin.send("PUT", "/v1/policy", {"rules": [rule]})
        run = await service.submit(agent=own, stream=True)
        (call,) = run["approvals"]
        values |= {"RUN_ID": run["id"], "APPROVAL_ID": call["id"], "DIGEST": call["digest"]}
        values["EVENT_ID"] = (await service.events(run["id"]))[0]["id"]
        if "$LEASE" in line or name == "resolve_run":
            await service.approve_all(run["id"])
            claim = await service.claim(agents=[{"name": own}], journal="$LEASE" in line)
            values["LEASE"] = claim["lease"]
        if name == "resolve_run":
            await service.lose_worker(run["id"])
        if name in ("follow_run", "erase_run"):
            await service.admin.post(f"/v1/runs/{run['id']}/cancel")
    return values
