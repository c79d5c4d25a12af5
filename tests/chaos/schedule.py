"""What a seed decides: the faults, their order, targets, lengths and moments, and the change that is begun with each."""
import collections
import random

from tests.chaos.faults import FAULTS

# The longest outlast a node's silence (10 s), its lease (15 s here) and its clearance (20 s).
LENGTHS = [2, 3, 5, 8, 12, 22]
CREDENTIALS = ["at-rest-key", "certificate", "link-key", "node-keys", "broker-ca", "task-tokens"]

# A handover is too short to be hit by chance, so most faults lie in wait for one of its phases, or for a stage of a journey.
MOMENTS = [None, "prebooting", "draining", "stopping", "starting", *["journey"] * 4]

Step = collections.namedtuple("Step", "number kind node seconds pause moment choice change")


def make_schedule(seed, count, node_count, longest=LENGTHS[-1]):
    """It deals from shuffled decks, so each kind comes as often as any other."""
    dice = random.Random(seed)

    def deal(cards):
        while True:
            yield from dice.sample(cards, len(cards))

    kinds, changes = deal(list(FAULTS)), deal(CREDENTIALS + ["secret", "policy"] * 4)
    return [Step(number, next(kinds), dice.randrange(node_count), min(dice.choice(LENGTHS), longest),
                 round(dice.uniform(0.2, 6), 2), dice.choice(MOMENTS), dice.randrange(2**24), next(changes))
            for number in range(1, count + 1)]
