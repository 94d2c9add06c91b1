"""What an error means: it is definite, it is worth another attempt, or the outcome is unknown."""

import re

import httpx2
import openai
from agents import AgentsException, FunctionTool, ModelBehaviorError, ModelTimeoutError, UserError

from sayso.errors import Unreachable
from sayso.wire.retry_after import retry_after
from sayso.worker.halt import Halt
from sayso.worker.openai_agents import sdk_patches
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
_EXPIRED = "previous_response_not_found"
_GONE_AT_THE_PROVIDER = (
    "The provider no longer has the response that this run continues from. "
    "`sayso runs steps` shows "
    "what its calls returned. If this worker has another project's key, correct that and retry. "
    "Otherwise cancel the run, and go on in a new one."
)

# Known by name, as every HTTP client has exceptions of its own.
_NOTHING_SENT = re.compile(
    r"(Connect|Pool)\w*Timeout\w*|ConnectError|ClientConnector\w+|NewConnectionError"
)
_UNANSWERED = re.compile(
    r"\w*Timeout\w*|RemoteProtocolError|ReadError|ConnectionResetError|ServerDisconnectedError"
    r"|IncompleteRead"
)

# JSON-RPC reserves this range. A client also makes up such codes when it gets no usable answer.
_RESERVED_CODES = range(-32768, -31999)
_METHOD_NOT_FOUND = -32601
_INVALID_PARAMS = -32602
_MCP_1_TIMEOUT = 408


def halt_for(error: BaseException, journal: AgentJournal) -> Halt:
    """What becomes of a run whose attempt ended with this error."""
    cause = journal.registration.describe(error)
    if _is_wrapped(error) and error.__cause__ not in journal.tool_errors:
        # From a hook, a guardrail or Sayso itself, and so not the tool's last word.
        error = error.__cause__ or error
    resumed = journal.claim.snapshot is not None
    if resumed and getattr(error, "code", None) == _EXPIRED:
        return Halt(f"{_GONE_AT_THE_PROVIDER} {cause}", stuck="incompatible")
    if resumed and isinstance(error, openai.NotFoundError):
        remedy = "Correct the agent's model or endpoint and retry the run, or cancel it."
        return Halt(f"{cause} {remedy}", stuck="incompatible")
    return Halt(
        cause,
        retryable=_is_retryable(error, resumed=resumed, from_model=error in journal.model_errors),
        retry_after=retry_after(getattr(getattr(error, "response", None), "headers", {})),
    )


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
        return status >= 500 or status in (408, 409, 429) or (resumed and status in (401, 403))
    return resumed or from_model


def was_not_processed(error: BaseException) -> bool:
    """Whether a model request was turned away at the door. Most 400s can come after a tool ran."""
    if isinstance(error, openai.APIStatusError):
        return error.status_code in (401, 403, 429) or error.code == _EXPIRED
    return isinstance(
        error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.PoolTimeout
    )


def _causes(error: BaseException) -> list[BaseException]:
    if isinstance(error, BaseExceptionGroup):
        return list(error.exceptions)
    cause = error.__cause__ if error.__suppress_context__ else error.__context__
    return [cause] if cause else []


def got_no_answer(error: BaseException, depth: int = 20) -> bool:
    """Whether a request may have gone out, and timed out or was cut off. Libraries wrap that."""
    names = [cls.__name__ for cls in type(error).__mro__]
    if _NOTHING_SENT.fullmatch(names[0]):
        return False
    if any(_UNANSWERED.fullmatch(name) for name in names):
        return True
    return depth > 0 and any(got_no_answer(cause, depth - 1) for cause in _causes(error))


def leaves_doubt(tool: FunctionTool, error: BaseException) -> bool:
    """Whether a call that raised this may have taken effect all the same."""
    if not sdk_patches.mcp_server_name(tool):
        return got_no_answer(error)
    if isinstance(code := getattr(getattr(error, "error", None), "code", None), int):
        refused = code in (_METHOD_NOT_FOUND, _INVALID_PARAMS)
        return not refused and (code in _RESERVED_CODES or code == _MCP_1_TIMEOUT)
    never_sent = isinstance(error, UserError) and "missing required parameters" in str(error)
    return not (never_sent or isinstance(error, ModelBehaviorError))
