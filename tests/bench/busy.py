"""A simulated fleet under the load of a real one: tenants, a year of history, and sandboxes that live for minutes."""
import collections
import contextlib
import math
import os
import pathlib
import signal
import subprocess
import sys
import time

from tests.bench.simulated import SECRET, SimulatedFleet, end
from tests.bench.year import give_a_year, run_sql
from tests.e2e.fleet import running_fleet
from tests.places import RELEASE_PROGRAMS

SIZES = [int(size) for size in (os.environ.get("FLEET_NODES") or "1000 10000").split()]
NODES, SANDBOXES_EACH = SIZES[-1], 100
TEAMS = [f"team-{number}" for number in range(50)]

# So a million sandboxes take 1,025 creates a second, which leaves room to show whether 1,000 are served.
LIFE_SECONDS = 975

# A rollout leaves a sandbox to expire that ends within its drain. With the default, it would wait five minutes for those.
ROLLOUT = {"soak_seconds": 0, "drain_seconds": 2}

Create = collections.namedtuple("Create", "due answered status number")


def say(text):
    print(text, file=sys.stderr, flush=True)


def p99(values):
    return sorted(values)[math.ceil(0.99 * len(values)) - 1]


class BusyFleet(SimulatedFleet):
    def prepare(self, fleet):
        """Everything runs, and nothing happens yet."""
        coordinator, quota = self.coordinator, str(10**9)
        data = pathlib.Path(os.environ.get("REFIT_TEST_DATA") or sys.exit("error: this needs REFIT_TEST_DATA"))
        coordinator.refit("feed", "add", "cna", next(data.glob("cve/linux-vulns-*.tar.xz")))
        self.stock()
        for team in TEAMS:
            coordinator.refit("tenant", "set", team, "--policy=default", f"--secret={SECRET}", "--image=default",
                              "--sandboxes", quota, "--cpus", quota, "--memory=1000T", "--disk=1000T")
        self.tokens = [coordinator.refit("token", "create", team, "--role=runner", "--tenant", team).stdout.strip()
                       for team in TEAMS]

        say(f"Starting {self.sandboxes:,} sandboxes on {self.nodes:,} nodes")
        give_a_year(fleet, self.sandboxes, TEAMS)
        self.populate()
        self.pause_a_tenth()

    def start_churn(self, lead_seconds):
        """Gives every sandbox what would be left of its life, as of a time when the coordinator is to be back."""
        coordinator, begins = self.coordinator, time.time() + lead_seconds
        coordinator.kill()
        run_sql(coordinator, [f"UPDATE sandboxes SET expires_usec = {int(begins * 10**6)} + "
                              f"number * 7919 % {self.sandboxes} * {LIFE_SECONDS * 10**6 // self.sandboxes}"])
        coordinator.start()
        self.await_nodes()
        time.sleep(max(0, begins - time.time()))

        self.log = coordinator.folder / "clients.log"
        self.clients = subprocess.Popen(
            [RELEASE_PROGRAMS / "fleet-clients", coordinator.url, coordinator.state / "tls.crt",
             str(self.sandboxes // LIFE_SECONDS), str(LIFE_SECONDS), SECRET, *self.tokens],
            stdout=self.enter_context(self.log.open("w")))
        self.callback(end, self.clients)
        for process in self.processes:
            process.send_signal(signal.SIGUSR1)

    def creates(self):
        assert self.clients.poll() is None
        return [Create(*map(int, line.split())) for line in self.log.read_text().split("\n")[:-1]]

    def creates_between(self, start, stop):
        """Of those that were answered then: the seconds that each took from when it was due, and how many failed."""
        creates = [create for create in self.creates() if start <= create.answered / 1e6 < stop]
        seconds = [(create.answered - create.due) / 1e6 for create in creates if create.status == 201]
        return seconds, len(creates) - len(seconds)

    def last_created(self, count):
        """Their names, each with its tenant's token."""
        numbers = [create.number for create in self.creates() if create.status == 201][-count:]
        return [(f"job-{number}", self.tokens[number // 10 % len(TEAMS)]) for number in numbers]


@contextlib.contextmanager
def busy_fleet(nodes, **settings):
    with (running_fleet(reporting_labels=["team"], **settings) as fleet,
          BusyFleet(fleet.coordinator, nodes, SANDBOXES_EACH) as busy):
        busy.prepare(fleet)
        fleet.refit("kernel", "publish", fleet.kernels.new)
        busy.rollout = ROLLOUT | {"kernel": fleet.kernels.new.digest}
        yield busy


def count_moves(rollout):
    assert (rollout["state"], rollout["left_behind"], rollout["lost_processes"]) == ("done", 0, 0), rollout
    return rollout["carried"] + rollout["went_cold"]
