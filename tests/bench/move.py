"""A move of a sandbox with 1 GiB written and a writer at work, beside rsync of its disk and a swap of its kernel."""
import statistics
import subprocess
import threading
import time

from tests.bench.results import report
from tests.bench.rollout import Client, time_carry
from tests.e2e.fleet import running_fleet
from tests.e2e.harness import until

ROUNDS = 3
FILL = "head -c 16777216 /dev/urandom >/seed && for i in $(seq 64); do cat /seed; done >/data && sync"
WRITER = "i=0; while :; do i=$((i + 1)); dd if=/dev/urandom of=/data bs=64k count=4 seek=$((i * 997 % 16000)) " \
         "conv=notrunc,fsync status=none; usleep 100000; done"
TICKER = "while :; do echo; usleep 20000; done"


def time_move(fleet, ticks):
    """The whole of it, and the ticker's longest silence."""
    ticks.clear()
    until(lambda: ticks)
    start = time.time()
    moved = fleet.json("sandbox", "move", "a")
    ended = time.time()
    assert moved["last_swap"]["processes"] == "carried" and moved["node_move"]["copied_bytes"] >= 1 << 30, moved
    until(lambda: ticks[-1] > ended)
    until(lambda: not any(node["moving_away"] for node in fleet.get("/v1/nodes")["nodes"]))
    return ended - start, max(after - before for before, after in zip(ticks, ticks[1:]))


def time_rsync(fleet):
    [disk], copy = fleet.folder.glob("node-*/state/agent/disks/*.ext4"), fleet.folder / "copy"
    start = time.time()
    subprocess.run(["rsync", "--sparse", disk, copy], check=True)
    seconds = time.time() - start
    copy.unlink()
    return seconds


def main():
    with running_fleet() as fleet:
        kernels, client, ticks = fleet.kernels, Client(fleet.coordinator), []
        fleet.refit("kernel", "publish", kernels.new)
        fleet.add_agent()
        fleet.add_agent()
        fleet.add_edge()
        fleet.create("a", memory_mib=256, disk_mib=2048)
        fleet.shell("a", FILL, timeout=1800)
        fleet.refit("sandbox", "exec", "a", "--detach", "--", "sh", "-c", WRITER)
        with fleet.coordinator.start_refit("sandbox", "exec", "a", "--", "sh", "-c", TICKER, bufsize=0) as ticker:
            threading.Thread(target=lambda: [ticks.append(time.time()) for _ in iter(lambda: ticker.stdout.read(4096), b"")],
                             daemon=True).start()
            try:
                rounds = [(*time_move(fleet, ticks), time_rsync(fleet), time_carry(client, "stable", bundle, ticks))
                          for bundle in [kernels.new, kernels.old, kernels.new][:ROUNDS]]
            finally:
                ticker.kill()

    move, pause, rsync, swap = map(statistics.median, zip(*rounds))
    report("move", [["", "A move", "Its peer"], ["The whole, in seconds", round(move, 2), f"{rsync:.2f} for rsync"],
                    ["The pause", round(pause, 2), f"{swap:.2f} for a swap"]],
           {"move_ratio": round(move / rsync, 2), "pause_ratio": round(pause / swap, 2)})


if __name__ == "__main__":
    main()
