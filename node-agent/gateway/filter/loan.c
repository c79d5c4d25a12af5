#include "node-agent/gateway/filter/loan.h"

#include <linux/tcp.h>
#include <netinet/in.h>

static uint64_t advance(uint64_t *counted, uint64_t total) {
    return total > *counted ? total - TAKE_VALUE(*counted, total) : 0;
}

Loan loan_count(Loan *loan, int fd) {
    struct tcp_info info = {0};

    getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof(info)});
    return (Loan){
        .up = advance(&loan->up, info.tcpi_bytes_received),
        .down = advance(&loan->down, info.tcpi_bytes_sent - info.tcpi_bytes_retrans + info.tcpi_notsent_bytes),
    };
}

/* Linux takes this for a request to disconnect. */
void loan_cut(int fd) {
    (void)connect(fd, &(struct sockaddr){.sa_family = AF_UNSPEC}, sizeof(struct sockaddr));
}
