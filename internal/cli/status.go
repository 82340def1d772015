package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"biller/internal/billing"
	"biller/internal/collect"
	"biller/job"
	"biller/ledger/books"
)

type statusOptions struct {
	export exportOptions
	format format
}

func (a *app) statusCommand() *cobra.Command {
	var o statusOptions
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the health of billing at a glance",
		Long: "Show the last runs, what is due and how late, unknown outcomes, what waits for an invoice, " +
			`overdue invoices, credit, holds, a halt, today's use of the cap, and
open exceptions. It reads only the ledger, and needs no key. Counts over 10,000 may be estimates, and then say so.

It exits 3 if billing is halted, a subscription is held or an exception is open.`,
		Example: `  biller status
  biller status --format prometheus
  biller status --metrics-file /var/lib/node_exporter/biller.prom`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.status(cmd.Context(), &o) },
	}
	o.export.register(cmd)
	o.format.register(cmd, "prometheus")
	return cmd
}

func (a *app) status(ctx context.Context, o *statusOptions) error {
	l, err := a.openLedger(ctx, shortStatements)
	if err != nil {
		return err
	}
	s, err := books.Of(l).Under(a.rules).Status(ctx)
	if err != nil {
		return err
	}
	if o.format.String() == "prometheus" {
		err = a.writeMetrics(a.stdout, s)
	} else {
		err = a.print(&o.format, s, func(p *page) { printStatus(p, s) })
	}
	return cmp.Or(err, a.export(ctx, &o.export, s), attention(s))
}

// attention is an error if the ledger waits for a person.
func attention(s *books.Status) error {
	var causes []string
	if s.Halted {
		causes = append(causes, "billing is halted")
	}
	if held := s.Held(); held.N > 0 {
		causes = append(causes, counted(held, "subscription")+" held")
	}
	if s.Exceptions.N > 0 {
		causes = append(causes, counted(s.Exceptions, "exception")+" open")
	}
	if causes == nil {
		return nil
	}
	return job.NeedsPerson{Err: errors.New("a person is needed: " + strings.Join(causes, "; "))}
}

func printStatus(p *page, s *books.Status) {
	p.row("Ledger", describeLedger(s))
	if s.Halted {
		const text = "%s by %s: %s. `biller resume` starts it again"
		p.row("Halted", fmt.Sprintf(text, ago(s.Halt.At, s.AsOf), s.Halt.By, s.Halt.Reason))
	}
	p.row("Last success", ago(s.LastSuccess, s.AsOf))
	p.row("Due", describeWaiting(s.Due, "subscription", s.AsOf))
	p.row("Unknown", describeWaiting(s.Unknown, "outcome", s.AsOf))
	p.row("Owed", cmp.Or(describeOwed(s), "nothing"))
	if s.Overdue.N > 0 {
		p.row("Overdue", counted(s.Overdue, "invoice")+": `biller invoice list --overdue` lists them")
	}
	for _, u := range s.Unbilled {
		p.row("Not yet billed", describeUnbilled(u))
	}
	holds := breakdown(s.Holds, billing.HoldReasons)
	p.row("Held", withAdvice(holds, "`biller subscription list --standing held` says why"))
	if s.FirstAttempts > 0 {
		p.row("Declined", fmt.Sprintf("%d of the last %s", s.Declined, plural(s.FirstAttempts, "first attempt")))
	}
	for _, today := range s.Today {
		limit := ", with no cap"
		if today.Cap != nil {
			limit = " of a cap of " + today.Currency.Format(*today.Cap)
		}
		p.row("Today (UTC)", today.Currency.Format(today.Used)+limit)
	}
	printChannels(p, s.Deliveries, s.AsOf)
	p.row("Reconciled", ago(s.LastReconciled, s.AsOf))
	if s.Exceptions.N > 0 {
		count := about(s.Exceptions) + strconv.Itoa(s.Exceptions.N)
		p.row("Exceptions", count+" open: `biller reconcile exceptions` lists them")
	} else {
		p.row("Exceptions", "none")
	}
	printRuns(p, s.Runs)
}

