"""Just enough HTTP/1.1 for AWS's clients, with keep-alive, on the event loop that owns all state."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from email.utils import formatdate
from functools import partial
from http import HTTPStatus


@dataclass
class Request:
    """A request, with header names in lower case."""

    method: str
    target: str
    headers: dict[str, str]
    body: bytes


@dataclass
class Response:
    """A reply, with header names in lower case."""

    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)


Handler = Callable[[Request], Awaitable[Response]]


async def listen(handler: Handler) -> tuple[asyncio.Server, str]:
    """Serves on a free loopback port. A handler hangs up by raising ConnectionError."""
    server = await asyncio.start_server(partial(_converse, handler), "127.0.0.1", 0, backlog=1024)
    return server, f"127.0.0.1:{server.sockets[0].getsockname()[1]}"


async def _converse(handler: Handler, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.suppress(ConnectionError, asyncio.IncompleteReadError), contextlib.closing(writer):
        while True:
            request = await _read(reader, writer)
            writer.write(_render(await handler(request), request.method))
            await writer.drain()


async def _read(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> Request:
    first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").strip().split("\r\n")
    method, target, _ = first.split(" ")
    headers = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
    if headers.get("expect", "").lower() == "100-continue":
        writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    if headers.pop("transfer-encoding", None) != "chunked":
        return Request(method, target, headers, await reader.readexactly(int(headers.get("content-length", 0))))
    chunks = []
    while size := int((await reader.readline()).split(b";")[0], 16):
        chunks.append((await reader.readexactly(size + 2))[:-2])
    while (await reader.readline()).strip():
        pass
    return Request(method, target, headers, b"".join(chunks))


def _render(response: Response, method: str) -> bytes:
    headers = response.headers | {"date": formatdate(usegmt=True)}
    if method != "HEAD" or "content-length" not in headers:
        headers["content-length"] = str(len(response.body))
    lines = [f"HTTP/1.1 {response.status} {HTTPStatus(response.status).phrase}"]
    lines += [f"{name}: {value}" for name, value in headers.items()]
    return "\r\n".join([*lines, "", ""]).encode("latin-1") + (b"" if method == "HEAD" else response.body)
