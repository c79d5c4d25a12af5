"""The gateway beside HAProxy and dnsmasq, one thread each. A namespace stands in for the guest.

A real agent runs a real sandbox, whose tap is then taken down, and a veth pair with the guest's address put in its
place. So the rules, the sockets and the gateway are the product's own. The peers get a namespace like the VM's.
"""
import json
import os
import re
import resource
import statistics
import subprocess

from tests.bench.guest import GATEWAY, REUSE_PORTS, plug_guest, replace_guest
from tests.bench.results import report
from tests.e2e.fleet import running_fleet
from tests.e2e.harness import resident_kib, until
from tests.e2e.outside import SERVER, Namespace, Outside, ip

ROUNDS, SECONDS, IDLE = 5, 2, 5000
NAME = "www.example.com"
LIMIT_BITS = 200_000_000
OPEN = {"allow": [f"{NAME}:*"], "connections": 65536, "connections_per_second": 10**7, "queries_per_second": 10**7}

HAPROXY = f"""
global
    nbthread 1
    maxconn 3000
defaults
    mode tcp
    option splice-request
    option splice-response
    timeout connect 10s
    timeout client 60s
    timeout server 60s
listen relay
    bind {GATEWAY}:80,{GATEWAY}:5201 namespace NAMESPACE
    server outside {SERVER}
"""
IDLERS = f"""
import socket, sys
held = []
for _ in range({IDLE}):
    held.append(socket.create_connection((sys.argv[1], 80)))
    held[-1].send(b"GET /quiet HTTP/1.1\\r\\nHost: {NAME}\\r\\n\\r\\n")
    assert b"200 OK" in held[-1].recv(999)
print(flush=True)
sys.stdin.read()
"""


def bits_per_second(guest, address, *options, seconds=SECONDS):
    def attempt():
        result = json.loads(guest.run("sh", "-c", 'iperf3 "$@"; true', "-", "-Jc", address, "-t", seconds, *options))
        return "error" not in result and result["end"]["sum_received"]["bits_per_second"]

    return until(attempt, 30)


def connections_per_second(guest, address):
    output = guest.run("wrk", "-t1", "-c32", f"-d{SECONDS}", "-H", "Connection: close", "-H", f"Host: {NAME}",
                       f"http://{address}/quiet")
    assert "Non-2xx" not in output and "Socket errors" not in output, output
    return float(re.search(r"Requests/sec: +([\d.]+)", output)[1])


def queries_per_second(guest, address):
    output = guest.run("dnsperf", "-s", GATEWAY, "-d", "queries", "-l", SECONDS)
    assert re.search(r"NOERROR \d+ \(100", output), output
    return float(re.search(r"Queries per second: +([\d.]+)", output)[1])


def main(fleet, outside, peers):
    def apply(**policy):
        fleet.coordinator.call("PUT", "/v1/policies/default", OPEN | policy)

    folder = fleet.folder
    subprocess.run(REUSE_PORTS, check=True)
    apply()
    agent = fleet.add_agent(resolvers=[SERVER])
    fleet.create("a")
    stand_in = re.search(r"28\.0\.[\d.]+", fleet.shell("a", f"nslookup -type=a {NAME}"))[0]

    ours, theirs = map(peers.enter_context, [replace_guest(folder, agent), plug_guest(folder, peers.pid)])
    ip(f"netns attach refit-bench-{peers.pid} {peers.pid}")
    peers.callback(ip, f"netns delete refit-bench-{peers.pid}")
    (folder / "haproxy.conf").write_text(HAPROXY.replace("NAMESPACE", f"refit-bench-{peers.pid}"))
    (folder / "queries").write_text(f"{NAME} A\n")
    peers.start("nsenter", "--net=/proc/1/ns/net", "haproxy", "-f", "haproxy.conf")
    peers.start("dnsmasq", "-k", "--conf-file=", "--pid-file=", "--no-resolv", "--no-hosts", "--log-facility=/dev/null",
                f"--host-record={NAME},{SERVER}")
    outside.start("iperf3", "-s", "--logfile", "/dev/null")
    peers.await_port(53)
    peers.await_port(5201)

    rows, figures = [["", "PEER", "REFIT"]], {}
    for key, label, scale, measure in [("throughput_ratio", "Gbit/s, beside HAProxy", 1e9, bits_per_second),
                                       ("connections_ratio", "1000 connections/s, beside HAProxy", 1e3, connections_per_second),
                                       ("dns_ratio", "1000 queries/s, beside dnsmasq", 1e3, queries_per_second)]:
        pairs = [(measure(theirs, GATEWAY), measure(ours, stand_in)) for _ in range(ROUNDS)]
        peer, refit = (statistics.median(column) for column in zip(*pairs))
        rows.append([label, f"{peer / scale:.2f}", f"{refit / scale:.2f}"])
        figures[key] = round(refit / peer, 3)

    before = resident_kib(agent.gateway())
    with ours.start("/usr/bin/python3", "-c", IDLERS, stand_in, stdin=-1, stdout=-1) as idlers:
        assert idlers.stdout.readline()
        figures["kib_per_connection"] = round((resident_kib(agent.gateway()) - before) / IDLE, 2)

    apply(bandwidth=f"{LIMIT_BITS}bit")
    until(lambda: bits_per_second(ours, stand_in, seconds=1) < 2 * LIMIT_BITS)
    rates = [bits_per_second(ours, stand_in, "-P8", *way, seconds=10) for way in [[], ["-R"]]]
    rows.append([f"Mbit/s up and down, limited to {LIMIT_BITS // 10**6}", "", " ".join(f"{rate / 1e6:.1f}" for rate in rates)])
    figures["bandwidth_error"] = round(max(abs(rate / LIMIT_BITS - 1) for rate in rates), 4)
    report("gateway", rows, figures)


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    assert os.environ.get("REFIT_TEST_ISOLATED"), "this needs root or sudo, for a network namespace of its own"
    with running_fleet() as started, Outside(started.folder / "outside") as world, Namespace(started.folder) as namespace:
        main(started, world, namespace)
