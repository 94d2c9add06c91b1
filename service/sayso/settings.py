"""The server's settings. Each field is the environment variable SAYSO_<FIELD>."""

import os
from pathlib import Path
from typing import Annotated, Any, Self

import msgspec
from msgspec import Meta

from sayso.errors import SaysoError


class Settings(msgspec.Struct, frozen=True):
    # Without one, a private cluster runs in `home`.
    database_url: str | None = None
    home: str = "~/.sayso"
    # The private cluster's programs. By default they are looked for on PATH and in the usual places.
    postgres_bin: str | None = None
    # Connections per replica. Too few queue requests; too many crowd PostgreSQL's max_connections.
    pool_size: Annotated[int, Meta(ge=1, le=1000)] = 10
    # Short: a hiccup costs a worker its run. Long: a dead worker's run waits that long.
    lease_seconds: Annotated[float, Meta(ge=0.5, le=86400)] = 30
    # Attempts at one leg before the run is stuck.
    max_attempts: Annotated[int, Meta(ge=1, le=100)] = 5
    # The wait after a first failed attempt. It triples each time, up to an hour.
    retry_seconds: Annotated[float, Meta(ge=0, le=3600)] = 1

    @classmethod
    def from_env(cls) -> Self:
        values: dict[str, Any] = {}
        for field in msgspec.structs.fields(cls):
            variable = f"SAYSO_{field.name.upper()}"
            if text := os.environ.get(variable, "").strip():
                try:
                    values[field.name] = msgspec.convert(text, field.type, strict=False)
                except msgspec.ValidationError as error:
                    raise SaysoError(f"{variable} is not valid: {error}.") from None
        return cls(**values)

    @property
    def home_path(self) -> Path:
        return Path(self.home).expanduser().resolve()

    def __repr__(self) -> str:
        return "Settings(…)"  # several fields are credentials
