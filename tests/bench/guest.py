"""A namespace in place of a guest, whose emulated CPU would be all that a benchmark measured."""
from tests.e2e.outside import Namespace, entering, ip

GATEWAY, GUEST = "198.19.255.253", "198.19.255.254"

# At these rates, ports in TIME-WAIT would otherwise run out within a round, for the peer and Refit alike.
REUSE_PORTS = ["sh", "-c", "echo 0 >/proc/sys/net/ipv4/tcp_max_tw_buckets"]


def plug_guest(folder, pid):
    guest = Namespace(folder)
    ip(f"link add guest type veth peer name eth0 netns {guest.pid}\naddress add {GATEWAY}/30 dev guest\nlink set guest up",
       *entering(pid))
    ip(f"address add {GUEST}/30 dev eth0\nlink set eth0 up\nroute add default via {GATEWAY}", *guest.prefix)
    guest.run(*REUSE_PORTS)
    return guest


def replace_guest(folder, agent):
    """Of its one VM. The rules, the sockets and the gateway stay the product's own."""
    [vm] = agent.vms()
    ip("link set tap0 down\naddress flush dev tap0", *entering(vm))
    return plug_guest(folder, vm)
