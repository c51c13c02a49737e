# Example Prometheus rules. docs/runbook.md says what to do about each.
# Every worker reports the same gauges, so the rules take their maximum.
groups:
  - name: remit
    rules:
      - alert: RemitBooksBroken
        expr: max(remit_reconciliation_breaks) > 0
        labels: {severity: page}
        annotations: {summary: "The last reconciliation found a break. Run `remit reconcile`."}
      - alert: RemitNotReconciled
        expr: max(remit_reconciliation_age_seconds) > 26 * 3600 or absent(remit_reconciliation_age_seconds)
        for: 1h
        labels: {severity: ticket}
        annotations: {summary: "No reconciliation has finished for more than a day."}
      - alert: RemitNoWorker
        expr: absent(remit_ledger_up)
        for: 2m
        labels: {severity: page}
        annotations: {summary: "No worker is being scraped."}
      - alert: RemitLedgerDown
        expr: max by (ledger) (remit_ledger_up) == 0
        for: 2m
        labels: {severity: page}
        annotations: {summary: "No worker can commit to ledger {{ $labels.ledger }}."}
      - alert: RemitTemporalDown
        expr: max(remit_temporal_up) == 0
        for: 2m
        labels: {severity: page}
        annotations: {summary: "No worker can reach Temporal."}
      - alert: RemitTransferStuck
        expr: max by (ledger) (remit_oldest_moving_transfer_seconds) > 300
        labels: {severity: page}
        annotations: {summary: "A transfer that waits at no gate has been open for five minutes. See `remit list --open`."}
      - alert: RemitCompensationStuck
        expr: sum(increase(remit_reviews_total{reason=~"compensation_stuck|payout_unknown"}[15m])) > 0
        labels: {severity: page}
        annotations: {summary: "A refund or a payout is stuck. See `remit list --status manual_review`."}
      - alert: RemitReviewsWaiting
        expr: max by (ledger) (remit_oldest_review_seconds) > 4 * 3600
        labels: {severity: ticket}
        annotations: {summary: "A transfer has been waiting for a person for four hours."}
      - alert: RemitOutboxLagging
        expr: max by (ledger) (remit_outbox_lag_seconds) > 600
        labels: {severity: ticket}
        annotations: {summary: "Events have been undelivered for ten minutes. See `remit events`."}
