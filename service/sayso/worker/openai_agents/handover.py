"""What a run would lose by moving from the application's `Runner` to a Sayso worker."""

import dataclasses
import warnings
from collections.abc import Iterator
from typing import Any

from agents import ModelSettings, MultiProvider, RunConfig

from sayso.errors import SaysoError
from sayso.wire.base import member
from sayso.worker.openai_agents import sdk_patches
from sayso.worker.openai_agents.registry import Registration
from sayso.worker.openai_agents.sdk_patches import RunnerCall


def _identity(guardrail: Any) -> tuple[str, object]:
    """The same for two guardrails that one factory made."""
    function = guardrail.guardrail_function
    return guardrail.get_name(), getattr(function, "__code__", function)


def _store(settings: ModelSettings | None) -> Any:
    if settings is None:
        return None
    said = (
        member(settings.extra_body, "store"),
        member(settings.extra_args, "store"),
        settings.store,
    )
    return next((each for each in said if each is not None), None)


def _lost_guardrails(had: RunConfig, registration: Registration, field: str) -> Iterator[str]:
    def has(owner: Any, guardrail: Any) -> bool:
        return _identity(guardrail) in map(_identity, getattr(owner, field) or [])

    for guardrail in getattr(had, field) or []:
        on_every_agent = all(has(agent, guardrail) for agent in registration.agents.values())
        if not (on_every_agent or has(registration.run_config, guardrail)):
            yield f"the guardrail {guardrail.get_name()!r} in {field}"


def _lost_safeguards(had: RunConfig, registration: Registration) -> Iterator[str]:
    kept = registration.run_config
    yield from _lost_guardrails(had, registration, "output_guardrails")
    # Otherwise, input guardrails have done their work before the first pause.
    if getattr(had, "run_handoff_input_guardrails", False):
        yield from _lost_guardrails(had, registration, "input_guardrails")
        if not kept.run_handoff_input_guardrails:
            yield "run_handoff_input_guardrails=True"
    if _store(had.model_settings) is False:
        stores = [_store(kept.model_settings)]
        if stores == [None]:
            stores = [_store(agent.model_settings) for agent in registration.agents.values()]
        if any(each is not False for each in stores):
            yield "store=False"


def _other_losses(had: RunConfig, registration: Registration) -> Iterator[str]:
    default = RunConfig()
    kept = registration.own_config
    for field in dataclasses.fields(RunConfig):
        value = getattr(had, field.name)
        if type(value) is MultiProvider:  # every config makes its own
            continue
        if value not in (getattr(default, field.name), getattr(kept, field.name)):
            yield f"run_config.{field.name}"


def check(
    registration: Registration, call: RunnerCall | None, stated: RunConfig | dict[str, Any] | None
) -> None:
    """Refuse to drop a safeguard, and warn of any other loss. `stated` is the caller's word."""
    remedy = f"Give the same to sayso.register for {registration.name!r}, in every process."
    if call is None and stated is None:
        warnings.warn(
            "Sayso did not see this run start, so it cannot tell whether the run "
            "had a guardrail or "
            "store=False that the registered run_config lacks. "
            "Pass submit(result, run_config=...).",
            stacklevel=3,
        )
        return
    options = call.options if call else {}
    given = (options.get("run_config"), stated)
    configs = [sdk_patches.as_run_config(each) for each in given if each is not None]
    lost = dict.fromkeys(name for had in configs for name in _lost_safeguards(had, registration))
    if lost:
        raise SaysoError(f"The run would resume without {' and '.join(lost)}. {remedy}")
    lost = dict.fromkeys(name for had in configs for name in _other_losses(had, registration))
    for name in ("hooks", "error_handlers"):
        if options.get(name) and not getattr(registration, name, None):
            lost[name] = None
    if lost:
        warnings.warn(f"The run will resume without its {', '.join(lost)}. {remedy}", stacklevel=3)
