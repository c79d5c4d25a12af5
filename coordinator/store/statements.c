#include "coordinator/store/statements.h"

#include "lib/base/vector.h"

static char *make_merge(const RecordType *type, const char *name_list, const char *key_list, const char *update_list) {
    _cleanup_strings_ Vector arrays = {0};
    _cleanup_free_ char *array_list = NULL;

    for (const Attribute *attribute = type->attributes; attribute->name; attribute++)
        vector_push(&arrays,
                    xasprintf("$%zu::%s[]", arrays.count + 2, attribute_is_number(attribute) ? "bigint" : "text"));

    array_list = strings_join(&arrays, ", ");
    return xasprintf("WITH changes AS (SELECT DISTINCT ON (%3$s) * FROM unnest($1::boolean[], %4$s)"
                     " WITH ORDINALITY AS given (is_deletion, %2$s, ordinality) ORDER BY %3$s, ordinality DESC),"
                     " deleted AS (DELETE FROM %1$s WHERE (%3$s) IN (SELECT %3$s FROM changes WHERE is_deletion))"
                     " INSERT INTO %1$s (%2$s) SELECT %2$s FROM changes WHERE NOT is_deletion"
                     " ON CONFLICT (%3$s) DO UPDATE SET %5$s",
                     type->table, name_list, key_list, array_list, update_list);
}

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
        .merge = type->has_unique_column ? NULL : make_merge(type, name_list, key_list, update_list),
        .column_count = names.count,
    };
}

void statements_done(Statements *statements) {
    free(statements->select);
    free(statements->order);
    free(statements->upsert);
    free(statements->delete);
    free(statements->merge);
}
