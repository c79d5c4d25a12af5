# Prometheus alert rules for Refit. They expect the job names in prometheus.yaml.
groups:
  - name: refit
    rules:
      - alert: RefitDeadlineMissed
        expr: refit_overdue_cves{priority!="any"} > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} open CVEs of priority {{ $labels.priority }} are past their deadline"
          description: "`refit latency` lists them. Roll out a kernel that closes them, or contain them."

      - alert: RefitUpdateWaiting
        expr: refit_remedy_cves{remedy="update", priority=~"exploited|escalation"} > 0
        for: 1d
        labels: {severity: warning}
        annotations:
          summary: "An update would close {{ $value }} open CVEs of priority {{ $labels.priority }}"
          description: "`refit triage` names the release. Build it, and roll it out."

      - alert: RefitExploitedWithoutUpdate
        expr: refit_remedy_cves{remedy!="update", priority="exploited"} > 0
        labels: {severity: critical}
        annotations:
          summary: "No update closes {{ $value }} exploited CVEs, whose remedy is {{ $labels.remedy }}"
          description: "`refit triage --priority exploited` lists them. Change branch, carry a patch, or contain them."

      - alert: RefitRolloutStuck
        expr: |
          refit_rollout_active == 1
            and min_over_time(refit_rollout_active[30m]) == 1
            and max_over_time(refit_rollout_resting[30m]) == 0
            and changes(refit_rollout_moved_sandboxes[30m]) == 0
            and refit_rollout_active offset 30m == 1
        labels: {severity: warning}
        annotations:
          summary: "The rollout of channel {{ $labels.channel }} has moved no sandbox for 30 minutes"
          description: "`refit rollout status` says what it waits for."

      - alert: RefitFeedStale
        expr: refit_feed_stale == 1
        for: 3h
        labels: {severity: warning}
        annotations:
          summary: "The feed {{ $labels.feed }} is stale, so new CVEs may be missing"
          description: "`refit feed status` shows its age and its last error."

      - alert: RefitNodeSilent
        expr: refit_nodes{state="silent"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} nodes are silent, and their sandboxes cannot be patched"
          description: "`refit node list` names them. Mend each one, or retire it."

      # A standby listens on no port, so only the leader is ever up.
      - alert: RefitFiguresUnknown
        expr: absent(up{job="refit-coordinator"} == 1) or refit_verdicts_known == 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "Refit cannot say what the fleet is exposed to"
          description: "No coordinator leads, or it has no advisories or cannot judge a kernel. See `refit latency`."

      - alert: RefitWebhookFailing
        expr: refit_webhook_failing == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The webhook {{ $labels.webhook }} is not getting its events"
          description: "`refit webhooks` shows its backlog and its last error."
