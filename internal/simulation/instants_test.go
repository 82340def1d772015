package simulation

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"
)

// This is all that the model takes from the ledger: when an invoice was issued, declined and closed. That depends
// on which runs survived. No query here reads an amount.

// row is one revision of an invoice.
type row struct {
	ID, Name, State          string
	Revision                 int
	Issued, Declined, Closed time.Time // the last two are far in the future until they happen
	Canceled                 bool      // Stripe had to cancel its intent first
	Unsent                   bool      // it had nothing to charge, or too little
	Adopted                  string    // the intent
	Corrects                 string    // the first day of a period whose prorations it has apart, for the sake of their tax
}

const selectRows = `
	SELECT i.account_id AS id, CASE kind WHEN 'cycle' THEN name ELSE kind || '/' || named_by END AS name, i.state,
		revision, issued_at AS issued, least(first_declined_at, e.declined, '2200-01-01') AS declined,
		coalesce(closed_at, '2200-01-01') AS closed, coalesce(cancels, 0) > 0 AS canceled,
		(i.state IN ('paid', 'carried') AND charge_id IS NULL OR note LIKE 'too small%') IS TRUE AS unsent,
		coalesce(e.adopted, '') AS adopted,
		CASE WHEN named_by LIKE 'lines %' THEN (
			SELECT min(period_start)::text FROM lines l WHERE (l.account_id, l.invoice_name) = (i.account_id, i.name)
		) ELSE '' END AS corrects
	FROM invoices i LEFT JOIN (
		SELECT invoice_id, min(at) FILTER (WHERE type LIKE '%.declined') AS declined,
			min(intent_id) FILTER (WHERE type LIKE '%.adopted') AS adopted
		FROM events GROUP BY 1
	) e ON e.invoice_id = account_id || ':' || name || CASE WHEN revision > 1 THEN '.' || revision ELSE '' END
	WHERE kind <> 'one_off' ORDER BY 1, 2, revision`

// selectSweeps has the instants at which a pass over a canceled subscription gave up what waited.
const selectSweeps = `
	SELECT DISTINCT subscription_id AS id, at AS closed FROM events
	WHERE type = 'subscription.line_voided' OR code = 'written_off'`

// lostLedger is what a ledger had when a restore replaced it.
type lostLedger struct {
	at   time.Time
	rows map[string][]row
}

func kindOf(invoice string) string {
	if kind, _, found := strings.Cut(invoice, "/"); found {
		return kind
	}
	return "cycle"
}

// readRows returns rows by subscription. What a command did when it was entered again counts from its first time.
func (s *simulation) readRows(query string) map[string][]row {
	var rows []row
	s.Must(sqlx.NewDb(s.DB, "postgres").Select(&rows, query))
	byID := map[string][]row{}
	for _, r := range rows {
		r.Issued = cmp.Or(s.firstEntered[r.Issued.UnixMicro()], r.Issued)
		r.Closed = cmp.Or(s.firstEntered[r.Closed.UnixMicro()], r.Closed)
		byID[r.ID] = append(byID[r.ID], r)
	}
	return byID
}

// readInvoices returns each subscription's invoices. One that was adopted was issued by a ledger that is lost.
func (s *simulation) readInvoices() map[string][]row {
	byID := s.readRows(selectRows)
	for id, rows := range byID {
		for _, adopted := range where(rows, func(r row) bool { return r.Adopted != "" }) {
			intent, _ := s.Sim.Intent(adopted.Adopted)
			i := slices.IndexFunc(s.lost, func(l lostLedger) bool { return l.at.After(intent.Created) })
			if i < 0 {
				s.T.Errorf("%s: %s was adopted, and no ledger had lost it", id, adopted.Name)
				continue
			}
			byID[id] = withLostHistory(byID[id], adopted, s.lost[i].rows[id])
		}
	}
	return byID
}

// withLostHistory dates an adopted invoice as the lost ledger did, and so too those before it that had
// nothing to charge.
func withLostHistory(rows []row, adopted row, lost []row) []row {
	revisions := where(lost, func(r row) bool { return r.Name == adopted.Name })
	if len(revisions) == 0 {
		return rows
	}
	slices.SortFunc(revisions, func(a, b row) int { return a.Revision - b.Revision })
	adopted.Issued = revisions[len(revisions)-1].Issued
	revisions[len(revisions)-1] = adopted
	unsent := where(lost, func(r row) bool {
		isEarlier := r.Issued.Before(adopted.Issued) || r.Issued.Equal(adopted.Issued) && r.Name < adopted.Name
		// Only a period's payment accounts for those before it. Otherwise they are issued anew, with what waits then.
		isIssuedAnew := kindOf(adopted.Name) != "cycle" && slices.ContainsFunc(rows, func(anew row) bool {
			return anew.Name == r.Name && !anew.Unsent
		})
		return r.Unsent && isEarlier && r.Name != adopted.Name && !isIssuedAnew
	})
	rows = where(rows, func(r row) bool {
		isUnsent := slices.ContainsFunc(unsent, func(u row) bool {
			return u.Name == r.Name && u.Revision <= r.Revision
		})
		return !isUnsent && (r.Name != adopted.Name || r.Revision > adopted.Revision)
	})
	return slices.Concat(rows, unsent, revisions)
}

