#include "coordinator/store/statements.h"

#include "lib/base/vector.h"

/* Every name in these comes from record_types, and every value is a parameter. */
Statements statements_make(const RecordType *type) {
    _cleanup_strings_ Vector names = {0}, keys = {0}, parameters = {0}, updates = {0}, matches = {0};
    _cleanup_free_ char *name_list = NULL, *key_list = NULL, *parameter_list = NULL, *update_list = NULL,
                        *match_list = NULL;

    for (size_t i = 0; type->attributes[i].name; i++) {
        const char *name = type->attributes[i].name;

        strings_add(&names, name);
        vector_push(&parameters, xasprintf("$%zu", i + 1));
        if (i >= type->key_count)
            vector_push(&updates, xasprintf("%s = excluded.%s", name, name));
        else {
            strings_add(&keys, name);
            vector_push(&matches, xasprintf("%s = $%zu", name, i + 1));
        }
    }

    name_list = strings_join(&names, ", ");
    key_list = strings_join(&keys, ", ");
    parameter_list = strings_join(&parameters, ", ");
    update_list = strings_join(&updates, ", ");
    match_list = strings_join(&matches, " AND ");
    return (Statements){
        .select = xasprintf("SELECT %s FROM %s", name_list, type->table),
        .order = xasprintf("ORDER BY %s", key_list),
        .upsert = xasprintf("INSERT INTO %s (%s) VALUES (%s) ON CONFLICT (%s) DO UPDATE SET %s", type->table, name_list,
                            parameter_list, key_list, update_list),
        .delete = xasprintf("DELETE FROM %s WHERE %s", type->table, match_list),
    };
}

void statements_done(Statements *statements) {
    free(statements->select);
    free(statements->order);
    free(statements->upsert);
    free(statements->delete);
}
