"""The fleet benchmark's simulator, small, against the coordinator under test."""
from tests.bench.simulated import SimulatedFleet
from tests.e2e.fleet import Fleet


def test_a_simulated_fleet_outlasts_a_restart_a_rotation_and_a_rollout(folder, stocked, kernels):
    fleet = Fleet(folder, stocked, kernels)
    with SimulatedFleet(stocked, 20, 70) as simulated:
        simulated.start()
        simulated.time_restart()
        simulated.time_rotation()
        rollout = fleet.roll_out(kernels.new)

        assert (rollout["state"], rollout["moved"]) == ("done", 1400)
        assert [(row["kernel"]["digest"], row["sandboxes"]) for row in fleet.get("/v1/coverage")["kernels"]] == [
            (kernels.new.digest, 1400)]
        assert {sandbox["kernel"]["digest"] for sandbox in fleet.get("/v1/sandboxes?limit=2000")["sandboxes"]} == {
            kernels.new.digest}
