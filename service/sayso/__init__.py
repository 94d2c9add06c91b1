"""Sayso: approvals for the OpenAI Agents SDK."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sayso.errors import ApiError, LeaseLost, SaysoError, SessionBusy, Unreachable
from sayso.installed import what_to_install
from sayso.wire.approvals import Approval
from sayso.wire.policy import Budget, Rule
from sayso.wire.runs import Run

if TYPE_CHECKING:
    from sayso.client import Client
    from sayso.client.ask_outcomes import Failed, InDoubt, Pending, Refused
    from sayso.worker.journal import idempotency_key
    from sayso.worker.openai_agents.compaction_options import Compaction
    from sayso.worker.openai_agents.sayso import Sayso
    from sayso.worker.run_context import ContextCodec, RunInfo

__all__ = [
    "ApiError",
    "Approval",
    "Budget",
    "Client",
    "Compaction",
    "ContextCodec",
    "Failed",
    "InDoubt",
    "LeaseLost",
    "Pending",
    "Refused",
    "Rule",
    "Run",
    "RunInfo",
    "Sayso",
    "SaysoError",
    "SessionBusy",
    "Unreachable",
    "idempotency_key",
]

# Imported on first use, so that the server and the reviewer's commands never load the SDK.
_MODULE_OF = {
    **dict.fromkeys(("Failed", "InDoubt", "Pending", "Refused"), "sayso.client.ask_outcomes"),
    "Client": "sayso.client",
    "Compaction": "sayso.worker.openai_agents.compaction_options",
    "ContextCodec": "sayso.worker.run_context",
    "RunInfo": "sayso.worker.run_context",
    "Sayso": "sayso.worker.openai_agents.sayso",
    "idempotency_key": "sayso.worker.journal",
}


def __getattr__(name: str) -> Any:
    if name in _MODULE_OF:
        try:
            return getattr(import_module(_MODULE_OF[name]), name)
        except ModuleNotFoundError as error:
            error.add_note(what_to_install(error))
            raise
    raise AttributeError(f"module 'sayso' has no attribute {name!r}")
