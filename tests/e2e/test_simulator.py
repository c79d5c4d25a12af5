"""The fleet benchmark's simulator, small, against the coordinator under test."""
import subprocess
import urllib.parse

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


def test_pages_of_a_long_list_add_up_to_it_in_every_order(stocked):
    def pages(**query):
        names, page = [], {"next": ""}
        while page["next"] is not None:
            whole_query = {"limit": 97, "count": "true", "cursor": page["next"]} | query
            page = stocked.get(f"/v1/sandboxes?{urllib.parse.urlencode(whole_query)}")
            names += [(sandbox["tenant"], sandbox["name"]) for sandbox in page["sandboxes"]]
        assert page["total"] == len(names)
        return names

    with SimulatedFleet(stocked, 10, 70) as simulated:
        simulated.start()
        for tenant in "acme", "acme-2", "acm":
            stocked.refit("tenant", "set", tenant)
            for name in "b", "a":
                stocked.call("POST", "/v1/sandboxes", {"name": name, "tenant": tenant, "disk_mib": 64,
                                                       "metadata": {"user": f'é"{name}'}})
        stocked.call("PATCH", "/v1/sandboxes/acme@a", {"labels": {"team": "team-3", "path": "a\\/é"}})

        everything = pages()
        assert len(set(everything)) == 706 and everything == sorted(everything, key=lambda row: "@".join(filter(None, row)))
        assert sorted(pages(order="oldest"), key=str) == sorted(pages(order="newest"), key=str) == sorted(everything, key=str)
        assert pages(order="newest")[:2] == [("acm", "a"), ("acm", "b")]
        assert pages(tenant="acme", limit=1) == pages(tenant="acme", order="newest", limit=1) == [("acme", "a"), ("acme", "b")]

        team = {(None, f"agent-task-{number}") for number in range(700) if number // 7 % 50 == 3} | {("acme", "a")}
        assert set(pages(selector="team=team-3", limit=4)) == team == set(everything) - set(pages(selector="team!=team-3"))
        assert pages(selector="path=a\\/é,team") == pages(tenant="acme", metadata='{"user": "\\u00e9\\"a"}') == [("acme", "a")]


@pytest.mark.parametrize("nodes, lease, seconds", [(10, "1h", 2), (2999, "1h", 3), (12000, "1h", 10), (12000, "15s", 5)])
def test_a_larger_fleet_is_told_to_beat_more_slowly(play, stocked, nodes, lease, seconds):
    stocked.kill()
    subprocess.run([RELEASE_PROGRAMS / "fleet-populate", stocked.state / "refit.db", str(nodes), "0", ""], check=True)
    stocked.configure(secret_lease=lease)
    stocked.start()
    node = play()

    come_online(node, stocked, "played")

    assert node.receive(lambda message: message.heartbeat_usec).heartbeat_usec == seconds * 10**6
