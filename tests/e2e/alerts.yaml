# For `promtool test rules`. Each rule is seen silent and then firing.
rule_files: [../../monitoring/alerts.yaml]

tests:
  - interval: 1m
    input_series:
      - {series: 'refit_overdue_cves{priority="exploited"}', values: 0x4 2x5}
      - {series: 'refit_overdue_cves{priority="any"}', values: 0x4 2x5}
      - {series: 'refit_nodes{state="silent"}', values: 1x3 0 1x10}
      - {series: 'refit_nodes{state="online"}', values: 5x15}
      - {series: 'refit_feed_stale{feed="cna"}', values: 1x200}
      - {series: 'refit_feed_stale{feed="kev"}', values: 1x60 0x140}
    alert_rule_test:
      - {eval_time: 4m, alertname: RefitDeadlineMissed}
      - eval_time: 5m
        alertname: RefitDeadlineMissed
        exp_alerts:
          - exp_labels: {severity: critical, priority: exploited}
            exp_annotations:
              summary: 2 open CVEs of priority exploited are past their deadline
              description: "`refit latency` lists them. Roll out a kernel that closes them, or contain them."
      - {eval_time: 9m, alertname: RefitNodeSilent}
      - eval_time: 10m
        alertname: RefitNodeSilent
        exp_alerts:
          - exp_labels: {severity: warning, state: silent}
            exp_annotations:
              summary: 1 nodes are silent, and their sandboxes cannot be patched
              description: "`refit node list` names them. Mend each one, or retire it."
      - {eval_time: 179m, alertname: RefitFeedStale}
      - eval_time: 180m
        alertname: RefitFeedStale
        exp_alerts:
          - exp_labels: {severity: warning, feed: cna}
            exp_annotations:
              summary: The feed cna is stale, so new CVEs may be missing
              description: "`refit feed status` shows its age and its last error."

  - interval: 1m
    input_series:
      - {series: 'refit_rollout_active{channel="stuck"}', values: 1x60}
      - {series: 'refit_rollout_resting{channel="stuck"}', values: 0x60}
      - {series: 'refit_rollout_moved_sandboxes{channel="stuck"}', values: 3x60}
      - {series: 'refit_rollout_active{channel="moving"}', values: 1x60}
      - {series: 'refit_rollout_resting{channel="moving"}', values: 0x60}
      - {series: 'refit_rollout_moved_sandboxes{channel="moving"}', values: 0+1x60}
      - {series: 'refit_rollout_active{channel="soaking"}', values: 1x60}
      - {series: 'refit_rollout_resting{channel="soaking"}', values: 1x60}
      - {series: 'refit_rollout_moved_sandboxes{channel="soaking"}', values: 1x60}
      - {series: 'refit_rollout_active{channel="idle"}', values: 0x60}
      - {series: 'refit_rollout_resting{channel="idle"}', values: 0x60}
      - {series: 'refit_rollout_moved_sandboxes{channel="idle"}', values: 9x60}
    alert_rule_test:
      - {eval_time: 29m, alertname: RefitRolloutStuck}
      - eval_time: 45m
        alertname: RefitRolloutStuck
        exp_alerts:
          - exp_labels: {severity: warning, channel: stuck}
            exp_annotations:
              summary: The rollout of channel stuck has moved no sandbox for 30 minutes
              description: "`refit rollout status` says what it waits for."

  - interval: 1m
    input_series:
      - {series: 'up{job="refit-coordinator", instance="leader"}', values: 1x20 0x20}
      - {series: 'up{job="refit-coordinator", instance="standby"}', values: 0x40}
      - {series: 'up{job="another"}', values: 0x40}
    alert_rule_test:
      - {eval_time: 30m, alertname: RefitFiguresUnknown}
      - eval_time: 40m
        alertname: RefitFiguresUnknown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Refit cannot say what the fleet is exposed to
              description: "No coordinator leads, or it has no advisories or cannot judge a kernel. See `refit latency`."

  - interval: 1m
    input_series:
      - {series: 'refit_webhook_failing{webhook="ops"}', values: 1x40}
    alert_rule_test:
      - {eval_time: 29m, alertname: RefitWebhookFailing}
      - eval_time: 30m
        alertname: RefitWebhookFailing
        exp_alerts:
          - exp_labels: {severity: warning, webhook: ops}
            exp_annotations:
              summary: The webhook ops is not getting its events
              description: "`refit webhooks` shows its backlog and its last error."

  - interval: 5m
    input_series:
      - {series: 'refit_remedy_cves{priority="escalation",remedy="update"}', values: 3x320}
      - {series: 'refit_remedy_cves{priority="escalation",remedy="none"}', values: 5x320}
      - {series: 'refit_remedy_cves{priority="exploited",remedy="branch"}', values: 0 1x320}
    alert_rule_test:
      - {eval_time: 23h, alertname: RefitUpdateWaiting}
      - eval_time: 25h
        alertname: RefitUpdateWaiting
        exp_alerts:
          - exp_labels: {severity: warning, priority: escalation, remedy: update}
            exp_annotations:
              summary: An update would close 3 open CVEs of priority escalation
              description: "`refit triage` names the release. Build it, and roll it out."
      - {eval_time: 0h, alertname: RefitExploitedWithoutUpdate}
      - eval_time: 1h
        alertname: RefitExploitedWithoutUpdate
        exp_alerts:
          - exp_labels: {severity: critical, priority: exploited, remedy: branch}
            exp_annotations:
              summary: No update closes 1 exploited CVEs, whose remedy is branch
              description: "`refit triage --priority exploited` lists them. Change branch, carry a patch, or contain them."
