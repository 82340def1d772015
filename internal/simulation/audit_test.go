package simulation

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"

	"biller/internal/stripesim"
)

// row is a period as the ledger has it. The model takes only instants from it: when a price was
// fixed, and when dunning began and ended, depend on which runs survived.
type row struct {
	ID                        string
	Start, End                day
	State, Note, Currency     string
	Price, Adjustments, Total int64
	Intent, Charge            string
	Opened, Declined, Closed  time.Time // the last two are far in the future until they happen
	Adopted                   bool
}

const selectRows = `
	SELECT p.subscription_id AS id, p.period_start - '1970-01-01' AS start, period_end - '1970-01-01' AS "end", state, coalesce(note, '') AS note, currency,
		base_minor - discount_minor AS price, adjustments_minor AS adjustments, total_minor AS total,
		coalesce(intent_id, '') AS intent, coalesce(charge_id, '') AS charge, opened_at AS opened,
		coalesce(first_declined_at, '2200-01-01') AS declined, coalesce(closed_at, '2200-01-01') AS closed, e IS NOT NULL AS adopted
	FROM periods p LEFT JOIN (SELECT DISTINCT subscription_id, period_start FROM events WHERE type = 'period.adopted') e USING (subscription_id, period_start)
	ORDER BY 1, 2`

// account is one subscription as the model, the ledger and the simulator have it.
type account struct {
	*simulation
	*subscription
	id       string
	rows     []row
	attempts []stripesim.Payment
	balance  int64 // adjustments that no period has taken
	prorated int64 // the model does not work prorations out, and only sees that each is billed once
	flagged  bool  // it has been held for a person to look at
}

// audit holds the ledger against the model and the simulator. Unless it has been healed, a ledger may still be behind.
func (s *simulation) audit(healed bool) {
	accounts := s.gather()
	extras := s.list(`SELECT id FROM strays WHERE fate = 'extra'`)
	failures := 0
	for _, id := range slices.Sorted(maps.Keys(accounts)) {
		a := accounts[id]
		problems := a.paidTwice()
		if a.subscription != nil {
			problems = append(problems, a.againstModel()...)
		}
		if healed {
			problems = slices.Concat(problems, a.againstSimulator(extras), a.unbilled())
			a.count()
		}
		if len(problems) > 0 && failures < 3 {
			failures++
			s.T.Errorf("%s:\n\t%s\n%s", id, strings.Join(problems[:min(5, len(problems))], "\n\t"), a.story())
		}
	}
	violations, err := s.job.Ledger.Check(s.T.Context(), 0)
	s.Must(err)
	for _, v := range violations {
		s.T.Errorf("the ledger breaks %s: %s: %s", v.Rule, v.SubscriptionID, v.Detail)
	}
}

func (s *simulation) gather() map[string]*account {
	accounts := map[string]*account{}
	for _, id := range s.ids {
		accounts[id] = &account{simulation: s, subscription: s.book[id], id: id}
	}
	var rows, balances []row
	db := sqlx.NewDb(s.DB, "postgres")
	s.Must(db.Select(&rows, selectRows))
	s.Must(db.Select(&balances, `
		SELECT subscription_id AS id, coalesce(sum(amount_minor) FILTER (WHERE applied_to IS NULL), 0) AS total,
			coalesce(sum(amount_minor) FILTER (WHERE kind = 'proration'), 0) AS adjustments
		FROM adjustments GROUP BY 1`))
	for _, r := range rows {
		accounts[r.ID].rows = append(accounts[r.ID].rows, r)
	}
	for _, b := range balances {
		accounts[b.ID].balance, accounts[b.ID].prorated = b.Total, b.Adjustments
	}
	for _, id := range s.list(`SELECT subscription_id FROM events WHERE type = 'subscription.held' AND code IN ('adopted', 'intent', 'operator')`) {
		accounts[id].flagged = true
	}
	for _, p := range s.Sim.Attempts() {
		accounts[p.Subscription()].attempts = append(accounts[p.Subscription()].attempts, p)
	}
	return accounts
}

func daysOf(metadata map[string]string) (start, end day) {
	return parseDay(metadata["biller_period_start"]), parseDay(metadata["biller_period_end"])
}

