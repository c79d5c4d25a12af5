/* fleet-clients URL CERTIFICATE PER_SECOND TTL_SECONDS SECRET TOKEN...
 *
 * Makes sandboxes through the API at a steady rate, for each team in turn, and pauses every tenth a little later. The
 * first token is team-0's. For each create it prints when it was due and when it was answered, in monotonic
 * microseconds, the status, and its number. It does not wait for answers, so a slow server gets no fewer requests. */
#include <curl/curl.h>

#include "lib/base/program.h"
#include "tests/bench/simulator/simulator.h"

#define UNDER_WAY_MAX 384
#define PAUSE_AFTER_SECONDS 10

typedef struct Clients {
    const char *url, *certificate, *secret;
    uint64_t per_second, ttl_seconds;
    char **tokens;
    size_t team_count;

    CURLM *multi;
    Vector idle; /* of Call */
    usec_t start_usec;
    uint64_t sent;
} Clients;

typedef struct Call {
    CURL *easy;
    struct curl_slist *headers;
    uint64_t number;
    usec_t due_usec; /* 0 for a pause */
} Call;

static size_t discard(char *data, size_t size, size_t count, void *userdata) {
    return size * count;
}

static Call *new_call(const Clients *clients) {
    Call *call = xmemdup(&(Call){.easy = must(curl_easy_init())}, sizeof(Call));

    curl_easy_setopt(call->easy, CURLOPT_CAINFO, clients->certificate);
    curl_easy_setopt(call->easy, CURLOPT_CAPATH, NULL);
    curl_easy_setopt(call->easy, CURLOPT_PROXY, "");
    curl_easy_setopt(call->easy, CURLOPT_HTTP_VERSION, CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(call->easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(call->easy, CURLOPT_WRITEFUNCTION, discard);
    curl_easy_setopt(call->easy, CURLOPT_PRIVATE, call);
    return call;
}

static void post(Clients *clients, uint64_t number, const char *path, const char *body, usec_t due) {
    Call *call = clients->idle.items[clients->idle.count - 1];
    _cleanup_free_ char *url = xasprintf("%s%s", clients->url, path),
                        *header =
                            xasprintf("Authorization: Bearer %s", clients->tokens[number / 10 % clients->team_count]);

    vector_remove_at(&clients->idle, clients->idle.count - 1);
    curl_slist_free_all(TAKE_VALUE(call->headers, curl_slist_append(NULL, header)));
    call->number = number;
    call->due_usec = due;
    curl_easy_setopt(call->easy, CURLOPT_URL, url);
    curl_easy_setopt(call->easy, CURLOPT_HTTPHEADER, call->headers);
    curl_easy_setopt(call->easy, CURLOPT_COPYPOSTFIELDS, body);
    curl_multi_add_handle(clients->multi, call->easy);
}

static void create(Clients *clients, uint64_t number, usec_t due) {
    _cleanup_free_ char *body = xasprintf(
        "{\"name\":\"job-%" PRIu64 "\",\"labels\":{\"team\":\"team-%" PRIu64 "\"},\"memory_mib\":%d,\"disk_mib\":1024,"
        "\"secrets\":[\"%s\"],\"ttl_seconds\":%" PRIu64 "}",
        number, number / 10 % clients->team_count, 256 << (number % 3), clients->secret, clients->ttl_seconds);

    post(clients, number, "/v1/sandboxes", body, due);
}

static void pause_earlier(Clients *clients, uint64_t number) {
    _cleanup_free_ char *path = xasprintf("/v1/sandboxes/job-%" PRIu64 "/pause", number);

    post(clients, number, path, "{}", 0);
}

static void send_due(Clients *clients) {
    uint64_t lag = PAUSE_AFTER_SECONDS * clients->per_second;

    for (; clients->idle.count >= 2; clients->sent++) {
        usec_t due = clients->start_usec + clients->sent * USEC_PER_SEC / clients->per_second;

        if (due > now_monotonic())
            return;

        create(clients, clients->sent, due);
        if (clients->sent >= lag && clients->sent % 10 == 0)
            pause_earlier(clients, clients->sent - lag);
    }
}

static void take_answers(Clients *clients) {
    for (const CURLMsg *message; (message = curl_multi_info_read(clients->multi, &(int){0}));) {
        long status = 0;
        Call *call;

        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &call);
        curl_easy_getinfo(call->easy, CURLINFO_RESPONSE_CODE, &status);
        if (call->due_usec > 0)
            printf("%" PRIu64 " %" PRIu64 " %ld %" PRIu64 "\n", call->due_usec, now_monotonic(), status, call->number);

        curl_multi_remove_handle(clients->multi, call->easy);
        vector_push(&clients->idle, call);
    }
    fflush(stdout);
}

int main(int argc, char **argv) {
    static Clients clients;

    program_start();
    if (argc < 7)
        give_up("usage: fleet-clients URL CERTIFICATE PER_SECOND TTL_SECONDS SECRET TOKEN...");

    clients = (Clients){
        .url = argv[1],
        .certificate = argv[2],
        .per_second = number_argument(argv[3]),
        .ttl_seconds = number_argument(argv[4]),
        .secret = argv[5],
        .tokens = &argv[6],
        .team_count = (size_t)argc - 6,
        .multi = must(curl_multi_init()),
        .start_usec = now_monotonic(),
    };
    curl_multi_setopt(clients.multi, CURLMOPT_MAXCONNECTS, (long)UNDER_WAY_MAX);
    while (clients.idle.count < UNDER_WAY_MAX)
        vector_push(&clients.idle, new_call(&clients));

    for (;;) {
        send_due(&clients);
        curl_multi_perform(clients.multi, &(int){0});
        take_answers(&clients);
        curl_multi_poll(clients.multi, NULL, 0, 4, NULL);
    }
}
