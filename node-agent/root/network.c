#include "node-agent/root/network.h"

#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <nftables/libnftables.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "lib/base/interface.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/machine/guest-network.h"

#define TO_GATEWAY(port) "dnat ip to " GATEWAY_ADDRESS_TEXT ":" STRINGIFY(port)

DEFINE_CLEANUP(struct nft_ctx *, nft_ctx_free)

/* The namespace is the VM's alone, so flushing its rule set harms nothing else. */
/* clang-format off */
static const char rules[] = "flush ruleset\n"
                            "table inet refit {\n"
                            "  chain guard {\n"
                            "    type filter hook prerouting priority raw; policy drop;\n"
                            "    ip saddr " GUEST_ADDRESS_TEXT " meta l4proto tcp accept\n"
                            "    ip saddr " GUEST_ADDRESS_TEXT " udp dport 53 accept\n"
                            "  }\n"
                            "  chain divert {\n"
                            "    type nat hook prerouting priority dstnat;\n"
                            "    udp dport 53 " TO_GATEWAY(GATEWAY_DNS_PORT) "\n"
                            "    tcp dport 53 " TO_GATEWAY(GATEWAY_DNS_PORT) "\n"
                            "    meta l4proto tcp " TO_GATEWAY(GATEWAY_PROXY_PORT) "\n"
                            "  }\n"
                            "  chain through {\n"
                            "    type filter hook forward priority filter; policy drop;\n"
                            "  }\n"
                            "}\n";
/* clang-format on */

/* The output of "list ruleset" right after the rules were loaded, to detect tampering. */
static char *listing;

/* The root half's one thread enters VMs' namespaces. If it cannot leave one it exits, or it would start
 * things there. */
static void leave_namespace(int *host_fd) {
    if (*host_fd >= 0 && setns(*host_fd, CLONE_NEWNET) < 0) {
        log_error("cannot return to the host's network namespace: %m");
        _exit(EXIT_FAILURE);
    }
    closep(host_fd);
}

static int enter_namespace(int process_fd, Error *error) {
    _cleanup_close_ int host_fd = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);

    if (host_fd < 0 || setns(process_fd, CLONE_NEWNET) < 0)
        return error_set(error, -errno, "cannot enter the VM's network namespace: %m");
    return TAKE_FD(host_fd);
}

int network_open_tap(void) {
    _cleanup_close_ int fd = open("/dev/net/tun", O_RDWR | O_CLOEXEC);
    struct ifreq request = {.ifr_name = TAP_NAME, .ifr_flags = IFF_TAP | IFF_NO_PI | IFF_VNET_HDR};

    if (fd < 0 || ioctl(fd, TUNSETIFF, &request) < 0)
        return -errno;
    return TAKE_FD(fd);
}

int network_make_tap(int process_fd, uid_t owner, Error *error) {
    _cleanup_(leave_namespace) int host_fd = enter_namespace(process_fd, error);
    _cleanup_close_ int fd = host_fd < 0 ? -1 : network_open_tap();

    if (host_fd < 0)
        return host_fd;
    if (fd < 0 || ioctl(fd, TUNSETOWNER, owner) < 0 || ioctl(fd, TUNSETPERSIST, 1) < 0)
        return error_set(error, fd < 0 ? fd : -errno, "cannot make the VM's tap with /dev/net/tun: %m");
    return 0;
}

static int run_nft(const char *commands, char **ret_output, Error *error) {
    _cleanup_(nft_ctx_freep) struct nft_ctx *context = must(nft_ctx_new(NFT_CTX_DEFAULT));

    nft_ctx_buffer_output(context);
    nft_ctx_buffer_error(context);
    if (nft_run_cmd_from_buffer(context, commands) != 0)
        return error_set(error, -EIO, "nftables refused the VM's rules: %s", nft_ctx_get_error_buffer(context));

    if (ret_output)
        *ret_output = xstrdup(nft_ctx_get_output_buffer(context));
    return 0;
}

int network_load_rules(Error *error) {
    int r = run_nft(rules, NULL, error);

    if (r < 0)
        return r;

    if (listing)
        return 0;
    return run_nft("list ruleset", &listing, error);
}

int network_raise(int process_fd, Error *error) {
    _cleanup_(leave_namespace) int host_fd = enter_namespace(process_fd, error);
    int r;

    if (host_fd < 0)
        return host_fd;
    r = network_load_rules(error);
    if (r < 0)
        return r;

    return interface_raise(TAP_NAME, GATEWAY_ADDRESS, GUEST_NETMASK, error);
}

/* A root half that has loaded no rules yet has no listing to compare with, so it loads them first. */
int network_repair(int process_fd, Error *error) {
    _cleanup_(leave_namespace) int host_fd = enter_namespace(process_fd, error);
    _cleanup_free_ char *found = NULL;
    int r;

    if (host_fd < 0)
        return host_fd;

    r = run_nft("list ruleset", &found, error);
    if (r < 0)
        return r;

    if (listing && streq(found, listing))
        return 0;

    r = network_load_rules(error);
    if (r < 0)
        return r;

    return !streq(found, listing);
}

static int listen_on(int type, uint16_t port, Fds *fds, Error *error) {
    struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons(port),
        .sin_addr.s_addr = htonl(GATEWAY_ADDRESS),
    };
    int fd = fds->items[fds->count++] = socket(AF_INET, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    /* Connections inherit the last three. Keep-alives find those of a guest that has forgotten them. */
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_OOBINLINE, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));

    if (bind(fd, &address, sizeof(address)) < 0 || (type == SOCK_STREAM && listen(fd, SOMAXCONN) < 0))
        return error_set(error, -errno, "cannot listen for the VM on port %u: %m", port);
    return 0;
}

int network_listen(int process_fd, Fds *ret, Error *error) {
    _cleanup_(leave_namespace) int host_fd = enter_namespace(process_fd, error);
    int r;

    if (host_fd < 0)
        return host_fd;
    r = listen_on(SOCK_STREAM, GATEWAY_PROXY_PORT, ret, error);
    if (r < 0)
        return r;

    r = listen_on(SOCK_DGRAM, GATEWAY_DNS_PORT, ret, error);
    if (r < 0)
        return r;

    return listen_on(SOCK_STREAM, GATEWAY_DNS_PORT, ret, error);
}
