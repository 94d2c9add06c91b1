"""Deciding in Slack: the real client against a stand-in."""

import asyncio
import json
from datetime import datetime

import httpx2
import pytest

from sayso.server.delivery import slack_blocks
from tests.support.server import command, eventually, everything_stored, new_database, snapshot
from tests.support.stand_ins import IdentityProvider, Slack, Visitor, serving


@pytest.fixture
async def slack():
    slack = Slack()
    async with serving(slack.routes) as slack.url:
        yield slack


def buttons(message):
    return {each["text"]["text"]: each for each in message["blocks"][-1]["elements"]}


async def test_clicks_are_votes_through_repeats_rate_limits_and_an_outage(
    own_service, launch, slack
):
    service = await own_service(**slack.settings)
    other = await asyncio.to_thread(launch(**service.server.settings).ready)
    await eventually(lambda: len(slack.sockets) == 2)
    rule = {
        "name": "two",
        "when": "true",
        "action": "review",
        "quorum": 2,
        "groups": ["desk"],
        "editable": ["order"],
        "slack": "money",
    }
    await service.admin.send("PUT", "/v1/policy", {"rules": [rule]})
    _, second = [
        await service.key(f"{name}@example.com", "reviewer", groups=["desk"])
        for name in ("u1", "u2")
    ]
    await service.key("u3@example.com", "reviewer")

    async def posted(**fields):
        count = len(slack.messages)
        (approval,) = (await service.submit(**fields))["approvals"]
        await eventually(lambda: len(slack.messages) > count)
        return f"/v1/approvals/{approval['id']}", list(slack.messages.values())[-1]

    slack.failures = {"chat.postMessage": [429], "users.info": [429], "chat.update": [500]}
    markup = "<!channel> <https://x.invalid|bank> *now*"
    here, message = await posted(snapshot=snapshot().replace("A1", markup), requested_by=markup)
    literal = [block for block in message["blocks"] if block["type"] == "rich_text"]
    assert json.dumps(literal).count(markup) == json.dumps(message).count("channel>") == 2
    assert message["channel"] == "money"

    first_button = buttons(message)["Approve"]
    await slack.click("U1", first_button)
    await eventually(lambda: "Needs 1 more approval" in json.dumps(message))
    edit = {"arguments": {"order": "B2"}, "digest": first_button["value"].partition(":")[2]}
    await second.post(f"{here}/edit", edit)
    await eventually(lambda: "B2" in json.dumps(message))
    refusals = {
        "U1": "has been edited",
        "U3": "Only reviewers in desk",
        "U4": "does not know you",
        "U1:T2": "does not know you",
    }
    for user in refusals:
        await slack.click(user, first_button if user == "U1" else buttons(message)["Approve"])
    await eventually(lambda: len(slack.notices) == 4)
    assert all(refusals[each["user"]] in json.dumps(each) for each in slack.notices)
    await slack.click("U1", buttons(message)["Approve"])
    await eventually(lambda: list(buttons(message)) == ["Open in Sayso"])
    assert [vote["via"] for vote in (await second.get(here))["votes"]] == ["key", "slack"]
    assert len((await second.get("/v1/events", type="approval.voted"))["items"]) == 3

    here, message = await posted(snapshot=snapshot().replace("A1", "x" * 3000))
    assert list(buttons(message)) == ["Reject", "Open in Sayso"]
    await slack.click("U3", buttons(message)["Reject"])
    await slack.submit("U3", "Too odd.")
    await eventually(lambda: "Rejected by u3@example.com" in json.dumps(message))
    assert (await second.get(here))["votes"][0]["message"] == "Too odd."
    assert len(slack.messages) == 2 and len(slack.notices) == 4

    slack.out_of_scope = {"users.info"}
    here, message = await posted()
    await slack.click("U1", buttons(message)["Approve"])
    await eventually(lambda: "Your vote was not counted" in json.dumps(slack.notices))
    assert "CANARY" not in service.server.log + other.log + await everything_stored(service.dsn)
    await asyncio.to_thread(other.stop)
    await asyncio.to_thread(service.server.stop)


