#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/machine/guest-network.h"
#include "lib/policy/greeting.h"
#include "node-agent/agent/vmm/guest-link.h"
#include "node-agent/gateway/broker/account.h"
#include "node-agent/gateway/broker/reply.h"
#include "node-agent/gateway/filter/dns.h"
#include "node-agent/gateway/filter/stand-ins.h"
#include "tests/unit/test.h"

/* The gateway's loop does not run here, so its clock stands still and no rate's allowance is renewed. */
static void given_sandbox(FilteredSandbox *sandbox) {
    *sandbox = (FilteredSandbox){.dns_udp = {.fd = -1, .sandbox = sandbox}, .dns_tcp = {.sandbox = sandbox}};
    filtered_sandbox_set_policy(sandbox, "{}");

    sandbox->dns_tcp.fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    require(bind(sandbox->dns_tcp.fd, &(struct sockaddr){AF_UNIX, "dns"}, sizeof(struct sockaddr)) == 0);
    require(listen(sandbox->dns_tcp.fd, 8) == 0);
}

static void sandbox_done(FilteredSandbox *sandbox) {
    poller_retire(&sandbox->dns_udp.handler);
    poller_retire(&sandbox->dns_tcp.handler);
    dns_drop_clients(sandbox, UINT64_MAX);
    closep(&sandbox->dns_udp.fd);
    closep(&sandbox->dns_tcp.fd);
    policy_done(&sandbox->policy);
}

static int dial(void) {
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);

    require(fd >= 0 && connect(fd, &(struct sockaddr){AF_UNIX, "dns"}, sizeof(struct sockaddr)) == 0);
    return fd;
}

static bool is_open(int fd) {
    return recv(fd, &(char){0}, 1, 0) < 0 && errno == EAGAIN;
}

TEST(connections_over_the_rate_wait) {
    _cleanup_(sandbox_done) FilteredSandbox sandbox;

    given_sandbox(&sandbox);
    for (int i = 0; i <= CONNECTION_RATE_DEFAULT; i++) {
        _cleanup_close_ int guest = dial(), accepted = listener_accept(&sandbox.dns_tcp);

        require(is_open(guest) && (accepted >= 0) == (i < CONNECTION_RATE_DEFAULT));
    }
    require(sandbox.dns_tcp.handler.wants_turn);
}

TEST(one_connection_too_many_is_reset) {
    _cleanup_(sandbox_done) FilteredSandbox sandbox;
    _cleanup_close_ int last = -1, extra = -1;

    given_sandbox(&sandbox);
    sandbox.connection_count = CONNECTIONS_DEFAULT - 1;
    last = dial();
    extra = dial();
    dns_serve_tcp(&sandbox.dns_tcp.handler, 0);
    dns_serve_tcp(&sandbox.dns_tcp.handler, 0);

    require(is_open(last) && !is_open(extra));
}

TEST(queries_over_the_rate_wait) {
    _cleanup_(sandbox_done) FilteredSandbox sandbox;
    uint8_t packet[12] = {0};
    int ends[2], answered = 0;

    given_sandbox(&sandbox);
    require(socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0, ends) == 0);
    sandbox.dns_udp.fd = ends[0];
    for (int i = 0; i <= QUERY_RATE_DEFAULT; i++) {
        require(write(ends[1], (uint8_t[sizeof(packet)]){0}, sizeof(packet)) == sizeof(packet));
        dns_serve_udp(&sandbox.dns_udp.handler, EPOLLIN);
        poller_retire(&sandbox.dns_udp.handler);
        sandbox.dns_udp.handler.wants_turn = false;
        answered += read(ends[1], packet, sizeof(packet)) > 0;
    }

    assert_int_equal(answered, QUERY_RATE_DEFAULT);
    assert_int_equal(read(ends[0], packet, sizeof(packet)), sizeof(packet));
    close(ends[1]);
}

/* A client begins with its handler. */
static Handler *first_client(FilteredSandbox *sandbox) {
    return (Handler *)LIST_FIRST(&sandbox->dns_clients);
}

TEST(a_query_that_announces_too_much_ends_its_connection) {
    _cleanup_(sandbox_done) FilteredSandbox sandbox;

    given_sandbox(&sandbox);
    for (int size = QUERY_SIZE_MAX; size <= QUERY_SIZE_MAX + 1; size++) {
        _cleanup_close_ int guest = dial();

        require(write(guest, &(uint16_t){htons(size)}, sizeof(uint16_t)) == sizeof(uint16_t));
        dns_serve_tcp(&sandbox.dns_tcp.handler, 0);
        first_client(&sandbox)->act(first_client(&sandbox), EPOLLIN);
        require(is_open(guest) == (size == QUERY_SIZE_MAX));
    }
}

