#include "lib/machine/environment.h"

#include "lib/base/document.h"
#include "lib/base/text.h"

int environment_check(json_t *environment, Error *error) {
    const char *name;
    json_t *value;

    json_object_foreach(environment, name, value)
        if (isempty(name) || strchr(name, '='))
            return document_error(&(Document){.name = "the request"}, "environment", error,
                                  "has a name that is empty or holds \"=\"");
    return 0;
}
