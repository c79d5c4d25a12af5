#include "node-agent/gateway/broker/inflater.h"

#define PIECE_SIZE (16 * KIB)
#define GZIP_OR_ZLIB (32 + MAX_WBITS)

void inflater_feed(Inflater *inflater, const char *data, size_t size) {
    if (!inflater->stream.state && inflateInit2(&inflater->stream, GZIP_OR_ZLIB) != Z_OK)
        must(NULL);

    inflater->input.limit = inflater->output.limit = SSIZE_MAX;
    inflater->input.size = 0;
    buffer_append(&inflater->input, data, size);
    inflater->stream.next_in = (Bytef *)inflater->input.data;
    inflater->stream.avail_in = (uInt)size;
}

bool inflater_is_idle(const Inflater *inflater) {
    return inflater->stream.avail_in == 0 && !inflater->may_have_more && inflater->output.size == 0;
}

int inflater_step(Inflater *inflater) {
    static Bytef piece[PIECE_SIZE];
    z_stream *stream = &inflater->stream;
    int r;

    if (inflater->output.size > 0 || inflater_is_idle(inflater))
        return 0;

    stream->next_out = piece;
    stream->avail_out = sizeof(piece);
    r = inflate(stream, Z_SYNC_FLUSH);
    if (r != Z_OK && r != Z_STREAM_END && r != Z_BUF_ERROR)
        return -EBADMSG;

    /* One stream may follow another. */
    inflater->is_midway = r != Z_STREAM_END;
    inflater->may_have_more = inflater->is_midway && stream->avail_out == 0;
    buffer_append(&inflater->output, piece, sizeof(piece) - stream->avail_out);
    return r == Z_STREAM_END && inflateReset(stream) != Z_OK ? -EBADMSG : 0;
}

void inflater_done(Inflater *inflater) {
    inflateEnd(&inflater->stream);
    buffer_done(&inflater->input);
    buffer_done(&inflater->output);
}
