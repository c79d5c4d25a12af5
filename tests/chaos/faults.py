"""Each kind of fault. A function returns once its fault has struck, has lasted its time, and is mended."""
import contextlib
import select
import time

from tests.chaos.world import Unanswered
from tests.e2e.harness import until
from tests.e2e.kernels import sign_again

ABANDONED = "sleep 86399"
MOMENT_PATIENCE_SECONDS = 6
HOUR, DAY = 3600, 86400


def choose(step, options):
    return options[step.choice % len(options)]


def await_journey(world, traveller, step):
    """Waits for the next stage of a pause, a resume, a fork or a move. Gives the step, aimed at one of its nodes."""
    deadline, before = time.monotonic() + 2 * MOMENT_PATIENCE_SECONDS, traveller.stage
    while time.monotonic() < deadline and traveller.stage in (None, before):
        time.sleep(0.005)

    stage, nodes = traveller.stage, [number for number, node in enumerate(world.nodes) if node.name in traveller.nodes]
    if not stage:
        return step
    world.counts[f"faults in a {stage}"] += 1
    return step._replace(node=nodes[step.node % len(nodes)])


def await_moment(world, step):
    """Asks for a reboot on the step's node, and waits for its phase. Other faults may keep that from coming."""
    deadline = time.monotonic() + MOMENT_PATIENCE_SECONDS
    with world.nodes[step.node].daemon.log_path.open() as log, contextlib.suppress(Unanswered):
        log.read()
        # A reboot would rightly end a pause, which the traveller would take for a loss.
        names = [sandbox["name"] for sandbox in world.list("sandboxes")
                 if sandbox["node"] == world.nodes[step.node].name and sandbox["state"] not in ("pausing", "paused")]
        if names:
            world.ask("POST", f"/v1/sandboxes/{choose(step, names)}/reboot")
        while time.monotonic() < deadline:
            if f" is {step.moment}" in log.read():
                world.counts["faults at their moment in a handover"] += 1
                return
            time.sleep(0.005)


def kill_coordinator(world, users, step):
    with world.carriers_lock:
        world.centre.kill(lambda: world.coordinator.process.pid)


def kill_edge(world, users, step):
    with world.carriers_lock:
        world.edge.kill(lambda: world.edge.daemon.process.pid)


def kill_agent_root_half(world, users, step):
    node = world.nodes[step.node]
    node.kill(lambda: node.daemon.process.pid)


def kill_agent_unprivileged_half(world, users, step):
    world.nodes[step.node].kill(world.nodes[step.node].daemon.unprivileged_half)


def kill_gateway(world, users, step):
    world.nodes[step.node].kill(world.nodes[step.node].daemon.gateway)


def kill_broker(world, users, step):
    world.nodes[step.node].kill(world.nodes[step.node].daemon.broker)


def kill_vmm(world, users, step):
    """One that has a disk, or one that waits for it."""
    node = until(lambda: next((node for node in world.nodes[step.node:] + world.nodes if node.daemon.vms()), None))
    world.counts["killed VMMs"] += 1
    node.kill(lambda: (vms := node.daemon.vms()) and choose(step, vms))


def kill_when_under_way(world, arguments, is_under_way):
    def has_killed():
        with world.start_refit(*arguments) as process:
            deadline = time.monotonic() + 10
            while process.poll() is None and not (was_under_way := is_under_way(process)) and time.monotonic() < deadline:
                time.sleep(0.001)
            process.kill()
        return process.returncode == -9 and was_under_way

    until(has_killed)


def abandon_command(world, step):
    """Its carrier is spared until the guest has heard. A command that loses both rightly lasts ten minutes."""
    name = world.names[step.node]
    with world.carriers_lock:
        kill_when_under_way(world, ["sandbox", "exec", name, "--", "sh", "-c", f"echo; exec {ABANDONED}"],
                            lambda process: select.select([process.stdout], [], [], 0)[0])
        until(lambda: ABANDONED not in world.insist_on(lambda: world.shell(name, "ps")))


def abandon_upload(world, step):
    kill_when_under_way(world, ["image", "import", world.image, "--name=abandoned"],
                        lambda process: any(world.coordinator.state.glob("uploads/*")))


def kill_command_line(world, users, step):
    choose(step, [abandon_command, abandon_upload])(world, step)


