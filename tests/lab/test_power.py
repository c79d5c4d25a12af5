"""A host loses power, and with it all that has not reached its disk. It has the coordinator and a node."""
import json

from tests.lab.hosts import Host, wait_for
from tests.lab.test_deploy import Fleet

ROUNDS = 3

# So only what a program syncs is written. The reset keeps the disk, and unmounts nothing.
STOP_WRITING_BACK = """mount -o remount,commit=3600 /
    sysctl -q vm.dirty_writeback_centisecs=0 vm.dirty_background_ratio=80 vm.dirty_ratio=90"""
RESET = "systemd-run --on-active=1 --timer-property=AccuracySec=1ms sh -c 'echo b >/proc/sysrq-trigger'"


def cut_power(host):
    def boot():
        return host.sh("cat /proc/sys/kernel/random/boot_id", check=False)

    before = boot()
    host.sh(f"echo never synced >/root/unsynced; {RESET}")
    wait_for(lambda: boot() not in ("", before), "the next boot")
    assert host.sh("cat /root/unsynced; rm /root/unsynced", check=False) == ""


def test_what_was_acknowledged_outlasts_the_loss_of_power(lab):
    with Host(lab, "alpha") as alpha:
        fleet = Fleet(lab, alpha, alpha)

        def states():
            listing = alpha.sh("refit sandbox list --json", check=False) or '{"sandboxes": []}'
            return {sandbox["name"]: sandbox["state"] for sandbox in json.loads(listing)["sandboxes"]}

        alpha.await_ssh()
        fleet.play("site.yml")
        alpha.sh(f"sync; {STOP_WRITING_BACK}")
        for name in ("work", "asleep"):
            fleet.refit(f"sandbox create {name} --memory 128M --disk 64M")
        fleet.refit("sandbox exec asleep --detach -- sleep 86400")

        for number in range(ROUNDS):
            # The last write of each round is of another kind, so that none leans on a later one's sync.
            writes = [f"sandbox exec work -- sh -c 'echo {number} >>/log; sync'", "sandbox pause asleep",
                      f"token create token-{number} --role viewer"]
            for write in writes[number:] + writes[:number]:
                fleet.refit(write)
            cut_power(alpha)

            alpha.sh(STOP_WRITING_BACK)
            wait_for(lambda: alpha.sh("refit sandbox exec work -- echo up", check=False) == "up", "the sandbox")
            assert states() == {"work": "running", "asleep": "paused"}
            assert fleet.inside("cat /log").split() == [str(each) for each in range(number + 1)]
            assert f"token-{number}" in fleet.refit("token list")

            fleet.refit("sandbox resume asleep")
            assert fleet.refit("sandbox exec asleep -- pidof sleep")
        fleet.refit("audit verify")
