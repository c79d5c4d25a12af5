"""What must hold at every moment. The truth comes from /proc, the guests' disks and the outside, and never from Refit."""
import collections
import contextlib
import functools
import hashlib
import json
import os
import pathlib
import re

from tests.chaos.guest import DENIED_NAME
from tests.chaos.travel import require_notes
from tests.chaos.violation import require
from tests.chaos.work import ABSENT
from tests.chaos.world import CVE, SECRET
from tests.e2e.harness import SANITIZER_REPORT


def check_acknowledged_writes(world, clerk):
    promised, door, key_version = dict(clerk.promised), clerk.door, clerk.key_version
    keys = {"policies": "name", "sandboxes": "name", "rollouts": "id", "rotations": "id"}
    found = {(kind, record[key]): record for kind, key in keys.items() for record in world.list(kind)}

    for what, values in promised.items():
        record = found.get(what)
        if values is ABSENT:
            require(not record or record.get("state") == "removing", f"an acknowledged removal was lost: {what}")
        elif clerk.promised.get(what) is values:
            require(record and values.items() <= record.items(), f"an acknowledged write was lost: {what} is {record}")

    stored_door = int(re.search(r"door-(\d+)", str(found["policies", "default"]["allow"]))[1])
    secret = world.ask("GET", f"/v1/secrets/{SECRET}")
    require(stored_door >= door, f"an acknowledged write was lost: the policy has door {stored_door}, not {door}")
    require(secret["version"] >= key_version and secret["state"] == "active", f"an acknowledged key was lost: {secret}")
    world.counts["checks of the writes"] += 1


def check_guest_data(world, tenant):
    synced, boot = dict(tenant.synced), tenant.boot
    require_notes(world, tenant.name, synced)
    tenant.checked_boot = boot
    world.counts["checks of guest data"] += 1


def check_guest_data_after_boot(world, tenant):
    if tenant.boot != tenant.checked_boot:
        check_guest_data(world, tenant)


def disks_written_by(pid, disks):
    written = set()
    with contextlib.suppress(FileNotFoundError, ProcessLookupError, PermissionError):
        for fd in os.scandir(f"/proc/{pid}/fd"):
            with contextlib.suppress(FileNotFoundError):
                status = fd.stat()
                if (status.st_dev, status.st_ino) in disks and fd.stat(follow_symlinks=False).st_mode & 0o200:
                    written.add(disks[status.st_dev, status.st_ino])
    return written


def list_disks(world):
    disks = {}
    for path in (path for node in world.nodes for path in node.daemon.state.glob("agent/disks/*.ext4")):
        with contextlib.suppress(FileNotFoundError):
            status = path.stat()
            disks[status.st_dev, status.st_ino] = path.stem
    return disks


def list_vmms():
    """Whether or not an agent knows of them."""
    pids = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            if re.search(r"/(vmm|qemu-system-\w+|firecracker)$", os.readlink(f"/proc/{pid}/exe")):
                pids.append(int(pid))
    return pids


def find_writers(world):
    """For each sandbox's id, the VMMs that have its disk open for writing."""
    disks, writers = list_disks(world), collections.defaultdict(set)
    for pid in list_vmms():
        for disk in disks_written_by(pid, disks):
            writers[disk].add(pid)
    return writers


def check_single_writers(world):
    """Of any node's copy. A scan may see a handover from both sides, so the first that was seen must still be there."""
    for disk, pids in find_writers(world).items():
        if len(pids) > 1:
            pids = [pid for pid in pids if disk in disks_written_by(pid, list_disks(world))]
            require(len(pids) < 2, f"the disk of {disk} is open for writing in two VMs: {pids}")
    world.counts["checks of the disks"] += 1


def doors_passed(world):
    """For each sandbox, in the order in which the server saw them."""
    doors = collections.defaultdict(list)
    for door, name in re.findall(r"^door-(-?\d+)\.example\.com /\?(\S+)\n", world.outside.log("access"), re.MULTILINE):
        doors[name].append(int(door))
    return doors


def check_denials(world):
    counter = json.loads(world.outside.run("nft", "--json", "list", "counter", "inet", "watch", "denied"))
    packets = counter["nftables"][-1]["counter"]["packets"]
    require(packets == 0, f"denied packets passed: {packets}")
    require(DENIED_NAME not in world.outside.log("access") + world.outside.log("dns"), "a denied name passed")

    # A node may be late to hear of a policy. But once it has, no older one may come back.
    for name, doors in doors_passed(world).items():
        require(doors == sorted(doors), f"a denied request passed: {name} went back to a door that had been shut: {doors}")
    world.counts["checks of the denials"] += 1


@functools.lru_cache(maxsize=256)
def kernel_of(pid):
    return hashlib.sha256(pathlib.Path(f"/proc/{pid}/root/kernel").read_bytes()).digest()


def find_exposed(world):
    """The VMMs that have a disk, and were given a kernel without the fix."""
    exposed = set()
    for pid in set().union(*find_writers(world).values()):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError, PermissionError):
            require(kernel_of(pid) in world.has_fix, f"VMM {pid} runs a kernel that was never built")
            if not world.has_fix[kernel_of(pid)]:
                exposed.add(pid)
    return exposed


def check_coverage(world):
    """Those that were exposed both before the question and after its answer were so when it was answered."""
    before = find_exposed(world)
    claim = world.ask("GET", f"/v1/coverage/{CVE}")
    exposed = len(before & find_exposed(world))
    require(claim["total"] - claim["covered"] >= exposed and not (exposed and claim["coverage"]["p100"]["time"]),
            f"coverage is overstated: {claim['covered']} of {claim['total']}, while {exposed} run without the fix")
    world.counts["checks of the coverage"] += 1


def check_logs(world):
    for machine in world.machines:
        require(not SANITIZER_REPORT.search(machine.daemon.log()), f"a sanitizer has reported on {machine.name}")


def watches(world, users):
    """Each with the seconds between two turns."""
    return [(functools.partial(check, world, *arguments), seconds) for check, seconds, *arguments in [
        (check_single_writers, 0.05), (check_coverage, 0.25), (check_denials, 2), (check_logs, 2),
        (check_acknowledged_writes, 2, users.clerk), *((check_guest_data_after_boot, 2, tenant) for tenant in users.tenants)]]
