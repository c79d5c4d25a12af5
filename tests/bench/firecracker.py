"""From a create to its first output beside bare Firecracker, and a swap's pause beside a stop and start."""
import json

from tests.bench.boot import BareQemu, first_output, measure_returned_share
from tests.bench.results import report
from tests.bench.rollout import Client, medians, time_stop_and_boot, time_swap
from tests.e2e.fleet import running_fleet
from tests.e2e.harness import HOST_SETTINGS

ROUNDS = 5


class BareFirecracker(BareQemu):
    """No jailer, no API, no drives and no channel: the same kernel, CPU and memory, and an init that prints one line."""

    def choose_command(self, fleet):
        arguments = fleet.shell("anchor", "cat /proc/cmdline").partition(" reboot=k")[0]
        (self.folder / "bare.json").write_text(json.dumps({
            "boot-source": {"kernel_image_path": "vmlinux", "initrd_path": "initramfs", "boot_args": f"{arguments} reboot=k"},
            "machine-config": {"vcpu_count": 1, "mem_size_mib": 256}, "drives": []}))
        return [HOST_SETTINGS["vmm_program"], "--no-api", "--level", "Error", "--config-file", "bare.json"]


def time_creation(fleet):
    seconds = first_output(fleet, "timed")
    fleet.refit("sandbox", "rm", "timed")
    return seconds


def main(fleet):
    agent = fleet.add_agent(memory="2G")
    fleet.create("anchor", memory_mib=256)
    client, bare = Client(fleet.coordinator), BareFirecracker(fleet, fleet.kernels.old)
    cold = medians([(bare.boot(), time_creation(fleet)) for _ in range(ROUNDS)])

    events = Client(fleet.coordinator).open("GET", "/v1/events?follow=true")
    pause = medians([(time_stop_and_boot(client, "anchor"), time_swap(client, events, "anchor")) for _ in range(ROUNDS)])

    print(f"{fleet.sandbox('anchor')['vmm']}\n")
    report("firecracker", [["SECONDS", "BASELINE", "REFIT"], ["cold", *(f"{each:.2f}" for each in cold)],
                           ["a swap's pause", *(f"{each:.2f}" for each in pause)]],
           {"cold_ratio": round(cold[1] / cold[0], 3), "pause_ratio": round(pause[1] / pause[0], 3),
            "returned_share": measure_returned_share(fleet, agent)})


if __name__ == "__main__":
    with running_fleet() as started:
        main(started)
