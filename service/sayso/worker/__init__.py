"""The library that runs inside the application, beside its agents."""

from sayso.worker.journal import idempotency_key
from sayso.worker.openai_agents.compaction import Compaction
from sayso.worker.openai_agents.sayso import Sayso
from sayso.worker.run_context import ContextCodec, RunInfo

__all__ = ["Compaction", "ContextCodec", "RunInfo", "Sayso", "idempotency_key"]
