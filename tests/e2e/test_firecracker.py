"""The Firecracker driver, against a stand-in. REFIT_TEST_HOST=firecracker runs every test on the real thing."""
import json
import os

import pytest
import yaml

from tests.e2e.harness import until
from tests.places import TOP


@pytest.fixture
def stand_in(data, folder):
    """The agent's settings, and the description that the stand-in will read."""
    description = yaml.safe_load(next(data.glob("firecracker/firecracker-*.yaml")).read_text())
    (folder / "api.json").write_text(json.dumps(description))
    for name in ["firecracker", "jailer"]:
        (folder / name).write_text(f"#!/bin/sh\nREFIT_TEST_LAB={os.environ.get('REFIT_TEST_LAB', '')} exec /usr/bin/python3 "
                                   f'{TOP}/tests/e2e/firecracker.py {folder}/api.json "$@"\n')
        (folder / name).chmod(0o755)
    return {"vmm": "firecracker", "accelerator": "kvm", "vmm_program": str(folder / "firecracker"),
            "jailer_program": str(folder / "jailer")}, description


@pytest.mark.lab
def test_a_sandbox_lives_its_whole_life_on_firecracker(fleet, kernels, stand_in):
    agent = fleet.add_agent(**stand_in[0])
    fleet.create("a")
    boot = fleet.boot_id("a")
    assert fleet.sandbox("a")["vmm"].startswith("Firecracker 1.")
    assert fleet.shell("a", "tee note", input="kept") == "kept"
    assert not {"svm", "vmx"} & set(fleet.shell("a", "grep ^flags /proc/cpuinfo").split())

    agent.restart()
    assert fleet.boot_id("a") == boot

    assert fleet.roll_out(kernels.new)["state"] == "done"
    assert fleet.shell("a", "cat note; uname -r") == f"kept{kernels.new.release}\n"

    fleet.refit("sandbox", "rm", "a")
    until(lambda: not any(agent.state.glob("vms/*")))


def test_a_request_that_firecracker_refuses_fails_the_sandbox_with_its_words(fleet, folder, stand_in):
    settings, description = stand_in
    description["definitions"]["MachineConfiguration"]["properties"]["vcpu_count"]["maximum"] = 1
    (folder / "api.json").write_text(json.dumps(description))
    fleet.add_agent(**settings)

    assert "refused PUT /machine-config" in fleet.refit("sandbox", "create", "a", "--cpus=2", status=1).stderr
