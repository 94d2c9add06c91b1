"""Where a webhook may point. Without this, an admin's URL could reach whatever the server can."""

import asyncio
import socket
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

import httpx2

from sayso.errors import ApiError

Address = IPv4Address | IPv6Address
Networks = Iterable[IPv4Network | IPv6Network]

# For calls that can hang on a stranger's server. The default pool is the API's.
slow_calls = ThreadPoolExecutor(128, "sayso-outbound")

_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# Special-purpose ranges that some supported Pythons count as global, and Azure's host address.
_SPECIAL = [
    *map(
        ip_network,
        (
            "192.0.0.0/24",
            "192.88.99.0/24",
            "168.63.129.16/32",
            "2001::/23",
            "2002::/16",
            "3fff::/20",
        ),
    )
]


def is_allowed(address: Address, allow: Networks = ()) -> bool:
    if isinstance(address, IPv6Address) and (address.ipv4_mapped or address in _NAT64):
        address = IPv4Address(address.packed[-4:])
    if any(address in network for network in allow):
        return True
    if isinstance(address, IPv6Address) and address not in _GLOBAL_UNICAST:
        return False
    return (
        address.is_global
        and not address.is_multicast
        and not any(address in each for each in _SPECIAL)
    )


def parse(text: str) -> httpx2.URL:
    try:
        url = httpx2.URL(text.strip())
        valid = url.scheme in ("http", "https") and url.host and 0 < (url.port or 1) < 65536
    except (httpx2.InvalidURL, ValueError):
        valid = False
    if not valid:
        raise ApiError("invalid_request", "`url` must be an http:// or https:// URL with a host.")
    if url.userinfo:
        raise ApiError(
            "invalid_request",
            "`url` may not hold a user or password. Verify the signature instead.",
        )
    return url


async def resolve(url: httpx2.URL, allow: Networks) -> list[Address]:
    """The host's addresses, every one of them allowed.

    Connect to these: the name may resolve otherwise next time.
    """
    found = await asyncio.get_running_loop().run_in_executor(
        slow_calls, socket.getaddrinfo, url.raw_host, None, 0, socket.SOCK_STREAM
    )
    addresses = list(dict.fromkeys(ip_address(each[4][0]) for each in found))
    for address in addresses:
        if not is_allowed(address, allow):
            raise ApiError(
                "destination_refused",
                f"{address} is a loopback, private or reserved address. "
                "To allow it, list it in SAYSO_WEBHOOK_ALLOW.",
            )
    return addresses


async def check(text: str, allow: Networks) -> None:
    """A name that does not resolve yet is accepted: every attempt checks again."""
    url = parse(text)
    with suppress(OSError):
        async with asyncio.timeout(5):
            await resolve(url, allow)
