"""Generated from the app and from openapi.yaml, so that a new route is covered without anyone
remembering to.
"""

import asyncio
import re
from collections import Counter, defaultdict

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from sayso.server import openapi
from sayso.server.app import create_app
from sayso.server.examples import EXAMPLES
from sayso.wire.base import encode
from tests.support.consumer import Consumer
from tests.support.server import ROOT
from tests.support.shapes import CORRECTABLE, refund_call

OPEN = {"/healthz", "/readyz", "/openapi.yaml", "/docs", "/static/{file_path}"}
OPEN |= {"/signin", "/signin/sso", "/signin/callback"}
# Who may use a route besides an admin, by the first pattern that matches. A route that matches none
# fails the test.
READERS = {"reviewer", "auditor"}
ROLES = {
    r"get (/v1/keys|/v1/policy|/rules)": {"auditor"},
    r"\w+ (/v1/(keys|people|webhooks|policy|traces|erasures).*|/rules/edit)": set(),
    r"delete /v1/(runs|sessions)/\{\w+\}": set(),
    r"post .*/(resolve|repair|export|inspect|erase|lift)": set(),
    r"get /v1/runs.*": {"worker", "app", *READERS},
    r"post /v1/runs/.*/cancel": {"worker", "reviewer", "app"},
    r"get /v1/sessions(/\{\w+\})?|get /metrics|get /v1/holds.*": {"worker", *READERS},
    r"post /v1/approvals/.*/(approve|reject)": {"reviewer", "app"},
    r"post /v1/runs/enqueue": {"worker", "app"},
    r"get /v1/(approvals|events|budgets).*": READERS,
    r"post /v1/(approvals|holds).*": {"reviewer"},
    r"\w+ /v1/(interruptions|uploads|claims|runs|sessions).*": {"worker"},
    r"get /(|standings|overview|approvals.*|runs.*|holds.*)|post /signout": READERS,
    r"post /(decide|approvals/.*|runs/.*|holds)": {"reviewer"},
}


def test_every_route_has_a_summary_of_one_line():
    operations = [
        each.ok()
        for each in schemathesis.openapi.from_path(ROOT / "openapi.yaml").get_all_operations()
    ]
    assert [each.label for each in operations if "\n" in each.definition.raw["summary"]] == []


async def test_every_route_lets_in_its_roles_and_no_other(service):
    keys = {
        "nobody": "",
        "auditor": (await service.key("audit", "auditor")).key,
        "app": (await service.key("web", "app")).key,
        **{role: getattr(service, role).key for role in ("worker", "reviewer", "admin")},
    }
    for method, path, handler in openapi.operations(create_app()):
        if path in OPEN:
            continue
        allowed = {"admin"} | next(
            roles for pattern, roles in ROLES.items() if re.fullmatch(pattern, f"{method} {path}")
        )
        assert set(openapi.roles_of(handler)) == allowed, path
        is_page = not path.startswith(("/v1/", "/metrics"))
        for role, key in keys.items():
            headers = {
                "accept": "application/json",
                **({"authorization": f"Bearer {key}"} if key else {}),
            }
            answer = await service.http.request(
                method, service.url + re.sub(r"\{\w+\}", "0", path), headers=headers
            )
            refusal = 401 if is_page or not key else None if role in allowed else 403
            assert (answer.status_code if answer.status_code in (401, 403) else None) == refusal, (
                method,
                path,
                role,
            )


@pytest.mark.parametrize("role", ["reviewer", "app", "worker"])
async def test_no_route_or_page_shows_or_changes_another_agents_runs(service, role):
    await service.admin.send("PUT", "/v1/policy", {"rules": [CORRECTABLE]})
    run = await service.submit(agent="CANARY", session_id="s", items=[refund_call()])
    (approval,) = run["approvals"]
    ids = {"run_id": run["id"], "approval_id": approval["id"], "session_id": "s"}
    limited = await service.key("limited", role, agents=["faq"])
    await service.http.post(f"{service.url}/signin", data={"key": limited.key})
    signed_in = re.search(r'name="csrf" value="(\w+)"', (await service.http.get(service.url)).text)
    form = {
        "csrf": signed_in and signed_in[1],
        "action": "approve",
        "output": "x",
        "argument:order": "x",
    }
    form |= {"digest": approval["digest"], "call": f"{approval['id']}:{approval['digest']}"}
    before = await service.events(run["id"])
    for method, path, handler in openapi.operations(create_app()):
        if path in OPEN or path == "/signout" or role not in openapi.roles_of(handler):
            continue
        data = handler.parsed_fn_signature.parameters.get("data")
        example = data and EXAMPLES.get(data.annotation)
        body = (
            {"content": example and encode(example)} if path.startswith("/v1") else {"data": form}
        )
        url = service.url + path.format_map(defaultdict(int, ids))
        headers = {"authorization": f"Bearer {limited.key}"}
        answer = await service.http.request(method, url, headers=headers, **body)
        assert "CANARY" not in answer.text, path
        if any(f"{{{name}}}" in path for name in ids):
            assert answer.status_code in (403, 404), path
        elif path != "/decide":
            assert run["id"] not in answer.text and approval["id"] not in answer.text, path
    assert await service.events(run["id"]) == before


@pytest.mark.timeout(400)
async def test_generated_requests_get_no_5xx_and_nothing_off_the_schema(service):
    schema, answers = schemathesis.openapi.from_path(ROOT / "openapi.yaml"), Counter()
    checks = [
        not_a_server_error,
        status_code_conformance,
        content_type_conformance,
        response_schema_conformance,
    ]

    def exercise(operation, mode, real):
        @settings(max_examples=12, suppress_health_check=list(HealthCheck))
        @given(operation.as_strategy(generation_mode=mode))
        def send(case):
            # Half of the requests get ids that exist, to reach past the 404. None waits, and none
            # names another host.
            for values in (case.path_parameters, case.query, case.body):
                if isinstance(values, dict):
                    values |= dict.fromkeys(values.keys() & {"wait"}, 0) | {
                        name: real[name] for name in values.keys() & {"url"}
                    }
                    if answers.total() % 2 and values is not case.query:
                        values |= {name: real[name] for name in values.keys() & real.keys()}
            response = case.call(
                base_url=service.url, headers={"authorization": f"Bearer {service.admin.key}"}
            )
            answers[response.status_code] += 1
            case.validate_response(response, checks=checks)

        send()

    with Consumer() as hook:
        await hook.subscribe(service)
        for operation in (each.ok() for each in schema.get_all_operations()):
            await service.ready(agent="leased")
            claim, paused = (
                await service.claim(agents=[{"name": "leased"}], journal=True),
                await service.submit(),
            )
            real = {
                "run_id": claim["run"]["id"],
                "lease": claim["lease"],
                "approval_id": paused["approvals"][0]["id"],
            }
            real |= {"webhook_id": hook.id, "url": hook.url, "session_id": "s"}
            if operation.path.endswith("/stream"):  # an open run's would never end
                await service.leased(claim, "complete")
            for mode in (GenerationMode.POSITIVE, GenerationMode.NEGATIVE)[
                : 2 if operation.body or operation.query else 1
            ]:
                await asyncio.to_thread(exercise, operation, mode, real)
            await service.sql("DELETE FROM policies; DELETE FROM holds")
    assert answers[200] > 100 and answers[400] > 100
