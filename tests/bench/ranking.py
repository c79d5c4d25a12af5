"""How well `escalation` agrees with an assessor: as the rules stand, and cross-validated.

Each rule is a reason that triage gives. In each fold, which rules count as escalations is chosen afresh from the other
folds: the most precise first, for as long as they flag at most FLAGGED_MAX of the rest."""
import json
import os
import pathlib
import random
import statistics
import sys

from tests.bench.results import report
from tests.e2e.harness import refit
from tests.e2e.test_snapshot import table

FLAGGED_MAX, FOLDS, SHUFFLES = 0.35, 10, 50


def shares(flagged):
    return [statistics.mean(flag for flag, is_real in flagged if is_real == wanted) for wanted in (True, False)]


def choose(rows):
    def precision(rule):
        return statistics.mean(is_real for name, is_real in rows if name == rule)

    chosen = set()
    for rule in sorted(sorted({name for name, _ in rows}), key=precision, reverse=True):
        if precision(rule) > 0 and shares([(name in chosen | {rule}, is_real) for name, is_real in rows])[1] <= FLAGGED_MAX:
            chosen.add(rule)
    return chosen


def cross_validate(rows, seed):
    rows, flagged = random.Random(seed).sample(rows, len(rows)), []
    for fold in range(FOLDS):
        chosen = choose([row for index, row in enumerate(rows) if index % FOLDS != fold])
        flagged += [(name in chosen, is_real) for name, is_real in rows[fold::FOLDS]]
    return shares(flagged)


def main():
    data = pathlib.Path(os.environ.get("REFIT_TEST_DATA") or sys.exit("error: this needs REFIT_TEST_DATA")) / "cve"
    output = refit("triage", "--feed", next(data.glob("linux-vulns-*.tar.xz")), "--version=6.1.170", "--all", "--json").stdout
    cves = {cve["id"]: cve for cve in json.loads(output)["cves"]}
    labelled = [(cves[row["cve"]], row["escalation"] == "yes") for row in table(data / "escalation-labels.tsv")]

    standing = shares([(cve["priority"] == "escalation", is_real) for cve, is_real in labelled])
    runs = [cross_validate([(cve["priority_reason"], is_real) for cve, is_real in labelled], seed) for seed in range(SHUFFLES)]
    validated = [statistics.mean(column) for column in zip(*runs)]

    report("ranking", [["", "CAUGHT", "OTHERS FLAGGED"], ["as they stand", *(f"{share:.0%}" for share in standing)],
                       ["cross-validated", *(f"{share:.0%}" for share in validated)]],
           dict(zip(["caught", "flagged", "validated_caught", "validated_flagged"],
                    (round(share, 3) for share in standing + validated))))


if __name__ == "__main__":
    main()
