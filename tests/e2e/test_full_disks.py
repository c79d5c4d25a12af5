"""A sandbox whose tenant has filled its disk, on real VMs."""
import subprocess

import pytest

USE_UP_INODES = "mkdir /i; cd /i; seq 30000 | xargs touch 2>/dev/null"
USE_UP_BLOCKS = "cat /dev/zero >/large; sync; for i in $(seq 50); do echo x >>/small$i; sync; done"
HAS_NO_ROOM = "! { echo x >/one-more && sync && test -s /one-more; }"


@pytest.mark.parametrize("filling", [USE_UP_INODES, USE_UP_BLOCKS, f"{USE_UP_BLOCKS}; {USE_UP_INODES}"],
                         ids=["inodes", "blocks", "both"])
def test_a_full_disk_boots_and_its_owner_can_make_room(fleet, kernels, filling):
    fleet.add_agent()
    fleet.create("a", disk_mib=16)
    fleet.shell("a", f"echo kept >/note; {filling}; {HAS_NO_ROOM}")

    assert fleet.roll_out(kernels.new)["state"] == "done"
    fleet.shell("a", f"{filling}; {HAS_NO_ROOM}")
    fleet.refit("sandbox", "reboot", "a")

    assert fleet.shell("a", "rm -rf /i /large; sync; echo room >>/note; cat /note") == "kept\nroom\n"


def test_a_disk_that_was_filled_with_no_inodes_in_reserve_boots_and_loses_nothing(fleet):
    listing = "find /a /i | sort | xargs stat -c '%N %F %a %u %s' | md5sum; cat /a/note"
    agent = fleet.add_agent()
    fleet.create("a", disk_mib=16)
    fleet.shell("a", "mkdir -p /a/empty; echo kept >/a/note; chown 7 /a/note; chmod 4710 /a/note; ln -s note /a/link; "
                     f"{USE_UP_INODES}; {HAS_NO_ROOM}")
    before = fleet.shell("a", listing)
    fleet.refit("sandbox", "stop", "a")

    # Refit 0.1.0 let the tenant have these inodes too.
    [disk] = agent.state.glob("agent/disks/*.ext4")
    requests = "".join(f"ln /reserve-{number} /upper/taken-{number}\nunlink /reserve-{number}\n" for number in range(8))
    subprocess.run(["/sbin/debugfs", "-w", "-f", "-", disk], input=requests, text=True, check=True)

    for _ in range(2):
        fleet.refit("sandbox", "start", "a")
        assert fleet.shell("a", listing) == before
        assert fleet.shell("a", f"seq -f /more-%g 20 | xargs touch; {HAS_NO_ROOM} && ls /taken-* | wc -l") == "8\n"
        fleet.refit("sandbox", "stop", "a")


def test_a_detached_command_on_a_full_disk_says_so_and_one_that_fills_it_keeps_its_status(fleet):
    fleet.add_agent()
    fleet.create("a", "b", disk_mib=16)

    fleet.shell("a", f"{USE_UP_INODES}; {HAS_NO_ROOM}")
    assert "No space left" in fleet.refit("sandbox", "exec", "-d", "a", "true", status=None).stderr

    task = fleet.refit("sandbox", "exec", "-d", "b", "--", "sh", "-c", f"{USE_UP_INODES}; {USE_UP_BLOCKS}; exit 3")
    fleet.refit("sandbox", "wait", "b", task.stdout.strip(), status=3)


def test_an_upload_that_does_not_fit_leaves_the_old_file(fleet):
    fleet.add_agent()
    fleet.create("a", disk_mib=16)
    fleet.shell("a", "echo kept >/root/note; chown 7 /root/note; chmod 640 /root/note")
    path = "/v1/sandboxes/a/files?path=/root/note"

    status, reply = fleet.coordinator.request("PUT", path, b"x" * (20 << 20))

    assert status >= 400 and "No space" in reply["error"]["message"]
    assert fleet.shell("a", "cat /root/note; ls -A /root") == "kept\nnote\n"
    fleet.coordinator.call("PUT", path, b"new")
    assert fleet.shell("a", "cat /root/note; stat -c ' %u %a' /root/note") == "new 7 640\n"
