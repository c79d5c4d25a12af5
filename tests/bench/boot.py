"""From the API call that makes a sandbox to its first command's output, beside bare QEMU booting the same kernel."""
import http.client
import json
import os
import pathlib
import ssl
import statistics
import subprocess
import time

from tests.bench.results import report
from tests.e2e.fleet import running_fleet
from tests.e2e.harness import HOST_SETTINGS, anonymous_kib, process_status, resident_kib, until

ROUNDS = 9
CROWD = 24
IDLE_SECONDS = 20
RETURN_SECONDS = 30
INIT = '#include <sys/reboot.h>\n#include <unistd.h>\nint main(void) { write(1, "ready\\n", 6); pause(); }'


class BareQemu:
    """No jail, no drives, no channel: the same machine, CPU and memory, and an init that prints one line."""

    def __init__(self, fleet, kernel):
        self.folder = folder = fleet.folder
        for name in ["bzImage", "vmlinux"]:
            (folder / name).write_bytes(kernel.files()[name])
        subprocess.run(["gcc", "-static", "-s", "-w", "-o", folder / "init", "-xc", "-"], input=INIT, text=True, check=True)
        subprocess.run("echo init | busybox cpio -o -H newc >initramfs 2>/dev/null", shell=True, cwd=folder, check=True)
        self.command = self.choose_command(fleet)

    def choose_command(self, fleet):
        used = pathlib.Path(f"/proc/{fleet.agents[0].vms()[0]}/cmdline").read_text().split("\0")
        command = ["qemu-system-x86_64", "-nodefaults", "-display", "none", "-serial", "stdio", "-kernel", "bzImage",
                   "-initrd", "initramfs"]
        for option in ["-M", "-accel", "-cpu", "-m", "-append"]:
            command += [option, used[used.index(option) + 1]]
        return command

    def boot(self, *arguments):
        start = time.perf_counter()
        with subprocess.Popen([*self.command, *arguments], cwd=self.folder, stdin=subprocess.DEVNULL,
                              stdout=subprocess.PIPE) as qemu:
            assert any(b"ready" in line for line in qemu.stdout)
            elapsed = time.perf_counter() - start
            qemu.kill()
        return elapsed


def first_output(fleet, name):
    coordinator = fleet.coordinator
    context, headers = ssl.create_default_context(cafile=coordinator.state / "tls.crt"), {
        "Authorization": f"Bearer {coordinator.token}"}

    start = time.perf_counter()
    connection = http.client.HTTPSConnection("127.0.0.1", coordinator.port, context=context)
    connection.request("POST", "/v1/sandboxes", json.dumps({"name": name}), headers)
    connection.getresponse().read()
    connection.request("POST", f"/v1/sandboxes/{name}/exec", json.dumps({"command": ["echo", "ready"]}), headers)
    assert any(b"stdout" in line for line in connection.getresponse())
    return time.perf_counter() - start


def cpu_seconds(pid):
    return sum(int(path.read_text().split()[0]) for path in pathlib.Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def measure_returned_share(fleet, agent):
    others = set(agent.vms())
    fleet.create("generous", memory_mib=640)
    [vm] = set(agent.vms()) - others
    time.sleep(5)

    fleet.shell("generous", "dd if=/dev/zero of=/dev/shm/large bs=1M count=256")
    used = anonymous_kib(vm)
    fleet.shell("generous", "rm /dev/shm/large")
    time.sleep(RETURN_SECONDS)

    share = round((used - anonymous_kib(vm)) / (256 * 1024), 3)
    fleet.refit("sandbox", "rm", "generous")
    return share


def main(fleet):
    def use_spares(count):
        agent.configure(spares=count)
        agent.restart()
        until(lambda: fleet.get("/v1/nodes/node-1")["spares"] == count and len(agent.vms()) == count + 1)
        fleet.shell("anchor", "true")
        fleet.create("warm")
        fleet.refit("sandbox", "rm", "warm")
        until(lambda: fleet.get("/v1/nodes/node-1")["spares"] == count)

    def measure(spares):
        use_spares(spares)
        pairs = []
        for _ in range(ROUNDS):
            pairs.append((bare.boot(), first_output(fleet, "timed")))
            fleet.refit("sandbox", "rm", "timed")
            until(lambda: fleet.get("/v1/nodes/node-1")["spares"] == spares)
        return [statistics.median(column) for column in zip(*pairs)]

    agent = fleet.add_agent(memory="16G", cpus=64)
    fleet.create("anchor", memory_mib=256)
    [anchor], bare = agent.vms(), BareQemu(fleet, fleet.kernels.old)
    cold, spare = measure(0), measure(1)

    [waiting] = set(agent.vms()) - {anchor}
    before = cpu_seconds(waiting)
    time.sleep(IDLE_SECONDS)
    idle = (cpu_seconds(waiting) - before) / IDLE_SECONDS

    use_spares(0)
    kaslr = statistics.median(bare.boot() - bare.boot("-kernel", "vmlinux") for _ in range(ROUNDS))
    returned = measure_returned_share(fleet, agent)

    halves = [agent.process.pid, agent.unprivileged_half()]
    before = sum(map(resident_kib, halves))
    fleet.create(*(f"s{number}" for number in range(CROWD)))
    for number in range(CROWD):
        fleet.shell(f"s{number}", "cat /bin/busybox", text=False)

    print(f"Accelerator: {HOST_SETTINGS['accelerator']}; agent threads: {process_status(halves[1])['Threads']}; "
          f"cores: {os.cpu_count()}\n")
    report("boot", [["SECONDS", "BARE QEMU", "REFIT"], ["cold", *(f"{each:.3f}" for each in cold)],
                    ["from a spare", *(f"{each:.3f}" for each in spare)]], {
        "cold_ratio": round(cold[1] / cold[0], 3),
        "spare_ratio": round(spare[1] / spare[0], 3),
        "agent_kib_per_sandbox": round((sum(map(resident_kib, halves)) - before) / CROWD),
        "spare_idle_cpu": round(idle, 4),
        "kaslr_seconds": round(kaslr, 3),
        "returned_share": returned,
    })


if __name__ == "__main__":
    with running_fleet() as started:
        main(started)
