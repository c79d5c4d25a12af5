"""A fleet like the tests', with no agents yet."""
import contextlib
import pathlib
import subprocess
import tempfile

from tests.e2e.fleet import Fleet
from tests.e2e.harness import Coordinator
from tests.e2e.kernels import load_kernels
from tests.places import TOP


@contextlib.contextmanager
def running_fleet():
    with tempfile.TemporaryDirectory(prefix="refit-bench-", dir="/var/tmp") as name:
        folder = pathlib.Path(name)
        folder.chmod(0o755)
        subprocess.run([TOP / "scripts/busybox-image", folder / "image"], check=True)

        fleet = Fleet(folder, Coordinator(folder / "coordinator"), load_kernels())
        fleet.coordinator.start()
        try:
            fleet.refit("image", "import", folder / "image")
            fleet.refit("kernel", "publish", fleet.kernels.old)
            yield fleet
        finally:
            for agent in fleet.agents:
                agent.power_off()
            fleet.coordinator.kill()
