import asyncio
import json

import msgspec
import pytest

from sayso import Rule
from tests.support.server import snapshot
from tests.support.shapes import refund_call

SMALL = Rule("small", 'tool == "refund" && args.cents <= 100', "approve")
LARGE = Rule("large", 'tool == "refund" && args.cents > 1000', "review", 2, ["Finance"], 60)
NEVER = Rule("never", 'tool == "drop"', "reject", message="Not in production.")
ANY = Rule("any", "true", "approve")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"when": "annotations.readOnlyHint", "action": "approve"}, "unverified"),
        ({"when": '"readOnlyHint" in annotations', "action": "approve"}, "unverified"),
        ({"when": 'tol == "x"'}, "no variable or function 'tol'"),
        ({"when": 'tool.name == "x"'}, "'string' cannot be the operand of a select"),
        ({"when": "annotations.readonlyHint"}, "no annotation 'readonlyHint'"),
        ({"when": 'tool.startswith("x")'}, "no variable or function 'startswith'"),
        ({"when": 'kind == "hosted"'}, "the kind 'hosted'"),
        ({"when": '"hosted" == kind || kind in ["shell"]'}, "the kind 'hosted'"),
        ({"when": "tool == 1"}, "applied to '(string, int)'"),
        ({"when": "tool"}, "true or false"),
        ({"when": 'args.to.matches("(?=x)")'}, "not an RE2 pattern"),
        ({"when": 'duration(args.s) < duration("1d")'}, "'1d' is not a duration"),
        ({"when": 'timestamp(args.at).getHours("Europe/Pariss") < 5'}, "not a time zone"),
        ({"when": 'tool == "a\ud800"'}, "not valid CEL"),
        ({"when": 'tool = "x"'}, "not valid CEL"),
        ({"when": "true", "action": "approve", "quorum": 2}, "only with the action review"),
        ({"when": "true", "quorom": 2}, "quorom"),
        ({"when": "true", "name": "OK"}, "another rule"),
    ],
)
async def test_a_mistake_is_refused_on_save_naming_the_rule(service, fields, cause):
    rules = [
        {"name": "ok", "when": "true", "action": "review"},
        {"name": "faulty", "action": "review", **fields},
    ]
    problem = await service.admin.send(
        "PUT", "/v1/policy", {"rules": rules}, expect=400 if "quorom" in fields else 422
    )
    assert cause in problem["detail"] and repr(rules[1]["name"]) in problem["detail"]
    assert (await service.admin.get("/v1/policy"))["version"] == 0


async def apply(service, *rules):
    return await service.admin.send("PUT", "/v1/policy", {"rules": msgspec.to_builtins(rules)})


def vote(api, approval, action="approve", expect=None, **body):
    return api.post(f"/v1/approvals/{approval['id']}/{action}", body, expect=expect)


TWO = Rule("two", 'tool == "refund"', "review", 2, ["finance"])


async def finance(service):
    return [
        await service.key(name, "reviewer", groups=["FINANCE"])
        for name in ("first", "second", "third")
    ]


async def test_a_quorum_needs_different_reviewers_of_the_group_and_is_fixed_when_the_call_arrives(
    service,
):
    first, second, requester = await finance(service)
    await apply(service, TWO)
    (approval,) = (await service.submit(requested_by="THIRD"))["approvals"]
    await apply(service, ANY)
    for outsider in (service.reviewer, service.admin, requester):
        await vote(outsider, approval, expect=403)
    again = await asyncio.gather(*(vote(first, approval) for _ in range(3)))
    assert {(each["status"], len(each["votes"])) for each in again} == {("pending", 1)}
    settled = await vote(second, approval)
    assert (settled["status"], settled["decided_by"]) == ("approved", ["first", "second"])
    (event,) = [
        each["data"] for each in await service.events() if each["type"] == "approval.approved"
    ]
    assert (event["rule"], event["policy_version"], event["digest"]) == (
        "two",
        1,
        approval["digest"],
    )
    assert (await service.admin.get("/v1/policy", version=1))["rules"][0]["name"] == "two"


