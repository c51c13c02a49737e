# Each rule is quiet, fires and clears: `promtool test rules deploy/alerts.test.yml`.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'remit_reconciliation_breaks{ledger="alpha"}', values: 0 2 0}
      - {series: 'remit_reconciliation_breaks{ledger="beta"}', values: 0 0 0}
    alert_rule_test:
      - {alertname: RemitBooksBroken, eval_time: 0m}
      - alertname: RemitBooksBroken
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: {summary: "The last reconciliation found a break. Run `remit reconcile`."}
      - {alertname: RemitBooksBroken, eval_time: 2m}
  - interval: 1m
    input_series:
      - {series: 'remit_reconciliation_age_seconds{ledger="alpha"}', values: 90000+60x130 0}
    alert_rule_test:
      - {alertname: RemitNotReconciled, eval_time: 90m}
      - alertname: RemitNotReconciled
        eval_time: 130m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations: {summary: "No reconciliation has finished for more than a day."}
      - {alertname: RemitNotReconciled, eval_time: 131m}
  - interval: 1m
    input_series:
      - {series: 'remit_ledger_up{ledger="alpha"}', values: 1 stale _ _ _ 1}
    alert_rule_test:
      - {alertname: RemitNoWorker, eval_time: 2m}
      - alertname: RemitNoWorker
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: {summary: "No worker is being scraped."}
      - {alertname: RemitNoWorker, eval_time: 5m}
  - interval: 1m
    input_series:
      - {series: 'remit_ledger_up{ledger="alpha",instance="one"}', values: 0x9}
      - {series: 'remit_ledger_up{ledger="alpha",instance="two"}', values: 1x3 0x3 1}
    alert_rule_test:
      - {alertname: RemitLedgerDown, eval_time: 3m}
      - alertname: RemitLedgerDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: page, ledger: alpha}
            exp_annotations: {summary: "No worker can commit to ledger alpha."}
      - {alertname: RemitLedgerDown, eval_time: 8m}
  - interval: 1m
    input_series:
      - {series: 'remit_temporal_up{instance="one"}', values: 0x9}
      - {series: 'remit_temporal_up{instance="two"}', values: 1x3 0x3 1}
    alert_rule_test:
      - {alertname: RemitTemporalDown, eval_time: 3m}
      - alertname: RemitTemporalDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: {summary: "No worker can reach Temporal."}
      - {alertname: RemitTemporalDown, eval_time: 8m}
  - interval: 1m
    input_series:
      - {series: 'remit_oldest_moving_transfer_seconds{ledger="alpha"}', values: 290 350 0}
    alert_rule_test:
      - {alertname: RemitTransferStuck, eval_time: 0m}
      - alertname: RemitTransferStuck
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: page, ledger: alpha}
            exp_annotations: {summary: "A transfer that waits at no gate has been open for five minutes. See `remit list --open`."}
      - {alertname: RemitTransferStuck, eval_time: 2m}
  - interval: 1m
    input_series:
      - {series: 'remit_reviews_total{reason="large_amount"}', values: 0+1x30}
      - {series: 'remit_reviews_total{reason="payout_unknown"}', values: 0x4 1x25}
    alert_rule_test:
      - {alertname: RemitCompensationStuck, eval_time: 4m}
      - alertname: RemitCompensationStuck
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: {summary: "A refund or a payout is stuck. See `remit list --status manual_review`."}
      - {alertname: RemitCompensationStuck, eval_time: 25m}
  - interval: 1m
    input_series:
      - {series: 'remit_open_reviews{ledger="alpha"}', values: 3x302}
      - {series: 'remit_oldest_review_seconds{ledger="alpha"}', values: 600x300 14401 600}
    alert_rule_test:
      - {alertname: RemitReviewsWaiting, eval_time: 300m}
      - alertname: RemitReviewsWaiting
        eval_time: 301m
        exp_alerts:
          - exp_labels: {severity: ticket, ledger: alpha}
            exp_annotations: {summary: "A transfer has been waiting for a person for four hours."}
      - {alertname: RemitReviewsWaiting, eval_time: 302m}
  - interval: 1m
    input_series:
      - {series: 'remit_outbox_lag_seconds{ledger="alpha"}', values: 590 650 0}
    alert_rule_test:
      - {alertname: RemitOutboxLagging, eval_time: 0m}
      - alertname: RemitOutboxLagging
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: ticket, ledger: alpha}
            exp_annotations: {summary: "Events have been undelivered for ten minutes. See `remit events`."}
      - {alertname: RemitOutboxLagging, eval_time: 2m}
