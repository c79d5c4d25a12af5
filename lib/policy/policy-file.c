/* policy_read_file(). It is a file apart, so that the gateway links no YAML parser. */
#include "lib/policy/policy.h"

int policy_read_file(const char *path, Policy *ret, Error *error) {
    _cleanup_(document_done) Document document = {0};
    int r;

    r = document_read(path, &document, error);
    if (r < 0)
        return r;

    r = document_lower_keys(&document, error);
    if (r < 0)
        return r;

    return policy_read(&document, ret, error);
}
