#include "coordinator/model/incident.h"

#include "coordinator/model/columns.h"

static const Attribute incident_attributes[] = {
    NUMBER(Incident, id),          TEXT(Incident, title),
    TEXT(Incident, author),        TEXT(Incident, resolution),
    TEXT(Incident, rule),          NUMBER(Incident, opened_usec),
    NUMBER(Incident, closed_usec), TEXT(Incident, nodes),
    TEXT(Incident, secrets),       TEXT(Incident, drill_name),
    TEXT(Incident, drill_node),    TEXT(Incident, drill_result),
    FLAG(Incident, is_cleared),    {0},
};

const RecordType incident_record = {
    .table = "incidents",
    .size = sizeof(Incident),
    .key_count = 1,
    .attributes = incident_attributes,
};
