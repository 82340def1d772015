package cli

import (
	"io"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"biller/internal/billing"
	"biller/ledger"
	"biller/ledger/books"
)

// gauges are metrics with their values. All come from the ledger, so every pod reports the same ones.
// They hold instants rather than ages, which would stand still in a Pushgateway or a text file.
type gauges struct{ *prometheus.Registry }

func (a *app) metricsOf(s *books.Status) gauges {
	g := gauges{prometheus.NewRegistry()}
	buildInfo := g.family("build_info", "The version of the biller that read the ledger.", "version")
	buildInfo.WithLabelValues(thisBuild(a.version).Version).Set(1)
	g.instant("status", "When these numbers were read from the ledger.", s.AsOf)
	g.instant("last_success",
		"When a run over the whole book last ended with nothing left to do; 0 if none has.", s.LastSuccess)
	g.instant("last_reconcile", "When a reconciliation last came to a verdict; 0 if none has.", s.LastReconciled)
	g.instant("oldest_due", "Since when the longest waiting subscription has been due; 0 if none is.", s.Due.Since)
	g.instant("oldest_unknown",
		"Since when the oldest unknown outcome has been unknown; 0 if none is.", s.Unknown.Since)
	g.number("halted", "1 while billing is halted.", oneIf(s.Halted))
	g.number("live_runs", "Runs that hold a lease.", s.Running)
	g.number("due_subscriptions", "Subscriptions that the next run has work on.", s.Due.N)
	g.number("unknown_outcomes", "Payments that were sent, and whose outcome is not known.", s.Unknown.N)
	g.number("awaiting_transfer_invoices", "Invoices that wait for a transfer, and are not overdue.", s.Transfers.N)
	g.number("overdue_invoices", "Invoices that wait for a transfer past their due date.", s.Overdue.N)
	g.number("open_exceptions", "Differences between the ledger and Stripe that are not resolved.", s.Exceptions.N)
	g.number("first_attempts", "The latest first attempts at a payment, 200 at most.", s.FirstAttempts)
	g.number("first_attempts_declined", "How many of biller_first_attempts were declined.", s.Declined)

	owed := g.family("owed_periods", "Periods that are not closed, by state.", "state")
	for _, state := range owedStates {
		owed.WithLabelValues(string(state)).Set(float64(s.Owed[state].N))
	}
	held := g.family("held_subscriptions", "Subscriptions that are held, by reason.", "reason")
	for _, reason := range billing.HoldReasons {
		held.WithLabelValues(string(reason)).Set(float64(s.Holds[reason].N))
	}
	g.today(s.Today)
	g.deliveries(s.Deliveries)
	g.lastRun(s.Runs)
	return g
}

func (g gauges) today(uses []books.CapUse) {
	used := g.family("daily_cap_used_minor",
		"What has been charged on this UTC day, or may yet be, in Stripe's minor units.", "currency")
	limit := g.family("daily_cap_minor", "The daily cap, in Stripe's minor units.", "currency")
	for _, use := range uses {
		used.WithLabelValues(string(use.Currency)).Set(float64(use.Used))
		if use.Cap != nil {
			limit.WithLabelValues(string(use.Currency)).Set(float64(*use.Cap))
		}
	}
}

// deliveries gives a channel that is not in use as zero.
func (g gauges) deliveries(used []books.ChannelStatus) {
	counts := g.family("deliveries", "Webhooks and mail that have not been sent, by state.", "channel", "state")
	oldest := g.family("oldest_delivery_timestamp_seconds",
		"Since when the longest waiting delivery has waited; 0 if none does.", "channel")
	byChannel := map[ledger.Channel]books.ChannelStatus{}
	for _, c := range used {
		byChannel[c.Channel] = c
	}
	for _, channel := range ledger.Channels {
		c := byChannel[channel]
		counts.WithLabelValues(string(channel), "unread").Set(float64(c.Unread))
		counts.WithLabelValues(string(channel), "waiting").Set(float64(c.Waiting))
		counts.WithLabelValues(string(channel), "failed").Set(float64(c.Failed))
		counts.WithLabelValues(string(channel), "dropped").Set(float64(c.Dropped))
		oldest.WithLabelValues(string(channel)).Set(float64(max(0, c.Since.Unix())))
	}
}

func (g gauges) lastRun(runs []books.RunRecord) {
	for _, r := range runs {
		if r.Outcome == "" {
			continue
		}
		g.instant("last_run", "When the last billing run ended.", r.Finished)
		g.number("last_run_exit_code", "Its exit code.", ExitCodes[r.Outcome])
		duration := g.family("last_run_duration_seconds", "How long it took.")
		duration.WithLabelValues().Set(r.Finished.Sub(r.Started).Seconds())
		g.number("last_run_paid_periods", "The periods that it collected.", r.Paid)
		g.number("last_run_declined_periods", "The declines that it met.", r.Declined)
		return
	}
}

func (g gauges) family(name, help string, labels ...string) *prometheus.GaugeVec {
	family := prometheus.NewGaugeVec(prometheus.GaugeOpts{Namespace: "biller", Name: name, Help: help}, labels)
	g.MustRegister(family)
	return family
}

func (g gauges) number(name, help string, n int) {
	g.family(name, help).WithLabelValues().Set(float64(n))
}

func (g gauges) instant(name, help string, t time.Time) {
	g.number(name+"_timestamp_seconds", help, int(max(0, t.Unix())))
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

func (a *app) writeMetrics(w io.Writer, s *books.Status) error {
	families, err := a.metricsOf(s).Gather()
	if err != nil {
		return err
	}
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(w, family); err != nil {
			return err
		}
	}
	return nil
}
