"""Single sign-on against a provider that we did not write."""

import subprocess

from playwright.async_api import expect

from tests.support.server import ROOT, eventually, free_port, listens, program


async def test_a_person_signs_in_votes_once_and_is_signed_out_when_disabled(own_service, browse):
    port, own_port = free_port(), free_port()
    callback = f"http://127.0.0.1:{own_port}/signin/callback"
    with subprocess.Popen(
        [program("node"), ROOT / "tests/node/provider.js", str(port), callback]
    ) as provider:
        try:
            await eventually(lambda: listens(port))
            service = await own_service(
                port=own_port,
                oidc_issuer=f"http://127.0.0.1:{port}",
                oidc_client_id="sayso",
                oidc_client_secret="CANARY secret:+",
                oidc_reviewers="Finance",
            )
            rule = {
                "name": "two",
                "when": "true",
                "action": "review",
                "quorum": 2,
                "groups": ["finance"],
            }
            await service.admin.send("PUT", "/v1/policy", {"rules": [rule]})
            same_person = await service.key("first@example.com", "reviewer", groups=["finance"])
            (approval,) = (await service.submit())["approvals"]

            async def signed_in_as(login):
                page = await browse(path=f"/approvals/{approval['id']}", on=service)
                await page.get_by_role("link", name="single sign-on").click()
                await page.fill("[name=login]", login)
                await page.fill("[name=password]", "any")
                await page.get_by_role("button", name="Sign-in").click()
                await page.get_by_role("button", name="Continue").click()
                return page

            stranger = await signed_in_as("stranger+sales@example.com")
            await expect(stranger.get_by_role("alert")).to_contain_text("not among")
            page = await signed_in_as("First+finance@Example.com")
            await page.get_by_role("button", name="Approve", exact=True).click()
            await expect(
                page.get_by_text("Needs 1 more approval from finance").first
            ).to_be_visible()
        finally:
            provider.terminate()

    again = await same_person.post(f"/v1/approvals/{approval['id']}/approve")
    assert [(vote["voter"], vote["via"]) for vote in again["votes"]] == [
        ("first@example.com", "sso")
    ]
    await service.cli("people", "disable", "FIRST@example.com")
    await page.reload()
    await expect(page.get_by_label("Your key")).to_be_visible()
    assert "CANARY" not in service.server.log
