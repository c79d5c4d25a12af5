#include "lib/policy/greeting.h"

#include "tests/unit/test.h"

static int read_head(const char *text, HttpHead *ret) {
    return http_head_read(text, strlen(text), ret);
}

TEST(a_request_gives_its_host_and_its_extent_once_it_is_whole) {
    static const char request[] = "POST / HTTP/1.1\r\nhOST:  Example.COM.:80 \r\nContent-Length: 12\r\n\r\n";
    HttpHead head;

    for (size_t size = 0; size < strlen(request); size++)
        assert_int_equal(http_head_read(request, size, &head), -EAGAIN);

    require(read_head(request, &head) == 0);
    assert_string_equal(head.host, "example.com");
    assert_int_equal(head.size + head.body_size, strlen(request) + 12);
}

TEST(a_request_that_a_server_might_read_otherwise_is_refused) {
    static const char *const requests[] = {
        "GET / HTTP/1.1\r\n\r\n",
        "GET / HTTP/1.1\r\nHost: a.example\r\nHost: b.example\r\n\r\n",
        "GET / HTTP/1.1\r\nHost: a.example\r\nHost : b.example\r\n\r\n",
        "GET / HTTP/1.1\r\nHost: a.example\r\n .b.example\r\n\r\n",
        "GET / HTTP/1.1\r\nHost: a.example\nHost: b.example\r\n\r\n",
        "GET / HTTP/1.1\r\nHost: a.example:80@b.example\r\n\r\n",
        "GET http://b.example/ HTTP/1.1\r\nHost: a.example\r\n\r\n",
        "CONNECT b.example:443 HTTP/1.1\r\nHost: a.example\r\n\r\n",
        "PUT / HTTP/1.1\r\nHost: a.example\r\nContent-Length: 4\r\nTransfer-Encoding: chunked\r\n\r\n",
        "PRI * HTTP/2.0\r\n\r\n",
    };

    ARRAY_FOREACH(request, requests, ELEMENTSOF(requests))
        assert_int_equal(read_head(*request, &(HttpHead){0}), -EBADMSG);
}

TEST(a_client_hello_may_span_records) {
    static const uint8_t hello[] = {1, 0, 0, 52, 3, 3, [38] = 0, 0, 0, 0,   0,   12,
                                    0, 0, 0, 8,  0, 6, 0,        0, 3, 'A', '.', 'b'};
    uint8_t records[sizeof(hello) * 6];
    char name[HOST_NAME_SIZE];

    for (size_t i = 0; i < sizeof(hello); i++)
        memcpy(records + i * 6, (uint8_t[]){22, 3, 1, 0, 1, hello[i]}, 6);
    for (size_t size = 0; size < sizeof(records); size++)
        assert_int_equal(client_hello_read(records, size, name), -EAGAIN);

    require(client_hello_read(records, sizeof(records), name) == 0);
    assert_string_equal(name, "a.b");
}

TEST(only_websocket_ends_the_inspection_and_a_chunk_ends_in_one_way) {
    HttpHead head;
    uint64_t size;

    require(read_head("GET / HTTP/1.1\r\nHost: a.b\r\nUpgrade: WebSocket\r\n\r\n", &head) == 0 && head.upgrades);
    require(read_head("GET / HTTP/1.1\r\nHost: a.b\r\nUpgrade: h2c\r\nUpgrade: websocket\r\n\r\n", &head) == 0 &&
            !head.upgrades);

    require(http_chunk_read("1\r\nA\n11\r\n", 9, &size, &(bool){false}) == 0 && size == 4);
    assert_int_equal(http_chunk_end_read("\n1", 2, &size), -EBADMSG);
    assert_int_equal(http_chunk_end_read("\r", 1, &size), -EAGAIN);
}
