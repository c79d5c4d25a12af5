"""The real coordinator with 1,000 and 10,000 simulated nodes of 100 sandboxes, beside a bare ROUTER with as many peers."""
import math
import os
import pathlib
import statistics
import sys
import time

from tests.bench.results import report
from tests.bench.simulated import BareFleet, Connection, SimulatedFleet, cpu_seconds, peak_mib
from tests.e2e.fleet import running_fleet

SIZES = [int(size) for size in (os.environ.get("FLEET_NODES") or "1000 10000").split()]
SANDBOXES_EACH = 100
RESTARTS, ROUNDS, WEARING_ROUNDS = 3, 7, 800
IDLE_SECONDS = 20
OVERVIEW_PAUSE_SECONDS = 0.1


def say(text):
    print(text, file=sys.stderr, flush=True)


def measure_bare(nodes):
    with BareFleet(nodes) as bare:
        bare.start()
        return {"bare_reconnect": statistics.median(bare.time_restart() for _ in range(RESTARTS)),
                "bare_round_trip": statistics.median(bare.time_round_trip() for _ in range(ROUNDS)),
                "bare_mib": peak_mib(bare.router)}


def measure_worn_peer(nodes):
    """libzmq's queues for a peer take more memory as messages pass through them, up to a bound."""
    with BareFleet(nodes) as bare:
        bare.start()
        fresh = peak_mib(bare.router)
        for _ in range(WEARING_ROUNDS):
            bare.time_round_trip()
        return 1024 * (peak_mib(bare.router) - fresh) / nodes


def measure_idling(coordinator):
    start, before = time.monotonic(), cpu_seconds(coordinator.process)
    time.sleep(IDLE_SECONDS)
    return (cpu_seconds(coordinator.process) - before) / (time.monotonic() - start)


class Overview:
    """The four requests that the dashboard's first page makes, all at once."""

    def __init__(self, coordinator):
        paths = ["/v1/latency?state=open&limit=8&groups=false", "/v1/coverage",
                 "/v1/rollouts?newest_first=true&limit=20", "/v1/status"]
        self.connections = {path: Connection(coordinator) for path in paths}

    def load(self):
        """Seconds until the last answer, and the newest rollout."""
        start = time.monotonic()
        answers = [asked.answer() for asked in [connection.ask(path) for path, connection in self.connections.items()]]
        return time.monotonic() - start, next(iter(answers[2]["rollouts"]), None)


def measure_rollout(simulated, kernel):
    coordinator, loads, rollout = simulated.coordinator, [], None
    coordinator.refit("kernel", "publish", kernel)
    overview = Overview(coordinator)
    overview.load()

    start, before = time.monotonic(), cpu_seconds(coordinator.process)
    nodes_before = sum(map(cpu_seconds, simulated.processes))
    starting = Connection(coordinator).ask("/v1/rollouts", "POST", {"kernel": kernel.digest, "soak_seconds": 0})
    while not (rollout and rollout["ended"]):
        seconds, rollout = overview.load()
        loads.append(seconds)
        time.sleep(OVERVIEW_PAUSE_SECONDS)
    elapsed = time.monotonic() - start - OVERVIEW_PAUSE_SECONDS

    starting.answer()
    assert (rollout["state"], rollout["moved"]) == ("done", simulated.sandboxes), rollout
    return {"rollout": elapsed, "rollout_cpu": cpu_seconds(coordinator.process) - before,
            "nodes_cpu": sum(map(cpu_seconds, simulated.processes)) - nodes_before,
            "overview_median": statistics.median(loads), "overview_p99": sorted(loads)[math.ceil(0.99 * len(loads)) - 1],
            "overview_max": max(loads)}


def measure_refit(nodes, feed):
    with (running_fleet(reporting_labels=["team"]) as fleet,
          SimulatedFleet(fleet.coordinator, nodes, SANDBOXES_EACH) as simulated):
        coordinator, peaks, restarts = fleet.coordinator, [], []
        coordinator.refit("feed", "add", "cna", feed)
        say(f"Starting {simulated.sandboxes:,} sandboxes on {nodes:,} nodes")
        simulated.start()

        say("Restarting the coordinator")
        for _ in range(RESTARTS):
            peaks.append(peak_mib(coordinator.process))
            restarts.append(simulated.time_restart())
        simulated.time_rotation()

        say("Idling, rotating and rolling out")
        figures = {"reconnect": statistics.median(restarts), "idle_cpu": measure_idling(coordinator),
                   "rotation": statistics.median(simulated.time_rotation() for _ in range(ROUNDS)),
                   **measure_rollout(simulated, fleet.kernels.new)}
        return figures | {"moves_per_second": simulated.sandboxes / figures["rollout"],
                          "mib": max(*peaks, peak_mib(coordinator.process)),
                          "database_mib": (coordinator.state / "refit.db").stat().st_size / 2**20}


ROWS = {
    "rollout": "A rollout, in seconds", "moves_per_second": "  moves a second",
    "rollout_cpu": "  the coordinator's CPU seconds",
    "nodes_cpu": "  the simulator's", "overview_median": "  the overview page, median seconds", "overview_p99": "    p99",
    "overview_max": "    slowest", "rotation": "A rotation, in seconds", "bare_round_trip": "  a bare round trip",
    "reconnect": "A restart, in seconds", "bare_reconnect": "  bare libzmq", "mib": "Peak MiB", "bare_mib": "  bare libzmq",
    "database_mib": "The database, in MiB", "idle_cpu": "Idle, in cores",
}


def main():
    data = pathlib.Path(os.environ.get("REFIT_TEST_DATA") or sys.exit("error: this needs REFIT_TEST_DATA")) / "cve"
    runs = [measure_bare(nodes) | measure_refit(nodes, next(data.glob("linux-vulns-*.tar.xz"))) for nodes in SIZES]
    small, large = runs[0], runs[-1]

    rows = [[title, *(f"{run[key]:.{3 if run[key] < 100 else 0}f}" for run in runs)] for key, title in ROWS.items()]
    report("fleet", [["SIMULATED NODES", *SIZES], *rows], {
        "moves_per_second": round(large["moves_per_second"]),
        "growth": round(large["rollout"] / small["rollout"], 2),
        "rotation_ratio": round(large["rotation"] / large["bare_round_trip"], 2),
        "reconnect_ratio": round(large["reconnect"] / large["bare_reconnect"], 2),
        "peak_mib": round(large["mib"]),
        "idle_cpu": round(large["idle_cpu"], 3),
        "overview_p99_ms": round(1000 * large["overview_p99"]),
        "later_kib_per_node": round(measure_worn_peer(SIZES[0])),
    })


if __name__ == "__main__":
    main()
