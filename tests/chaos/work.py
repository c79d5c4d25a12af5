"""What the fleet's users do meanwhile. They note what was acknowledged, for the invariants to hold the fleet to."""
import collections
import contextlib
import functools
import hashlib
import itertools
import threading
import time

from tests.chaos import guest
from tests.chaos.travel import Traveller, listen
from tests.chaos.world import SECRET, Unanswered
from tests.e2e.brokered import URL

POLICIES_KEPT = 40
ROLLOUT_PATIENCE_SECONDS = 15
ABSENT = None


class Clerk:
    """Writes to the coordinator. No name is used twice, so a later write cannot hide the loss of an earlier one."""

    def __init__(self, world):
        self.world, self.numbers, self.policies = world, itertools.count(), collections.deque()
        self.promised = {}  # by (list, name): the values that it must have, or ABSENT
        self.door, self.key, self.key_version = 0, world.first_key, 1
        self.visitor, self.rotation_lock = None, threading.Lock()

    def promise(self, kind, name, values):
        self.promised[kind, name] = values
        self.world.counts["acknowledged writes"] += 1

    def remove(self, kind, name):
        self.promised.pop((kind, name), None)
        try:
            self.world.ask("DELETE", f"/v1/{kind}/{name}")
        except Unanswered as error:
            if ": 404 " not in str(error):
                raise
        else:
            self.promise(kind, name, ABSENT)

    def write_policy(self, rule_count=1):
        name = f"policy-{next(self.numbers)}"
        allow = [f"host-{rule}.{name}.example.com" for rule in range(rule_count)]
        self.policies.append(name)
        self.world.ask("PUT", f"/v1/policies/{name}", {"allow": allow})
        self.promise("policies", name, {"allow": allow})

    def write(self):
        while len(self.policies) > POLICIES_KEPT:
            self.remove("policies", self.policies[0])
            self.policies.popleft()
        self.write_policy()

    def come_and_go(self):
        """One more sandbox is made, or removed again."""
        if self.visitor:
            self.remove("sandboxes", self.visitor)
            self.visitor = None
        else:
            name = self.visitor = f"visitor-{next(self.numbers)}"
            made = self.world.ask("POST", "/v1/sandboxes", {"name": name, "memory_mib": 128, "disk_mib": 32})
            self.promise("sandboxes", name, {"id": made["id"]})

    def move_door(self):
        with self.rotation_lock:
            self.world.insist("PUT", "/v1/policies/default", guest.policy(self.door + 1))
            self.door += 1
            self.world.counts["policy changes"] += 1

    def rotate(self, kind):
        with self.rotation_lock:
            if kind == "secret":
                key = self.world.provider.mint()
                self.key_version = self.world.insist("POST", f"/v1/secrets/{SECRET}/rotate", {"value": key})["version"]
                self.key = key
            else:
                rotation = self.world.insist("POST", "/v1/rotations", {"only": [kind]})
                self.promise("rotations", rotation["id"], {"started": rotation["started"]})
                self.world.insist("POST", f"/v1/rotations/{rotation['id']}/end")
            self.world.counts["rotations"] += 1


class Operator:
    """Rolls the fix out and back without end, and starts a sandbox whose VM has died, as its owner would."""

    def __init__(self, world, clerk):
        self.world, self.clerk, self.wants_fix, self.started = world, clerk, False, 0

    def start_rollout(self, build):
        rollout = self.world.ask("POST", "/v1/rollouts", {
            "kernel": build.digest, "waves": "1,100%", "soak_seconds": 1, "drain_seconds": 3, "max_unavailable": "2",
            "max_failures": "2", "allow_reopen": True, "retry": True})
        self.started = time.monotonic()
        self.clerk.promise("rollouts", rollout["id"], {"started": rollout["started"]})

    def is_rolling(self):
        return self.started and not self.world.ask("GET", "/v1/rollouts/latest")["ended"]

    def revive(self):
        for sandbox in self.world.list("sandboxes"):
            if sandbox["state"] == "failed":
                self.world.ask("POST", f"/v1/sandboxes/{sandbox['name']}/start")
                self.world.counts["failed sandboxes started"] += 1

    def roll(self):
        """One that is held up is taken over, so that sandboxes keep moving."""
        with self.world.rollout_lock:
            if time.monotonic() - self.started > ROLLOUT_PATIENCE_SECONDS or not self.is_rolling():
                self.start_rollout(self.world.builds[not self.wants_fix])
                self.wants_fix = not self.wants_fix


class Tenant:
    """Writes and syncs notes in one sandbox."""

    def __init__(self, world, clerk, name):
        self.world, self.clerk, self.name = world, clerk, name
        self.numbers, self.synced, self.boot, self.checked_boot = itertools.count(), {}, None, None
        self.overcharged = 0

    def write(self):
        number = next(self.numbers)
        line, size = f"{self.name} {number}\n", 1000 + number * 997 % 8000
        self.boot = self.world.shell(self.name, f"""
            echo {self.clerk.door} >/run/door
            mkdir -p /notes
            yes {line.strip()} | head -c {size} | dd of=/notes/{number} conv=fsync
            sync /notes /
            cat /proc/sys/kernel/random/boot_id""")
        self.synced[f"/notes/{number}"] = hashlib.md5((line * size).encode()[:size]).hexdigest()
        self.world.counts["synced guest files"] += 1

    def use_key(self):
        """The fingerprint of the key that the provider got."""
        answer = self.world.shell(self.name, f'curl -sSf --max-time 25 -H "Authorization: Bearer $KEY" {URL}/?{self.name}')
        self.world.counts["brokered requests"] += 1
        return answer.strip()


class Users:
    def __init__(self, world):
        self.clerk = Clerk(world)
        self.operator = Operator(world, self.clerk)
        self.tenants = [Tenant(world, self.clerk, name) for name in world.names]
        self.traveller = Traveller(world, self.tenants[0])
        self.listen = functools.partial(listen, world, world.names[-1])

    def habits(self):
        """Each with the seconds between two turns."""
        return [(self.clerk.write, 0.25), (self.clerk.come_and_go, 8), (self.operator.roll, 1), (self.operator.revive, 1),
                (self.traveller.travel, 1), (self.listen, 1),
                *((tenant.write, 1) for tenant in self.tenants), *((tenant.use_key, 10) for tenant in self.tenants)]


class Routine(contextlib.AbstractContextManager):
    """Repeats each habit on a thread of its own. What goes wrong, but for a lack of answer, is put in `failures`."""

    def __init__(self, habits, failures):
        self.failures, self.is_over = failures, threading.Event()
        self.threads = [threading.Thread(target=self.repeat, args=habit, daemon=True) for habit in habits]
        for thread in self.threads:
            thread.start()

    def repeat(self, habit, seconds):
        try:
            while not self.is_over.wait(seconds):
                with contextlib.suppress(Unanswered):
                    habit()
        except Exception as error:
            self.failures.append(error)

    def __exit__(self, kind, *_):
        self.is_over.set()
        for thread in self.threads:
            thread.join(5 if kind else None)
