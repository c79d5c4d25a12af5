"""make bench-neighbours: a quiet tenant's work, alone and then beside the three in rowdy.py."""
import contextlib
import http.client
import json
import os
import pathlib
import ssl
import statistics
import subprocess
import sys
import time

from tests.bench.results import report
from tests.e2e.fleet import running_fleet
from tests.e2e.harness import process_status, until

ROUNDS, CALLS, REVOCATIONS = 5, 100, 3


class Client:
    """One connection, as an SDK keeps it."""

    def __init__(self, coordinator, token):
        self.coordinator, self.token, self.errors, self.connection = coordinator, token, [], None

    def call(self, method, path, body=None):
        """The seconds that it took, and the reply."""
        context = ssl.create_default_context(cafile=self.coordinator.state / "tls.crt")
        self.connection = self.connection or http.client.HTTPSConnection("127.0.0.1", self.coordinator.port, context=context)
        start = time.perf_counter()
        try:
            self.connection.request(method, path, body and json.dumps(body), {"Authorization": f"Bearer {self.token}"})
            reply = self.connection.getresponse()
            contents = reply.read()
            self.errors += [f"{method} {path}: {contents}"] * (reply.status >= 300)
        except (OSError, http.client.HTTPException) as error:
            self.errors.append(f"{method} {path}: {error!r}")
            self.connection, contents = None, b"{}"
        return time.perf_counter() - start, contents


def work(fleet, quiet, admin):
    """Gives the times of its API calls, of the revocations, and of its commands."""
    calls, revocations, commands, box = [], [], [], "/v1/sandboxes/dev"

    def refit(*arguments):
        start, result = time.perf_counter(), fleet.refit(*arguments, token=quiet.token, status=None)
        quiet.errors += [result.stderr] * (result.returncode != 0)
        return time.perf_counter() - start

    for _ in range(ROUNDS):
        refit("sandbox", "create", "dev", "--memory=128M", "--disk=64M", "--policy=quiet", "--secret=quiet")
        commands += [refit("sandbox", "exec", "dev", "--", "dd", "if=/dev/zero", "of=/f", "bs=64k", "count=64", "conv=fsync")
                     for _ in range(5)]
        for number in range(CALLS // 4):
            for request in [("GET", box), ("PATCH", box, {"labels": {"n": str(number)}}), ("GET", "/v1/sandboxes"),
                            ("POST", f"{box}/hold", {"seconds": 0})]:
                calls.append(quiet.call(*request)[0])
                time.sleep(0.01)
        revocations += [revoke(admin) for _ in range(REVOCATIONS)]
        refit("sandbox", "rm", "dev")
    return calls, revocations, commands


def revoke(admin):
    """From the request until the node has confirmed that the key is gone."""
    def await_node():
        while json.loads(admin.call("GET", "/v1/secrets/quiet")[1])["nodes"]["missing"]:
            time.sleep(0.001)

    admin.call("PATCH", "/v1/secrets/quiet", {"value": f"sk-test-{os.urandom(8).hex()}"})
    await_node()
    start = time.perf_counter()
    admin.call("POST", "/v1/secrets/quiet/revoke")
    await_node()
    return time.perf_counter() - start


def start_rowdy(stack, coordinator, role, token):
    process = stack.enter_context(subprocess.Popen(
        [sys.executable, pathlib.Path(__file__).with_name("rowdy.py"), role, str(coordinator.port),
         str(coordinator.link_port)], env={**os.environ, "REFIT_TOKEN": token}, stdin=subprocess.PIPE,
        stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True))
    assert process.stdout.readline() == "at work\n"
    return process


def main():
    with running_fleet() as fleet, contextlib.ExitStack() as stack:
        coordinator = fleet.coordinator
        fleet.add_agent(memory="2G", cpus=16)
        coordinator.call("PUT", "/v1/policies/quiet", {"allow": ["api.example.com"]})
        fleet.refit("secret", "set", "quiet", "--env=KEY", "--host=api.example.com", input="sk-test-one")
        tokens = {name: coordinator.call("POST", "/v1/tokens", {"name": name, "role": role})["token"]
                  for name, role in [("quiet", "runner"), ("greedy", "runner"), ("viewer", "viewer")]}
        fleet.refit("tenant", "set", "quiet", "--policy=quiet", "--secret=quiet")
        quiet, admin = Client(coordinator, tokens["quiet"]), Client(coordinator, coordinator.token)

        alone = work(fleet, quiet, admin)

        fleet.refit("sandbox", "create", "dev", "--command=httpd -f", token=tokens["greedy"])
        fleet.refit("sandbox", "create", "writer", token=tokens["greedy"])
        rowdies = {role: start_rowdy(stack, coordinator, role, tokens.get(role, ""))
                   for role in ["greedy", "viewer", "stranger"]}
        until(lambda: not fleet.get("/v1/sandboxes?state=starting")["sandboxes"])
        print("All three are at work.", flush=True)
        quiet.connection = admin.connection = None
        beside = work(fleet, quiet, admin)

        held = fleet.get("/v1/tenants/greedy")["used"]
        outcomes = {role: json.loads(process.communicate()[0]) for role, process in rowdies.items()}
        peak = int(process_status(coordinator.process.pid)["VmHWM"].split()[0]) // 1024

    medians = [(statistics.median(a), statistics.median(b)) for a, b in zip(alone, beside)]
    print(f"The greedy tenant held {held}", *(f"The {role} got {counts}" for role, counts in outcomes.items()),
          *quiet.errors, *admin.errors, sep="\n")
    report("neighbours", [("", "alone", "beside them"),
                          *((name, f"{a * 1000:.2f} ms", f"{b * 1000:.2f} ms")
                            for name, (a, b) in zip(["API call", "revocation", "synced write"], medians))],
           {"victim_errors": len(quiet.errors + admin.errors), "coordinator_peak_mib": peak,
            **{name: round(b / a, 2) for name, (a, b) in zip(["victim_api_ratio", "revoke_ratio", "write_ratio"], medians)}})


if __name__ == "__main__":
    main()
