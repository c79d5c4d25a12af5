import os
import pathlib
import subprocess
import tempfile

import pytest
import zmq

from tests.e2e.brokered import brokering_fleet, keyed_sandboxes
from tests.e2e.fleet import Fleet
from tests.e2e.harness import SANITIZER_REPORT, Coordinator
from tests.e2e.kernels import load_kernels
from tests.e2e.mixed import mixed_fleet
from tests.e2e.past import give_past
from tests.e2e.played import PlayedNode
from tests.messages import link_messages
from tests.places import TOP


@pytest.fixture
def folder():
    """Unlike pytest's own, the agent's unprivileged half can reach it."""
    with tempfile.TemporaryDirectory(prefix="refit-test-", dir="/var/tmp") as name:
        os.chmod(name, 0o755)
        yield pathlib.Path(name)


@pytest.fixture(scope="session")
def kernels():
    return load_kernels()


@pytest.fixture(scope="session")
def image(tmp_path_factory):
    path = tmp_path_factory.mktemp("image") / "busybox.ext4"
    subprocess.run([TOP / "scripts/busybox-image", path], check=True)
    return path


@pytest.fixture(scope="session")
def debian(root):
    """A tar of Debian, with git, gcc and Python."""
    return pathlib.Path(os.environ["REFIT_TEST_DEBIAN"])


def check_log(daemon):
    print(f"--- {daemon.folder.name}\n{daemon.log()}")
    assert not SANITIZER_REPORT.search(daemon.log())


@pytest.fixture
def coordinator(folder):
    daemon = Coordinator(folder / "coordinator")
    daemon.start()
    yield daemon
    daemon.kill()
    check_log(daemon)


@pytest.fixture
def stocked(coordinator, kernels, image):
    """A coordinator with an image, and the old kernel on its channel."""
    coordinator.call("PUT", "/v1/images/default", image.read_bytes())
    coordinator.call("POST", "/v1/kernels", kernels.old.path.read_bytes())
    return coordinator


@pytest.fixture(scope="session")
def past(tmp_path_factory, kernels):
    """A coordinator with the history in past.py. Tests share it, and only read."""
    folder = tmp_path_factory.mktemp("past")
    daemon = Coordinator(folder / "coordinator")
    daemon.start()
    try:
        give_past(daemon, kernels, folder)
        yield daemon
    finally:
        daemon.kill()
    check_log(daemon)


@pytest.fixture(scope="module")
def mixed(tmp_path_factory, kernels, image):
    """The fleet in mixed.py. A module's tests share it, and only read."""
    with mixed_fleet(tmp_path_factory.mktemp("mixed"), kernels, image) as daemon:
        yield daemon
    check_log(daemon)


@pytest.fixture
def own_mixed(folder, kernels, image):
    with mixed_fleet(folder, kernels, image) as daemon:
        yield daemon
    check_log(daemon)


@pytest.fixture
def browser():
    from tests.e2e.browser import open_browser  # the lab's host has no Selenium

    with open_browser() as browser:
        yield browser
        assert browser.faults() == []


@pytest.fixture
def fleet(root, folder, stocked, kernels):
    """It has no agents until the test adds them."""
    fleet = Fleet(folder, stocked, kernels)
    yield fleet
    fleet.power_off()
    for daemon in fleet.agents + fleet.edges:
        check_log(daemon)


@pytest.fixture(scope="module")
def brokering(debian):
    with brokering_fleet(debian) as fleet:
        # Or the node would drop the image after each test, and fetch it again.
        fleet.create("keeps-the-image")
        fleet.refit("sandbox", "stop", "keeps-the-image")
        yield fleet


@pytest.fixture
def keyed_sandbox(brokering):
    with keyed_sandboxes(brokering) as make:
        yield make


@pytest.fixture(scope="session")
def link():
    return link_messages()


@pytest.fixture
def play(stocked, link):
    context, nodes = zmq.Context(), []

    def add(name="played"):
        nodes.append(PlayedNode(context, stocked, link, name))
        return nodes[-1]

    yield add
    context.destroy(linger=0)
