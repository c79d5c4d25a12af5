/* policy_read_file(). It is a file apart, so that the gateway links no YAML parser. */
#include "lib/policy/policy.h"

int policy_read_file(const char *path, Policy *ret, Error *error) {
    _cleanup_(document_done) Document document = {0};

    if (document_read(path, &document, error) < 0 || document_lower_keys(&document, error) < 0)
        return -EINVAL;
    return policy_read(&document, ret, error);
}
