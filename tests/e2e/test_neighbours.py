"""What sandboxes on one node can take from each other and from their host, on real VMs."""
import contextlib
import subprocess

import pytest

from tests.e2e.brokered import CURL, HOST, PRICE, URL, refusal
from tests.e2e.harness import until
from tests.e2e.test_budgets import MESSAGE_COST, body
from tests.e2e.test_tenants import add_tenant
from tests.e2e.test_urgency import send
from tests.limits import limit, names_figure


def test_idle_connections_keep_no_command_from_starting(fleet):
    fleet.add_agent()
    fleet.create("a", memory_mib=256, command=["httpd", "-f", "-p", "80"])
    count = limit("TASK_FORWARDS_MAX")
    until(lambda: ":0050" in fleet.shell("a", "cat /proc/net/tcp*"))

    with contextlib.ExitStack() as stack:
        for _ in range(count):
            stack.enter_context(send(fleet.coordinator, "POST", "/v1/sandboxes/a/connect", fleet.coordinator.token,
                                     b'{"port": 80}')).recv(1000)

        until(lambda: int(fleet.shell("a", "cat /proc/net/tcp* | grep -c ':0050 01 '", status=None)) == count)
        status, reply = fleet.coordinator.request("POST", "/v1/sandboxes/a/connect", {"port": 80})
        assert status == 429 and names_figure(reply["error"]["message"], "TASK_FORWARDS_MAX")


def test_space_that_a_guest_frees_goes_back_to_the_host(fleet):
    agent = fleet.add_agent()
    fleet.create("a", disk_mib=256)
    [disk] = agent.state.glob("agent/disks/*.ext4")

    fleet.shell("a", "yes | head -c 100000000 >/large; sync")
    assert disk.stat().st_blocks * 512 > 100_000_000
    fleet.shell("a", "rm /large; sync")

    until(lambda: disk.stat().st_blocks * 512 < 10_000_000)


@pytest.mark.lab
@pytest.mark.parametrize("setting, writing", [({"disk_rate": "2M"}, "bs=1M count=16"),
                                              ({"disk_operations": 50}, "bs=4k count=400")], ids=["bytes", "operations"])
def test_a_guests_disk_is_no_faster_than_its_limit(fleet, setting, writing):
    fleet.add_agent(**setting)
    fleet.create("a", disk_mib=64)

    times = fleet.shell("a", f"date +%s; dd if=/dev/zero of=/file oflag=direct {writing} 2>/dev/null; date +%s").split()

    assert int(times[1]) - int(times[0]) >= 6


def test_guests_that_fill_their_disks_do_not_fill_the_host(fleet, folder):
    state = folder / "small"
    state.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=400m,mode=755", "small", state], check=True)
    try:
        agent = fleet.add_agent(state=str(state))
        agent.state, names = state, []
        until(lambda: fleet.get("/v1/nodes/node-1")["kernels"])
        while (reply := fleet.coordinator.request("POST", "/v1/sandboxes", {"memory_mib": 128, "disk_mib": 100}))[0] == 201:
            names.append(reply[1]["name"])
        assert len(names) == 3 and "short of disk" in reply[1]["error"]["message"]

        for name in names:
            fleet.shell(name, "yes >/large; sync", status=None)
        assert fleet.roll_out(fleet.kernels.new)["state"] == "done"
        assert [fleet.shell(name, "rm /large; echo fine >/small; sync; cat /small") for name in names] == ["fine\n"] * 3
    finally:
        for agent in fleet.agents:
            agent.power_off()
        subprocess.run(["umount", "--lazy", state], check=True)


def test_sandboxes_on_two_nodes_use_nearly_all_of_a_tenants_budget_and_no_more(brokering):
    fleet, key = brokering, brokering.provider.mint()
    second = fleet.add_agent(**fleet.settings)
    fleet.refit("secret", "set", "shared", "--env=KEY", f"--host={HOST}", f"--price={PRICE}", input=key)
    token = add_tenant(fleet.coordinator, "acme", "--secret=shared", "--budget=money=1")
    names = ["one", "two", "idle"]
    fleet.create(*names, tenant="acme", secrets=["shared"], memory_mib=256, disk_mib=128)
    assert len({fleet.sandbox(name)["node"] for name in names}) == 2
    until(lambda: not fleet.get("/v1/secrets/shared")["nodes"]["missing"])
    # Under emulation, reading all the public CAs would take most of each request's time.
    ask = f"{CURL} --cacert /run/refit/ca.crt -d '{body()}' {URL}/v1/messages"

    # What this one claimed for its request comes back for the others.
    assert "usage" in fleet.shell("idle", ask, token=token)
    second.restart()
    until(lambda: not fleet.get("/v1/secrets/shared")["nodes"]["missing"])
    spenders = [fleet.coordinator.start_refit("sandbox", "exec", name, "--", "sh", "-c",
                                              f"for i in $(seq 25); do {ask}; echo; done", token=token) for name in names[:2]]
    replies = [line for spender in spenders for line in spender.communicate(timeout=300)[0].splitlines() if line]

    sent = [request for request in fleet.provider.requests() if request["key"] == key]
    assert 0.5 < len(sent) * MESSAGE_COST <= 1
    assert "tenant has" in refusal(replies[-1])["message"] and refusal(replies[-1])["type"] == "refit_budget_exceeded"
    assert all(b"usage" in reply or refusal(reply)["type"] == "refit_budget_exceeded" for reply in replies)

    fleet.refit("tenant", "set", "acme", "--budget=money=2")
    until(lambda: "usage" in fleet.shell("one", ask))
    fleet.refit("sandbox", "rm", "--tenant=acme")
    sent = [request for request in fleet.provider.requests() if request["key"] == key]
    spent = fleet.get("/v1/tenants/acme")["spent"]
    assert spent["requests"] == len(sent) and spent["money"] >= len(sent) * MESSAGE_COST - 1e-9
    assert fleet.get("/v1/usage")["usage"][0]["money"] == pytest.approx(spent["money"])