func describeOwed(s *books.Status) string {
	transfers := map[string]books.Count{"awaiting a transfer": s.Transfers, "overdue": s.Overdue}
	byTransfer := breakdown(transfers, []string{"awaiting a transfer", "overdue"})
	return joinNonEmpty(", ", breakdown(s.Owed, owedStates), byTransfer)
}

func describeUnbilled(u books.Unbilled) string {
	var parts []string
	if u.WaitingLines > 0 {
		parts = append(parts, u.Currency.Format(u.Waiting)+" on "+plural(u.WaitingLines, "waiting line"))
	}
	if u.Carried > 0 {
		parts = append(parts, u.Currency.Format(u.Carried)+" too small to charge")
	}
	if u.Credit > 0 {
		parts = append(parts, u.Currency.Format(u.Credit)+" of credit")
	}
	return strings.Join(parts, ", ")
}

func printRuns(p *page, runs []books.RunRecord) {
	if len(runs) == 0 {
		return
	}
	p.row()
	p.row("STARTED", "TOOK", "OUTCOME", "PAID", "DECLINED", "BY", "NOTE")
	for _, r := range runs {
		outcome := "killed"
		took, paid, declined := "-", "-", "-"
		if r.Outcome != "" {
			outcome = string(r.Outcome)
			took = span(r.Finished.Sub(r.Started))
			paid = strconv.Itoa(r.Paid)
			declined = strconv.Itoa(r.Declined)
		} else if r.Alive {
			outcome = "running"
		}
		failure, _, _ := strings.Cut(r.Error, "\n")
		note := strings.TrimSpace(r.Scope + " " + cmp.Or(failure, r.Reason))
		p.row(r.Started.UTC().Format(time.RFC3339), took, outcome, paid, declined, r.Author, note)
	}
}

func describeLedger(s *books.Status) string {
	if s.Account == "" {
		return s.Namespace + ", which has not run yet"
	}
	return fmt.Sprintf("%s, on %s in %s mode", s.Namespace, s.Account, modeName(s.Live))
}

func modeName(live bool) string {
	if live {
		return "live"
	}
	return "test"
}

func describeWaiting(w books.Waiting, noun string, now time.Time) string {
	switch {
	case w.N == 0:
		return "none"
	case w.Since.IsZero():
		return counted(w.Count, noun)
	default:
		return counted(w.Count, noun) + ", the oldest for " + span(now.Sub(w.Since))
	}
}

var owedStates = []collect.State{
	collect.Open, collect.Unknown, collect.Pending, collect.Dunning, collect.Unpaid, collect.Returned,
}

// breakdown writes "3 pending, 12 dunning".
func breakdown[Key ~string](counts map[Key]books.Count, order []Key) string {
	var parts []string
	for _, key := range order {
		if c := counts[key]; c.N > 0 {
			parts = append(parts, fmt.Sprintf("%s%d %s", about(c), c.N, key))
		}
	}
	return strings.Join(parts, ", ")
}

func withAdvice(text, advice string) string {
	if text == "" {
		return "none"
	}
	return text + ": " + advice
}

func counted(c books.Count, noun string) string { return about(c) + plural(c.N, noun) }

func about(c books.Count) string {
	if c.Estimated {
		return "about "
	}
	return ""
}

func ago(t, now time.Time) string {
	if t.IsZero() {
		return "never"
	}
	return fmt.Sprintf("%s (%s ago)", t.UTC().Format(time.RFC3339), span(now.Sub(t)))
}

// span writes a duration in the one unit that a person would use.
func span(d time.Duration) string {
	switch {
	case d < 2*time.Minute:
		return fmt.Sprintf("%d s", max(0, d/time.Second))
	case d < 2*time.Hour:
		return fmt.Sprintf("%d min", d/time.Minute)
	case d < 72*time.Hour:
		return fmt.Sprintf("%d h", d/time.Hour)
	default:
		return fmt.Sprintf("%d days", d/(24*time.Hour))
	}
}