// paidTwice needs the simulator alone. A debit under way counts as paid.
func (a *account) paidTwice() (problems []string) {
	paidBy := map[day]string{}
	for _, p := range a.attempts {
		for d, end := daysOf(p.Metadata); d < end && p.Status != stripesim.Failed; d++ {
			if other, paid := paidBy[d]; paid {
				problems = append(problems, fmt.Sprintf("%s was paid twice, by %s and %s", d, other, p.Intent))
				break
			}
			paidBy[d] = p.Intent
		}
	}
	return problems
}

func (a *account) againstModel() (problems []string) {
	next, taken := a.latest().firstBilled(), int64(0)
	for _, r := range a.rows {
		if r.Start != next {
			problems = append(problems, fmt.Sprintf("the period from %s should begin on %s", r.Start, next))
		}
		if problem := cmp.Or(a.judgeTerms(r), a.judgeState(r), a.judgeIntent(r)); problem != "" {
			problems = append(problems, fmt.Sprintf("the period from %s to %s, %s at %d: %s", r.Start, r.End, r.State, r.Total, problem))
		}
		next, taken = r.End, taken+r.keeps()
	}
	disturbed := a.flagged && slices.ContainsFunc(a.rows, func(r row) bool { return r.Adopted })
	if made := a.adjustments + a.prorated; taken+a.balance != made && !disturbed {
		problems = append(problems, fmt.Sprintf("its adjustments come to %d, yet periods took %d and %d is left", made, taken, a.balance))
	}
	return problems
}

// keeps is what a period has taken from the balance for good.
func (r row) keeps() int64 {
	switch {
	case r.State == "carried":
		return -r.Price
	case r.State == "skipped", r.State == "voided" && r.Adjustments < 0:
		return 0
	default:
		return r.Adjustments
	}
}

// judgeTerms wants a period to follow from the terms as they were when it was opened. One that a
// restore has left otherwise must have been shown to a person.
func (a *account) judgeTerms(r row) (problem string) {
	if a.flagged && (r.Adopted || a.isGap(r)) {
		return ""
	}
	problem = "it was opened before it had terms"
	for _, h := range a.knownAt(r.Opened) {
		if problem = a.judgeBy(h, r); problem == "" {
			break
		}
	}
	return problem
}

// isGap reports whether r stands for days that lie before or under an adopted payment.
func (a *account) isGap(r row) bool {
	return slices.ContainsFunc(a.restores, r.Start.begins(time.UTC).Add(-24*time.Hour).Before) && strings.HasPrefix(r.Note, "lost") ||
		strings.HasPrefix(r.Note, "covered by") && slices.ContainsFunc(a.attempts, func(p stripesim.Payment) bool {
			start, end := daysOf(p.Metadata)
			return start < r.End && r.Start < end
		})
}

func (a *account) judgeBy(h history, r row) string {
	t, o := h.latest(), a.orders[r.Start]
	end, price := t.period(r.Start)
	begins := r.Start.begins(t.zone)
	switch {
	case r.End != end:
		return "it should end on " + end.String()
	case r.Opened.Before(begins) && !r.Adopted:
		return "it was opened before it began"
	case t.ended(r.Start):
		return "the subscription had ended"
	case r.Currency != t.currency.code || r.Total != r.Price+r.Adjustments:
		return "its lines are wrong"
	case !slices.Contains(o.mayCost, r.Price) && (o.overridden || r.Price != price):
		return fmt.Sprintf("its price is %d; the terms make it %d, and operators asked for %d", r.Price, price, o.mayCost)
	case r.State != "skipped" && h.idle(begins):
		return "it began while nothing was to be billed"
	case r.State == "skipped" && !h.idle(begins) && !a.unpaidAt(begins) && !slices.Contains(o.mayClose, r.State):
		return "nothing excuses skipping it"
	}
	return ""
}

// unpaidAt reports whether a period had been in dunning for the whole schedule, which counts from the hour.
func (a *account) unpaidAt(t time.Time) bool {
	return slices.ContainsFunc(a.rows, func(r row) bool {
		return !r.Declined.Truncate(time.Hour).Add(21*24*time.Hour).After(t) && r.Closed.After(t)
	})
}

