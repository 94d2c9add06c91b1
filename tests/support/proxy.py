"""A loopback proxy that loses replies, or answers in the server's place."""

import asyncio
from contextlib import asynccontextmanager, suppress


def stray(status):
    return (
        f"HTTP/1.1 {status} Proxy\r\ncontent-length: 6\r\nconnection: close\r\n\r\n<html>".encode()
    )


@asynccontextmanager
async def losing_first_replies(port, instead=b"", loses=lambda request: True):
    """Gives its URL and the requests it saw.

    The server handles each, but only a repeat hears the answer. The first hears `instead`.
    """
    seen = []

    async def handle(reader, writer):
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            head = await reader.readuntil(b"\r\n\r\n")
            length = next(
                (
                    line[15:]
                    for line in head.lower().split(b"\r\n")
                    if line[:15] == b"content-length:"
                ),
                0,
            )
            request = head + await reader.readexactly(int(length))
            answer, upstream = await asyncio.open_connection("127.0.0.1", port)
            upstream.write(request.replace(b"Connection: keep-alive", b"Connection: close", 1))
            reply = await answer.read()
            upstream.close()
            is_lost = request not in seen and loses(request)
            writer.write(instead if is_lost else reply)
            if is_lost or not instead:
                seen.append(request)
        writer.close()

    async with await asyncio.start_server(handle, "127.0.0.1", 0) as proxy:
        yield f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}", seen
