"""One fleet, whose image has the agents and all else that these tests run. scripts/agents prepares it."""
import os
import pathlib

import pytest

from tests.agents import models
from tests.e2e.brokered import Provider, brokering_fleet
from tests.e2e.harness import refit
from tests.e2e.kernels import Bundle
from tests.e2e.outside import PROVIDER

PATH = "/opt/node_modules/.bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def build_kernel(fleet, name, *options):
    path = fleet.folder / f"{name}.bundle"
    refit("kernel", "build", f"--key={fleet.kernels.key}", f"--output={path}", *options, timeout=3600)
    fleet.refit("kernel", "publish", path)
    return Bundle(path)


@pytest.fixture(scope="session")
def world(root):
    folder = pathlib.Path(os.environ["REFIT_TEST_AGENTS"])

    with brokering_fleet(folder / "root.tar", lambda outside: Provider(outside, (models.__file__, PROVIDER, folder)),
                         memory="8G") as fleet:
        fleet.kernels.next_branch = build_kernel(fleet, "next-branch", f"--source={next(folder.glob('*.deb'))}")
        fleet.kernels.containers = build_kernel(fleet, "containers", os.environ["REFIT_TEST_SOURCE"], "--profile=containers")
        fleet.refit("channel", "create", "containers", f"--kernel={fleet.kernels.containers.digest}")
        fleet.create("keeps-the-image")
        fleet.refit("sandbox", "stop", "keeps-the-image")
        yield fleet


@pytest.fixture
def create(world):
    """Each sandbox has a channel of its own unless it is given one, so that a rollout moves no other."""
    made = []

    def create(name, environment=(), **settings):
        if "channel" not in settings:
            world.refit("channel", "create", name, f"--kernel={world.kernels.old.digest}")
        made.append(name)
        world.create(name, **{"channel": name, "memory_mib": 1024, "disk_mib": 2048, **settings,
                              "environment": {"PATH": PATH, **dict(environment)}})
        return lambda script, *options, **rest: world.refit("sandbox", "exec", name, *options, "--", "bash", "-ec", script,
                                                            timeout=900, **rest).stdout

    yield create
    print(world.agent.log()[-3000:])
    for name in made:
        print(world.refit("sandbox", "logs", name, "checkpoint", status=None).stdout)
        world.refit("sandbox", "rm", name)
