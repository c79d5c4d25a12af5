"""The real coordinator with 1,000 and 10,000 simulated nodes of 100 sandboxes, beside a bare ROUTER with as many peers."""
import json
import statistics
import time

from tests.bench.busy import SIZES, TEAMS, busy_fleet, count_moves, p99, say
from tests.bench.results import report
from tests.bench.simulated import BareFleet, Connection, cpu_seconds, peak_mib

RESTARTS, ROUNDS = 3, 7
IDLE_SECONDS, WARMING_SECONDS = 20, 15
READER_PAUSE_SECONDS = 0.1


def measure_bare(nodes):
    with BareFleet(nodes) as bare:
        bare.start()
        return {"bare_reconnect": statistics.median(bare.time_restart() for _ in range(RESTARTS)),
                "bare_round_trip": statistics.median(bare.time_round_trip() for _ in range(ROUNDS)),
                "bare_mib": peak_mib(bare.router)}


def measure_idling(coordinator):
    start, before = time.monotonic(), cpu_seconds(coordinator.process)
    time.sleep(IDLE_SECONDS)
    return (cpu_seconds(coordinator.process) - before) / (time.monotonic() - start)


class Reader:
    """Someone at the dashboard."""

    def __init__(self, coordinator):
        paths = ["/v1/latency?state=open&limit=8&groups=false", "/v1/coverage",
                 "/v1/rollouts?newest_first=true&limit=20", "/v1/status", "/v1/next-steps", "/v1/fleet-map"]
        self.connections = {path: Connection(coordinator) for path in paths}
        self.overviews, self.selectors = [], []

    def load_overview(self):
        """All of its requests at once, until the last answer. Gives the newest rollout."""
        start = time.monotonic()
        answers = [asked.read() for asked in [connection.ask(path) for path, connection in self.connections.items()]]
        self.overviews.append(time.monotonic() - start)
        return next(iter(json.loads(answers[2])["rollouts"]), None)

    def load_team(self):
        team, start = TEAMS[len(self.selectors) % len(TEAMS)], time.monotonic()
        text = self.connections["/v1/status"].ask(f"/v1/sandboxes?selector=team%3D{team}&limit=100&count=true").read()
        self.selectors.append(time.monotonic() - start)
        assert [sandbox["labels"]["team"] for sandbox in json.loads(text)["sandboxes"]] == [team] * 100


def measure_rollout(busy):
    coordinator, rollout = busy.coordinator, None
    Reader(coordinator).load_overview()
    reader = Reader(coordinator)
    processes = {"rollout_cpu": [coordinator.process], "nodes_cpu": [*busy.processes, busy.clients]}
    for connection in reader.connections.values():
        connection.ask("/v1/status").read()

    start, before = time.monotonic(), {key: sum(map(cpu_seconds, those)) for key, those in processes.items()}
    starting = Connection(coordinator).ask("/v1/rollouts", "POST", busy.rollout)
    while not (rollout and rollout["ended"]):
        time.sleep(READER_PAUSE_SECONDS)
        reader.load_team()
        rollout = reader.load_overview()
    stop = time.monotonic()

    starting.answer()
    creates, failures = busy.creates_between(start, stop)
    assert failures == 0, f"{failures} creates failed"
    return {key: sum(map(cpu_seconds, those)) - before[key] for key, those in processes.items()} | {
        "rollout": stop - start, "moves": count_moves(rollout), "moves_per_second": count_moves(rollout) / (stop - start),
        "creates_per_second": len(creates) / (stop - start),
        "create_median": statistics.median(creates), "create_p99": p99(creates),
        "overview_median": statistics.median(reader.overviews), "overview_p99": p99(reader.overviews),
        "selector_median": statistics.median(reader.selectors), "selector_p99": p99(reader.selectors)}


def measure_refit(nodes):
    with busy_fleet(nodes) as busy:
        coordinator, peaks, restarts = busy.coordinator, [], []
        say("Restarting the coordinator, and idling")
        for _ in range(RESTARTS):
            peaks.append(peak_mib(coordinator.process))
            restarts.append(busy.time_restart())
        busy.time_rotation()
        figures = {"reconnect": statistics.median(restarts), "idle_cpu": measure_idling(coordinator)}

        say("Starting the churn")
        busy.start_churn(2 * max(restarts))
        Reader(coordinator).load_overview()
        time.sleep(WARMING_SECONDS)

        say("Rotating and rolling out")
        figures |= {"rotation": statistics.median(busy.time_rotation() for _ in range(ROUNDS)), **measure_rollout(busy)}
        return figures | {"mib": max(*peaks, peak_mib(coordinator.process)),
                          "database_mib": (coordinator.state / "refit.db").stat().st_size / 2**20}


ROWS = {
    "rollout": "A rollout, in seconds", "moves": "  moves", "moves_per_second": "  moves a second",
    "rollout_cpu": "  the coordinator's CPU seconds", "nodes_cpu": "  the nodes' and the clients'",
    "creates_per_second": "  creates a second", "create_median": "    median seconds", "create_p99": "    p99",
    "overview_median": "  the overview page, median seconds", "overview_p99": "    p99",
    "selector_median": "  a page by label, median seconds", "selector_p99": "    p99",
    "rotation": "A rotation, in seconds", "bare_round_trip": "  a bare round trip",
    "reconnect": "A restart, in seconds", "bare_reconnect": "  bare libzmq", "mib": "Peak MiB", "bare_mib": "  bare libzmq",
    "database_mib": "The database, in MiB", "idle_cpu": "Idle, in cores",
}


def main():
    runs = [measure_bare(nodes) | measure_refit(nodes) for nodes in SIZES]
    small, large = runs[0], runs[-1]

    rows = [[title, *(f"{run[key]:.{3 if run[key] < 100 else 0}f}" for run in runs)] for key, title in ROWS.items()]
    report("fleet", [["SIMULATED NODES", *SIZES], *rows], {
        "moves_per_second": round(large["moves_per_second"]),
        "creates_per_second": round(large["creates_per_second"]),
        "create_p99_ms": round(1000 * large["create_p99"]),
        "overview_p99_ms": round(1000 * large["overview_p99"]),
        "selector_p99_ms": round(1000 * large["selector_p99"]),
        "peak_mib": round(large["mib"]),
        "growth": round(large["rollout"] / small["rollout"], 2),
        "rotation_ratio": round(large["rotation"] / large["bare_round_trip"], 2),
        "reconnect_ratio": round(large["reconnect"] / large["bare_reconnect"], 2),
        "idle_cpu": round(large["idle_cpu"], 3),
    })


if __name__ == "__main__":
    main()
