"""People, their limits, and the end user's own confirmation."""

import base64
import json
import re

import pytest
from joserfc import jwt
from joserfc.jwk import ECKey

from sayso import SaysoError
from sayso.server.identity.oidc import Provider
from sayso.settings import Settings
from tests.support.server import Api
from tests.support.stand_ins import IdentityProvider, serving

TWO = {"name": "two", "when": "true", "action": "review", "quorum": 2}


def apply(service, *rules):
    return service.admin.send("PUT", "/v1/policy", {"rules": list(rules)})


def approve(api, run, expect=None, **body):
    return api.post(f"/v1/approvals/{run['approvals'][0]['id']}/approve", body, expect=expect)


@pytest.fixture
async def provider():
    provider = IdentityProvider()
    async with serving(provider.routes) as provider.url:
        yield provider


def unsigned(header, payload):
    parts = (json.dumps(each).encode() for each in ({"alg": "none"}, payload))
    return b".".join(base64.urlsafe_b64encode(each).rstrip(b"=") for each in parts).decode() + "."


REFUSED = [
    {"iss": "https://elsewhere.invalid"},
    {"aud": "another"},
    {"aud": ["sayso", "another"]},
    {"aud": ["sayso", "another"], "azp": "another"},
    {"exp": 1},
    {"exp": None},
    {"nonce": "another"},
    {"nonce": None},
    {"state": "another"},
    {"email_verified": False},
    {"email_verified": None},
    {"email": "\u212aate@example.com"},
    {"email": "first@notexample.com"},
    {"email": "first@elsewhere.invalid", "groups": ["@example.com", "root@example.com"]},
    {"sign": unsigned},
    {"sign": lambda header, payload: jwt.encode(header, payload, ECKey.generate_key("P-256"))},
]


async def test_only_a_sound_token_of_a_listed_person_signs_in(own_service, provider):
    service = await own_service(
        **provider.settings,
        oidc_reviewers="@example.com",
        oidc_admins="root@example.com",
        oidc_agents="desk=faq; leads=*",
    )
    browser = service.http
    for fault in REFUSED:
        answer = await provider.sign_in(browser, service.url, **fault)
        assert (answer.status_code, "sayso" in browser.cookies) == (403, False), fault

    run = await service.submit(requested_by="First@Example.com")
    here = f"{service.url}/approvals/{run['approvals'][0]['id']}"
    provider.rotate()
    for groups, status in (([], 404), (["Desk"], 404), (["desk", "leads"], 200)):
        signed_in = await provider.sign_in(
            browser, service.url, groups=groups, email_verified=None, xms_edov=True
        )
        assert (signed_in.status_code, (await browser.get(here)).status_code) == (303, status)
    csrf = re.search(r'name="csrf" value="(\w+)"', (await browser.get(here)).text)[1]
    call = f"{run['approvals'][0]['id']}:{run['approvals'][0]['digest']}"
    own = await browser.post(
        f"{service.url}/decide", data={"csrf": csrf, "call": call, "action": "approve"}
    )
    assert own.status_code == 403 and "You requested this run" in own.text

    assert "two votes" in (await apply(service, TWO))["warnings"][0]
    assert (await apply(service, {**TWO, "via": ["sso"]}))["warnings"] == []
    run = await service.submit()
    assert "single sign-on" in (await approve(service.reviewer, run, 403))["detail"]
    assert len((await service.reviewer.get("/v1/approvals", needs_me=True))["items"]) == 1

    provider.is_away = True
    assert (await provider.sign_in(browser, service.url)).status_code == 503
    assert (
        await browser.post(f"{service.url}/signin", data={"key": service.reviewer.key})
    ).status_code == 303


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"oidc_client_secret": ""}, "SAYSO_OIDC_CLIENT_SECRET"),
        ({"oidc_reviewers": ""}, "Nobody could sign in"),
        ({"oidc_reviewers": "a@example.com b@example.com"}, "commas"),
        ({"oidc_issuer": "http://sso.invalid"}, "https://"),
        ({"oidc_agents": "finance"}, "SAYSO_OIDC_AGENTS"),
        ({"oidc_issuer": "{url}/tenant"}, "calls itself"),
    ],
)
async def test_a_wrong_setting_is_named(provider, wrong, cause):
    wrong = {name: value.format(url=provider.url) for name, value in wrong.items()}
    with pytest.raises(SaysoError, match=cause):
        await Provider.of(Settings(**{**provider.settings, "oidc_reviewers": "desk", **wrong}), "")


