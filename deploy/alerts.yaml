# Example Prometheus rules. Replicas report the same figures from the database, hence max().
groups:
  - name: sayso
    rules:
      - alert: SaysoRunStuck
        expr: max(sayso_runs_needing_an_admin) > 0
        for: 5m
        annotations:
          summary: "A run needs a person. See: sayso runs list --needs-admin"
      - alert: SaysoNoWorker
        expr: max(sayso_oldest_ready_run_seconds) > 300
        annotations:
          summary: "A decided run is not being resumed. See: sayso runs list --status ready"
      - alert: SaysoApprovalWaiting
        expr: max(sayso_oldest_pending_approval_seconds) > 4 * 3600
        annotations:
          summary: A call has waited for a reviewer for four hours.
      - alert: SaysoHoldLasts
        expr: max(sayso_oldest_hold_seconds) > 3600
        annotations:
          summary: "A hold has stopped calls for an hour. See: sayso holds list"
      - alert: SaysoHeldAfterRestore
        expr: max(sayso_automatic_holds) > 0
        for: 1m
        annotations:
          summary: "The database may have gone back in time, and no call starts. See: sayso holds list"
      - alert: SaysoWebhookLag
        expr: max(sayso_webhook_lag_seconds) > 900
        annotations:
          summary: An event has been undelivered for 15 minutes.
      - alert: SaysoDeliveryFailed
        expr: max(delta(sayso_failed_deliveries[1h])) > 0
        annotations:
          summary: A delivery was given up.
      - alert: SaysoSlackDisconnected
        expr: min(sayso_slack_disconnected) > 0
        for: 2m
        annotations:
          summary: No replica hears Slack's buttons. Look for slack_socket_failed in the log.
      - alert: SaysoRowSetAside
        expr: sum(increase(sayso_failed_rows_total[10m])) > 0
        annotations:
          summary: A row cannot be handled. Look for row_set_aside in the log.
      - alert: SaysoSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(sayso_request_seconds_bucket{waited="false"}[5m]))) > 1
        for: 10m
        annotations:
          summary: Requests are slow.
      - alert: SaysoDown
        expr: absent(sayso_pending_approvals)
        for: 2m
        annotations:
          summary: No replica answers, or none reaches the database.