async def test_a_rule_that_too_few_keys_can_satisfy_is_warned_of(service, tmp_path):
    await finance(service)
    file = tmp_path / "policy.yaml"
    for command in ("test", "apply"):
        file.write_text(
            "rules: [{name: big, when: 'true', action: review, quorum: 3, groups: Finance}]"
        )
        assert "Warning" not in await service.cli("policy", command, file)
        file.write_text(file.read_text().replace("Finance", "finanse"))
        assert "needs 3 approvals from finanse, and 0 reviewers" in await service.cli(
            "policy", command, file
        )
    await service.submit()
    assert "pending (0 of 3 approvals from finanse)" in await service.cli("approvals", "list")


async def test_a_stored_rule_that_would_now_be_refused_applies_or_fails_closed_and_says_which(
    service, tmp_path
):
    stored = [
        Rule("odd", 'tool == 1 || tool == "refund"', "reject"),
        Rule("broken", "tool ==", "approve"),
    ]
    await service.sql(
        "INSERT INTO policies VALUES (1, $1, 'root')", msgspec.json.encode(stored).decode()
    )
    odd, broken = (await service.admin.get("/v1/policy"))["warnings"]
    assert (
        "'odd'" in odd
        and "still applies" in odd
        and "'broken'" in broken
        and "fails closed" in broken
    )
    refund, hosted = (await service.submit("mixed"))["approvals"]
    assert (refund["status"], hosted["status"]) == ("rejected", "pending") and "'broken'" in hosted[
        "rule_error"
    ]
    assert "fails closed" in await service.cli("policy", "show")
    assert (await apply(service, *stored, SMALL))["version"] == 2


async def test_a_revoked_reviewers_vote_no_longer_counts(service):
    first, second, third = await finance(service)
    await apply(service, TWO)
    (approval,) = (await service.submit())["approvals"]
    await vote(first, approval)
    await service.admin.delete("/v1/keys/first")
    assert (await vote(second, approval))["status"] == "pending"
    assert "with 1 of 2 approvals" in await service.cli(
        "approvals", "approve", approval["id"], key=second.key
    )
    await vote(third, approval)
    await service.admin.delete("/v1/keys/second")
    settled = await service.admin.get(f"/v1/approvals/{approval['id']}")
    assert [each["void"] for each in settled["votes"]] == [True, False, False]
    assert settled["decided_by"] == ["second", "third"]


async def test_one_rejection_settles_a_quorum_even_from_one_who_approved(service):
    first, *_ = await finance(service)
    await apply(service, TWO)
    (approval,) = (await service.submit())["approvals"]
    await vote(first, approval)
    assert (await vote(first, approval, "reject"))["status"] == "rejected"


async def test_when_two_rules_might_apply_each_ones_group_must_approve(service):
    first, second, _ = await finance(service)
    guard = await service.key("guard", "reviewer", groups=["security"])
    await apply(
        service,
        Rule("a", "args.missing", "review", groups=["security"]),
        Rule("b", "true", "review", groups=["finance"]),
    )
    (approval,) = (await service.submit())["approvals"]
    assert [(await vote(each, approval))["status"] for each in (first, second, guard)] == [
        "pending",
        "pending",
        "approved",
    ]


@pytest.mark.parametrize(
    ("rule", "run", "sooner"), [(60, 3600, 60), (3600, 60, 60), (None, None, None)]
)
async def test_the_sooner_deadline_applies(service, rule, run, sooner):
    await apply(service, Rule("timed", "true", "review", expires_in_seconds=rule))
    await service.submit(expires_in_seconds=run)
    ((left,),) = await service.sql(
        "SELECT extract(epoch FROM expires_at - created_at) FROM approvals"
    )
    assert left == sooner


async def pause_again(service, old="", new=""):
    claim = await service.claim()
    return (
        await service.leased(claim, "interruptions", snapshot=snapshot("mixed").replace(old, new))
    )["approvals"]


