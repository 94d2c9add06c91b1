"""Which of an agent's settings count as credentials."""

from agents import Agent, OpenAIResponsesModel
from agents.mcp import MCPServerStdio
from openai import AsyncOpenAI

from sayso.worker.openai_agents import credentials


def test_a_models_key_and_a_servers_environment_are_taken_out():
    environment = {"GITHUB_TOKEN": "CANARY-of-the-server", "STAGE": "production"}
    agent = Agent(
        "support",
        model=OpenAIResponsesModel("any", AsyncOpenAI(api_key="CANARY-of-the-model")),
        mcp_servers=[MCPServerStdio({"command": "files", "env": environment})],
    )
    error = "CANARY-of-the-model and CANARY-of-the-server are refused in production"
    assert credentials.removed(error, credentials.held_by([agent])) == (
        "[redacted] and [redacted] are refused in production"
    )


def test_a_key_among_a_models_settings_is_taken_out():
    settings = {"extra_args": {"api_key": "CANARY", "region": "eu"}, "max_tokens": 5}
    assert credentials.without_credential_fields(settings) == {
        "extra_args": {"api_key": "[redacted]", "region": "eu"},
        "max_tokens": 5,
    }
