/* Fuzzes the readers of a guest's first bytes. Besides staying in bounds, each must give a prefix of its input the
 * same answer as the whole, or ask for more: the gateway's verdict may not depend on how the bytes were split. */
#include "lib/policy/greeting.h"

#include "tests/fuzz/target.h"

typedef struct Reading {
    int result;
    HttpHead head;
} Reading;

static Reading read_hello(const uint8_t *data, size_t size) {
    Reading reading = {0};

    reading.result = client_hello_read(data, size, reading.head.host);
    return reading;
}

static Reading read_head(const uint8_t *data, size_t size) {
    Reading reading = {0};

    reading.result = http_head_read((const char *)data, size, &reading.head);
    if (reading.result == 0 && reading.head.size > size)
        abort();
    return reading;
}

static Reading read_chunk(const uint8_t *data, size_t size) {
    Reading reading = {0};

    reading.result = http_chunk_read((const char *)data, size, &reading.head.body_size, &reading.head.is_chunked);
    return reading;
}

static void check(Reading (*reader)(const uint8_t *, size_t), const uint8_t *data, size_t size) {
    Reading whole = reader(data, size), part = reader(data, size > 0 ? data[size - 1] * size / 256 : 0);

    if (whole.result == 0 &&
        strspn(whole.head.host, "abcdefghijklmnopqrstuvwxyz0123456789-_.") != strlen(whole.head.host))
        abort();
    if (part.result != -EAGAIN && part.result != whole.result)
        abort();
    if (part.result == 0 && (!streq(part.head.host, whole.head.host) || part.head.body_size != whole.head.body_size))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    check(read_hello, data, size);
    check(read_head, data, size);
    check(read_chunk, data, size);
    return 0;
}
