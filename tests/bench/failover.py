"""A large fleet's rollout on PostgreSQL, under the same load as on SQLite. Half way, the leader is killed."""
import contextlib
import shutil
import time

from tests.bench.busy import NODES, busy_fleet, count_moves, p99, say
from tests.bench.results import report
from tests.bench.simulated import Connection, peak_mib
from tests.e2e.harness import Coordinator
from tests.postgresql import running_server

WARMING_SECONDS, CHECKED_CREATES = 15, 500


@contextlib.contextmanager
def standing_by(leader):
    """It takes the leader's ports over, as it would an address that follows the leader."""
    standby = Coordinator(leader.folder.parent / "standby", like=leader)
    standby.configure(**leader.settings)
    standby.state.mkdir()
    shutil.copy(leader.state / "secrets.key", standby.state)
    try:
        standby.stand_by()
        yield standby
    finally:
        standby.kill()


def await_rollout(coordinator, condition):
    return Connection(coordinator).wait_for("/v1/rollouts/latest", condition, pause=0.5)


def fail_over(busy, standby):
    leader = busy.coordinator
    figures, start = {"peak_mib": round(peak_mib(leader.process))}, time.monotonic()
    leader.kill()
    acknowledged = busy.last_created(CHECKED_CREATES)

    leader.process = standby.process
    leader.await_lead()
    figures["answers_after_seconds"] = round(time.monotonic() - start, 1)
    busy.await_nodes()
    figures["in_step_after_seconds"] = round(time.monotonic() - start, 1)
    figures["lost_creates"] = sum(leader.request("GET", f"/v1/sandboxes/{name}", token=token)[0] != 200
                                  for name, token in acknowledged)
    return figures


def main():
    with running_server() as server, busy_fleet(NODES, database=server.create_database()) as busy:
        coordinator = busy.coordinator
        busy.start_churn(2 * busy.time_restart())
        with standing_by(coordinator) as standby:
            time.sleep(WARMING_SECONDS)

            say("Rolling out")
            start = time.monotonic()
            Connection(coordinator).ask("/v1/rollouts", "POST", busy.rollout).answer()
            half = await_rollout(coordinator, lambda rollout: 2 * rollout["moved"] >= rollout["total"] > 0)
            assert not half["ended"], half
            killed = time.monotonic()

            say("Killing the leader")
            figures = fail_over(busy, standby)
            rollout = await_rollout(coordinator, lambda rollout: rollout["ended"])
            stop = time.monotonic()
            creates, failures = busy.creates_between(start, stop)

            figures |= {"peak_mib": max(figures["peak_mib"], round(peak_mib(standby.process))),
                        "moves_per_second": round(count_moves(rollout) / (stop - start)),
                        "creates_per_second": round(len(creates) / (stop - start)), "failed_creates": failures,
                        "create_p99_ms": round(1000 * p99(busy.creates_between(start, killed)[0]))}
            report("failover", [["SIMULATED NODES", NODES], ["A rollout, in seconds", round(stop - start)],
                                ["  moves", count_moves(rollout)], ["  the kill came after", round(killed - start)]], figures)


if __name__ == "__main__":
    main()
