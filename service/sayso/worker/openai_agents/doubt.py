"""Whether a call that raised may have taken effect all the same."""

from typing import NoReturn

from agents import FunctionTool, ModelBehaviorError, UserError

from sayso.wire.steps import StepReport
from sayso.worker.halt import TryAgain
from sayso.worker.journal import Journal
from sayso.worker.openai_agents import interception, sdk_private
from sayso.worker.unanswered import got_no_answer

# JSON-RPC reserves this range. A client also makes up such codes when it gets no usable answer.
_RESERVED_CODES = range(-32768, -31999)
_METHOD_NOT_FOUND = -32601
_INVALID_PARAMS = -32602
_MCP_1_TIMEOUT = 408


def leaves_doubt(tool: FunctionTool, error: BaseException) -> bool:
    if not sdk_private.mcp_server_name(tool):
        return got_no_answer(error)
    if isinstance(error, interception.McpToolError):
        return False
    if isinstance(code := getattr(getattr(error, "error", None), "code", None), int):
        refused = code in (_METHOD_NOT_FOUND, _INVALID_PARAMS)
        return not refused and (code in _RESERVED_CODES or code == _MCP_1_TIMEOUT)
    never_sent = isinstance(error, UserError) and "missing required parameters" in str(error)
    return not (never_sent or isinstance(error, ModelBehaviorError))


def stop_in_doubt(journal: Journal, step: StepReport, error: BaseException) -> NoReturn:
    """The step stays started, so the server stops the run unless the tool is idempotent."""
    journal.halt(TryAgain(f"{step.name!r} gave no result ({type(error).__name__})."))
