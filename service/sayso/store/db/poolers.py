"""What a pooler such as PgBouncer, between Sayso and PostgreSQL, lets through."""

import re
import secrets
from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import unquote

from sayso.errors import SaysoError

SET_IT_ON_THE_ROLE = (
    "A pooler such as PgBouncer does not pass that on. Take it out of the URL, and set it on "
    "Sayso's role, as in: ALTER ROLE THE_ROLE SET search_path = THE_SCHEMA"
)
_TRIALS = 3
_IS_PREPARED = "SELECT EXISTS (SELECT FROM pg_prepared_statements WHERE name = $1)"


async def _process_ids(connection: Any, times: int) -> set[int]:
    return {await connection.fetchval("SELECT pg_backend_pid()") for _ in range(times)}


async def _shares_sessions(connection: Any, connect: Callable[[], Awaitable[Any]]) -> bool:
    """A transaction pooler moves a client from process to process, or gives two the same one."""
    # Any pooler makes up the process id that it tells its client.
    if await _process_ids(connection, 1) == {connection.get_server_pid()}:
        return False
    other = await connect()
    try:
        own: set[int] = set()
        others: set[int] = set()
        for _ in range(_TRIALS):
            own |= await _process_ids(connection, 2)
            others |= await _process_ids(other, 2)
    finally:
        other.terminate()
    return len(own) > 1 or len(others) > 1 or own == others


async def keeps_prepared_statements(connection: Any, connect: Callable[[], Awaitable[Any]]) -> bool:
    """Where it does not, a statement's name could stand for another client's statement."""
    if not await _shares_sessions(connection, connect):
        return True
    # One that keeps track of statements gives them names of its own.
    name = f"sayso_{secrets.token_hex(8)}"
    async with connection.transaction():
        statement = await connection.prepare(_IS_PREPARED, name=name)
        if has_our_name := await statement.fetchval(name):
            await connection.execute(f"DEALLOCATE {name}")
    return not has_our_name


def _schemas(search_path: str) -> list[str]:
    return re.findall(r'[^\s,"\\]+', search_path.lower())


async def require_search_path(connection: Any, url: str) -> None:
    """A pooler may drop it without a word, and the tables would go into another schema."""
    asked = re.search(r"search_path=((?:(?! -)[^&])+)", unquote(url.partition("?")[2]))
    if asked and _schemas(asked[1]) != _schemas(await connection.fetchval("SHOW search_path")):
        raise SaysoError(
            f"The search_path in SAYSO_DATABASE_URL has no effect. {SET_IT_ON_THE_ROLE}"
        )