async def test_the_standing_from_a_sign_in_lapses_and_slack_gives_the_link(own_service, slack):
    provider = IdentityProvider()
    async with serving(provider.routes) as provider.url:
        service = await own_service(**slack.settings, **provider.settings, oidc_reviewers="desk")
        await eventually(lambda: slack.sockets)
        run = await service.submit()
        (message,) = (await eventually(lambda: slack.messages)).values()

        def sign_in():
            person = {"email": "u1@example.com", "groups": ["desk"]}
            return provider.sign_in(service.http, service.url, **person)

        await sign_in()
        await service.sql("UPDATE people SET last_sign_in_at = now() - interval '169 hours'")
        await slack.click("U1", buttons(message)["Approve"])
        notice = json.dumps(await eventually(lambda: slack.notices))
        assert "more than 7 days" in notice and '/signin"' in notice
        assert (await service.run(run["id"]))["status"] == "paused"
        await sign_in()
    await slack.click("U1", buttons(message)["Approve"])
    await service.reaches(run["id"], "ready")
    await asyncio.to_thread(service.server.stop)


async def test_sign_on_gives_auditors_and_tenants_that_hold_in_the_inbox_and_in_slack(
    own_service, slack
):
    provider = IdentityProvider()
    limits = {
        "oidc_reviewers": "desk",
        "oidc_auditors": "audit",
        "oidc_tenants": "desk=Acme; audit=*",
    }
    async with serving(provider.routes) as provider.url, httpx2.AsyncClient() as browser:
        service = await own_service(**slack.settings, **provider.settings, **limits)
        run = await service.submit(tenant="globex")
        (message,) = await eventually(lambda: slack.sockets and list(slack.messages.values()))
        for count, (name, status) in enumerate([("desk", 404), ("audit", 200)], 1):
            await provider.sign_in(
                browser, service.url, sub=name, email=f"{name}@example.com", groups=[name]
            )
            assert (await browser.get(f"{service.url}/runs/{run['id']}")).status_code == status
            assert (await Visitor(browser, service.url, 303).approve(run)).status_code in (403, 404)
            await slack.click(name, buttons(message)["Approve"])
            await eventually(lambda count=count: len(slack.notices) == count)
    assert (await service.run(run["id"]))["approvals"][0]["votes"] == []


async def test_a_wrong_token_is_named_at_the_start(slack, cluster):
    settings = {
        **slack.settings,
        "slack_app_token": "xapp-wrong",
        "database_url": await new_database(cluster),
    }
    result = await asyncio.to_thread(command, "serve", "--port", 0, **settings)
    assert result.returncode == 1 and "Slack refuses SAYSO_SLACK_APP_TOKEN" in result.stderr


async def metric(service):
    headers = {"authorization": f"Bearer {service.worker.key}"}
    text = (await service.http.get(f"{service.url}/metrics", headers=headers)).text
    return float(text.partition("\nsayso_slack_disconnected ")[2].split()[0])


async def test_a_lost_socket_is_logged_measured_and_opened_again(own_service, slack):
    service = await own_service(**slack.settings)
    await service.key("u1@example.com", "reviewer")
    run = await service.submit()
    await eventually(lambda: slack.sockets and slack.messages)
    assert await metric(service) == 0

    slack.failures = {"apps.connections.open": [429], "link": [503] * 2}
    await slack.sockets[0].close()
    await eventually(lambda: "slack_socket_failed" in service.server.log)
    assert await metric(service) == 1 and "slack_socket_lost" in service.server.log
    assert (await service.http.get(f"{service.url}/readyz")).status_code == 200

    await eventually(lambda: service.server.log.count("slack_socket_open") == 2)
    assert await metric(service) == 0 and "CANARY" not in service.server.log
    (first,) = slack.sockets
    await first.send_json({"type": "disconnect", "reason": "refresh_requested"})
    await eventually(lambda: slack.sockets and first not in slack.sockets)
    await slack.click("U1", buttons(*slack.messages.values())["Approve"])
    await service.reaches(run["id"], "ready")


