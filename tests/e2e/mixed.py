"""A fleet with something of everything that a dashboard shows, on simulated nodes, after the history in past.py.

Channel stable is on kernel C, and has the simulator's own sandboxes. Channel legacy is on A, and has box-1, box-2 and
acme@box-3. CVE 6 is exploited and has no fix. A rotation has failed to revoke a key, under incident 1.
"""
import contextlib

from tests.bench.simulated import SimulatedFleet
from tests.e2e.harness import Coordinator, until
from tests.e2e.past import HOSTILE, give_past
from tests.e2e.records import kev

LONG_NAME = "a-sandbox-with-a-name-that-is-as-long-as-any-name-can-ever-be-1"


def await_states(coordinator, names, state):
    until(lambda: all(coordinator.get(f"/v1/sandboxes/{name}")["state"] == state for name in names))


def add_trouble(coordinator, folder):
    (folder / "kev.json").write_text(kev(("CVE-2025-1006", "Linux", "Kernel")))
    coordinator.refit("feed", "add", "kev", folder / "kev.json")
    coordinator.refit("secret", "set", "leaked", "--env=LEAKED", "--host=git.example.com", "--key-id=id-1", input="sk-test-one")
    coordinator.refit("incident", "open", HOSTILE)
    coordinator.refit("secret", "rotate", "leaked", input="sk-test-two")


@contextlib.contextmanager
def mixed_fleet(folder, kernels, image, nodes=3, each=20, prepare=None, **settings):
    """Gives the coordinator, with `bundles` and `simulated`. `prepare` is called with it before any node joins."""
    coordinator = Coordinator(folder / "coordinator", **settings)
    coordinator.start()
    try:
        coordinator.call("PUT", "/v1/images/default", image.read_bytes())
        coordinator.bundles = give_past(coordinator, kernels, folder)
        if prepare:
            prepare(coordinator)
        with SimulatedFleet(coordinator, nodes, each) as coordinator.simulated:
            coordinator.simulated.start()
            coordinator.refit("channel", "create", "legacy", "--kernel", coordinator.bundles["A"].digest)
            coordinator.refit("tenant", "set", "acme", "--budget=money=100")
            for name, more in [("box-1", {"secrets": ["model"], "budget": {"money": 5}}), ("box-2", {}),
                               ("box-3", {"tenant": "acme"}), (LONG_NAME, {"channel": "stable"})]:
                coordinator.call("POST", "/v1/sandboxes", {"name": name, "channel": "legacy", "labels": {"team": "a"}, **more})
            await_states(coordinator, ["box-1", "box-2", "box-3", LONG_NAME], "running")
            add_trouble(coordinator, folder)
            yield coordinator
    finally:
        coordinator.kill()
