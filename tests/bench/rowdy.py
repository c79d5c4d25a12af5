"""rowdy.py ROLE PORT LINK_PORT: a greedy tenant, a viewer or a stranger, on loopback, until standard input ends or
SECONDS_MAX has passed. Prints what became of its requests. REFIT_TOKEN holds its token."""
import asyncio
import collections
import contextlib
import json
import os
import resource
import ssl
import sys

SECONDS_MAX = 900
ROLE, PORT, LINK_PORT = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
TOKEN = os.environ.get("REFIT_TOKEN", "")
ADDRESS = {"greedy": "127.0.0.2", "viewer": "127.0.0.3", "stranger": "127.0.0.4"}[ROLE]
CONTEXT = ssl._create_unverified_context()
outcomes = collections.Counter()


@contextlib.asynccontextmanager
async def connection(port=PORT, secure=True):
    reader, writer = await asyncio.open_connection("127.0.0.1", port, ssl=CONTEXT if secure else None, local_addr=(ADDRESS, 0))
    try:
        yield reader, writer
    finally:
        writer.transport.abort()


def head(method, path, size=0):
    return f"{method} {path} HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {TOKEN}\r\nContent-Length: {size}\r\n\r\n".encode()


async def ask(reader, writer, method, path, body=None):
    """Reads the reply, unless that is a stream."""
    text = json.dumps(body).encode() if body else b""
    writer.write(head(method, path, len(text)) + text)
    lines = (await reader.readuntil(b"\r\n\r\n")).decode().lower().split("\r\n")
    await reader.readexactly(int(dict(line.split(": ", 1) for line in lines[1:-2]).get("content-length", 0)))
    outcomes[lines[0][9:12]] += 1
    return lines[0][9:12]


async def hold(method, path, body=None):
    """Takes no notice of Retry-After, and never reads what it gets."""
    async with connection() as (reader, writer):
        while await ask(reader, writer, method, path, body) != "200":
            continue
        writer.transport.pause_reading()
        await asyncio.sleep(SECONDS_MAX)


async def spin(*requests):
    async with connection() as (reader, writer):
        while True:
            for request in requests:
                await ask(reader, writer, *request)


async def trickle(opening, port=PORT, secure=True):
    async with connection(port, secure) as (_, writer):
        writer.write(opening)
        while not writer.is_closing():
            await asyncio.sleep(2)
            writer.write(b"a")
            await writer.drain()


async def repeat(action, *arguments):
    while True:
        with contextlib.suppress(OSError, EOFError):
            await action(*arguments)
        outcomes["dropped"] += 1
        await asyncio.sleep(1)


def greedy():
    box, small = "/v1/sandboxes/dev", {"memory_mib": 96, "disk_mib": 16}
    writing = "while :; do dd if=/dev/zero of=/f bs=1M count=200 conv=fsync; rm /f; done"
    return [(1, hold, "POST", "/v1/sandboxes/writer/exec", {"command": ["sh", "-c", f"{writing} 2>/dev/null"]}),
            (66, hold, "POST", f"{box}/connect", {"port": 80}),
            (8, hold, "POST", f"{box}/exec", {"command": ["yes"]}),
            (2042, hold, "POST", f"{box}/exec", {"command": ["sleep", str(SECONDS_MAX)]}),
            (50, trickle, head("POST", "/v1/sandboxes", 2**20) + b" " * (2**20 - 1000)),
            (16, spin, ("POST", "/v1/sandboxes", small), ("POST", "/v1/sandboxes", {"disk_mib": 2**20}),
             ("POST", "/v1/sandboxes", {"policy": "quiet"}), ("GET", "/v1/sandboxes"), ("GET", "/v1/usage"))]


def viewer():
    return [(600, hold, "GET", "/v1/events?follow=true"),
            (32, spin, *(("GET", path) for path in ["/v1/sandboxes", "/v1/coverage", "/v1/audit", "/metrics", "/v1/usage"]))]


def stranger():
    greeting = b"\xff" + bytes(8) + b"\x7f\x03\x01" + b"CURVE".ljust(20, b"\0") + bytes(32)
    return [(1500, trickle, b"\x16\x03\x01\x3f\x00", PORT, False),
            (300, trickle, b"GET / HTTP/1.1\r\nX: " + b"a" * 60_000),
            (1500, trickle, b"\xff", LINK_PORT, False),
            (30, trickle, greeting + b"\x06" + (10 << 20).to_bytes(8, "big") + bytes(9 << 20), LINK_PORT, False),
            (32, spin, ("GET", "/v1/status"), ("GET", "/"))]


async def main():
    clients = []
    for count, *action in {"greedy": greedy, "viewer": viewer, "stranger": stranger}[ROLE]():
        for first in range(0, count, 100):
            clients += [asyncio.create_task(repeat(*action)) for _ in range(min(100, count - first))]
            await asyncio.sleep(0.2)
    print("at work", flush=True)
    await asyncio.wait_for(asyncio.to_thread(sys.stdin.read), SECONDS_MAX)
    print(json.dumps(outcomes), flush=True)
    os._exit(0)


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    asyncio.run(main())
