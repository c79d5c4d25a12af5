/* Speaks to the company's HTTP proxy, on a node that has one. The policy has had its say before any of this. */
#pragma once

#include "node-agent/gateway/handoff.h"
#include "proto/filter.pb-c.h"

/* Takes NULL for none. */
void parent_proxy_start(const ParentProxy *settings);
const char *parent_proxy_host(void);
ProxyRoute parent_proxy_route(const Ip *address);

/* Addresses inside the company are reached directly. A name with none is left to the proxy, which may be the only one
 * that can look it up. `name` may be NULL. */
bool parent_proxy_serves(const char *name, const Addresses *addresses);

int parent_proxy_ask_tunnel(int proxy_fd, const char *host, uint16_t port);

/* Takes the answer's head, and no byte more. -EAGAIN until that is whole, and -ECONNREFUSED unless it is a success. */
int parent_proxy_read_tunnel(int proxy_fd);

/* Proxies open no tunnel to port 80, and take each request with a whole URL. This takes the first line of a checked
 * request from the guest, and sends it on in that form. Gives how many bytes it took. Only a connection's first request
 * may go this way, because some proxies pass all that follows it to the server, and that would have the login. */
int parent_proxy_pass_request_line(int guest_fd, int proxy_fd, const char *host);

/* Looks at the head of the reply to that, and says how many bytes the guest may have. -EAGAIN until the head is whole,
 * and -ECONNREFUSED if it is the proxy's own complaint. */
int parent_proxy_check_reply(int proxy_fd, uint64_t *ret_cleared);
