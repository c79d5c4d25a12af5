"""The seeded simulation. `build/bin/sim SEED 1` replays a failure, and tells all that happens in it."""
import re
import subprocess

import pytest

from tests.places import PROGRAMS, RELEASE_PROGRAMS, TOP

SEEDS = 10_000
PLANNER = "coordinator/rollout/planner.c"


def simulate(program, first, count):
    return subprocess.Popen([program, str(first), str(count)], stdout=subprocess.PIPE, text=True)


def outcome(simulation):
    output = simulation.communicate(timeout=900)[0]
    return simulation.returncode, output


def test_no_cap_is_exceeded_no_coverage_is_overstated_and_every_rollout_ends():
    endings = {}
    for status, output in map(outcome, [simulate(RELEASE_PROGRAMS / "sim", first, SEEDS // 2) for first in (0, SEEDS // 2)]):
        assert status == 0, output
        for count, state in map(str.split, output.splitlines()):
            endings[state] = endings.get(state, 0) + int(count)

    assert min(endings.pop("forks"), endings.pop("relocations")) > SEEDS // 10
    assert sum(endings.values()) >= SEEDS and min(endings.values()) > 50, endings


def test_it_is_clean_under_the_sanitizers():
    status, output = outcome(simulate(PROGRAMS / "sim", SEEDS, 200))

    assert status == 0, output


@pytest.mark.parametrize("right, wrong, finding", [
    ("node->slots + on_node[member->node] >=", "on_node[member->node] >=", "a node's cap is exceeded"),
    ("fleet_cap - MIN(fleet_cap, view->slots)", "fleet_cap", "the fleet's cap is exceeded"),
    ("planner->silent = node;", "planner->silent = NULL;", "on the wrong kernel"),
    ("rollout->failures > budget", "rollout->failures > budget + 100", "past the budget"),
    ("rollout->failures > budget", "rollout->failures > 0 * budget", "a good kernel is"),
])
def test_a_broken_planner_is_caught_and_the_failure_replays(tmp_path, right, wrong, finding):
    source = (TOP / PLANNER).read_text()
    assert source.count(right) == 1
    (tmp_path / "planner.c").write_text(source.replace(right, wrong))
    subprocess.run(["make", "--silent", f"SIM_PLANNER={tmp_path}/planner.c", f"SIM={tmp_path}/sim", "broken-sim"], cwd=TOP,
                   check=True)

    status, output = outcome(simulate(tmp_path / "sim", 0, SEEDS))

    assert status == 1 and finding in output, output
    replay = outcome(simulate(tmp_path / "sim", re.match(r"seed (\d+)", output)[1], 1))
    assert replay[0] == 1 and replay[1].endswith(output)
