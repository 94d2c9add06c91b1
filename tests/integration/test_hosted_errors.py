"""The errors that Sayso writes for hosted calls, today and in what a release has stored."""

from contextlib import contextmanager, nullcontext

import pytest
from agents import HostedMCPTool

from sayso.demo.model import mcp_call, message, response
from sayso.replay import offline, suite, trace
from sayso.worker.openai_agents import hosted, hosted_errors, pause_check
from tests.integration.test_callbacks import CLOSE_AGAIN, tracker, yes
from tests.support import model as provider
from tests.support import shapes
from tests.support.shapes import CLOSE, refund_call

pytestmark = [pytest.mark.sdk, pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")]


@pytest.fixture
def as_released(monkeypatch):
    """0bb6569 wrote `error` as text, and did not check a pause. Its provider took that."""

    async def unchecked(*_, **__):
        return None

    @contextmanager
    def as_released():
        with monkeypatch.context() as patch:
            patch.setattr(hosted, "error_object", lambda text: text)
            patch.setattr(hosted_errors, "mended", lambda item: item)
            patch.setattr(provider, "unpaired", lambda items: None)
            patch.setattr(pause_check, "restore", unchecked)
            patch.setattr(pause_check, "_check_rest_of_turns", unchecked)
            yield

    return as_released


@pytest.fixture(params=["skip", "not_shown"])
def with_an_error(request, service, deploy, support, model, ledger):
    """A run that has come to a refund, after an `mcp_call` that Sayso wrote itself."""

    async def with_an_error(pauses=True, **options):
        is_skipped = request.param == "skip"
        tools = [tracker(yes) if is_skipped else shapes.tracker()]
        tools.append(shapes.refund_tool(ledger, needs_approval=pauses))
        sayso = deploy(support([CLOSE], [refund_call()], tools=tools))
        without_the_call = lambda sent: (200, response(sent, [refund_call()]))  # noqa: E731
        model.failures = [None, 500 if is_skipped else without_the_call]
        run = await sayso.run("support", "Go", **options)
        if is_skipped:
            assert (await sayso.resume(run.id)).status == "stuck"
            await service.admin.post(f"/v1/runs/{run.id}/resolve", {"action": "skip"})
        else:
            await service.approve_all(run.id)
        assert (await sayso.resume(run.id)).status == ("paused" if pauses else "completed")
        return run.id, sayso

    return with_an_error


each_form = pytest.mark.parametrize("is_old", [True, False], ids=["text", "object"])


@each_form
async def test_a_snapshot_with_a_hosted_error_resumes(
    service, ledger, as_released, with_an_error, is_old
):
    with as_released() if is_old else nullcontext():
        run_id, sayso = await with_an_error()
    run = await shapes.finish(sayso, service.approve_all, run_id)
    assert (run.stuck, run.status) == (None, "completed")
    assert ledger.effects == ["close_issue mcpr_1", "refund A1"]


@each_form
async def test_a_history_with_a_hosted_error_takes_another_turn(as_released, with_an_error, is_old):
    with as_released() if is_old else nullcontext():
        _, sayso = await with_an_error(pauses=False, session_id="s")
    run = await sayso.run("support", "And now?", session_id="s")
    assert run.error is None


@each_form
async def test_a_trace_with_a_hosted_error_replays(
    service, as_released, with_an_error, tmp_path, is_old
):
    with as_released() if is_old else nullcontext():
        run_id, sayso = await with_an_error(pauses=False)
    await service.cli("traces", "export", tmp_path / "traces")
    recorded = trace.load(suite.files_by_run(tmp_path / "traces")[run_id])
    assert (await offline.replay(sayso, recorded)).differences == []


@pytest.mark.parametrize("pauses", [False, True])
async def test_a_skipped_hosted_call_is_no_failure_after_a_pause(
    service, deploy, support, model, ledger, pauses
):
    tools = [tracker(yes), shapes.refund_tool(ledger, needs_approval=pauses)]
    sayso = deploy(support([CLOSE], [refund_call()], [CLOSE_AGAIN], tools=tools))
    model.failures = [None, 500]
    run = await sayso.run("support", "Go")
    run = await sayso.resume(run.id)
    assert run.status == "stuck"
    await service.admin.post(f"/v1/runs/{run.id}/resolve", {"action": "skip"})
    await shapes.finish(sayso, service.approve_all, run.id)
    assert "close_issue mcpr_2" in ledger.effects


@pytest.mark.parametrize("is_skipped", [True, False])
async def test_a_skipped_request_hides_no_later_failure_of_a_hosted_call(
    service, deploy, support, model, ledger, is_skipped
):
    other = {"type": "mcp", "server_label": "wiki", "server_url": "https://wiki.invalid/mcp"}
    tools = [tracker(yes), HostedMCPTool({**other, "require_approval": "never"})]
    sayso = deploy(support([CLOSE], tools=tools))
    error = {"type": "http_error", "code": 504, "message": "The tracker timed out."}
    failed = mcp_call(CLOSE, None) | {"error": error, "approval_request_id": None}
    model.failures = [
        500,
        None,
        lambda request: (200, response(request, [failed, CLOSE_AGAIN])),
        lambda request: (200, response(request, [message("Done.")])),
    ]
    run = await sayso.run("support", "Go")
    assert run.status == "stuck"
    action = "skip" if is_skipped else "retry"
    await service.admin.post(f"/v1/runs/{run.id}/resolve", {"action": action})
    await sayso.resume(run.id)
    assert "close_issue mcpr_2" not in ledger.effects


def test_a_context_that_looks_like_a_hosted_call_is_left_alone():
    saved = {"context": {"last": {"type": "mcp_call", "error": "Timed out."}}}
    assert hosted_errors.mended_throughout(saved) == saved
