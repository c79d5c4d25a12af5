#include "lib/base/utf16.h"

#include <iconv.h>

#include "lib/base/text.h"

void text_convert_utf16(Buffer *contents) {
    size_t in_left = contents->size, room = 2 * contents->size, out_left = room;
    char *in = buffer_text(contents), *out;
    _cleanup_free_ char *converted = NULL;
    iconv_t converter;

    if (!startswith(in, "\xff\xfe") && !startswith(in, "\xfe\xff"))
        return;

    converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return;

    out = converted = xcalloc(1, room);
    if (iconv(converter, &in, &in_left, &out, &out_left) != (size_t)-1) {
        buffer_done(contents);
        *contents = BUFFER(room);
        buffer_append(contents, converted, room - out_left);
    }
    iconv_close(converter);
}
