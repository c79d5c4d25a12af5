#include "node-agent/protocol/gateway.h"

#include "proto/message.h"

#define MESSAGE_SIZE_MAX (128 * KIB)

int gateway_send(int fd, const void *message, const Fds *fds) {
    _cleanup_buffer_ Buffer bytes = message_pack(message);

    /* An empty packet would read as the end of the connection, so an empty message is sent as one unknown field. */
    return bytes.size > 0 ? send_with_fds(fd, bytes.data, bytes.size, fds) : send_with_fds(fd, "\x78\x01", 2, fds);
}

int gateway_receive(int fd, const ProtobufCMessageDescriptor *descriptor, void *ret_message, Fds *ret_fds) {
    static char packet[MESSAGE_SIZE_MAX];
    ssize_t size = receive_packet(fd, packet, sizeof(packet), ret_fds);

    if (size < 0)
        return (int)size;

    *(void **)ret_message = message_unpack(descriptor, packet, (size_t)size);
    return *(void **)ret_message ? 0 : -EBADMSG;
}
