"""Once the faults are over, the fleet must come to rest where it was told to be. No daemon is restarted to help it."""
import collections
import time

from tests.chaos import invariants
from tests.chaos.faults import ABANDONED
from tests.chaos.violation import require
from tests.chaos.world import CVE, SECRET, Unanswered
from tests.e2e.provider import fingerprint

PATIENCE_SECONDS = 180


def unsettled_records(world):
    yield from (f"{node['name']} is {node['state']}" for node in world.list("nodes") if node["state"] != "online")
    yield from (f"{node['name']} has not dialled the edge" for node in world.list("nodes") if node["edges"] != 1)
    yield from (f"rollout {rollout['id']} is {rollout['state']}: {rollout['detail']}"
                for rollout in world.list("rollouts") if not rollout["ended"])
    yield from (f"{sandbox['name']} is {sandbox['state']}: {sandbox['detail']}"
                for sandbox in world.list("sandboxes") if sandbox["state"] != "running" or sandbox["moving_to"])
    yield from (f"rotation {rotation['id']} of {part['kind']} has not reached {part['missing']}"
                for rotation in world.list("rotations") for part in rotation["parts"]
                if part["seconds"] is None and not part["problem"])
    yield from (f"{node['node']} lacks the key" for node in world.ask("GET", f"/v1/secrets/{SECRET}")["nodes"]["missing"])


def unsettled_hosts(world):
    ids = {sandbox["id"] for sandbox in world.list("sandboxes")}
    disks, writers, vmms = list(invariants.list_disks(world).values()), invariants.find_writers(world), invariants.list_vmms()
    if not (ids == set(disks) == set(writers) and len(ids) == len(disks) == len(vmms)):
        yield f"the sandboxes {ids} have the disks {disks} and the VMMs {vmms}, of which these write: {dict(writers)}"

    claim, exposed = world.ask("GET", f"/v1/coverage/{CVE}"), len(invariants.find_exposed(world))
    if (claim["covered"], claim["total"]) != (len(ids) - exposed, len(ids)):
        yield f"coverage is {claim['covered']} of {claim['total']}, while {exposed} of {len(ids)} run without the fix"
    yield from (f"{path} is left over" for path in world.coordinator.state.glob("uploads/*"))


def unsettled_guests(world, users):
    for tenant in users.tenants:
        tenant.write()
        if tenant.use_key() != fingerprint(users.clerk.key):
            yield f"{tenant.name} is brokered an old key"
        if ABANDONED in world.shell(tenant.name, "ps"):
            yield f"{tenant.name} still runs a command whose client was killed"
        invariants.check_guest_data(world, tenant)


def unsettled_accounts(world, users):
    """Since the last round, so that what one crash overcharged cannot hide what a later one forgot."""
    sent = collections.Counter(request["target"].partition("?")[2] for request in world.provider.requests())
    for tenant in users.tenants:
        margin = world.ask("GET", f"/v1/sandboxes/{tenant.name}")["spent"]["requests"] - sent[tenant.name]
        if margin < tenant.overcharged:
            yield f"{tenant.overcharged - margin} of the requests of {tenant.name} are forgotten"
        tenant.overcharged = max(tenant.overcharged, margin)

    traveller = users.traveller
    if traveller.losses > len(traveller.reboots()):
        yield f"{traveller.name} has lost its processes {traveller.losses} times, and its owner was told less often"


def unsettled_doors(world, users):
    doors = invariants.doors_passed(world)
    yield from (f"{name} cannot pass door {users.clerk.door}" for name in world.names if users.clerk.door not in doors[name])


def await_settled(look, seconds, failures):
    deadline = time.monotonic() + seconds
    while not failures:
        try:
            unsettled = list(look())
        except Unanswered as error:
            unsettled = [str(error)]
        if not unsettled:
            return
        require(time.monotonic() < deadline, f"the fleet did not converge in {seconds} s: {unsettled}")
        time.sleep(0.25)
    raise failures[0]


def converge(world, users, seconds=PATIENCE_SECONDS, failures=()):
    def at_rest():
        users.operator.revive()
        return list(unsettled_records(world)) or unsettled_hosts(world)

    def is_on_target():
        return len(invariants.find_exposed(world)) == (0 if users.operator.wants_fix else len(invariants.list_vmms()))

    await_settled(at_rest, seconds, failures)

    # Faults may rightly halt a rollout or turn it back. With none, the next one must move every sandbox.
    if not is_on_target():
        users.operator.start_rollout(world.builds[users.operator.wants_fix])
        await_settled(at_rest, seconds, failures)
        require(is_on_target(), f"the fleet did not converge: {world.ask('GET', '/v1/rollouts/latest')}")

    await_settled(lambda: unsettled_guests(world, users), seconds, failures)
    await_settled(lambda: unsettled_accounts(world, users), seconds, failures)
    await_settled(lambda: unsettled_doors(world, users), seconds, failures)
    invariants.check_acknowledged_writes(world, users.clerk)
    invariants.check_denials(world)
    invariants.check_logs(world)