async def test_always_settles_the_runs_other_calls_to_that_tool_each_with_its_own_record(service):
    bystander = await service.submit()
    first, _ = (await service.submit("parallel"))["approvals"]
    await vote(service.reviewer, first, always=True)
    refund, hosted = await pause_again(service)
    assert (refund["status"], refund["decided_by"], refund["votes"][0]["standing"]) == (
        "approved",
        ["reviewer-1"],
        True,
    )
    assert (
        hosted["status"]
        == (await service.run(bystander["id"]))["approvals"][0]["status"]
        == "pending"
    )
    await vote(service.admin, hosted, "reject", always=True, message="never")
    await apply(service, Rule("hosted", 'kind == "hosted_mcp"', "approve"))
    assert [each["status"] for each in await pause_again(service)] == ["approved", "rejected"]
    assert (await service.claim())["decisions"][1]["message"] == "never"


@pytest.mark.parametrize(
    ("rule", "status"),
    [
        (Rule("no", 'tool == "refund"', "reject"), "rejected"),
        (Rule("group", "true", "review", groups=["finance"]), "pending"),
        (Rule("quorum", "true", "review", quorum=2), "pending"),
        (Rule("fails", "args.missing", "reject"), "pending"),
    ],
)
async def test_always_bypasses_no_rule_group_or_quorum(service, rule, status):
    await vote(service.reviewer, (await service.submit())["approvals"][0], always=True)
    await apply(service, rule)
    assert (await pause_again(service))[0]["status"] == status


async def test_always_ends_with_its_key(service):
    await vote(service.reviewer, (await service.submit())["approvals"][0], always=True)
    claim = await service.claim()
    await service.admin.delete("/v1/keys/reviewer-1")
    run = await service.leased(claim, "interruptions", snapshot=snapshot())
    assert run["approvals"][0]["status"] == "pending"


@pytest.mark.sdk
async def test_when_rules_settle_every_call_the_run_carries_on(
    service, deploy, support, model, ledger
):
    await apply(service, SMALL, Rule("rest", "true", "reject", message="Too much."))
    run = await deploy(support([refund_call(cents=50)], [refund_call("call_2", "B2")])).run(
        "support", "Go"
    )
    assert (run.status, ledger.effects, run.approvals[0].decided_by) == (
        "completed",
        ["refund A1"],
        ["rule:rest"],
    )
    assert model.outputs()[1].endswith("Reason: Too much.")


FILE = """\
rules:
  - name: small
    when: tool == "refund" && args.cents <= 1000
    action: approve
  - name: rest
    when: true
    action: review
    quorum: 2
    groups: [finance, no]
"""


async def test_a_draft_is_tried_on_the_past_then_applied_and_shown(service, tmp_path):
    kept, refused = (await service.submit("parallel"))["approvals"]
    await vote(service.reviewer, kept), await vote(service.reviewer, refused, "reject")
    (file := tmp_path / "policy.yaml").write_text(FILE)
    tried = await service.cli("policy", "test", file)
    assert refused["id"] in tried and "rejected by reviewer-1" in tried and kept["id"] not in tried
    assert json.loads(await service.cli("policy", "show", "--json"))["version"] == 0
    assert "Version 1" in await service.cli("policy", "apply", file)
    file.write_text(await service.cli("policy", "show"))
    assert "Version 1" in await service.cli("policy", "apply", file)
    assert [
        each["actor"] for each in await service.events() if each["type"] == "policy.updated"
    ] == ["root"]


@pytest.mark.parametrize(("name", "is_plain"), [("Rückerstattung", True), ("a\u202eb", False)])
async def test_a_shown_policy_is_readable_and_applies_unchanged(service, tmp_path, name, is_plain):
    await apply(service, Rule("never", "true", "reject", message=name))
    shown = await service.cli("policy", "show")
    assert (name in shown) == is_plain
    (file := tmp_path / "policy.yaml").write_text(shown)
    assert "Version 1" in await service.cli("policy", "apply", file)


async def test_the_policy_that_is_shown_can_be_applied(service, tmp_path):
    file = tmp_path / "policy.yaml"
    file.write_text(
        "rules:\n- name: large\n  action: review\n  when: |\n"
        "    tool == 'refund' // don't pay these\n    && args.cents > 5000\n"
    )
    await service.cli("policy", "apply", file)
    file.write_text(await service.cli("policy", "show"))
    await service.cli("policy", "apply", file)
