import asyncio
import io
import json

import msgspec
import pytest

from sayso import Rule, SaysoError
from sayso.cli import policy_file
from sayso.policy.apply import decide
from sayso.policy.check import check
from sayso.wire.calls import Call
from tests.support.server import snapshot
from tests.support.shapes import refund_call

SMALL = Rule("small", 'tool == "refund" && args.cents <= 100', "approve")
LARGE = Rule("large", 'tool == "refund" && args.cents > 1000', "review", 2, ["Finance"], 60)
NEVER = Rule("never", 'tool == "drop"', "reject", message="Not in production.")
ANY = Rule("any", "true", "approve")


def ruling(rules, arguments='{"cents": 50}', tool="refund", **facts):
    return decide(
        rules, Call("function", "c", "support", tool, None, None, arguments, **facts), "storefront", {"env": "prod"}
    )


def test_the_first_matching_rule_applies_and_the_default_is_one_reviewer():
    rules = [SMALL, LARGE, NEVER]
    assert (ruling(rules).action, ruling(rules).rule) == ("approve", "small")
    assert ruling(rules, tool="drop").message == "Not in production."
    large, middle = ruling([*rules, ANY], '{"cents": 5000}'), ruling(rules, '{"cents": 500}')
    assert (large.action, large.quorum, large.group_sets, large.expires_in_seconds) == ("review", 2, [["finance"]], 60)
    assert (middle.action, middle.rule, middle.quorum) == ("review", None, 1)
    every = 'kind == "function" && server == "" && agent == "support"'
    every += ' && requested_by == "storefront" && metadata.env == "prod"'
    assert ruling([Rule("all", every, "approve")]).action == "approve"


@pytest.mark.parametrize(
    "arguments", ["{}", '{"cents": "5"}', '{"cents": ', '{"cents": 5000, "cents": 5}', '{"cents": null}']
)
def test_what_cannot_be_evaluated_goes_to_people_under_the_strictest_rule_that_might_apply(arguments):
    failed = ruling([SMALL, LARGE, ANY], arguments)
    assert (failed.action, failed.quorum, failed.group_sets) == ("review", 2, [["finance"]]) and failed.error


def test_a_failure_names_the_missing_field_and_the_other_rules_but_no_value():
    error = ruling([SMALL, LARGE], "{}").error
    assert "'small' failed: it reads `cents`" in error and "demands of 'large'" in error
    assert "CANARY" not in ruling([Rule("by key", "metadata[args.name] == 1", "approve")], '{"name": "CANARY"}').error


def test_a_rule_never_approves_a_non_boolean_unsound_arguments_or_ones_that_the_sdk_would_coerce():
    assert ruling([Rule("odd", "args.cents", "approve")]).action == "review"
    assert ruling([ANY], '{"a": 1, "a": 2}').action == "review"
    rules, schema = [Rule("force", "args.force == true", "reject"), ANY], {"properties": {"force": {"type": "boolean"}}}
    assert [
        ruling(rules, f'{{"force": {each}}}', parameters=schema).action for each in ("true", '"true"', "false")
    ] == ["reject", "review", "approve"]


def test_an_annotation_can_add_a_demand_but_never_lift_one():
    hinted = Rule("hinted", "has(annotations.readOnlyHint)", "review")
    claims = {"annotations": {"readOnlyHint": True}}
    assert ruling([hinted, ANY], **claims).action == "review"
    assert ruling([hinted, NEVER], tool="drop", **claims).action == "reject"
    assert ruling([hinted, LARGE], '{"cents": 5000}', **claims).quorum == 2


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
    rules = [{"name": "ok", "when": "true", "action": "review"}, {"name": "faulty", "action": "review", **fields}]
    problem = await service.admin.send("PUT", "/v1/policy", {"rules": rules}, expect=400 if "quorom" in fields else 422)
    assert cause in problem["detail"] and repr(rules[1]["name"]) in problem["detail"]
    assert (await service.admin.get("/v1/policy"))["version"] == 0


def test_ordinary_cel_passes_the_check():
    when = """args.items.all(i, i.cents < 5 && type(i.sku) == string) && tool.startsWith("a.b") && size(args.tool.x) > 0
              && agent.matches('tool.x') && server.contains("x") && !server.endsWith("y") && int(args.n) > args.l.size()
              && timestamp(args.at).getHours() < 5 && duration("1h") > duration("1s") && double(string(1)) > 0.0"""
    check([Rule("rich", when, "approve")])
    arguments = {
        "items": [{"cents": 1, "sku": "x"}],
        "tool": {"x": "y"},
        "n": "2",
        "l": [],
        "at": "2026-01-15T03:00:00Z",
    }
    call = Call("local_mcp", "c", "tool.x", "a.b", None, "x", json.dumps(arguments))
    assert decide([Rule("rich", when, "approve")], call, None, {}).action == "approve"


async def apply(service, *rules):
    return await service.admin.send("PUT", "/v1/policy", {"rules": msgspec.to_builtins(rules)})


def vote(api, approval, action="approve", expect=None, **body):
    return api.post(f"/v1/approvals/{approval['id']}/{action}", body, expect=expect)


TWO = Rule("two", 'tool == "refund"', "review", 2, ["finance"])


async def finance(service):
    return [await service.key(name, "reviewer", groups=["FINANCE"]) for name in ("first", "second", "third")]


