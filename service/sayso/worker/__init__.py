"""The library that runs inside the application, beside its agents."""

from sayso.worker.compaction import Compaction
from sayso.worker.context import ContextCodec
from sayso.worker.journal import idempotency_key
from sayso.worker.sayso import Sayso

__all__ = ["Compaction", "ContextCodec", "Sayso", "idempotency_key"]
