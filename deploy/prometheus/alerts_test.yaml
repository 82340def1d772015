# promtool test rules alerts_test.yaml. A line without exp_alerts demands silence.
rule_files: [alerts.yaml]
evaluation_interval: 5m

tests:
  - name: a stale success pages, though the Pushgateway goes on serving it
    interval: 1m
    input_series:
      - { series: 'biller_last_success_timestamp_seconds', values: 600x300 }
      - { series: 'biller_due_subscriptions', values: 0x300 }
    alert_rule_test:
      - { alertname: BillerNoRecentSuccess, eval_time: 3h }
      - alertname: BillerNoRecentSuccess
        eval_time: 4h
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations:
              summary: "No billing run has succeeded for three hours."
              runbook: docs/runbook.md#no-recent-success

  - name: a large book that is being worked off pages only when it stops shrinking
    interval: 1m
    input_series:
      - { series: 'biller_last_success_timestamp_seconds', values: 600x600 }
      - { series: 'biller_due_subscriptions', values: 1000000-1500x360 460000x240 }
    alert_rule_test:
      - { alertname: BillerNoRecentSuccess, eval_time: 5h }
      - alertname: BillerNoRecentSuccess
        eval_time: 9h
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations:
              summary: "No billing run has succeeded for three hours."
              runbook: docs/runbook.md#no-recent-success

  - name: a test ledger does not hide that the live one has gone silent
    interval: 1m
    input_series:
      - { series: 'biller_last_success_timestamp_seconds{mode="live"}', values: 1x60 }
      - { series: 'biller_last_success_timestamp_seconds{mode="test"}', values: 1x300 }
    alert_rule_test:
      - { alertname: BillerMetricsMissing, eval_time: 2h30m }
      - alertname: BillerMetricsMissing
        eval_time: 4h
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations:
              summary: "There are no metrics from biller, so no other alert can fire."
              runbook: docs/runbook.md#metrics-are-missing

  - name: a halt pages until it ends
    interval: 1m
    input_series:
      - { series: 'biller_halted', values: 0x30 1x30 0x30 }
    alert_rule_test:
      - { alertname: BillerHalted, eval_time: 20m }
      - { alertname: BillerHalted, eval_time: 80m }
      - alertname: BillerHalted
        eval_time: 50m
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations:
              summary: "Billing is halted."
              runbook: docs/runbook.md#billing-is-halted

  - name: an unknown outcome pages only once it is old
    interval: 1m
    input_series:
      - { series: 'biller_oldest_unknown_timestamp_seconds', values: 0x240 14400x300 }
    alert_rule_test:
      - { alertname: BillerOldUnknownOutcome, eval_time: 3h55m }
      - { alertname: BillerOldUnknownOutcome, eval_time: 6h }
      - alertname: BillerOldUnknownOutcome
        eval_time: 8h
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations:
              summary: "The outcome of a payment has been unknown for three hours."
              runbook: docs/runbook.md#an-outcome-stays-unknown

  - name: declines page when they jump
    interval: 5m
    input_series:
      - { series: 'biller_first_attempts', values: 200x900 }
      - { series: 'biller_first_attempts_declined', values: 10x600 60x300 }
    alert_rule_test:
      - { alertname: BillerDeclinesJumped, eval_time: 40h }
      - alertname: BillerDeclinesJumped
        eval_time: 52h
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations:
              summary: "30% of the latest first attempts were declined."
              runbook: docs/runbook.md#declines-have-jumped

  - name: a book whose declines are always high is left alone, and so is a small sample
    interval: 5m
    input_series:
      - { series: 'biller_first_attempts{ledger="high"}', values: 200x900 }
      - { series: 'biller_first_attempts_declined{ledger="high"}', values: 40x900 }
      - { series: 'biller_first_attempts{ledger="small"}', values: _x600 4x300 }
      - { series: 'biller_first_attempts_declined{ledger="small"}', values: _x600 3x300 }
    alert_rule_test:
      - { alertname: BillerDeclinesJumped, eval_time: 52h }

  - name: a backlog is reported while it is late and grows
    interval: 1m
    input_series:
      - { series: 'biller_oldest_due_timestamp_seconds', values: 60x900 }
      - { series: 'biller_due_subscriptions', values: 100+10x540 5500-15x360 }
    alert_rule_test:
      - { alertname: BillerBacklogGrowing, eval_time: 5h }
      - { alertname: BillerBacklogGrowing, eval_time: 13h }
      - alertname: BillerBacklogGrowing
        eval_time: 8h
        exp_alerts:
          - exp_labels: { severity: ticket }
            exp_annotations:
              summary: "Subscriptions fall due faster than they are billed."
              runbook: docs/runbook.md#the-backlog-grows

  - name: an exception is reported while it is open
    interval: 1m
    input_series:
      - { series: 'biller_open_exceptions', values: 0x30 2x30 0x30 }
    alert_rule_test:
      - { alertname: BillerOpenException, eval_time: 20m }
      - { alertname: BillerOpenException, eval_time: 80m }
      - alertname: BillerOpenException
        eval_time: 55m
        exp_alerts:
          - exp_labels: { severity: ticket }
            exp_annotations:
              summary: "The ledger and Stripe disagree. Open exceptions: 2."
              runbook: docs/runbook.md#an-exception-is-open

  - name: one missed reconcile is borne, and two are reported
    interval: 5m
    input_series:
      - { series: 'biller_last_reconcile_timestamp_seconds', values: 60x700 }
    alert_rule_test:
      - { alertname: BillerNotReconciled, eval_time: 48h }
      - alertname: BillerNotReconciled
        eval_time: 52h
        exp_alerts:
          - exp_labels: { severity: ticket }
            exp_annotations:
              summary: "The ledger is not being compared with Stripe."
              runbook: docs/runbook.md#nothing-is-reconciled

  - name: a hold is reported with its reason
    interval: 1m
    input_series:
      - { series: 'biller_held_subscriptions{reason="price_jump"}', values: 0x30 3x30 }
      - { series: 'biller_held_subscriptions{reason="backlog"}', values: 0x61 }
      - { series: 'biller_held_subscriptions{reason="taken_over"}', values: 900x61 }
    alert_rule_test:
      - { alertname: BillerSubscriptionsHeld, eval_time: 20m }
      - alertname: BillerSubscriptionsHeld
        eval_time: 55m
        exp_alerts:
          - exp_labels: { severity: ticket, reason: price_jump }
            exp_annotations:
              summary: "Subscriptions held for price_jump, and not billed: 3."
              runbook: docs/runbook.md#a-subscription-is-held

  - name: a delivery may wait for a few runs, and a channel with none never alerts
    interval: 5m
    input_series:
      - { series: 'biller_oldest_delivery_timestamp_seconds{channel="webhook"}', values: 60x60 }
      - { series: 'biller_oldest_delivery_timestamp_seconds{channel="mail"}', values: 0x60 }
    alert_rule_test:
      - { alertname: BillerDeliveriesLate, eval_time: 2h }
      - alertname: BillerDeliveriesLate
        eval_time: 4h
        exp_alerts:
          - exp_labels: { severity: ticket, channel: webhook }
            exp_annotations:
              summary: "A webhook delivery has waited for three hours."
              runbook: docs/runbook.md#deliveries-are-late

  - name: a failed delivery is reported, and a dropped one is not
    interval: 1m
    input_series:
      - { series: 'biller_deliveries{channel="mail",state="failed"}', values: 0x30 2x30 }
      - { series: 'biller_deliveries{channel="mail",state="dropped"}', values: 5x61 }
    alert_rule_test:
      - { alertname: BillerDeliveriesFailed, eval_time: 20m }
      - alertname: BillerDeliveriesFailed
        eval_time: 55m
        exp_alerts:
          - exp_labels: { severity: ticket, channel: mail, state: failed }
            exp_annotations:
              summary: "Deliveries by mail that are no longer tried: 2."
              runbook: docs/runbook.md#a-delivery-has-failed