TEST(a_sandbox_out_of_stand_ins_keeps_those_that_it_has) {
    _cleanup_(stand_ins_done) FilteredSandbox sandbox = {0};

    stand_ins_load(&sandbox, open("names", O_RDWR | O_CREAT | O_APPEND, 0600));
    require(stand_in_for(&sandbox, "first") == STAND_IN_FIRST);
    for (int i = 1; i < STAND_INS_MAX; i++)
        require(stand_in_for(&sandbox, id_random().hex) != 0);

    require(stand_in_for(&sandbox, "extra") == 0 && stand_in_for(&sandbox, "first") == STAND_IN_FIRST);
}

TEST(a_greeting_that_does_not_end_is_refused) {
    static const char start[] = "GET / HTTP/1.1\r\nHost: example.com\r\nPadding: ";
    static const uint8_t hello[] = {22, 3, 1, 0x40, 0, 1, 0, 0xff, 0xff}, more[] = {22, 3, 1, 0x40, 0};
    static uint8_t text[GREETING_SIZE_MAX];
    char name[HOST_NAME_SIZE];

    memset(text, 'a', sizeof(text));
    memcpy(text, start, sizeof(start) - 1);
    assert_int_equal(http_head_read((char *)text, GREETING_SIZE_MAX - 1, &(HttpHead){0}), -EAGAIN);
    assert_int_equal(http_head_read((char *)text, GREETING_SIZE_MAX, &(HttpHead){0}), -EBADMSG);

    memcpy(text, hello, sizeof(hello));
    memcpy(text + sizeof(more) + 0x4000, more, sizeof(more));
    assert_int_equal(client_hello_read(text, GREETING_SIZE_MAX, name), -EBADMSG);
}

TEST(a_reply_with_an_endless_head_is_refused) {
    static const char status[] = "HTTP/1.1 200 OK\r\n", line[] = "Padding: 0123456789012345678901234567890\r\n";
    _cleanup_buffer_ Buffer out = BUFFER(MIB);
    _cleanup_(reply_done) Reply reply = {.out = &out, .request = &(Request){0}};

    assert_ok(reply_take_header(&reply, status, strlen(status)));
    for (size_t size = strlen(status) + strlen(line); size <= REPLY_HEAD_SIZE_MAX; size += strlen(line))
        assert_ok(reply_take_header(&reply, line, strlen(line)));

    assert_int_equal(reply_take_header(&reply, line, strlen(line)), -EFBIG);
    assert_int_equal(out.size, 0);
}

TEST(only_so_much_is_metered_at_once_for_a_sandbox_and_on_a_node) {
    Account accounts[GATHERED_IN_ALL_MAX / GATHERED_PER_SANDBOX_MAX] = {0}, late = {0};

    ARRAY_FOREACH(account, accounts, ELEMENTSOF(accounts)) {
        assert_ok(account_check_gathering(account, GATHERED_PER_SANDBOX_MAX, &failure));
        account_note_gathered(account, GATHERED_PER_SANDBOX_MAX);
        assert_refused(account_check_gathering(account, 1, &failure), -EBUSY, "this sandbox are at the limit");
    }
    assert_refused(account_check_gathering(&late, 1, &failure), -EBUSY, "this node are at the limit");

    ARRAY_FOREACH(account, accounts, ELEMENTSOF(accounts))
        account_note_gathered(account, -(ssize_t)GATHERED_PER_SANDBOX_MAX);
    assert_ok(account_check_gathering(&late, 1, &failure));
}

TEST(a_path_that_is_encoded_too_often_is_refused) {
    _cleanup_(terms_done) Terms terms = {0};

    strings_add(&terms.paths, "/a");
    for (int times = 1; times <= DECODINGS_MAX + 1; times++) {
        _cleanup_free_ char *path = xasprintf("/a/%%%.*s41", 2 * (times - 1), "2525252525252525");

        require(terms_allow_target(&terms, path) == (times <= DECODINGS_MAX));
    }
}

TEST(a_guest_that_babbles_is_not_read_until_the_next_tick) {
    static char noise[64 * KIB];
    sd_event *event = NULL;
    GuestLink link = {0};
    size_t taken = 0;
    int ends[2];

    memset(noise, 'x', sizeof(noise));
    require(sd_event_new(&event) >= 0 && socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    guest_link_open(&link, event, ends[0]);
    while (taken < 2 * UNASKED_BYTES_MAX && write(ends[1], noise, sizeof(noise)) > 0 && sd_event_run(event, 0) > 0)
        taken += sizeof(noise);
    assert_in_range(taken, UNASKED_BYTES_MAX - sizeof(noise), UNASKED_BYTES_MAX + sizeof(noise));

    guest_link_tick(&link);
    require(sd_event_run(event, 0) > 0 && link.unasked_bytes == sizeof(noise));

    guest_link_close(&link);
    close(ends[1]);
    sd_event_unref(event);
}