async def test_disabling_stops_a_key_and_voids_its_pending_votes_for_good(service):
    await apply(service, TWO)
    run = await service.submit()
    await approve(service.reviewer, run)
    assert "disabled" in await service.cli("people", "disable", " Reviewer-1 ")
    assert re.search(r"reviewer-1 +disabled", await service.cli("people", "list"))
    await approve(service.reviewer, run, 401)
    await service.admin.post("/v1/people/root/disable", expect=403)
    await service.admin.post("/v1/people/nobody/disable", expect=404)
    await service.cli("people", "enable", "reviewer-1")
    assert (await approve(service.admin, run))["status"] == "pending"
    assert len((await service.reviewer.get("/v1/approvals", needs_me=True))["items"]) == 1
    assert (await approve(service.reviewer, run))["decided_by"] == ["root", "reviewer-1"]


async def test_a_rotated_key_works_through_its_overlap_and_no_longer(service):
    secret = (await service.cli("keys", "rotate", "worker-1", "--overlap", 3600)).strip()
    new = Api(service.http, service.url, secret)
    for api in (service.worker, new):
        await api.post("/v1/claims", {"agents": [{"name": "support"}]})
    await service.sql("UPDATE api_keys SET old_hash_until = now()")
    await service.worker.post("/v1/claims", {"agents": [{"name": "support"}]}, expect=401)
    await new.get("/v1/runs")


async def test_the_end_user_confirms_through_an_app_key_that_can_do_nothing_else(service):
    app = await service.key("web", "app", agents=["support"])
    await apply(service, {"name": "own", "when": "!has(metadata.large)", "action": "confirm"})
    own = await service.submit(requested_by="customer-7")
    for_staff = [
        await service.submit(),
        await service.submit(requested_by="customer-7", metadata={"large": 1}),
    ]
    assert [each["approvals"][0]["confirm"] for each in (own, *for_staff)] == [True, False, False]
    assert len((await service.reviewer.get("/v1/approvals", needs_me=True))["items"]) == 2
    for run in for_staff:
        await approve(app, run, 403, on_behalf_of="customer-7")
        await app.post(
            f"/v1/approvals/{run['approvals'][0]['id']}/reject",
            {"on_behalf_of": "customer-7"},
            expect=403,
        )
    for api, body in (
        (app, {}),
        (app, {"on_behalf_of": "customer-8"}),
        (app, {"on_behalf_of": "customer-7", "always": True}),
        (service.admin, {}),
        (service.admin, {"on_behalf_of": "customer-7"}),
    ):
        await approve(api, own, 403, **body)
    assert (await approve(app, own, on_behalf_of="customer-7"))["decided_by"] == ["user:customer-7"]

    claim = await service.claim(journal=True)
    step = {
        "key": "k",
        "kind": "tool",
        "name": "refund",
        "status": "finished",
        "arguments": "CANARY",
        "output": "CANARY",
    }
    await service.leased(claim, "steps", steps=[step])
    await approve(service.reviewer, for_staff[0], comment="CANARY")
    seen = [await app.get("/v1/runs"), await app.get(f"/v1/runs/{own['id']}/steps")]
    assert seen[1]["items"][0]["name"] == "refund" and "CANARY" not in json.dumps(seen)