async def test_a_quorum_needs_different_reviewers_of_the_group_and_is_fixed_when_the_call_arrives(service):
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
    (event,) = [each["data"] for each in await service.events() if each["type"] == "approval.approved"]
    assert (event["rule"], event["policy_version"], event["digest"]) == ("two", 1, approval["digest"])
    assert (await service.admin.get("/v1/policy", version=1))["rules"][0]["name"] == "two"


async def test_a_rule_that_too_few_keys_can_satisfy_is_warned_of(service, tmp_path):
    await finance(service)
    file = tmp_path / "policy.yaml"
    for command in ("test", "apply"):
        file.write_text("rules: [{name: big, when: 'true', action: review, quorum: 3, groups: Finance}]")
        assert "Warning" not in await service.cli("policy", command, file)
        file.write_text(file.read_text().replace("Finance", "finanse"))
        assert "needs 3 approvals from finanse, and 0 keys" in await service.cli("policy", command, file)
    await service.submit()
    assert "pending (0 of 3 approvals from finanse)" in await service.cli("approvals", "list")


async def test_a_stored_rule_that_would_now_be_refused_applies_or_fails_closed_and_says_which(service, tmp_path):
    stored = [Rule("odd", 'tool == 1 || tool == "refund"', "reject"), Rule("broken", "tool ==", "approve")]
    await service.sql("INSERT INTO policies VALUES (1, $1, 'root')", msgspec.json.encode(stored).decode())
    odd, broken = (await service.admin.get("/v1/policy"))["warnings"]
    assert "'odd'" in odd and "still applies" in odd and "'broken'" in broken and "fails closed" in broken
    refund, hosted = (await service.submit("mixed"))["approvals"]
    assert (refund["status"], hosted["status"]) == ("rejected", "pending") and "'broken'" in hosted["rule_error"]
    assert "fails closed" in await service.cli("policy", "show")
    assert (await apply(service, *stored, SMALL))["version"] == 2


async def test_a_revoked_reviewers_vote_no_longer_counts(service):
    first, second, third = await finance(service)
    await apply(service, TWO)
    (approval,) = (await service.submit())["approvals"]
    await vote(first, approval)
    await service.admin.delete("/v1/keys/first")
    assert (await vote(second, approval))["status"] == "pending"
    assert "with 1 of 2 approvals" in await service.cli("approvals", "approve", approval["id"], key=second.key)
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


@pytest.mark.parametrize(("rule", "run", "sooner"), [(60, 3600, 60), (3600, 60, 60), (None, None, None)])
async def test_the_sooner_deadline_applies(service, rule, run, sooner):
    await apply(service, Rule("timed", "true", "review", expires_in_seconds=rule))
    await service.submit(expires_in_seconds=run)
    ((left,),) = await service.sql("SELECT extract(epoch FROM expires_at - created_at) FROM approvals")
    assert left == sooner


async def pause_again(service, old="", new=""):
    claim = await service.claim()
    return (await service.leased(claim, "interruptions", snapshot=snapshot("mixed").replace(old, new)))["approvals"]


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
    assert hosted["status"] == (await service.run(bystander["id"]))["approvals"][0]["status"] == "pending"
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
    await service.admin.delete("/v1/keys/reviewer-1")
    assert (await pause_again(service))[0]["status"] == "pending"


@pytest.mark.sdk
async def test_when_rules_settle_every_call_the_run_carries_on(service, deploy, support, model, ledger):
    await apply(service, SMALL, Rule("rest", "true", "reject", message="Too much."))
    run = await deploy(support([refund_call(cents=50)], [refund_call("call_2", "B2")])).run("support", "Go")
    assert (run.status, ledger.effects, run.approvals[0].decided_by) == ("completed", ["refund A1"], ["rule:rest"])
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


def read(content):
    file = io.BytesIO(content if isinstance(content, bytes) else content.encode())
    file.name = "policy.yaml"
    return policy_file.read(file)


@pytest.mark.parametrize(
    "variant",
    [
        "\ufeff" + FILE.replace("\n", "  \r\n"),
        FILE.encode("utf-16"),
        "---\n# ours\n" + FILE.replace("action: approve", "Action: ' APPROVE '").replace("true", "True"),
        FILE.replace("[finance, no]", "finance, no").replace("2", '"2"') + "    message:\n\n",
        FILE.removeprefix("rules:\n").replace("when: tool", "when: >\n      tool"),
    ],
)
def test_a_policy_file_as_people_save_it_reads_the_same(variant):
    small = Rule("small", 'tool == "refund" && args.cents <= 1000', "approve")
    assert read(variant) == read(FILE) == [small, Rule("rest", "true", "review", 2, ["finance", "no"])]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "rules: \\[\\]"),
        (FILE + "    quorum: 1\n", "line 10 gives `quorum` a second time"),
        (FILE.replace("when: true", "when: ! args.safe"), "line 6 .* quotes"),
        (FILE.replace("quorum", "quorom"), "rule 'rest'.*quorom"),
        (FILE.replace("  - name: rest", "\t- name: rest"), "indent with spaces"),
    ],
)
def test_an_ambiguous_policy_file_gets_a_message(content, cause):
    with pytest.raises(SaysoError, match=cause):
        read(content)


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
    assert [each["actor"] for each in await service.events() if each["type"] == "policy.updated"] == ["root"]
