"""A rollout of 12 sandboxes beside bare QEMU booting its kernel 12 times, and a tenant's pause beside a stop and boot."""
import concurrent.futures
import datetime
import http.client
import json
import os
import ssl
import statistics
import time

from tests.bench.boot import BareQemu
from tests.bench.results import report
from tests.e2e.fleet import running_fleet
from tests.e2e.harness import HOST_SETTINGS, until

SANDBOXES = 12
ROUNDS = 5
PAUSES = 11


class Client:
    """One connection, and no checks, so that the client takes little of the cores."""

    def __init__(self, coordinator):
        context = ssl.create_default_context(cafile=coordinator.state / "tls.crt")
        self.connection = http.client.HTTPSConnection("127.0.0.1", coordinator.port, context=context)
        self.headers = {"Authorization": f"Bearer {coordinator.token}"}

    def open(self, method, path, body=None):
        self.connection.request(method, path, body if isinstance(body, bytes) or body is None else json.dumps(body),
                                self.headers)
        reply = self.connection.getresponse()
        assert reply.status < 300, reply.read()
        return reply

    def call(self, *request):
        return json.load(self.open(*request))

    def first_output(self, name):
        """When a command that is sent now first prints, and what."""
        reply = self.open("POST", f"/v1/sandboxes/{name}/exec", {"command": ["cat", "/proc/sys/kernel/random/boot_id"]})
        line = next(line for line in reply if b"stdout" in line)
        now = time.time()
        reply.read()
        return now, line


def seconds(text):
    return datetime.datetime.fromisoformat(text).timestamp()


def time_floor(bare):
    start = time.perf_counter()
    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda _: bare.boot(), range(SANDBOXES)))
    return time.perf_counter() - start


def time_rollout(client, bundle):
    """The nodes have dropped this kernel, so they fetch and check it each time."""
    contents, start = bundle.path.read_bytes(), time.time()
    client.call("POST", "/v1/kernels", contents)
    client.call("POST", "/v1/rollouts", {"kernel": bundle.digest, "soak_seconds": 0, "allow_reopen": True})
    while not (rollout := client.call("GET", "/v1/rollouts/latest"))["ended"]:
        time.sleep(0.5)
    assert (rollout["state"], rollout["moved"]) == ("done", SANDBOXES), rollout
    return seconds(rollout["reached"]["p100"]) - start


def time_swap(client, events, name):
    """The old VM is asked to stop when its drain starts."""
    before = client.first_output(name)[1]
    client.call("POST", f"/v1/sandboxes/{name}/reboot")
    drain = next(event for event in map(json.loads, events) if event.get("kind") == "drain-started")
    end, boot = client.first_output(name)
    assert boot != before
    return end - (seconds(drain["deadline"]) - 300)


def time_stop_and_boot(client, name):
    start = time.time()
    client.call("POST", f"/v1/sandboxes/{name}/stop")
    while client.call("GET", f"/v1/sandboxes/{name}")["state"] != "stopped":
        time.sleep(0.005)
    client.call("POST", f"/v1/sandboxes/{name}/start")
    return client.first_output(name)[0] - start


def main(fleet):
    agent, kernels = fleet.add_agent(memory="8G", cpus=64), fleet.kernels
    fleet.create(*(f"s{number}" for number in range(SANDBOXES)), memory_mib=256)
    client, bare = Client(fleet.coordinator), BareQemu(fleet, kernels.new)

    rollouts = []
    for number in range(ROUNDS):
        until(lambda: len(list(agent.state.glob("agent/kernels/*"))) == 1)
        rollouts.append((time_floor(bare), time_rollout(client, [kernels.new, kernels.old][number % 2])))

    events = Client(fleet.coordinator).open("GET", "/v1/events?follow=true")
    pauses = [(time_stop_and_boot(client, "s0"), time_swap(client, events, "s0")) for _ in range(PAUSES)]

    rollout, pause = ([statistics.median(column) for column in zip(*pairs)] for pairs in (rollouts, pauses))
    print(f"Accelerator: {HOST_SETTINGS['accelerator']}; cores: {os.cpu_count()}\n")
    report("rollout", [["SECONDS", "BASELINE", "REFIT"], ["12 sandboxes", *(f"{each:.2f}" for each in rollout)],
                       ["a tenant's pause", *(f"{each:.3f}" for each in pause)]],
           {"floor_ratio": round(rollout[1] / rollout[0], 3), "pause_ratio": round(pause[1] / pause[0], 3)})


if __name__ == "__main__":
    with running_fleet() as started:
        main(started)
