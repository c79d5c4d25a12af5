"""Strikes a working fleet with a seeded schedule of faults. They overlap, and after each round the fleet must converge."""
import argparse
import collections
import json
import random
import shutil
import threading
import time

from tests.chaos import invariants
from tests.chaos.convergence import converge
from tests.chaos.faults import FAULTS, await_journey, await_moment
from tests.chaos.schedule import make_schedule
from tests.chaos.work import Routine, Users
from tests.chaos.world import World
from tests.places import TOP

NODES, SANDBOXES = 3, 4
ROUND_SIZE = 2 * len(FAULTS)
RESULTS = TOP / "build/chaos"


def say(text):
    """In the daemons' own format, so that the logs can be read side by side."""
    now = time.time()
    print(time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(now)) + f".{int(now % 1 * 1000):03}Z {text}\n", end="", flush=True)


class Run:
    def __init__(self, world):
        self.world, self.users, self.failures = world, Users(world), []
        self.struck, self.turns = collections.Counter(), collections.defaultdict(threading.Lock)

    def strike(self, step):
        """Two of one kind take turns."""
        with self.turns[step.kind]:
            if step.moment == "journey":
                step = await_journey(self.world, self.users.traveller, step)
            elif step.moment:
                await_moment(self.world, step)
            say(step)
            FAULTS[step.kind](self.world, self.users, step)
            self.struck[step.kind] += 1
            say(f"fault {step.number} is over")

    def change(self, step):
        if step.change == "policy":
            self.users.clerk.move_door()
        else:
            self.users.clerk.rotate(step.change)

    def begin(self, action, step):
        def guarded():
            try:
                action(step)
            except Exception as error:
                error.add_note(f"in {step}")
                self.failures.append(error)

        thread = threading.Thread(target=guarded, daemon=True)
        thread.start()
        return thread

    def check(self):
        if self.failures:
            raise self.failures[0]

    def play_round(self, steps):
        with Routine(self.users.habits(), self.failures):
            threads = []
            for step in steps:
                time.sleep(step.pause)
                self.check()
                threads += [self.begin(self.change, step), self.begin(self.strike, step)]
            for thread in threads:
                thread.join()
                self.check()
            calm = time.monotonic()

        converge(self.world, self.users, failures=self.failures)
        say(f"converged in {time.monotonic() - calm:.0f} s")
        return time.monotonic() - calm

    def play(self, schedule):
        world, began = self.world, time.monotonic()
        supervisors = [(machine.supervise, 0.05) for machine in world.machines]
        with Routine(supervisors + invariants.watches(world, self.users), self.failures):
            waits = [self.play_round(schedule[first:first + ROUND_SIZE]) for first in range(0, len(schedule), ROUND_SIZE)]
        self.check()

        world.counts["requests through open doors"] = sum(map(len, invariants.doors_passed(world).values()))
        world.counts["handovers of a disk"] = sum(node.daemon.log().count("is running on") for node in world.nodes)
        return {"seconds": round(time.monotonic() - began), "longest_convergence_seconds": round(max(waits)),
                "faults": dict(self.struck), "rollouts": collections.Counter(each["state"] for each in world.list("rollouts")),
                "counts": dict(sorted(world.counts.items()))}


def run(schedule):
    """Its figures. The daemons' logs are kept, whether or not it fails."""
    with World(NODES, SANDBOXES) as world:
        try:
            return Run(world).play(schedule)
        finally:
            RESULTS.mkdir(parents=True, exist_ok=True)
            for machine in world.machines:
                shutil.copy(machine.daemon.log_path, RESULTS / f"{machine.name}.log")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--faults", type=int, default=15 * len(FAULTS))
    options = parser.parse_args()
    if options.faults < 1:
        parser.error("there must be at least one fault")

    replay = f"make test-chaos CHAOS_SEED={options.seed} CHAOS_FAULTS={options.faults}"
    say(f"this is {replay}")
    try:
        figures = {"seed": options.seed, **run(make_schedule(options.seed, options.faults, NODES))}
    except Exception as error:
        error.add_note(f"The logs are in {RESULTS}. For the same schedule again: {replay}")
        raise

    (RESULTS / "result.json").write_text(json.dumps(figures, indent=2) + "\n")
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
