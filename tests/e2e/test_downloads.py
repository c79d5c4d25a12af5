"""How kernels reach the nodes: a few at a time from the coordinator, or from a mirror that is not trusted."""
import contextlib
import http.client
import http.server
import os
import select
import shutil
import socket
import ssl
import threading

import pytest

from tests.e2e.harness import Agent, until
from tests.limits import limit


@contextlib.contextmanager
def stalled_downloads(coordinator, digest, count, token):
    """Their bodies are never read. The file has a hole added, so that it cannot fit in the sockets."""
    stored, context = coordinator.state / "kernels" / digest, ssl.create_default_context(cafile=coordinator.state / "tls.crt")
    with contextlib.ExitStack() as stack, stored.open("r+b") as file:
        size = stored.stat().st_size
        file.truncate(2**30)
        for _ in range(count):
            connection = http.client.HTTPSConnection("127.0.0.1", coordinator.port, context=context, timeout=60)
            stack.callback(connection.close)
            connection.request("GET", f"/v1/kernels/{digest}/bundle", headers={"Authorization": f"Bearer {token}"})
            assert stack.enter_context(connection.getresponse()).status == 200
        try:
            yield
        finally:
            file.truncate(size)


def test_one_caller_cannot_take_every_download(stocked, kernels):
    path, most = f"/v1/kernels/{kernels.old.digest}/bundle", limit("CALLER_DOWNLOADS_MAX")
    other = stocked.call("POST", "/v1/tokens", {"name": "other", "role": "viewer"})["token"]
    stocked.refit("kernel", "publish", kernels.new)

    with stalled_downloads(stocked, kernels.new.digest, most, stocked.token):
        status, refusal = stocked.request("GET", path)
        assert (status, refusal["error"]["message"]) == (503, f"one caller may download {most} kernels at once")
        assert stocked.get(path, token=other) == kernels.old.path.read_bytes()

    until(lambda: stocked.request("GET", path)[0] == 200)


def test_a_node_waits_for_its_turn_to_download(fleet, play, kernels):
    fleet.coordinator.configure(kernel_downloads=1)
    fleet.coordinator.restart()
    fleet.refit("kernel", "publish", kernels.new)

    with stalled_downloads(fleet.coordinator, kernels.new.digest, 1, play().token):
        assert fleet.get(f"/v1/kernels/{kernels.old.digest}/bundle") == kernels.old.path.read_bytes()
        agent = fleet.add_agent()
        until(lambda: "status 503: it is busy" in agent.log())

    fleet.create("patient")


def test_a_kernel_does_not_wait_behind_images(fleet, kernels, image):
    agent = fleet.add_agent()
    until(lambda: "is checked and ready" in agent.log())
    agent.kill()

    # Each image is written to a pipe that no one empties, so its download never ends.
    with contextlib.ExitStack() as stack:
        pipes = []
        for name in (f"slow-{number}" for number in range(limit("DOWNLOAD_THREADS"))):
            digest = fleet.coordinator.call("PUT", f"/v1/images/{name}", image.read_bytes() + name.encode())["digest"]
            fleet.coordinator.call("POST", "/v1/sandboxes", {"name": name, "image": name})
            target = agent.state / "agent/images" / digest / "unchecked"
            target.parent.mkdir()
            os.mkfifo(target)
            for path in target, target.parent:
                shutil.chown(path, agent.settings["user"])
            pipes.append(os.open(target, os.O_RDWR))
            stack.callback(os.close, pipes[-1])
        agent.start()
        until(lambda: not select.select([], pipes, [], 0)[1])

        fleet.start_rollout(kernels.new)

        until(lambda: f"kernel {kernels.new.digest[:12]} is checked and ready" in agent.log(), 60)


@contextlib.contextmanager
def mirroring(files):
    """Gives its URL, and the requests that it gets."""
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append((self.path, self.headers["Authorization"]))
            body = files.get(self.path.removeprefix("/kernels/"), b"")
            self.send_response(200 if body else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/kernels", requests
        server.shutdown()


def test_a_mirror_stands_in_for_the_coordinator_and_gets_no_token(fleet, kernels):
    stored = fleet.coordinator.state / "kernels" / kernels.old.digest

    with mirroring({stored.name: stored.read_bytes()}) as (url, requests):
        stored.unlink()
        fleet.add_agent(kernel_mirror=url + "/")
        fleet.create("mirrored")

    assert requests == [(f"/kernels/{kernels.old.digest}", None)]


@pytest.mark.parametrize("fault", ["absent", "damaged", "another", "down"])
def test_a_bad_mirror_holds_nothing_back(fleet, kernels, fault):
    bodies = {"damaged": kernels.old.path.read_bytes()[:-100_000], "another": kernels.new.path.read_bytes()}

    with mirroring({kernels.old.digest: bodies.get(fault, b"")}) as (url, _), socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        agent = fleet.add_agent(kernel_mirror=f"http://127.0.0.1:{closed.getsockname()[1]}" if fault == "down" else url)
        until(lambda: f"kernel {kernels.old.digest[:12]} is checked and ready" in agent.log())

    assert "the mirror has no good kernel" in agent.log() and "refused kernel" not in agent.log()


def test_a_mirror_that_is_no_url_is_refused(root, folder, coordinator, kernels):
    agent = Agent(folder / "node", coordinator, trusted_keys=[kernels.public_key], kernel_mirror="mirror.example.com")

    assert "must look like http://" in agent.command(status=2).stderr
