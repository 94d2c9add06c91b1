"""How long a reply asks its client to wait."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

_LONGEST = 86400


def retry_after(headers: Mapping[str, str]) -> float:
    """In seconds, up to a day. The header has seconds or an HTTP date, as RFC 9110 says."""
    asked = headers.get("retry-after", "").strip()
    with suppress(ValueError, TypeError, OverflowError):
        if asked.isdecimal():
            return float(min(int(asked), _LONGEST))
        left = parsedate_to_datetime(asked) - datetime.now(UTC)
        return min(max(left.total_seconds(), 0), _LONGEST)
    return 0
