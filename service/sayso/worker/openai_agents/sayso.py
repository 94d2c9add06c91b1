"""`Sayso`: the library as an application uses it."""

import dataclasses
import secrets
import warnings
from collections.abc import AsyncIterator, Iterable, Mapping
from typing import Any, Self, Unpack
from weakref import WeakKeyDictionary

import msgspec
from agents import (
    Agent,
    RunConfig,
    RunErrorHandlers,
    RunHooks,
    RunResult,
    RunResultStreaming,
    SessionSettings,
)
from agents import Session as SdkSession
from pydantic_core import to_jsonable_python

from sayso.client import Client
from sayso.client.api import EnqueueOptions
from sayso.client.blocking import Blocking, iterating, unchanged, waiting
from sayso.client.session_routes import SessionRoutes
from sayso.client.transport import Transport, path
from sayso.domain.formats import run_state
from sayso.errors import ApiError, SaysoError, Unreachable
from sayso.text import fold
from sayso.wire.base import MAX_WAIT
from sayso.wire.runs import ENDED, Offer, Run, Submit, ToolFacts
from sayso.wire.sessions import Session, in_words
from sayso.wire.streams import Followed
from sayso.wire.worker_data import Memo
from sayso.worker import values
from sayso.worker.halt import Halt
from sayso.worker.openai_agents import (
    handover,
    sdk_check,
    sdk_fields,
    sdk_private,
    states,
    summaries,
    tool_facts,
)
from sayso.worker.openai_agents.compaction import SummaryJob
from sayso.worker.openai_agents.compaction_options import Compaction
from sayso.worker.openai_agents.driver import Driver
from sayso.worker.openai_agents.hooks.runner import runner_calls
from sayso.worker.openai_agents.leg import progress_of
from sayso.worker.openai_agents.options import (
    CONVERSATION,
    Input,
    RunOptions,
    SubmitOptions,
    refuse_unknown,
    session_id_of,
)
from sayso.worker.openai_agents.pause_check import check_pause
from sayso.worker.openai_agents.registry import ConfigSource, Factory, Registration, Registry
from sayso.worker.openai_agents.sessions import SaysoSession, import_history, used_by
from sayso.worker.openai_agents.stream import RunStream, streaming
from sayso.worker.openai_agents.tool_facts import FactsFunction
from sayso.worker.run_context import ContextCodec, Contexts, RunInfo

# Submitting a result again gives the run that it became, not a second one with the same calls.
# A result is known by its first pending call, as an application may use one context for many.
_submitted: WeakKeyDictionary[object, tuple[str, list[ToolFacts | None]]] = WeakKeyDictionary()


def _take_over_session(used: SessionRoutes, options: SubmitOptions) -> None:
    """A submitted run belongs to the session that it has been writing to."""
    if options.setdefault("session_id", used.session_id) != used.session_id:
        raise SaysoError(
            f"This run used the session {used.session_id!r}, not {options['session_id']!r}. "
            "Leave session_id out."
        )
    if fold(options.setdefault("tenant", used.tenant) or "") != fold(used.tenant or ""):
        raise SaysoError(
            f"This run's session has the tenant {used.tenant!r}, not {options['tenant']!r}. "
            "Give the tenant to sayso.session, and leave it out here."
        )


