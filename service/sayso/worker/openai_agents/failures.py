"""What an error means for a run: it is final, it is worth another attempt, or it needs a person."""

import re

import httpx2
import openai
from agents import AgentsException, ModelBehaviorError, ModelTimeoutError, UserError

from sayso.errors import Unreachable
from sayso.wire.retry_after import retry_after
from sayso.worker.halt import Halt, NeedsAdmin, RunFailed, TryAgain
from sayso.worker.openai_agents.agent_journal import AgentJournal

# The Responses API can report these inside a 200, in `response.failed` or an `error` event.
_PASSING_CODES = (
    None,
    "server_error",
    "server_is_overloaded",
    "rate_limit_exceeded",
    "slow_down",
    "vector_store_timeout",
)
# The SDK turns those two into a ModelBehaviorError, and keeps the code only in its text.
_FAILED_INSIDE_200 = re.compile(
    r"terminal event `(?:response\.failed|(?:response\.)?error)`(?:.*?code='?(\w+))?"
)
# A 424 says that a hosted MCP server did not answer the provider.
_PASSING_STATUSES = (408, 409, 424, 429)
_REFUSED_BY_THE_PROVIDER = (
    "Put the cause right and retry the run, or cancel it. No call that has finished runs again."
)
_EXPIRED = "previous_response_not_found"
_GONE_AT_THE_PROVIDER = (
    "The provider no longer has the response that this run continues from. "
    "`sayso runs steps` shows "
    "what its calls returned. If this worker has another project's key, correct that and retry. "
    "Otherwise cancel the run, and go on in a new one."
)
_TOO_LONG_SIGNS = re.compile(r"context_length_exceeded|ContextWindowExceeded")
_COMPACT = (
    "A registered Compaction shortens the history after a turn that was too long. Without one, "
    "run: sayso sessions compact ID --app MODULE:ATTR."
)
_TOO_LONG = f"The message, or the conversation with it, is too long for the model. {_COMPACT}"
_TOO_LONG_AFTER_A_DECISION = (
    "The conversation has become too long for the model. Cancel the run: its history keeps what "
    f"its calls did. {_COMPACT} Or deploy a model with a larger window, and retry."
)


def is_too_long(error: BaseException) -> bool:
    """Whether a provider refused a request as beyond the model's context window."""
    if isinstance(error, UserError):  # a tool's own, whatever that quotes
        return False
    said = f"{type(error).__name__} {getattr(error, 'code', None)} {error}"
    return _TOO_LONG_SIGNS.search(said) is not None


def halt_for(error: BaseException, journal: AgentJournal) -> Halt:
    """What becomes of a run whose attempt ended with this error."""
    cause = journal.registration.describe(error)
    if _is_wrapped(error) and error.__cause__ not in journal.tool_errors:
        # From a hook, a guardrail or Sayso itself, and so not the tool's last word.
        error = error.__cause__ or error
    resumed = not journal.assignment.is_first_leg
    if resumed and getattr(error, "code", None) == _EXPIRED:
        return NeedsAdmin(f"{_GONE_AT_THE_PROVIDER} {cause}", reason="incompatible")
    if is_too_long(error):
        if resumed:
            return NeedsAdmin(f"{_TOO_LONG_AFTER_A_DECISION} {cause}", reason="incompatible")
        return RunFailed(f"{_TOO_LONG} {cause}")
    from_model = error in journal.model_errors or _ends_a_response(error)
    if _is_retryable(error, resumed=resumed, from_model=from_model):
        headers = getattr(getattr(error, "response", None), "headers", {})
        return TryAgain(cause, retry_after=retry_after(headers))
    if resumed and isinstance(error, openai.NotFoundError):
        remedy = "Correct the agent's model or endpoint and retry the run, or cancel it."
        return NeedsAdmin(f"{cause} {remedy}", reason="incompatible")
    if resumed and from_model:  # the decisions and the finished calls are worth keeping
        return NeedsAdmin(f"{cause} {_REFUSED_BY_THE_PROVIDER}", reason="incompatible")
    if resumed and _is_a_misfit(error) and not journal.exchanges:
        # No model has spoken since the pause, so it is the agent that no longer fits.
        remedy = "Put back what the paused turn called and retry the run, or cancel it."
        return NeedsAdmin(f"{cause} {remedy}", reason="incompatible")
    return RunFailed(cause)


def _is_a_misfit(error: BaseException) -> bool:
    """Arguments that a sub-agent refuses are the model's mistake, which it may correct."""
    return isinstance(error, ModelBehaviorError) and "Invalid JSON input" not in str(error)


def _ends_a_response(error: BaseException) -> bool:
    """In a stream it is the runner that raises for a response that failed or is incomplete."""
    return isinstance(error, ModelBehaviorError) and "terminal event `" in str(error)


def _is_wrapped(error: BaseException) -> bool:
    """The SDK wraps whatever is raised around a function tool's call."""
    return isinstance(error, UserError) and str(error).startswith("Error running tool")


def _is_retryable(error: BaseException, *, resumed: bool, from_model: bool) -> bool:
    """A resumed leg holds decisions and finished calls, so it is given up less easily."""
    if isinstance(error, Unreachable | ModelTimeoutError):
        return True
    if isinstance(error, ModelBehaviorError) and (failed := _FAILED_INSIDE_200.search(str(error))):
        return failed[1] in _PASSING_CODES
    if isinstance(error, AgentsException):
        return False
    if isinstance(status := getattr(error, "status_code", None), int):
        return status >= 500 or status in _PASSING_STATUSES or (resumed and status in (401, 403))
    return resumed or from_model


def was_not_processed(error: BaseException) -> bool:
    """Whether a model request was turned away at the door. Most 400s can come after a tool ran."""
    if isinstance(error, openai.APIStatusError):
        return error.status_code in (401, 403, 429) or error.code == _EXPIRED
    return isinstance(
        error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.PoolTimeout
    )
