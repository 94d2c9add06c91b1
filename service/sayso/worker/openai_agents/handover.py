"""What a run would lose by moving from the application's `Runner` to a Sayso worker."""

import dataclasses
import functools
import inspect
import types
from collections.abc import Iterator
from typing import Any

from agents import Agent, RunConfig, Runner
from openai import AsyncOpenAI

from sayso.domain.formats import run_state
from sayso.domain.sessions.history_groups import unanswered_approvals
from sayso.errors import SaysoError
from sayso.wire.base import Object, member, objects
from sayso.worker.openai_agents import definitions, options, sdk_fields, sdk_private
from sayso.worker.openai_agents.hooks.runner import RunnerCall
from sayso.worker.openai_agents.registry import Registration

# They name a trace, which the snapshot carries on, and change nothing of what it holds.
_LABELS = {"workflow_name", "trace_id", "group_id", "trace_metadata"}
# They have done their work before the first pause, unless a sub-agent inherits them.
_ONLY_AT_THE_START = {"input_guardrails", "input_guardrail_input_format", "session_input_callback"}
_GUARDRAILS = ("input_guardrails", "output_guardrails")
# With these values, less data leaves the process.
_STRICTEST = {"tracing_disabled": True, "trace_include_sensitive_data": False}
_DEEPEST = 6
_UNSET = types.CellType()


def _headers_of(client: AsyncOpenAI) -> dict[str, str]:
    return {name: each for name, each in client.default_headers.items() if isinstance(each, str)}


def _essence(value: Any, depth: int = _DEEPEST) -> Any:
    """Equal for two values that were made in the same way, as by one factory."""
    if isinstance(value, AsyncOpenAI):
        return (value.base_url, value.api_key, _headers_of(value), value.default_query)
    if depth == 0 or isinstance(value, type):
        return value
    if inspect.isfunction(value):
        cells = [cell.cell_contents for cell in value.__closure__ or () if cell != _UNSET]
        return (value.__code__, _essence([cells, value.__defaults__], depth - 1))
    if isinstance(value, functools.partial):
        return _essence([value.func, value.args, value.keywords], depth - 1)
    if isinstance(value, dict):
        return {name: _essence(each, depth - 1) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_essence(each, depth - 1) for each in value]
    if hasattr(value, "__dict__") and not inspect.ismethod(value):
        return (type(value), _essence(vars(value), depth - 1))
    return value


def _model_of(agent: Agent[Any], config: RunConfig) -> Any:
    """Which model the agent's requests go to, at which address and with which key."""
    try:
        model = sdk_private.private("get_model")(agent, config)
    except Exception as error:  # such as a provider with no key, which only a sub-agent would ask
        return type(error)
    if client := sdk_private.openai_client(model):
        return (type(model), getattr(model, "model", None), _essence(client))
    return _essence(model)


def _effect(field: str, config: RunConfig, agents: list[Agent[Any]]) -> Any:
    """What a field of the config comes to for these agents."""
    if field in ("model", "model_provider"):
        return [_model_of(agent, config) for agent in agents]
    if field == "model_settings":
        return [_essence(agent.model_settings.resolve(config.model_settings)) for agent in agents]
    if field == "input_queue":  # every run has its own
        return config.input_queue is None
    return _essence(getattr(config, field))


def _lost_guardrails(had: RunConfig, registration: Registration, field: str) -> Iterator[str]:
    def has(owner: Any, guardrail: Any) -> bool:
        return _essence(guardrail) in map(_essence, getattr(owner, field) or [])

    for guardrail in getattr(had, field) or []:
        on_every_agent = all(has(agent, guardrail) for agent in registration.agents.values())
        if not (on_every_agent or has(registration.own_config, guardrail)):
            yield f"the guardrail {guardrail.get_name()!r} in run_config.{field}"


def _stores(config: RunConfig, agent: Agent[Any]) -> bool:
    settings = agent.model_settings.resolve(config.model_settings)
    said = (member(settings.extra_body, "store"), member(settings.extra_args, "store"))
    return next((each for each in said if each is not None), settings.store) is not False