// arrearsOf is when some period had been in dunning for the whole schedule, which counts from the hour.
func (s *simulation) arrearsOf(id string, rows []row) (arrears []span) {
	ledgers := append(slices.Clone(s.lost), lostLedger{s.Sim.Now().AddDate(1, 0, 0), map[string][]row{id: rows}})
	for _, l := range ledgers {
		for _, r := range where(l.rows[id], func(r row) bool { return kindOf(r.Name) == "cycle" }) {
			from := r.Declined.Truncate(time.Hour).Add(21 * 24 * time.Hour)
			arrears = append(arrears, span{from, slices.MinFunc([]time.Time{r.Closed, l.at}, time.Time.Compare)})
		}
	}
	return arrears
}

// step is one thing that happens to the model.
type step struct {
	at    time.Time
	stage int
	name  string
	do    func(*books)
}

// What happens in one instant happens in this order.
const (
	answering = iota // Stripe has canceled an intent, or refused an amount
	opening
	commanding
	closing
	sweeping
	finishing
)

// replay takes a subscription's books through all that people and runs have done.
func (s *simulation) replay(sub *subscription, rows, sweeps []row) *books {
	var steps []step
	commands := map[int64]bool{}
	for _, a := range where(s.acts, func(a *act) bool { return a.sub == sub && a.model != nil }) {
		steps = append(steps, step{a.at, commanding, "", a.model})
		commands[a.at.UnixMicro()] = true
	}
	for _, r := range withCutOverFirst(sub, rows) {
		steps = append(steps, stepsOf(r, rows, commands)...)
	}
	for _, r := range sweeps {
		steps = append(steps, step{r.Closed, sweeping, "", (*books).voidWaiting})
	}
	slices.SortStableFunc(steps, func(a, b step) int {
		return cmp.Or(a.at.Compare(b.at), a.stage-b.stage, strings.Compare(a.name, b.name))
	})

	b := newBooks(sub.first)
	for _, next := range steps {
		b.now = next.at
		next.do(b)
	}
	b.now = s.Sim.Now()
	return b
}

// stepsOf is the issue of an invoice and, if it was closed without a payment, that too.
func stepsOf(r row, rows []row, commands map[int64]bool) (steps []step) {
	closingAt := func(at time.Time) int {
		if r.Canceled && !commands[at.UnixMicro()] {
			return answering
		}
		return closing
	}
	isRevision := slices.ContainsFunc(rows, func(other row) bool { return revises(r, other) })
	switch {
	case isRevision:
		steps = append(steps, step{r.Issued, closingAt(r.Issued), r.Name, func(b *books) { b.revise(r.Name) }})
	case r.Corrects != "":
		// It was split off an invoice of the same instant, so it is noted before anything else happens then.
		apart := func(b *books) { b.apart = append(b.apart, correction{r.Name, parseDay(r.Corrects), r.Issued}) }
		steps = append(steps, step{r.Issued, -1, r.Name, apart})
	case kindOf(r.Name) == "cycle":
		steps = append(steps, step{r.Issued, opening, r.Name, func(b *books) { b.open(parseDay(r.Name)) }})
	case kindOf(r.Name) == "final":
		steps = append(steps, step{r.Issued, finishing, r.Name, func(b *books) { b.issueFinal(r.Name) }})
	}
	isRevised := slices.ContainsFunc(rows, func(other row) bool { return revises(other, r) })
	if r.Unsent && r.Closed.After(r.Issued) {
		return append(steps, step{r.Closed, answering, r.Name, func(b *books) { b.refuse(r.Name) }})
	}
	if !isRevised && slices.Contains([]string{"waived", "voided", "skipped", "paid_elsewhere"}, r.State) {
		steps = append(steps, step{r.Closed, closingAt(r.Closed), r.Name, func(b *books) { b.close(r.Name, r.State) }})
	}
	return steps
}

// revises reports whether an invoice took the place of one that was still owed.
func revises(later, earlier row) bool {
	return later.Name == earlier.Name && later.Revision > earlier.Revision && later.Issued.Equal(earlier.Closed)
}
