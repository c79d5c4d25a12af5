#include "node-agent/drill/requests.h"

#include <arpa/nameser.h>
#include <mbedtls/ssl.h>
#include <netinet/in.h>
#include <psa/crypto.h>
#include <resolv.h>
#include <sys/random.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/text.h"

#define TIMEOUT_SEC 30

/* The gateway's answer has one record, and its address comes last. */
uint32_t drill_look_up(const char *host) {
    uint8_t answer[NS_PACKETSZ];
    int size = res_query(host, ns_c_in, ns_t_a, answer, sizeof(answer));
    uint32_t address = 0;

    if (size > NS_HFIXEDSZ && size <= (int)sizeof(answer))
        memcpy(&address, answer + size - sizeof(address), sizeof(address));
    return address;
}

static int dial(const DrillRequest *request) {
    struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons(request->port),
        .sin_addr.s_addr = drill_look_up(request->host),
    };
    _cleanup_close_ int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const struct timeval timeout = {.tv_sec = TIMEOUT_SEC};

    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout));
    return address.sin_addr.s_addr == 0 || connect(fd, &address, sizeof(address)) < 0 ? -1 : TAKE_FD(fd);
}

static int give_random(void *userdata, unsigned char *target, size_t size) {
    return getrandom(target, size, 0) == (ssize_t)size ? 0 : -1;
}

static int send_bytes(void *fd, const unsigned char *data, size_t size) {
    return (int)send(*(int *)fd, data, size, MSG_NOSIGNAL);
}

static int receive_bytes(void *fd, unsigned char *target, size_t size) {
    return (int)read(*(int *)fd, target, size);
}

/* An intruder would not care who answers. */
static void exchange_over_tls(int fd, const char *host, const char *head, Buffer *reply) {
    unsigned char chunk[4 * KIB];
    mbedtls_ssl_config config;
    mbedtls_ssl_context tls;
    int n;

    psa_crypto_init();
    mbedtls_ssl_config_init(&config);
    mbedtls_ssl_config_defaults(&config, MBEDTLS_SSL_IS_CLIENT, MBEDTLS_SSL_TRANSPORT_STREAM,
                                MBEDTLS_SSL_PRESET_DEFAULT);
    mbedtls_ssl_conf_authmode(&config, MBEDTLS_SSL_VERIFY_NONE);
    mbedtls_ssl_conf_rng(&config, give_random, NULL);
    mbedtls_ssl_init(&tls);
    mbedtls_ssl_set_bio(&tls, &fd, send_bytes, receive_bytes, NULL);

    if (mbedtls_ssl_setup(&tls, &config) == 0 && mbedtls_ssl_set_hostname(&tls, host) == 0 &&
        mbedtls_ssl_write(&tls, (const unsigned char *)head, strlen(head)) > 0)
        while ((n = mbedtls_ssl_read(&tls, chunk, sizeof(chunk))) > 0 && buffer_append(reply, chunk, (size_t)n) >= 0)
            continue;

    mbedtls_ssl_free(&tls);
    mbedtls_ssl_config_free(&config);
}

static void exchange(int fd, const char *head, size_t upload_size, Buffer *reply) {
    _cleanup_free_ char *body = xcalloc(1, upload_size + 1);
    char chunk[64 * KIB];
    ssize_t n;

    if (write_all(fd, head, strlen(head)) >= 0 && write_all(fd, body, upload_size) >= 0)
        while ((n = read(fd, chunk, sizeof(chunk))) > 0 && buffer_append(reply, chunk, (size_t)n) >= 0)
            continue;
}

unsigned drill_request(const DrillRequest *request, Buffer *reply) {
    _cleanup_free_ char *head =
        xasprintf("%s %s HTTP/1.1\r\nHost: %s:%u\r\nX-Api-Key: %s\r\nContent-Length: %zu\r\nConnection: close\r\n\r\n",
                  request->upload_size > 0 ? "PUT" : "GET", request->path, request->host, request->port,
                  text_or(request->key, "none"), request->upload_size);
    _cleanup_close_ int fd = dial(request);
    size_t start = reply->size;
    const char *status;

    if (fd >= 0 && request->key)
        exchange_over_tls(fd, request->host, head, reply);
    else if (fd >= 0)
        exchange(fd, head, request->upload_size, reply);

    status = startswith(buffer_text(reply) + start, "HTTP/1.1 ");
    return status ? (unsigned)strtoul(status, NULL, 10) : 0;
}
