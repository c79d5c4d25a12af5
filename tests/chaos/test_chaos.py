"""A short run, with each kind of fault once."""
from tests.chaos.faults import FAULTS
from tests.chaos.run import NODES, run
from tests.chaos.schedule import make_schedule


def test_a_seed_decides_the_schedule():
    assert make_schedule(1, 200, NODES) == make_schedule(1, 200, NODES) != make_schedule(2, 200, NODES)
    assert make_schedule(1, 200, NODES)[:50] == make_schedule(1, 50, NODES)


def test_the_invariants_outlast_each_kind_of_fault(root):
    figures = run(make_schedule(1, len(FAULTS), NODES, longest=4))

    assert figures["faults"] == dict.fromkeys(FAULTS, 1)
    assert figures["rollouts"]["done"] > 0 and figures["counts"]["rotations"] > 0
    for what in ["the writes", "guest data", "the disks", "the denials", "the coverage"]:
        assert figures["counts"][f"checks of {what}"] > 0
