"""Sayso: approvals for the OpenAI Agents SDK."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sayso.errors import ApiError, LeaseLost, SaysoError, SessionBusy, Unreachable
from sayso.wire.approvals import Approval
from sayso.wire.policy import Rule
from sayso.wire.runs import Run

if TYPE_CHECKING:
    from sayso.client import Client
    from sayso.worker import Compaction, ContextCodec, RunInfo, Sayso, idempotency_key

__all__ = [
    "ApiError",
    "Approval",
    "Client",
    "Compaction",
    "ContextCodec",
    "LeaseLost",
    "Rule",
    "Run",
    "RunInfo",
    "Sayso",
    "SaysoError",
    "SessionBusy",
    "Unreachable",
    "idempotency_key",
]


def __getattr__(name: str) -> Any:
    # On first use only, so that the server and the reviewer's commands never load the SDK.
    if name in __all__:
        return getattr(import_module("sayso.client" if name == "Client" else "sayso.worker"), name)
    raise AttributeError(f"module 'sayso' has no attribute {name!r}")