// judgeState wants a reason for each period that is closed without payment, and for each that is dunned.
func (a *account) judgeState(r row) string {
	o := a.orders[r.Start]
	switch {
	case o.mustClose != "" && r.State != o.mustClose && !r.Adopted:
		return "an operator was told that it is " + o.mustClose
	case (r.State == "waived" || r.State == "paid_elsewhere") && !slices.Contains(o.mayClose, r.State) && !a.isGap(r):
		return "nobody asked for that"
	case r.State == "voided" && !a.voided(r.Start, r.Closed):
		return "the subscription was not canceled"
	case r.State == "carried" && r.Total >= a.latest().currency.minimum:
		return "it is large enough to charge"
	case r.Declined.Year() < 2200 && !a.declinedBy(r.Declined):
		return "it was dunned, and no bank had declined"
	}
	return ""
}

func (a *account) declinedBy(t time.Time) bool {
	a.network.mu.Lock()
	defer a.network.mu.Unlock()
	return a.network.challenged[a.id] ||
		slices.ContainsFunc(a.attempts, func(p stripesim.Payment) bool { return p.Status == stripesim.Failed && !p.Time.After(t) })
}

// judgeIntent wants Stripe to be asked for just what the period is. An adopted intent passed that test in the ledger that was lost.
func (a *account) judgeIntent(r row) string {
	if r.Intent == "" {
		return ""
	}
	in, _ := a.Sim.Intent(r.Intent)
	start, end := daysOf(in.Metadata)
	switch {
	case in.Amount != r.Total || in.Currency != r.Currency || start != r.Start || end != r.End && !r.Adopted || in.Metadata["biller_subscription"] != a.id:
		return fmt.Sprintf("%s is for %d %s, %v", in.ID, in.Amount, in.Currency, in.Metadata)
	case r.Adopted && !a.vouched[in.ID] && !a.createdSinceRestore(in):
		return in.ID + " was adopted, and no lost ledger had it"
	case r.Adopted && len(a.restores) == 0:
		return "it was adopted, and nothing had been lost"
	}
	a.vouched[in.ID] = true
	return ""
}

func (a *account) createdSinceRestore(in stripesim.Intent) bool {
	return len(a.restores) > 0 && in.Created.After(a.restores[len(a.restores)-1])
}

// againstSimulator wants the same payments on both sides. One for days that the ledger has cut otherwise is kept beside the periods.
func (a *account) againstSimulator(extras []string) (problems []string) {
	unmatched := map[string]stripesim.Payment{}
	for _, p := range a.attempts {
		if p.Status != stripesim.Failed && (!a.flagged || !slices.Contains(extras, p.Intent)) {
			unmatched[p.Charge] = p
		}
	}
	for _, r := range a.rows {
		if p := unmatched[r.Charge]; r.State == "paid" && r.Total > 0 && (p.Status != stripesim.Succeeded || p.Intent != r.Intent) {
			problems = append(problems, fmt.Sprintf("the period from %s is paid in the ledger, and not at Stripe", r.Start))
		}
		delete(unmatched, r.Charge)
	}
	for _, p := range unmatched {
		problems = append(problems, fmt.Sprintf("%s paid for %s, and the ledger does not have it", p.Intent, p.PeriodStart()))
	}
	return problems
}

// unbilled wants every period that has begun to be in the ledger. heal has seen to it that none there is still owed.
func (a *account) unbilled() []string {
	t := a.latest()
	next := t.firstBilled()
	if len(a.rows) > 0 {
		next = a.rows[len(a.rows)-1].End
	}
	begins := next.begins(t.zone)
	if begins.After(a.Sim.Now()) || t.ended(next) || t.status == "canceled" && (a.idle(begins) || a.unpaidAt(begins)) {
		return nil
	}
	return []string{fmt.Sprintf("the period from %s was never billed", next)}
}

func (a *account) count() {
	for _, r := range a.rows {
		a.tally["periods"]++
		if r.Charge != "" {
			a.tally["periods charged"]++
		}
		if r.Adopted {
			a.tally["periods adopted"]++
		}
	}
}

// story is what whoever looks into a failure needs: all but the plain payments.
func (a *account) story() string {
	return fmt.Sprintf("restores: %v\n", a.restores) + a.Value(`
		SELECT string_agg(concat_ws(' ', at AT TIME ZONE 'UTC', type, period_start, period_end, nullif(amount_minor, 0), intent_id, code, detail, changes), E'\n' ORDER BY id)
		FROM events WHERE subscription_id = $1 AND type <> 'period.paid'`, a.id)
}