def _differences(had: RunConfig, registration: Registration, at_start: RunConfig) -> Iterator[str]:
    kept = registration.own_config
    agents = list(registration.agents.values())
    has_sub_agents = any(sdk_private.sub_agent(tool) for agent in agents for tool in agent.tools)
    starts_again = has_sub_agents or getattr(had, "run_handoff_input_guardrails", False)
    if any(_stores(kept, agent) and not _stores(had, agent) for agent in agents):
        yield "store=False"
    for field in (each.name for each in dataclasses.fields(RunConfig)):
        if field in _LABELS or (field in _ONLY_AT_THE_START and not starts_again):
            continue
        if getattr(had, field) is getattr(kept, field):
            continue
        if field in _GUARDRAILS:
            yield from _lost_guardrails(had, registration, field)
        elif field not in _STRICTEST or getattr(kept, field) is not _STRICTEST[field]:
            # A function that gives another config after a pause means that change.
            accepted = (_effect(field, each, agents) for each in (kept, at_start))
            if _effect(field, had, agents) not in accepted:
                yield f"run_config.{field}"


def _lost_runner_options(given: dict[str, Any], registration: Registration) -> Iterator[str]:
    hooks = given.get("hooks")
    if hooks and type(hooks) is not type(registration.hooks):
        yield "hooks"
    for kind in (given.get("error_handlers") or {}).keys() - (registration.error_handlers or {}):
        yield f"error_handlers[{kind!r}]"


def _refuse_new_options(given: dict[str, Any]) -> None:
    for name, default in sdk_fields.settings_of(Runner.run).items():
        if name not in options.OF_THE_RUNNER and given.get(name, default) != default:
            sdk_fields.refuse([f"the runner's `{name}`"])


def check(
    registration: Registration,
    call: RunnerCall | None,
    *,
    stated: RunConfig | dict[str, Any] | None,
    at_start: RunConfig,
) -> None:
    """Refuse a run that would not go on as it began.

    `stated` is the caller's word for its config, and `at_start` the registered one for a new run.
    """
    if call is None and stated is None:
        raise SaysoError(
            "Sayso did not see this run start, so it cannot tell whether the registered run_config "
            "is the one that the run had. Pass that as submit(result, run_config=...), "
            "which is RunConfig() if it had none."
        )
    given = call.options if call else {}
    _refuse_new_options(given)
    configs = [given.get("run_config") or {}] if call else []
    lost = list(_lost_runner_options(given, registration))
    for config in [*configs, *([] if stated is None else [stated])]:
        had = sdk_private.as_run_config(config)
        sdk_fields.check_config(had, is_for_one_run=True)
        if getattr(getattr(had, "input_queue", None), "pending_input", None):
            raise SaysoError(
                "The run's `input_queue` still holds messages, which a submitted run would lose. "
                "Start a run with live input through sayso.run."
            )
        lost += _differences(had, registration, at_start)
    if lost:
        names = ", ".join(dict.fromkeys(lost))
        raise SaysoError(
            f"The run would not resume as it began. It differs in: {names}. "
            f"Give the same to sayso.register for {registration.name!r}, in every process."
        )


def refuse_unsent_approvals(registration: Registration, saved: Object) -> None:
    """A worker sends only those that Sayso has recorded, or that a server's callback has given."""
    tools = [tool for agent in registration.agents.values() for tool in agent.tools]
    for state in run_state.states(saved):
        items = objects([each.get("raw_item") for each in objects(state.get("generated_items"))])
        for asked in unanswered_approvals(items).values():
            server = definitions.find_hosted(tools, asked.get("server_label"))
            if not (server and server.on_approval_request):
                raise SaysoError(
                    f"The hosted call to {asked.get('name')!r} was approved outside Sayso, and has "
                    "not run. Submit the run before you approve any of its calls."
                )
