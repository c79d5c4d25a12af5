"""The coordinator's memory over an hour in which a large fleet's sandboxes are replaced nearly four times."""
import statistics
import time

from tests.bench.busy import LIFE_SECONDS, NODES, busy_fleet, p99, say
from tests.bench.results import report
from tests.bench.simulated import peak_mib
from tests.e2e.harness import anonymous_kib

MINUTES = 60


def main():
    with busy_fleet(NODES) as busy:
        busy.start_churn(2 * busy.time_restart())
        process, start, sizes = busy.coordinator.process, time.monotonic(), []
        for minute in range(1, MINUTES + 1):
            time.sleep(max(0, start + 60 * minute - time.monotonic()))
            sizes.append(anonymous_kib(process.pid) / 1024)
            say(f"{sizes[-1]:.0f} MiB after {minute} min")

        creates, failures = busy.creates_between(start, time.monotonic())
        assert failures == 0, f"{failures} creates failed"

        # By then every sandbox is one that the API made.
        replaced = LIFE_SECONDS // 60 + 1
        report("churn", [["MINUTE", "MIB"], *([minute, f"{sizes[minute - 1]:.0f}"] for minute in range(5, MINUTES + 1, 5))], {
            "peak_mib": round(peak_mib(process)),
            "growth_mib": round(statistics.median(sizes[-5:]) - statistics.median(sizes[replaced:replaced + 5])),
            "creates_per_second": round(len(creates) / (60 * MINUTES)),
            "create_p99_ms": round(1000 * p99(creates)),
        })


if __name__ == "__main__":
    main()
