"""A rollout of 12 sandboxes beside bare QEMU booting its kernel 12 times, and a tenant's pause beside a stop and boot.

The pause of a swap that carries processes is the longest silence of a program that prints all the time."""
import concurrent.futures
import datetime
import http.client
import json
import os
import ssl
import statistics
import threading
import time

from tests.bench.boot import BareQemu
from tests.bench.results import report
from tests.e2e.fleet import running_fleet
from tests.e2e.harness import HOST_SETTINGS, until

SANDBOXES = 12
ROUNDS = 5
PAUSES = 11
CARRIES = {16: 11, 256: 3, 1024: 3}  # how many, by the MiB that Python holds
TICKER = """import os, sys, time
held = os.urandom(2**20) * int(sys.argv[1])
while True:
    print(os.uname().release, flush=True)
    time.sleep(0.02)"""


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


def await_rollout(client):
    while not (rollout := client.call("GET", "/v1/rollouts/latest"))["ended"]:
        time.sleep(0.5)
    return rollout


def time_rollout(client, bundle):
    """The nodes have dropped this kernel, so they fetch and check it each time."""
    contents, start = bundle.path.read_bytes(), time.time()
    client.call("POST", "/v1/kernels", contents)
    client.call("POST", "/v1/rollouts", {"kernel": bundle.digest, "soak_seconds": 0, "allow_reopen": True, "cold": True})
    rollout = await_rollout(client)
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


def change_state(client, name, verb, state):
    client.call("POST", f"/v1/sandboxes/{name}/{verb}")
    while client.call("GET", f"/v1/sandboxes/{name}")["state"] != state:
        time.sleep(0.005)


def time_stop_and_boot(client, name):
    start = time.time()
    change_state(client, name, "stop", "stopped")
    client.call("POST", f"/v1/sandboxes/{name}/start")
    return client.first_output(name)[0] - start


def time_carry(client, channel, bundle, ticks):
    ticks.clear()
    until(lambda: ticks)
    client.call("POST", "/v1/rollouts", {"kernel": bundle.digest, "channel": channel, "soak_seconds": 0, "allow_reopen": True})
    assert await_rollout(client)["carried"] == 1
    ended = time.time()
    until(lambda: ticks[-1] > ended)
    return max(after - before for before, after in zip(ticks, ticks[1:]))


def time_resume(client, name):
    change_state(client, name, "pause", "paused")
    start = time.time()
    client.call("POST", f"/v1/sandboxes/{name}/resume")
    return client.first_output(name)[0] - start


def time_carries(fleet, client, mib):
    """Medians of a stop and start of a sandbox just like it, of a swap, and of a resume."""
    name, ticks = f"holds-{mib}", []
    size = {"image": "debian", "memory_mib": 240 + mib, "disk_mib": 2048}
    fleet.refit("channel", "create", name, f"--kernel={fleet.kernels.old.digest}")
    fleet.create(name, channel=name, **size)
    fleet.create("twin", **size)
    output = Client(fleet.coordinator).open("POST", f"/v1/sandboxes/{name}/exec",
                                            {"command": ["bash", "-c", f'python3 -c "$0" {mib}; exit', TICKER]})
    threading.Thread(target=lambda: [ticks.append(time.time()) for line in output if b"stdout" in line], daemon=True).start()

    rounds = [(time_stop_and_boot(client, "twin"),
               time_carry(client, name, [fleet.kernels.new, fleet.kernels.old][number % 2], ticks),
               time_resume(client, name)) for number in range(CARRIES[mib])]
    for each in [name, "twin"]:
        fleet.refit("sandbox", "rm", each)
    return medians(rounds)


def medians(rounds):
    return [statistics.median(column) for column in zip(*rounds)]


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

    for number in range(SANDBOXES):
        fleet.refit("sandbox", "rm", f"s{number}")
    fleet.refit("image", "import", os.environ["REFIT_TEST_DEBIAN"], "--name=debian")
    carries = {mib: time_carries(fleet, client, mib) for mib in CARRIES}

    rollout, pause = medians(rollouts), medians(pauses)
    rows = {"12 sandboxes": rollout, "a cold swap's pause": pause,
            **{f"a swap that carries {mib} MiB": [plain, swap] for mib, (plain, swap, _) in carries.items()},
            **{f"a resume of {mib} MiB": [plain, resume] for mib, (plain, _, resume) in carries.items()}}
    print(f"Accelerator: {HOST_SETTINGS['accelerator']}; cores: {os.cpu_count()}\n")
    report("rollout", [["SECONDS", "BASELINE", "REFIT"],
                       *([name, *(f"{each:.3f}" for each in row)] for name, row in rows.items())],
           {"floor_ratio": round(rollout[1] / rollout[0], 3), "pause_ratio": round(pause[1] / pause[0], 3),
            "carry_pause_ratio": round(carries[16][1] / carries[16][0], 3),
            **{f"carry_seconds_{mib}_mib": round(swap, 2) for mib, (_, swap, _) in carries.items()},
            **{f"resume_seconds_{mib}_mib": round(resume, 2) for mib, (_, _, resume) in carries.items()}})


if __name__ == "__main__":
    with running_fleet() as started:
        main(started)
