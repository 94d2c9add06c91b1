"""A person who signs in is an issuer and a `sub`, whatever their address is."""

import asyncio
from contextlib import AsyncExitStack

import asyncpg
import httpx2
import pytest

from sayso import ApiError
from sayso.server.identity.oidc import Provider
from sayso.settings import Settings
from tests.support.server import eventually
from tests.support.stand_ins import IdentityProvider, Visitor, serving

TWO = {"name": "two", "when": "true", "action": "review", "quorum": 2}


@pytest.fixture
async def office(own_service):
    """A service with sign-on and a quorum of two. `sign_in(sub, address)` gives a `Visitor`."""
    provider = IdentityProvider()
    async with serving(provider.routes) as provider.url, AsyncExitStack() as stack:
        service = await own_service(
            **provider.settings,
            oidc_reviewers="@example.com, @directory.example",
            oidc_managed_domains=" Directory.example",
        )
        await service.admin.send("PUT", "/v1/policy", {"rules": [TWO]})

        async def sign_in(sub, address):
            http = await stack.enter_async_context(httpx2.AsyncClient(verify=False))
            answer = await provider.sign_in(http, service.url, sub=sub, email=address)
            return Visitor(http, service.url, answer.status_code)

        service.sign_in, service.provider = sign_in, provider
        yield service


async def status_of(service, run):
    return (await service.run(run["id"]))["approvals"][0]["status"]


async def test_an_account_whose_address_changes_stays_one_person(office):
    run, own = await office.submit(), await office.submit(requested_by="old@example.com")
    await (await office.sign_in("1", "old@example.com")).approve(run)
    renamed = await office.sign_in("1", "new@example.com")
    await renamed.approve(run)
    assert await status_of(office, run) == "pending"
    assert "You requested this run" in (await renamed.approve(own)).text

    await office.cli("people", "disable", "old@example.com")
    assert (await office.sign_in("1", "third@example.com")).status == 403
    assert "whole" in await office.cli("audit", "verify")


async def test_an_account_that_takes_an_address_inherits_nothing(office):
    run = await office.submit()
    first = await office.sign_in("1", "desk@example.com")
    await first.approve(run)
    await (await office.sign_in("2", "desk@example.com")).approve(run)
    (approval,) = (await office.run(run["id"]))["approvals"]
    # Until the first holder signs in again, nothing says that they are still staff.
    votes = [(each["voter"], each["void"]) for each in approval["votes"]]
    assert votes == [("desk@example.com", True), ("desk@example.com (2)", False)]
    assert (await first.http.get(f"{office.url}/runs")).status_code != 200

    await office.cli("people", "disable", "desk@example.com")
    assert (await office.sign_in("2", "desk@example.com")).status == 403
    assert (await office.sign_in("1", "moved@example.com")).status == 303
    assert (await office.sign_in("3", "desk@example.com")).status == 303
    assert "whole" in await office.cli("audit", "verify")


@pytest.mark.parametrize("key_is_first", [True, False])
async def test_a_key_that_is_named_by_an_address_is_that_accounts(office, key_is_first):
    run = await office.submit()
    if not key_is_first:
        await office.sign_in("1", "old@example.com")
    key = await office.key("Ann@Example.com", "reviewer")
    await key.post(f"/v1/approvals/{run['approvals'][0]['id']}/approve")
    await (await office.sign_in("1", "ann@example.com")).approve(run)
    await (await office.sign_in("1", "married@example.com")).approve(run)
    assert await status_of(office, run) == "pending"
    await office.cli("people", "disable", "married@example.com")
    await key.get("/v1/approvals", expect=401)


@pytest.mark.parametrize("how", ["people SET disabled = true", "api_keys SET revoked_at = now()"])
async def test_a_vote_in_flight_while_its_voter_is_shut_out_never_counts(service, how):
    run = await service.submit()
    db = await asyncpg.connect(service.dsn)
    async with db.transaction():
        await db.execute(f"UPDATE {how} WHERE name = 'reviewer-1'")
        approve = f"/v1/approvals/{run['approvals'][0]['id']}/approve"
        voting = asyncio.create_task(service.reviewer.post(approve, expect=401))
        waiting = "SELECT FROM pg_locks WHERE NOT granted"
        await eventually(lambda: voting.done() or service.sql(waiting))
    await db.close()
    await voting
    assert await status_of(service, run) == "pending"


@pytest.mark.parametrize(
    ("claims", "is_admitted"),
    [
        ({"email": "ann@example.com"}, False),
        ({"email": "ann@example.com", "hd": "example.com"}, True),
        ({"email": "ann@gmail.com"}, True),
    ],
)
async def test_google_vouches_for_a_work_address_only_with_hd(claims, is_admitted):
    stand_in = IdentityProvider()
    async with serving(stand_in.routes) as stand_in.url:
        settings = Settings(**stand_in.settings, oidc_reviewers="ann@example.com")
        provider = await Provider.of(settings, "")
    token = {"iss": "https://accounts.google.com", "sub": "1", "email_verified": True, **claims}
    if is_admitted:
        assert provider._identity_in(token).address == claims["email"]
    else:
        with pytest.raises(ApiError, match="private Google account"):
            provider._identity_in(token)


async def test_sign_on_that_was_begun_in_two_tabs_works_in_both(office):
    async with httpx2.AsyncClient() as http:
        tabs = [
            await office.provider.begin(http, office.url, next=to) for to in ("/runs", "/holds")
        ]
        answers = [await office.provider.sign_in(http, office.url, asked=each) for each in tabs]
    assert [each.headers["location"] for each in answers] == ["/runs", "/holds"]


async def test_a_refusal_names_its_cause_to_admins_and_offers_another_account(office):
    stranger = {"email": "ann@elsewhere.example"}
    cases = [
        ({"email": "ann@directory.example", "email_verified": False}, None),
        ({"email_verified": None, "xms_edov": "1"}, None),
        ({"email_verified": None, "xms_edov": "0"}, "neither `email_verified` nor `xms_edov`"),
        ({"email": None}, "The claim `email` is missing"),
        (stranger, "The provider sent no claim `groups`"),
        (stranger | {"_claim_names": {"groups": "src1"}}, "too many groups"),
    ]
    async with httpx2.AsyncClient() as http:
        for number, (claims, cause) in enumerate(cases):
            answer = await office.provider.sign_in(http, office.url, sub=str(number), **claims)
            assert answer.status_code == (403 if cause else 303)
            if cause:
                assert cause in (await office.events())[-1]["data"]["cause"]
                assert cause in office.server.log
        assert "/signin/sso?other=true" in answer.text
        assert (await office.provider.begin(http, office.url, other=True))["prompt"] == "login"
