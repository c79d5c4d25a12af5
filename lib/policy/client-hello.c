/* client_hello_read(), by RFC 8446 and RFC 6066. */
#include "lib/base/base.h"
#include "lib/policy/greeting.h"

#define RECORD_HANDSHAKE 22
#define HANDSHAKE_CLIENT_HELLO 1
#define EXTENSION_SERVER_NAME 0
#define VERSION_AND_RANDOM_SIZE 34

/* Reading past the end gives nothing, and is remembered. */
typedef struct Cursor {
    const uint8_t *data;
    size_t size;
    bool is_short;
} Cursor;

static Cursor take(Cursor *cursor, size_t size) {
    Cursor part = {.data = cursor->data, .size = size};

    if (cursor->is_short || size > cursor->size) {
        *cursor = (Cursor){.data = cursor->data, .size = 0, .is_short = true};
        return *cursor;
    }

    cursor->data += size;
    cursor->size -= size;
    return part;
}

static size_t take_number(Cursor *cursor, size_t width) {
    Cursor bytes = take(cursor, width);
    size_t number = 0;

    for (size_t i = 0; i < bytes.size; i++)
        number = number << 8 | bytes.data[i];
    return number;
}

static Cursor take_vector(Cursor *cursor, size_t width) {
    return take(cursor, take_number(cursor, width));
}

/* A hello with two names is refused, because the filter and the server might each pick a different one. */
static int read_hello(Cursor hello, char ret_name[HOST_NAME_SIZE]) {
    Cursor extensions;
    unsigned names = 0;

    take(&hello, VERSION_AND_RANDOM_SIZE);
    take_vector(&hello, 1);
    take_vector(&hello, 2);
    take_vector(&hello, 1);

    for (extensions = take_vector(&hello, 2); extensions.size > 0;) {
        size_t type = take_number(&extensions, 2);
        Cursor extension = take_vector(&extensions, 2), list, name;

        if (type != EXTENSION_SERVER_NAME)
            continue;

        list = take_vector(&extension, 2);
        type = take_number(&list, 1);
        name = take_vector(&list, 2);
        if (type != 0 || list.size > 0 || extension.size > 0 || names++ > 0 ||
            !host_name_normalise((const char *)name.data, name.size, ret_name))
            return -EBADMSG;
    }
    return names == 1 && !extensions.is_short ? 0 : -EBADMSG;
}

int client_hello_read(const uint8_t *data, size_t size, char ret_name[HOST_NAME_SIZE]) {
    static uint8_t handshake[GREETING_SIZE_MAX];
    Cursor records = {.data = data, .size = MIN(size, GREETING_SIZE_MAX)};
    size_t length = 0;

    while (records.size > 0) {
        Cursor fragment, message, hello;

        if (take_number(&records, 1) != RECORD_HANDSHAKE)
            return -EBADMSG;

        take(&records, 2);
        fragment = take_vector(&records, 2);
        memcpy(handshake + length, fragment.data, fragment.size);
        length += fragment.size;

        message = (Cursor){.data = handshake, .size = length};
        if (length > 0 && take_number(&message, 1) != HANDSHAKE_CLIENT_HELLO)
            return -EBADMSG;

        hello = take_vector(&message, 3);
        if (!hello.is_short)
            return read_hello(hello, ret_name);
    }
    return size < GREETING_SIZE_MAX ? -EAGAIN : -EBADMSG;
}