class Sayso:
    """Runs agents so that their pauses are kept, decided and resumed through a Sayso server.

    `url` and `key` default to SAYSO_URL and SAYSO_KEY.
    """

    def __init__(self, url: str | None = None, key: str | None = None) -> None:
        sdk_check.require_supported_sdk()
        self._registry = Registry()
        self._driver = Driver(Client(url, key), self._registry)

    @property
    def _transport(self) -> Transport:
        return self._driver.client._transport

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Waits for the summaries that it is making."""
        await self._driver.compactor.finish()
        await self._driver.client.close()

    def register(
        self,
        agent: Agent[Any] | Factory,
        *,
        name: str | None = None,
        version: str | None = None,
        run_config: ConfigSource | None = None,
        error_handlers: RunErrorHandlers[Any] | None = None,
        context: type | ContextCodec | None = None,
        hooks: RunHooks[Any] | None = None,
        idempotent: Iterable[str] = (),
        compaction: Compaction | None = None,
        error_details: bool = False,
        facts: Mapping[str, FactsFunction] | None = None,
    ) -> None:
        """Make an agent known to this process.

        Every process that starts or resumes its runs must do the same.

        `agent` may be a function that builds it from a `RunInfo`, at the start and at each resume.
        It may be async, or an async context manager. A run started under a `version` resumes only
        under that version. `run_config` may be a function of the run's `RunInfo`. `context` is the
        context's type or a `ContextCodec`. `idempotent` names the tools that may start again after
        a crash. With `error_details`, the model reads the text of a tool's exception. `facts`
        has, by a tool's name, a function of the `RunInfo` and the call's arguments. It says what
        the application knows about the call, when that is asked and again just before it starts.
        """
        build = None
        if not isinstance(agent, Agent):
            if not callable(agent) or name is None:
                raise SaysoError(
                    "register takes an Agent, or a function that builds one together with name=."
                )
            build = agent
            agent = Agent(name)
        name = name or agent.name
        if not (context is None or isinstance(context, ContextCodec) or values.is_model(context)):
            raise SaysoError(
                "context= takes a dataclass or pydantic type, or a ContextCodec(dump, load)."
            )
        if not (compaction is None or isinstance(compaction, Compaction)):
            raise SaysoError("compaction= takes a sayso.Compaction(model=..., trigger=...).")
        try:
            msgspec.convert({"name": name, "version": version}, Offer)
        except msgspec.ValidationError:
            raise SaysoError(
                "A name or version is text of 1 to 200 characters, with no space at either end."
            ) from None
        if not callable(run_config):
            run_config = sdk_private.as_run_config(run_config)
            sdk_fields.check_config(run_config, is_for_one_run=False)
        names = frozenset([idempotent] if isinstance(idempotent, str) else idempotent)
        registration = Registration(
            agent=agent,
            build=build,
            name=name,
            version=version,
            given_config=run_config,
            error_handlers=error_handlers,
            contexts=Contexts(context),
            hooks=hooks,
            idempotent=names,
            error_details=error_details,
            compaction=compaction,
            facts=facts or {},
        )
        tool_facts.check(registration.facts, None if build else registration.agents.values())
        summaries.check_when_registering(registration)
        self._registry.add(registration)

    @property
    def sync(self) -> "BlockingSayso":
        """The same methods, blocking. They are safe from many threads, and after a fork."""
        return BlockingSayso(self)

    async def enqueue(
        self, agent: Agent[Any] | Factory | str, input: Input, **options: Unpack[EnqueueOptions]
    ) -> Run:
        """Start a run that any worker may take. A name need not be registered in this process."""
        name = agent if isinstance(agent, str) else self._registry.find(agent).name
        if (context := options.get("context")) is not None:
            known = [each.contexts for each in self._registry.all if each.name == name]
            contexts = known[-1] if known else Contexts()
            # No type is sent with it, so a subclass would arrive as its base.
            comes_back = isinstance(contexts.given, ContextCodec) or contexts.given is type(context)
            if not comes_back and not isinstance(context, dict):
                raise SaysoError(
                    "To enqueue this context, register its type: "
                    f"register(agent, context={type(context).__name__})."
                )
            options["context"] = await contexts.dump(context)
        return await self._driver.client.enqueue(name, to_jsonable_python(input), **options)

    def follow(self, run_id: str, *, after: str | None = None) -> AsyncIterator[Followed]:
        """A run's events from its start, or after the one with that id, until it has ended."""
        return self._driver.client.follow(run_id, after=after)

    async def import_session(
        self, source: SdkSession, session_id: str | None = None, *, tenant: str | None = None
    ) -> Session:
        """Copy a conversation from any SDK `Session`.

        It is safe to repeat, and warns of open calls.
        """
        routes = SessionRoutes(self._transport, session_id or source.session_id, tenant)
        session = await import_history(routes, source)
        if open_calls := [each for each in session.compaction.blockers if each.run_id is None]:
            warnings.warn(
                f"In session {session.id!r}, {in_words(open_calls)}. Submit its paused run, or "
                "have an admin run: sayso sessions repair ID",
                stacklevel=2,
            )
        return session

    async def run(
        self, agent: Agent[Any] | Factory | str, input: Input, **options: Unpack[RunOptions]
    ) -> Run:
        """Run an agent until it has ended or needs a person.

        An error in the agent gives a `failed` run.
        """
        return await self._driver.start(agent, input, options, None)

    def run_streamed(
        self, agent: Agent[Any] | Factory | str, input: Input, **options: Unpack[RunOptions]
    ) -> RunStream:
        return RunStream(lambda listener: self._driver.start(agent, input, options, listener))

    async def submit(
        self,
        result: RunResult | RunResultStreaming,
        *,
        run_config: RunConfig | dict[str, Any] | None = None,
        **options: Unpack[SubmitOptions],
    ) -> Run:
        """Hand over a paused result of your own `Runner.run`. Do not resume it yourself afterwards.

        The run resumes with the registered config, and is refused if that would change what the
        model or a tool sees, or where data goes. `run_config` is what the run had, and is needed
        only if it started before any `Sayso` was made.
        """
        refuse_unknown(options, SubmitOptions)
        if not result.interruptions:
            raise SaysoError("This result has no interruptions, so there is nothing to approve.")
        state = result.to_state()
        call = runner_calls.get(result.context_wrapper)
        registration = self._registry.find(
            call.agent if call else sdk_private.starting_agent(state)
        )
        context = result.context_wrapper.context
        if used := used_by.get(result.context_wrapper):
            _take_over_session(used, options)
        run = RunInfo(
            id="",
            session_id=options.get("session_id"),
            tenant=options.get("tenant"),
            metadata=options.get("metadata", {}),
            context=context,
            resumed=True,
        )
        async with registration.for_run(run) as live:
            at_start = await registration.config_for(dataclasses.replace(run, resumed=False))
            handover.check(live, call, stated=run_config, at_start=at_start)
            try:
                saved = await states.dump(live, state, context)
                handover.refuse_unsent_approvals(live, saved)
                tools = await check_pause(live, state, saved, run)
            except Halt as halt:
                raise SaysoError(str(halt)) from None
        conversation = {name: saved[name] for name in CONVERSATION if saved.get(name)}
        given_session = call.options.get("session") if call else None
        if not used and isinstance(
            getattr(given_session, "underlying_session", None), SaysoSession
        ):
            raise SaysoError(
                f"This run used {type(given_session).__name__} around sayso.session(), and no "
                "worker would resume it so. Pass sayso.session(id) itself, and register the agent "
                "with compaction=Compaction(). To free the session: sayso sessions repair ID"
            )
        if not used and run_state.used_a_session(saved):
            raise SaysoError(
                "This run kept its history in another session store. "
                "Resuming it here would part its calls from "
                "their outputs. Run it with session=sayso.session(id), or with none."
            )
        if options.get("session_id") is None:
            options["session_id"] = session_id_of(conversation)
        # With the facts of the first time, as a repeat must send the same.
        first_call = result.interruptions[0]
        is_repeat = first_call in _submitted
        key, tools = _submitted.setdefault(first_call, (secrets.token_urlsafe(18), tools))
        body = Submit(
            agent=registration.name,
            agent_version=registration.version,
            sdk_version=sdk_private.SDK_VERSION,
            snapshot=saved,
            tools=tools,
            progress=progress_of(result),
            memo=Memo(
                context_type=live.contexts.type_of(context), conversation=conversation or None
            ).written(),
            **options,
        )
        try:
            return await self._transport.send(
                "POST", path("interruptions"), Run, body, idempotency_key=key
            )
        except ApiError as refusal:
            # An earlier try may have made the run before a key was revoked.
            has_made_no_run = refusal.status < 500 and refusal.code != "unauthorized"
            if has_made_no_run and not (is_repeat or isinstance(refusal, Unreachable)):
                del _submitted[first_call]
            raise

    def session(
        self, session_id: str, settings: SessionSettings | None = None, *, tenant: str | None = None
    ) -> SaysoSession:
        """An SDK `Session` whose history is in the service."""
        return SaysoSession(SessionRoutes(self._transport, session_id, tenant), settings)

    async def compact(
        self, agent: Agent[Any] | Factory | str, session_id: str, *, tenant: str | None = None
    ) -> Session:
        """Compact a session now, as registered for the agent.

        Raises `ApiError` while the session has an open run, or a call without its output.
        """
        run = RunInfo(
            id="", session_id=session_id, tenant=tenant, metadata={}, context=None, resumed=False
        )
        return await SummaryJob(self._transport, self._registry.find(agent), run).now()

    async def wait(self, run_id: str) -> Run:
        """Wait until the run has ended or is stuck. Some worker must be resuming it."""
        while (run := await self._driver.client.get_run(run_id, wait=MAX_WAIT / 2)).status not in (
            *ENDED,
            "stuck",
        ):
            pass
        return run

    async def resume(self, run_id: str) -> Run:
        """Resume a ready run here, until it has ended or needs a person.

        While another worker has it, this waits. A paused, held, stuck or ended run comes back
        as it is.
        """
        return await self._driver.resume(run_id, None)

    def resume_streamed(self, run_id: str) -> RunStream:
        return RunStream(lambda listener: self._driver.resume(run_id, listener))

    async def work(self, *, concurrency: int = 10, grace_seconds: float = 30) -> None:
        """Resume ready runs until cancelled, `concurrency` at a time.

        Local MCP servers are kept connected.

        When cancelled, its runs get `grace_seconds` to pause or end. Then they are given back, once
        their running tools have reported.
        """
        if not self._registry.all or concurrency < 1:
            raise SaysoError("A worker needs a registered agent and a concurrency of 1 or more.")

        await self._driver.work(concurrency, grace_seconds)


class BlockingSayso(Blocking):
    """`Sayso.sync`. Async iterators become plain ones."""

    close = waiting(Sayso.close)
    register = unchanged(Sayso.register)
    enqueue = waiting(Sayso.enqueue)
    follow = iterating(Sayso.follow)
    import_session = waiting(Sayso.import_session)
    run = waiting(Sayso.run)
    run_streamed = streaming(Sayso.run_streamed)
    submit = waiting(Sayso.submit)
    session = unchanged(Sayso.session)
    compact = waiting(Sayso.compact)
    wait = waiting(Sayso.wait)
    resume = waiting(Sayso.resume)
    resume_streamed = streaming(Sayso.resume_streamed)
    work = waiting(Sayso.work)
