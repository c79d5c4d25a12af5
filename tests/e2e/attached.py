"""Clients that stay attached while something happens to the fleet."""
import concurrent.futures
import contextlib
import http.client
import socket
import ssl
import subprocess
import urllib.parse

from tests.e2e.harness import until

COUNT = "i=0; until [ -e /tmp/enough ]; do i=$((i + 1)); echo $i; [ $((i % 50)) = 0 ] && usleep 20000; done; echo end $i"


class Counter:
    """It counts in a sandbox, with a client attached."""

    def __init__(self, fleet, name):
        self.fleet, self.name, self.output = fleet, name, b""
        self.process = fleet.coordinator.start_refit("sandbox", "exec", name, "--", "sh", "-c", COUNT, bufsize=0)
        self.reading = concurrent.futures.ThreadPoolExecutor().submit(self.read)
        self.await_more()

    def read(self):
        while piece := self.process.stdout.read(65536):
            self.output += piece

    def await_more(self):
        before = len(self.output)
        until(lambda: len(self.output) > before + 1000 or self.process.poll() is not None)
        assert self.process.poll() is None

    def finish(self):
        """No number may be missing, or there twice."""
        self.await_more()
        self.fleet.shell(self.name, "touch /tmp/enough")
        self.reading.result(120)
        *lines, last = self.output.decode().splitlines()
        assert self.process.wait() == 0 and lines == [str(number) for number in range(1, int(last.split()[1]) + 1)]


@contextlib.contextmanager
def counter_in(fleet, name):
    counter = Counter(fleet, name)
    try:
        yield counter
        counter.finish()
    finally:
        counter.process.kill()


def attach(fleet, name, *command, **options):
    return fleet.coordinator.start_refit("sandbox", "exec", name, "--", *command, stdin=subprocess.PIPE,
                                         stderr=subprocess.PIPE, bufsize=0, **options)


def dial_preview(url):
    """Names below localhost need no resolver."""
    context = ssl.create_default_context()
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    address = urllib.parse.urlsplit(url)
    return context.wrap_socket(socket.create_connection(("127.0.0.1", address.port), 60), server_hostname=address.hostname)


def visit(url, method="GET", body=None, **headers):
    address = urllib.parse.urlsplit(url)
    with contextlib.closing(http.client.HTTPConnection(address.netloc)) as connection:
        connection.sock = dial_preview(url)
        connection.request(method, address.path + f"?{address.query}" * bool(address.query), body,
                           {name.replace("_", "-"): value for name, value in headers.items()})
        reply = connection.getresponse()
        reply.body = reply.read()
        return reply


def await_refusal(find_status, status):
    """A visit that is under way when its permission ends is cut off."""
    def is_refused():
        with contextlib.suppress(http.client.HTTPException, ConnectionError, ssl.SSLError):
            return find_status() == status

    until(is_refused)


# It agrees to an upgrade, and then echoes.
UPGRADING_SERVER = r"""echo '#!/bin/sh' >/upgrade; cat >>/upgrade <<'END'
while read -r line && [ ${#line} -gt 1 ]; do :; done
printf 'HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n\r\n'
exec cat
END
chmod +x /upgrade; nc -ll -p 81 -e /upgrade >/dev/null 2>&1 &"""


def open_websocket(fleet, name):
    fleet.shell(name, UPGRADING_SERVER)
    preview = fleet.json("sandbox", "expose", name, "81")
    connection = dial_preview(preview["url"])
    connection.sendall(f"GET / HTTP/1.1\r\nHost: {urllib.parse.urlsplit(preview['url']).netloc}\r\nUpgrade: websocket\r\n"
                       f"Connection: Upgrade\r\nRefit-Preview-Key: {preview['key']}\r\n\r\n".encode())
    assert connection.recv(4096).startswith(b"HTTP/1.1 101")
    return connection


def assert_echoes(connection):
    connection.sendall(b"again")
    assert connection.recv(5) == b"again"
