# Each alert has an entry in docs/runbook.md. The hours suit an hourly run and a daily reconcile.
groups:
  - name: biller
    rules:
      - alert: BillerNoRecentSuccess
        # A large book takes several Jobs, and none but the last is a success. That is fine while it shrinks.
        expr: |
          time() - biller_last_success_timestamp_seconds > 3 * 3600
            unless biller_due_subscriptions < 0.97 * (biller_due_subscriptions offset 2h)
        for: 10m
        labels: { severity: page }
        annotations:
          summary: No billing run has succeeded for three hours.
          runbook: docs/runbook.md#no-recent-success

      - alert: BillerMetricsMissing
        # A test ledger's metrics in the same Pushgateway must not stand in for the live one's.
        expr: absent(biller_last_success_timestamp_seconds{mode!="test"})
        for: 2h
        labels: { severity: page }
        annotations:
          summary: There are no metrics from biller, so no other alert can fire.
          runbook: docs/runbook.md#metrics-are-missing

      - alert: BillerHalted
        expr: biller_halted == 1
        for: 5m
        labels: { severity: page }
        annotations:
          summary: Billing is halted.
          runbook: docs/runbook.md#billing-is-halted

      - alert: BillerOldUnknownOutcome
        expr: time() - (biller_oldest_unknown_timestamp_seconds > 0) > 3 * 3600
        for: 10m
        labels: { severity: page }
        annotations:
          summary: The outcome of a payment has been unknown for three hours.
          runbook: docs/runbook.md#an-outcome-stays-unknown

      - alert: BillerDeclinesJumped
        # Over 15%, and twice what it was in the week up to yesterday. At 50% biller halts by itself.
        expr: |
          biller_first_attempts_declined / (biller_first_attempts >= 50) > 0.15
            unless biller_first_attempts_declined / biller_first_attempts
              < 2 * avg_over_time(biller_first_attempts_declined[6d] offset 1d) / avg_over_time(biller_first_attempts[6d] offset 1d)
        for: 10m
        labels: { severity: page }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the latest first attempts were declined."
          runbook: docs/runbook.md#declines-have-jumped

      - alert: BillerBacklogGrowing
        expr: |
          time() - (biller_oldest_due_timestamp_seconds > 0) > 6 * 3600
            and biller_due_subscriptions > (biller_due_subscriptions offset 3h)
        for: 1h
        labels: { severity: ticket }
        annotations:
          summary: Subscriptions fall due faster than they are billed.
          runbook: docs/runbook.md#the-backlog-grows

      - alert: BillerOpenException
        expr: biller_open_exceptions > 0
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: "The ledger and Stripe disagree. Open exceptions: {{ $value }}."
          runbook: docs/runbook.md#an-exception-is-open

      - alert: BillerNotReconciled
        expr: time() - biller_last_reconcile_timestamp_seconds > 24 * 3600
        for: 26h
        labels: { severity: ticket }
        annotations:
          summary: The ledger is not being compared with Stripe.
          runbook: docs/runbook.md#nothing-is-reconciled

      - alert: BillerSubscriptionsHeld
        expr: biller_held_subscriptions{reason!~"at_stripe|taken_over"} > 0
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: "Subscriptions held for {{ $labels.reason }}, and not billed: {{ $value }}."
          runbook: docs/runbook.md#a-subscription-is-held

      - alert: BillerDeliveriesLate
        expr: time() - (biller_oldest_delivery_timestamp_seconds > 0) > 3 * 3600
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: "A {{ $labels.channel }} delivery has waited for three hours."
          runbook: docs/runbook.md#deliveries-are-late

      - alert: BillerDeliveriesFailed
        expr: biller_deliveries{state="failed"} > 0
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: "Deliveries by {{ $labels.channel }} that are no longer tried: {{ $value }}."
          runbook: docs/runbook.md#a-delivery-has-failed
