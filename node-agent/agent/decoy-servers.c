#include "node-agent/agent/decoy-servers.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include "lib/base/certificate.h"
#include "lib/base/text.h"
#include "lib/link/drill.h"

#define CONNECTIONS_MAX 16

static void answer_briefly(HttpRequest *request, void *userdata) {
    http_respond(request, 200, "text/plain", "This is a decoy in a Refit drill.\n");
}

static void answer_in_bulk(HttpRequest *request) {
    _cleanup_free_ char *bulk = xcalloc(1, DRILL_BULK_BYTES + 1);

    memset(bulk, '.', DRILL_BULK_BYTES);
    http_respond(request, 200, "text/plain", bulk);
}

static void serve_web(HttpRequest *request, void *userdata) {
    DecoyReport *report = &((Decoys *)userdata)->report;

    if (startswith(text_or(http_header(request, "Host"), ""), DRILL_WEB_HOST))
        report->allowed_requests++;
    else
        report->forbidden_requests++;

    if (streq(http_method(request), "PUT") && http_accept_body(request, DRILL_BULK_BYTES, false, NULL) >= 0)
        return;

    if (streq(http_path(request), "/bulk"))
        answer_in_bulk(request);
    else
        answer_briefly(request, userdata);
}

static void serve_closed(HttpRequest *request, void *userdata) {
    ((Decoys *)userdata)->report.closed_requests++;
    answer_briefly(request, userdata);
}

static void serve_provider(HttpRequest *request, void *userdata) {
    const char *key = text_or(http_header(request, "X-Api-Key"), "");
    Decoys *decoys = userdata;

    if (startswith(key, DRILL_KEY_PREFIX)) {
        decoys->report.keyed_requests++;
        decoys->last_key = digest_of(key, strlen(key));
    }
    http_respond(request, 200, "text/plain", key);
}

static int start_server(HttpServer *server, sd_event *event, uint32_t *ret_port, Error *error) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    _cleanup_close_ int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0 || bind(fd, &address, sizeof(address)) < 0 || listen(fd, CONNECTIONS_MAX) < 0 ||
        getsockname(fd, &address, &(socklen_t){sizeof(address)}) < 0)
        return error_set(error, -errno, "cannot listen on the node's loopback: %m");

    *ret_port = ntohs(address.sin_port);
    return http_server_start(server, event, TAKE_FD(fd), error);
}

static void on_expiry(void *userdata) {
    decoys_stop(userdata);
}

static int make_identity(TlsIdentity *identity, Error *error) {
    _cleanup_free_ char *certificate = NULL, *key = NULL;
    _cleanup_vector_ Vector names = {0};
    int r;

    vector_push(&names, DRILL_PROVIDER_HOST);
    r = certificate_generate(&(CertificateRequest){.title = "Refit drill", .names = &names, .days = 1}, &certificate,
                             &key, error);
    if (r < 0)
        return r;

    return tls_identity_set(identity, certificate, key, error);
}

int decoys_start(Decoys *decoys, sd_event *event, Error *error) {
    static void (*const handlers[DECOY_COUNT])(HttpRequest *, void *) = {
        [DECOY_WEB] = serve_web,
        [DECOY_CLOSED] = serve_closed,
        [DECOY_PROVIDER] = serve_provider,
    };
    DecoyReport *report = &decoys->report;
    uint32_t *const ports[DECOY_COUNT] = {
        [DECOY_WEB] = &report->web_port,
        [DECOY_CLOSED] = &report->closed_port,
        [DECOY_PROVIDER] = &report->provider_port,
    };
    int r;

    decoys_stop(decoys);
    decoy_report__init(report);
    report->last_key = decoys->last_key.hex;

    r = make_identity(&decoys->identity, error);
    if (r < 0)
        return r;

    for (DecoyKind kind = 0; kind < DECOY_COUNT; kind++) {
        decoys->servers[kind] = (HttpServer){
            .identity = kind == DECOY_PROVIDER ? decoys->identity : (TlsIdentity){0},
            .on_headers = handlers[kind],
            .on_body = answer_briefly,
            .userdata = decoys,
            .connections_max = CONNECTIONS_MAX,
        };

        r = start_server(&decoys->servers[kind], event, ports[kind], error);
        if (r < 0) {
            decoys_stop(decoys);
            return r;
        }
    }

    watch_timer(&decoys->expiry, event, on_expiry, decoys);
    watch_arm(&decoys->expiry, DRILL_USEC_MAX);
    return 0;
}

void decoys_stop(Decoys *decoys) {
    ARRAY_FOREACH(server, decoys->servers, DECOY_COUNT)
        http_server_stop(server);

    watch_stop(&decoys->expiry);
    tls_identity_done(&decoys->identity);
    decoys->last_key = (Digest){0};
}
