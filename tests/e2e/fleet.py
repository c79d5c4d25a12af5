"""A coordinator, its agents and their real VMs."""
import contextlib
import pathlib
import subprocess
import tempfile

from tests.e2e.harness import Agent, Coordinator, Edge, until
from tests.e2e.kernels import load_kernels
from tests.places import TOP


class Fleet:
    def __init__(self, folder, coordinator, kernels):
        self.folder, self.coordinator, self.kernels, self.agents = folder, coordinator, kernels, []
        self.edges = []
        self.refit, self.json, self.get = coordinator.refit, coordinator.json, coordinator.get

    def add_agent(self, called=None, **settings):
        agent = Agent(self.folder / (called or f"node-{len(self.agents) + 1}"), self.coordinator,
                      **{"trusted_keys": [self.kernels.public_key], **settings})
        self.agents.append(agent)
        agent.start()
        until(lambda: any(node["name"] == agent.name and node["state"] == "online"
                          for node in self.get("/v1/nodes")["nodes"]))
        return agent

    def add_edge(self, **settings):
        self.edges.append(Edge(self.folder / f"edge-{len(self.edges) + 1}", self.coordinator, **settings))
        self.edges[-1].start()
        self.await_edges(sum(edge.process.poll() is None for edge in self.edges))
        return self.edges[-1]

    def await_edges(self, count):
        """Until there are that many, and each node is in touch with them all."""
        until(lambda: len(self.get("/v1/edges")["edges"]) == count
              and all(node["edges"] == count for node in self.get("/v1/nodes?state=online")["nodes"]))

    def power_off(self):
        for agent in self.agents:
            agent.power_off()
        for edge in self.edges:
            edge.kill()

    def sandbox(self, name):
        return self.get(f"/v1/sandboxes/{name}")

    def await_state(self, name, state):
        sandbox = until(lambda: (sandbox := self.sandbox(name))["state"] in (state, "failed") and sandbox)
        assert sandbox["state"] == state, sandbox["detail"]
        return sandbox

    def create(self, *names, **request):
        for name in names:
            self.coordinator.call("POST", "/v1/sandboxes", {"name": name, "memory_mib": 128, "disk_mib": 32, **request})
        for name in names:
            self.await_state(name, "running")

    def shell(self, name, script, **options):
        return self.refit("sandbox", "exec", name, "--", "sh", "-c", script, **options).stdout

    def boot_id(self, name):
        return self.shell(name, "cat /proc/sys/kernel/random/boot_id")

    def start_rollout(self, bundle, **request):
        self.refit("kernel", "publish", bundle)
        return self.coordinator.call("POST", "/v1/rollouts", {"kernel": bundle.digest, "soak_seconds": 0, **request})

    def await_rollout(self):
        return until(lambda: (rollout := self.get("/v1/rollouts/latest"))["ended"] and rollout, 300)

    def roll_out(self, bundle, **request):
        self.start_rollout(bundle, **request)
        return self.await_rollout()

    def disk_holders(self):
        """For each disk, the VMs that have it open."""
        holders = {}
        for pid in (pid for agent in self.agents for pid in agent.vms()):
            try:
                targets = [str(fd.readlink()) for fd in pathlib.Path(f"/proc/{pid}/fd").iterdir()]
            except OSError:
                continue
            for target in targets:
                if "/disks/" in target:
                    holders.setdefault(target, set()).add(pid)
        return holders

    def shared_disks(self):
        """One scan may see a handover from both sides, so it takes two."""
        first, second = self.disk_holders(), self.disk_holders()
        return [disk for disk, pids in first.items() if len(pids & second.get(disk, set())) > 1]


@contextlib.contextmanager
def running_fleet(**settings):
    """One with no agents yet, outside pytest's fixtures."""
    with tempfile.TemporaryDirectory(prefix="refit-fleet-", dir="/var/tmp") as name:
        folder = pathlib.Path(name)
        folder.chmod(0o755)
        subprocess.run([TOP / "scripts/busybox-image", folder / "image"], check=True)

        fleet = Fleet(folder, Coordinator(folder / "coordinator", **settings), load_kernels())
        fleet.coordinator.start()
        try:
            fleet.refit("image", "import", folder / "image")
            fleet.refit("kernel", "publish", fleet.kernels.old)
            yield fleet
        finally:
            fleet.power_off()
            fleet.coordinator.kill()
