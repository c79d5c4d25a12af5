"""The fleet benchmark's simulator, small, against the coordinator under test."""
import subprocess

import pytest

from tests.bench.simulated import SimulatedFleet
from tests.e2e.fleet import Fleet
from tests.e2e.played import come_online
from tests.places import RELEASE_PROGRAMS


def test_a_simulated_fleet_outlasts_a_restart_a_rotation_and_a_rollout(folder, stocked, kernels):
    fleet = Fleet(folder, stocked, kernels)
    with SimulatedFleet(stocked, 20, 70) as simulated:
        simulated.start()
        simulated.time_restart()
        simulated.time_rotation()
        rollout = fleet.roll_out(kernels.new)

        assert (rollout["state"], rollout["moved"]) == ("done", 1400)
        assert {row["digest"]: row["sandboxes"] for row in fleet.get("/v1/coverage")["kernels"]}[kernels.new.digest] == 1400
        assert {sandbox["kernel"]["digest"] for sandbox in fleet.get("/v1/sandboxes?limit=2000")["sandboxes"]} == {
            kernels.new.digest}


@pytest.mark.parametrize("nodes, lease, seconds", [(10, "1h", 2), (2999, "1h", 3), (12000, "1h", 10), (12000, "15s", 5)])
def test_a_larger_fleet_is_told_to_beat_more_slowly(play, stocked, nodes, lease, seconds):
    stocked.kill()
    subprocess.run([RELEASE_PROGRAMS / "fleet-populate", stocked.state / "refit.db", str(nodes), "0", ""], check=True)
    stocked.configure(secret_lease=lease)
    stocked.start()
    node = play()

    come_online(node, stocked, "played")

    assert node.receive(lambda message: message.heartbeat_usec).heartbeat_usec == seconds * 10**6
