"""PostgreSQL URLs as managed services hand them out, in the terms that asyncpg knows."""

import os
import ssl
from pathlib import Path
from urllib.parse import parse_qsl, quote, urlencode

from sayso.errors import SaysoError

# libpq's own ways to notice a dead peer, for which Sayso has its watchdog, and hints for other
# clients.
_NOT_NEEDED = {
    "connect_timeout",
    "fallback_application_name",
    "keepalives",
    "keepalives_count",
    "keepalives_idle",
    "keepalives_interval",
    "pgbouncer",
    "sslcompression",
    "sslsni",
    "supa",
    "tcp_user_timeout",
}


def _system_roots(variable: str) -> str:
    if found := ssl.get_default_verify_paths().cafile:
        return found
    raise SaysoError(
        f"{variable} asks for a verified server, and this machine has no file of trusted "
        "certificates. Install ca-certificates, or name the provider's file in sslrootcert."
    )


def for_asyncpg(url: str, variable: str) -> str:
    """`variable` is where the URL came from. No demand for encryption is dropped."""
    address, _, query = url.strip().partition("?")
    scheme, separator, rest = address.partition("://")
    if not separator or scheme.lower().partition("+")[0] not in ("postgres", "postgresql"):
        raise SaysoError(f"{variable} must look like postgresql://user:password@host/name.")
    options = {name: value for name, value in parse_qsl(query) if name not in _NOT_NEEDED}

    if options.pop("gssencmode", "") == "require":
        raise SaysoError(f"{variable} has gssencmode=require, which Sayso lacks. Use sslmode.")
    asked = [options.pop(name, "false").lower() for name in ("ssl", "requiressl")]
    if demands := [each for each in asked if each not in ("false", "0", "disable")]:
        options.setdefault("sslmode", "require" if demands[0] in ("true", "1") else demands[0])
    # asyncpg cannot bind a channel. A verified certificate keeps out the same man in the middle.
    binds_channel = options.pop("channel_binding", "") == "require"
    if binds_channel or options.get("sslrootcert") == "system":
        options["sslmode"] = "verify-full"
    has_own_roots = (
        "PGSSLROOTCERT" in os.environ or Path("~/.postgresql/root.crt").expanduser().exists()
    )
    if options.get("sslmode") == "verify-full" and not has_own_roots:
        options.setdefault("sslrootcert", "system")
    if options.get("sslrootcert") == "system":
        options["sslrootcert"] = _system_roots(variable)
    # A standby, or a server that has been demoted, is passed over for the URL's next host.
    options.setdefault("target_session_attrs", "read-write")
    return f"postgresql://{rest}?{urlencode(options, quote_via=quote)}"