@contextlib.contextmanager
def dropping(node, table, inwards, outwards):
    """So many in a hundred of the packets between a node and the coordinator or the edge."""
    chains = "".join(f"chain {hook} {{ type filter hook {hook} priority raw; "
                     f"{side} uplink {f'numgen random mod 100 < {percent}' if percent < 100 else ''} drop; }}\n"
                     for hook, side, percent in [("prerouting", "iif", inwards), ("postrouting", "oif", outwards)] if percent)
    node.namespace.run("nft", f"table inet {table} {{\n{chains}}}")
    try:
        yield
    finally:
        node.namespace.run("nft", "delete", "table", "inet", table)


def partition(world, users, step):
    """Both ways or one, of one node or of all."""
    inwards, outwards, is_total = choose(step, [(100, 100, False), (100, 0, False), (0, 100, False), (100, 100, True)])
    with contextlib.ExitStack() as stack:
        for node in world.nodes if is_total else [world.nodes[step.node]]:
            stack.enter_context(dropping(node, f"fault_{step.number}", inwards, outwards))
        time.sleep(step.seconds)


def packet_loss(world, users, step):
    percent = choose(step, [10, 25, 50])
    with dropping(world.nodes[step.node], f"fault_{step.number}", percent, percent):
        time.sleep(step.seconds)


@contextlib.contextmanager
def full_disk(machine):
    machine.fill_disk()
    try:
        yield
    finally:
        machine.free_disk()


def keep_full(machine, seconds):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        machine.fill_disk()
        time.sleep(0.02)


def full_coordinator_disk(world, users, step):
    """The database reuses its log's room, so it is written to until that has run out."""
    with full_disk(world.centre):
        with contextlib.suppress(Unanswered):
            for _ in range(200):
                world.centre.fill_disk()
                users.clerk.write_policy(rule_count=600)
        keep_full(world.centre, step.seconds / 2)


def full_node_disk(world, users, step):
    with full_disk(world.nodes[step.node]):
        keep_full(world.nodes[step.node], step.seconds)


def corrupt_download(world, users, step):
    """A new build rots on the coordinator, until a node has fetched and refused it. Later rollouts then use that build."""
    def flipped(whole):
        at = whole.index(b"\x7fELF") + step.choice % 1_000_000
        return whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1:]

    def cut_short(whole):
        return whole[:len(whole) // 2]

    def overwrite(contents):
        with contextlib.suppress(OSError), stored.open("r+b") as file:
            file.write(contents)
            file.truncate()
        return stored.read_bytes() == contents

    def has_started():
        with contextlib.suppress(Unanswered):
            users.operator.start_rollout(build)
            return True

    with world.rollout_lock:
        has_fix = not users.operator.wants_fix
        build = sign_again(world.builds[has_fix].files(), world.kernels.key, world.folder / f"build-{step.number}.bundle",
                           built=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - step.number)))
        whole, stored = build.path.read_bytes(), world.coordinator.state / "kernels" / build.digest
        world.centre.grow_disk(len(whole))
        world.insist("POST", "/v1/kernels", whole)

        # The coordinator reads a kernel to judge it, before a rollout. So the nodes are held off until it has.
        with contextlib.ExitStack() as stack:
            for node in world.nodes:
                stack.enter_context(dropping(node, f"fault_{step.number}", 100, 0))
            until(has_started)
            until(lambda: overwrite(choose(step, [flipped, cut_short])(whole)))

        until(lambda: any(f"refused kernel {build.digest[:12]}" in node.daemon.log() for node in world.nodes))
        until(lambda: overwrite(whole))
        world.builds[has_fix], users.operator.wants_fix = build, has_fix


def jump_clock(machine, step):
    machine.shift_clock(choose(step, [HOUR, -HOUR, 3 * DAY, -3 * DAY, 400 * DAY, -400 * DAY]))
    time.sleep(step.seconds)
    machine.shift_clock(0)


def coordinator_clock_jump(world, users, step):
    jump_clock(world.centre, step)


def node_clock_jump(world, users, step):
    jump_clock(world.nodes[step.node], step)


FAULTS = {fault.__name__.replace("_", "-"): fault for fault in [
    kill_coordinator, kill_edge, kill_agent_root_half, kill_agent_unprivileged_half, kill_gateway, kill_broker, kill_vmm,
    kill_command_line, partition, packet_loss, full_coordinator_disk, full_node_disk, corrupt_download,
    coordinator_clock_jump, node_clock_jump]}
