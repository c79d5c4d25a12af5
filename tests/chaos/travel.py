"""The users of the paths that save a sandbox's processes or carry its streams: pauses, forks, moves and edges."""
import contextlib
import itertools
import time

from tests.chaos.violation import require
from tests.chaos.world import Unanswered

PATIENCE_SECONDS = 300
NAP_SECONDS = 3
PAUSE_TRIES = 100
MARKER = "sleep 86398"
COUNTED = 60


def is_moving(sandbox):
    return sandbox["node_move"] and not sandbox["node_move"]["ended"]


class Traveller:
    """Pauses, moves and forks one sandbox in turn. It keeps a process there, which only a reboot may end."""

    def __init__(self, world, tenant):
        self.world, self.tenant, self.name = world, tenant, tenant.name
        self.errands = itertools.cycle([self.nap, self.move, self.fork, self.move_asleep])
        self.numbers = itertools.count()
        self.stage, self.nodes = None, []  # what is under way, and where, for a fault to aim at
        self.has_marker, self.losses, self.events = False, 0, []

    def tell(self, verb, body=None):
        return self.world.ask("POST", f"/v1/sandboxes/{self.name}/{verb}", body)

    def follow(self, stage, is_over, name=None):
        """Gives the sandbox as it is by then."""
        deadline, sandbox = time.monotonic() + PATIENCE_SECONDS, None
        while time.monotonic() < deadline:
            with contextlib.suppress(Unanswered):
                sandbox = self.world.ask("GET", f"/v1/sandboxes/{name or self.name}")
                if is_over(sandbox):
                    self.stage = None
                    return sandbox
                move = is_moving(sandbox) and sandbox["node_move"]
                self.nodes = [move["from"], move["to"]] if move else [sandbox["node"]]
                self.stage = f"move, {move['state']}" if move else stage
            time.sleep(0.05)
        require(False, f"a {stage} did not end in {PATIENCE_SECONDS} s: {sandbox}")

    def wake(self):
        """From wherever a request that was not answered has left it."""
        def is_awake(sandbox):
            verb = {"paused": "resume", "failed": "start", "stopped": "start"}.get(sandbox["state"])
            if verb and not is_moving(sandbox):
                self.tell(verb)
            return sandbox["state"] == "running" and not is_moving(sandbox)

        self.follow("resume", is_awake)

    def reboots(self):
        """What its owner was told of each."""
        def ask():
            after = self.events[-1]["id"] if self.events else 0
            return self.world.insist("GET", f"/v1/events?after={after}&sandbox={self.name}")["events"]

        while page := ask():
            self.events += page
        return [event["detail"] for event in self.events if event["kind"] == "rebooted"]

    def lost_restores(self):
        return [detail for detail in self.reboots() if "processes were lost" in detail]

    def ask_for_pause(self):
        """It is refused during a swap, and rollouts never end here."""
        for _ in range(PAUSE_TRIES - 1):
            with contextlib.suppress(Unanswered):
                return self.tell("pause")
            time.sleep(0.1)
        return self.tell("pause")

    def nap(self, meanwhile=lambda: time.sleep(NAP_SECONDS)):
        """Only the death of the VMM that restores them may cost a paused sandbox its processes."""
        self.ask_for_pause()
        if self.follow("pause", lambda sandbox: sandbox["state"] != "pausing")["state"] != "paused":
            return

        kills, lost = self.world.counts["killed VMMs"], self.lost_restores()
        meanwhile()
        state = self.follow("nap", lambda sandbox: True)["state"]
        require(state == "paused", f"{self.name} was paused, and is {state} unasked")

        self.wake()
        lost = self.lost_restores()[len(lost):]
        require(not lost or self.world.counts["killed VMMs"] > kills, f"the paused {self.name} was lost: {lost}")
        self.world.counts["pauses"] += 1

    def move(self):
        self.tell("move", {})
        self.world.counts["moves " + self.follow("move", lambda sandbox: not is_moving(sandbox))["node_move"]["state"]] += 1

    def move_asleep(self):
        self.nap(self.move)

    def fork(self):
        name, synced = f"fork-{next(self.numbers)}", dict(self.tenant.synced)
        try:
            self.tell("fork", {"name": name})
            state = self.follow("fork", lambda sandbox: sandbox["state"] in ("running", "failed"), name)["state"]
            self.world.counts[f"forks {state}"] += 1
            require_notes(self.world, name, synced)
        finally:
            self.world.insist_on(lambda: self.tenant.clerk.remove("sandboxes", name))

    def look_for_marker(self):
        had_marker = self.has_marker
        if MARKER not in self.world.shell(self.name, "ps"):
            self.has_marker = False
            self.losses += had_marker
            self.world.shell(self.name, f"setsid {MARKER} </dev/null >/dev/null 2>&1 &\n"
                                        "until [ $(cat /proc/$!/comm) = sleep ]; do :; done")
        elif had_marker:
            self.world.counts["errands that a process outlasted"] += 1
        self.has_marker = True

    def travel(self):
        self.look_for_marker()
        try:
            next(self.errands)()
        finally:
            self.wake()


def require_notes(world, name, synced):
    """From the disk, and not from the guest's cache."""
    listing = world.shell(name, "echo 3 >/proc/sys/vm/drop_caches; mkdir -p /notes\nfind /notes -type f -exec md5sum {} +")
    found = {path: digest for digest, path in map(str.split, listing.splitlines())}
    lost = [path for path, digest in synced.items() if found.get(path) != digest]
    require(not lost, f"synced data was lost in {name}: {lost}")


def require_count(output, is_whole):
    whole = "".join(f"{number}\n" for number in range(1, COUNTED + 1)).encode()
    require(output == whole if is_whole else whole.startswith(output), f"a command's output was changed: {output}")


def listen(world, name):
    """Through the edge. A fault may cut a command short, but never leave out or repeat its output."""
    with world.start_refit("sandbox", "exec", name, "--", "sh", "-c",
                           f"for i in $(seq {COUNTED}); do echo $i; [ $((i % 10)) != 0 ] || sleep 1; done") as client:
        try:
            output = client.communicate(timeout=PATIENCE_SECONDS)[0]
        finally:
            client.kill()
    require_count(output, client.returncode == 0)
    world.counts["streams " + ("whole" if client.returncode == 0 else "cut short" if output else "refused")] += 1