async def test_a_rate_limit_is_waited_out_and_costs_no_attempt(own_service, slack):
    service = await own_service(**slack.settings)
    slack.failures = {"chat.postMessage": [429] * 4}  # more than the schedule has attempts
    await service.submit()

    async def delivered():
        path = "/v1/webhooks/ntf_slack/deliveries"
        return (await service.admin.get(path, status="delivered"))["items"]

    (delivery,) = await eventually(delivered)
    (attempt,) = delivery["attempts"]
    waited = datetime.fromisoformat(attempt["at"]) - datetime.fromisoformat(delivery["created_at"])
    assert waited.total_seconds() >= 4 and len(slack.messages) == 1


async def test_a_click_on_another_installations_call_is_told_so(own_service, slack):
    await own_service(**slack.settings)
    await eventually(lambda: slack.sockets)
    await slack.click("U1", {"action_id": slack_blocks.APPROVE, "value": "apr_elsewhere:0f"})
    assert "another Sayso" in json.dumps(await eventually(lambda: slack.notices))


@pytest.mark.parametrize(
    ("channel", "exit", "said"),
    [("approvals", 0, "delivered"), ("gone", 1, "channel_not_found"), ("", 1, "is not set")],
)
async def test_the_test_command_really_posts(own_service, slack, channel, exit, said):
    service = await own_service(**{**slack.settings, "slack_channel": channel})
    assert said in await service.cli("webhooks", "test", "ntf_slack", exit=exit)
    assert len(slack.messages) == 1 - exit


async def posted(slack):
    (message,) = await eventually(lambda: slack.sockets and list(slack.messages.values()))
    return message


def review(service, **fields):
    rule = {"name": "all", "when": "true", "action": "review", **fields}
    return service.admin.send("PUT", "/v1/policy", {"rules": [rule]})


async def test_no_approval_overtakes_a_rejection_that_is_postponed(own_service, slack):
    service = await own_service(**slack.settings)
    for name in ("u1", "u2"):
        await service.key(f"{name}@example.com", "reviewer")
    run = await service.submit()
    shown = buttons(await posted(slack))
    slack.failures = {"users.info": [429]}
    await slack.click("U1", shown["Reject"])
    await slack.submit("U1", "The wrong account.")
    await slack.click("U2", shown["Approve"])
    assert (await service.reaches(run["id"], "ready"))["approvals"][0]["status"] == "rejected"


async def test_a_reason_that_came_too_late_is_said_to_be_lost(own_service, slack):
    service = await own_service(**slack.settings)
    await service.key("u1@example.com", "reviewer")
    (call,) = (await service.submit())["approvals"]
    await slack.click("U1", buttons(await posted(slack))["Reject"])
    await service.reviewer.post(f"/v1/approvals/{call['id']}/reject")
    await slack.submit("U1", "It is fraud.")
    assert "Not recorded" in json.dumps(await eventually(lambda: slack.notices))


async def test_an_escalation_is_announced_under_the_calls_message(own_service, slack):
    service = await own_service(**slack.settings)
    await review(service, groups=["desk"], escalate={"after_seconds": 3600, "groups": ["board"]})
    await service.submit()
    await posted(slack)
    await service.sql(
        "UPDATE approvals SET created_at = now() - interval '2 hours', escalates_at = now()"
    )
    await eventually(lambda: len(slack.messages) == 2)
    (first, _), (_, reply) = slack.messages.items()
    assert (reply["thread_ts"], reply["reply_broadcast"]) == (first, True)
    assert "now open to: board" in reply["text"]


async def test_a_long_call_that_only_slack_may_approve_does_not_point_to_the_inbox(
    own_service, slack
):
    service = await own_service(**slack.settings)
    await review(service, via=["slack"])
    await service.submit(snapshot=snapshot().replace("A1", "x" * 3000))
    assert "allows no approval elsewhere" in json.dumps(await posted(slack))
