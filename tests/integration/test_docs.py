"""The examples in the docs are run as they are written."""

import re

from tests.support.server import ROOT, environment, program, shell
from tests.support.shapes import refund_call


def block(page, language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[1]


async def test_the_curl_flow(service):
    program("jq")
    env = environment(url=service.url, database_url=service.dsn)
    assert (
        await shell(block("docs/reference/http.md", "sh"), ROOT, **env)
        == '"approved"\n"completed"\n'
    )


async def test_the_readmes_agent_pauses_and_another_process_finishes_it(service, model, tmp_path):
    model.scripts["scripted"] = [[refund_call()]]
    (tmp_path / "app.py").write_text(block("README.md", "python"))
    env = environment(url=service.url, key=service.admin.key)
    env |= {
        "OPENAI_BASE_URL": model.url,
        "OPENAI_API_KEY": "scripted",
        "OPENAI_DEFAULT_MODEL": "scripted",
    }
    assert await shell("python app.py", tmp_path, **env) == "paused\n"
    (run,) = (await service.admin.get("/v1/runs"))["items"]
    await service.approve_all(run["id"])
    await shell(
        f"python -c 'import app, asyncio; asyncio.run(app.sayso.resume(\"{run['id']}\"))'",
        tmp_path,
        **env,
    )
    assert model.outputs() == ["Refunded 500 cents on A1."]


async def test_the_testing_example_passes_with_no_key(tmp_path):
    (tmp_path / "app.py").write_text(block("README.md", "python"))
    (tmp_path / "test_app.py").write_text(block("docs/how-to/test-your-agent.md", "python"))
    assert "1 passed" in await shell(
        "pytest -q -p no:logfire -p no:pytest_logfire", tmp_path, **environment()
    )
