/* The tables of routes. Each is in the file that is named for it. */
#pragma once

#include "coordinator/api/request.h"

extern const Route access_routes[];
extern const Route alarm_routes[];
extern const Route audit_routes[];
extern const Route backup_routes[];
extern const Route containment_routes[];
extern const Route coverage_routes[];
extern const Route cve_routes[];
extern const Route drill_routes[];
extern const Route edge_routes[];
extern const Route event_routes[];
extern const Route feed_routes[];
extern const Route fleet_map_routes[];
extern const Route host_latency_routes[];
extern const Route image_routes[];
extern const Route incident_routes[];
extern const Route kernel_routes[];
extern const Route latency_routes[];
extern const Route metrics_routes[];
extern const Route next_step_routes[];
extern const Route node_routes[];
extern const Route plan_routes[];
extern const Route policy_routes[];
extern const Route posture_routes[];
extern const Route preview_routes[];
extern const Route rollout_routes[];
extern const Route rotation_routes[];
extern const Route sandbox_fact_routes[];
extern const Route sandbox_list_routes[];
extern const Route sandbox_routes[];
extern const Route search_routes[];
extern const Route secret_routes[];
extern const Route session_routes[];
extern const Route tenant_routes[];
extern const Route triage_routes[];
extern const Route usage_routes[];

/* Made from the table that edges share. */
const Route *api_task_routes(void);
