import json

import pytest

from tests.support.server import SNAPSHOTS, everything_stored, snapshot

EXPECTED = json.loads((SNAPSHOTS / "expected.json").read_text())
KINDS = {
    "function_call": "function",
    "mcp_approval_request": "hosted_mcp",
    "shell_call": "shell",
    "apply_patch_call": "apply_patch",
    "custom_tool_call": "custom",
}


def less_tool_config(text):
    return json.loads(
        text,
        object_hook=lambda each: {
            key: value for key, value in each.items() if key != "tool_config"
        },
    )


async def round_trip(service, posted):
    run = await service.ready(snapshot=posted)
    return run, (await service.claim())["snapshot"]


def test_every_snapshot_has_an_expectation():
    assert {f"{path.parent.name}/{path.stem}" for path in SNAPSHOTS.glob("*/*.json")} == set(
        EXPECTED
    )


@pytest.mark.parametrize("name", EXPECTED)
async def test_the_server_lists_what_the_sdk_listed_and_returns_the_snapshot(service, name):
    text = (SNAPSHOTS / f"{name}.json").read_text()
    run, returned = await round_trip(service, text)
    for position, (got, want) in enumerate(zip(run["approvals"], EXPECTED[name], strict=True)):
        local = (want["origin"] or {}).get("mcp_server_name")
        assert got["kind"] == ("local_mcp" if local else KINDS[want["raw_type"]])
        assert (got["position"], got["call_id"], got["agent"]) == (
            position,
            want["call_id"],
            want["agent"],
        )
        assert (got["tool"], got["namespace"]) == (want["tool_name"], want["namespace"])
        assert got["server"] == (local or want["server_label"])
        if want["arguments"] is None:
            assert got["arguments"].keys() & {"commands", "diff"}
        else:
            assert got["arguments_raw"] == want["arguments"]
    assert json.loads(returned) == less_tool_config(text)


async def test_hosted_credentials_are_kept_nowhere_even_when_nested(service):
    state = json.loads(snapshot("nested", "0.24.0"))
    inner = json.loads(snapshot("mixed", "0.24.0"))
    state["last_processed_response"]["functions"][0]["agent_run_state"] = inner
    state["current_step"] = inner["current_step"]
    assert "CANARY" in json.dumps(state)
    run, returned = await round_trip(service, state)
    stored = await everything_stored(service.dsn)
    assert "close_issue" in stored
    assert "CANARY" not in stored + returned + json.dumps(run) + service.server.log


@pytest.mark.parametrize("as_text", [True, False])
async def test_nul_nan_and_lone_surrogates_survive(service, as_text):
    state = json.loads(snapshot())
    state["context"]["context"] = {
        "a\0\udc00": ["\ud800", float("nan"), float("-inf")],
        "tool_config": "the user's",
    }
    _, returned = await round_trip(service, json.dumps(state) if as_text else state)
    assert json.dumps(json.loads(returned)) == json.dumps(state)


@pytest.mark.parametrize("version", ["1.0", "1.11", "2.3"])
async def test_other_schema_versions_of_the_same_shape_work(service, version):
    state = json.loads(snapshot()) | {"$schemaVersion": version}
    del state["current_step"]["data"]["interruptions"][0]["tool_origin"]
    run = await service.submit(snapshot=state)
    assert (run["schema_version"], run["approvals"][0]["tool"]) == (version, "refund")


def pausing_on(*entries):
    step = {"type": "next_step_interruption", "data": {"interruptions": list(entries)}}
    return {"$schemaVersion": "1.26", "current_agent": {"name": "support"}, "current_step": step}


@pytest.mark.parametrize(
    ("posted", "code", "cause"),
    [
        ("{", "invalid_snapshot", "JSON"),
        ("[]", "invalid_snapshot", "not a JSON object"),
        pytest.param("[" * 100_000, "invalid_snapshot", "nested", id="deep"),
        ({}, "invalid_snapshot", "$schemaVersion"),
        ({"$schemaVersion": "1.26", "current_step": None}, "no_pending_call", "no pending call"),
        (pausing_on(), "no_pending_call", "no pending call"),
        (pausing_on(7), "invalid_snapshot", "raw_item"),
        (
            pausing_on({"raw_item": {"type": "function_call", "name": "x"}}),
            "invalid_snapshot",
            "call id",
        ),
    ],
)
async def test_a_bad_snapshot_is_refused_by_name_and_stores_nothing(service, posted, code, cause):
    problem = await service.worker.post(
        "/v1/interruptions", {"agent": "a", "snapshot": posted}, expect=422
    )
    assert problem["code"] == code and cause in problem["detail"]
    assert await service.sql("SELECT FROM runs") == []


async def test_a_call_of_an_unknown_kind_is_shown_whole(service):
    raw = {"type": "teleport_call", "id": "t\0", "destination": "Mars", "input": "x"}
    (approval,) = (
        await service.submit(snapshot=pausing_on({"raw_item": raw, "tool_name": "go\0\ud800"}))
    )["approvals"]
    assert (approval["kind"], approval["tool"], approval["arguments"]) == (
        "other",
        "go\0\ud800",
        raw,
    )
