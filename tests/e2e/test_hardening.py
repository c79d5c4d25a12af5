"""What protects a guest's kernel, and what a guest gives back."""
import json

import pytest

from tests.e2e.harness import IS_FIRECRACKER, anonymous_kib, refit, until
from tests.e2e.kernels import sign_again


def find_kernel_text(fleet, name):
    return fleet.shell(name, "echo 1 >/proc/sys/kernel/kptr_restrict; grep -m 1 ' _stext$' /proc/kallsyms").split()[0]


def inspect(bundle):
    return json.loads(refit("kernel", "inspect", bundle, "--json").stdout)


def test_the_kernel_is_at_a_random_address_and_a_bundle_with_no_bzimage_still_boots(fleet, kernels, folder):
    plain = sign_again({name: data for name, data in kernels.new.files().items() if name != "bzImage"}, kernels.key,
                       folder / "plain.bundle")
    fleet.refit("kernel", "publish", plain)
    fleet.refit("channel", "create", "plain", f"--kernel={plain.digest}")
    fleet.add_agent(vmm="qemu")
    fleet.create("a", "b", "c", "d", memory_mib=192)
    fleet.create("plain", channel="plain")

    assert len({find_kernel_text(fleet, name) for name in "abcd"}) > 1
    assert find_kernel_text(fleet, "plain") == "ffffffff81000000"
    assert [inspect(bundle)["kaslr"] for bundle in [kernels.old, plain]] == [True, False]


def test_inspect_sorts_the_recommended_settings(kernels):
    found = inspect(kernels.old)["self_protection"]

    assert {"PANIC_ON_OOPS", "X86_KERNEL_IBT", "SECURITY_YAMA", "no MODULES"} <= set(found["has"])
    assert "no INET_DIAG" in found["lacks"]
    assert "RANDOM_KMALLOC_CACHES" in found["too_new" if kernels.old.version.startswith("6.1.") else "has"]


@pytest.mark.lab
def test_a_guest_has_the_recommended_sysctls_and_gives_back_the_memory_that_it_frees(fleet):
    agent = fleet.add_agent()
    fleet.create("a", memory_mib=256)
    [vm] = agent.vms()
    assert fleet.sandbox("a")["vmm"].startswith("Firecracker" if IS_FIRECRACKER else "QEMU")
    assert fleet.shell("a", "cd /proc/sys; cat kernel/kptr_restrict kernel/panic_on_oops kernel/yama/ptrace_scope "
                            "kernel/dmesg_restrict fs/protected_regular").split() == ["2", "1", "1", "1", "2"]

    fleet.shell("a", "dd if=/dev/zero of=/dev/shm/large bs=1M count=80")
    used = anonymous_kib(vm)
    fleet.shell("a", "rm /dev/shm/large")

    until(lambda: anonymous_kib(vm) < used - 40 * 1024)
