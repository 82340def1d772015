package simulation

import (
	"fmt"

	"github.com/jmoiron/sqlx"

	"biller/internal/billing"
	"biller/internal/money"
)

// These are the edits that people make, and the occasions on which they leave a subscription alone because the
// rules do not say what would follow. docs/simulation.md lists those.

// standing is what an operator sees of a subscription before editing it.
type standing struct {
	Corrects   bool // an edit reaches back
	Held       bool
	Scheduled  bool
	Owes       bool
	Unsettled  bool // an invoice waits to be closed or revised, or one that is no period's is owed
	BeganToday bool // a period has been opened from today
	PaidToday  bool // and it is paid
}

func (s *simulation) standingOf(sub *subscription) (st standing) {
	s.Must(sqlx.NewDb(s.DB, "postgres").Get(&st, `
		SELECT hold IN ('price_jump', 'amount') IS TRUE OR NOT met AND NOT EXISTS (
				SELECT FROM subscriptions
				WHERE id = $1 AND next_billing_date IS NOT NULL AND created_at < last_whole_run()
			) AS corrects, hold IS NOT NULL AS held,
			scheduled_on IS NOT NULL AS scheduled, i.*
		FROM accounts, (
			SELECT bool_or(closed_at IS NULL) IS TRUE AS owes,
				bool_or(closed_at IS NULL AND (closing <> '' OR kind <> 'cycle')) IS TRUE AS unsettled,
				bool_or(period_start = $2) IS TRUE AS begantoday,
				bool_or(period_start = $2 AND state = 'paid') IS TRUE AS paidtoday
			FROM invoices WHERE account_id = $1) i
		WHERE id = $1`, sub.id, s.dayOf(sub).String()))
	return st
}

func on(d day) billing.When { return billing.When{Day: dateOf(d)} }

// edit does one thing to a subscription. Its dice are thrown anew, so that a refusal does not shift later draws.
func (s *simulation) edit(shared dice, sub *subscription) {
	d := newDice(shared.Uint64(), 0)
	st := s.standingOf(sub)
	mayBeLost := s.backup != nil
	switch n := d.IntN(100); {
	case sub.scheduleMayBeLost || sub.leftAlone:
	case n < 20:
		s.adjust(sub, int64(pick(d, -1, 1, 1)*d.between(1, 9000))*sub.currency.step, d.percent(30))
	case sub.frozen || mayBeLost && (st.Held || st.Corrects) || s.dayOf(sub) < sub.editedOn:
	case n < 27:
		s.changePayer(d, sub)
	case n < 29:
		s.order(sub, billing.PlaceHold{Reason: "to look into it"})
	case st.Scheduled:
		if !mayBeLost && d.percent(20) {
			s.unschedule(sub)
		}
	case sub.credited || sub.status != "active" && d.percent(70) || sub.ended(s.dayOf(sub)) && d.percent(70):
		s.resumeService(d, sub, st)
	case mayBeLost && sub.settledOn == s.dayOf(sub):
	case n < 45:
		s.changeTerms(d, sub, st)
	case n < 78:
		s.settle(d, sub, st)
	case n < 97:
		s.stopService(d, sub, st)
	case !mayBeLost:
		zone := pick(d, zones...)
		s.set(sub, "timezone = '"+zone.String()+"'", nil, func(t *terms) { t.zone = zone })
	}
}

func (s *simulation) adjust(sub *subscription, amount int64, now bool) {
	edit := billing.Adjust{Amount: money.NewMajor(sub.currency.major(amount)), InvoiceNow: now}
	done := s.command(sub, command{edit: edit, model: func(b *books, requestID string) {
		lines := b.add(line{amount: amount})
		if now {
			b.invoiceNow(requestID, lines)
		}
	}})
	if done != nil {
		s.tally["adjustments"]++
	}
}

// editNow returns what the model does for an edit that names no day, and is about to be made.
func (s *simulation) editNow(sub *subscription, change func(*terms)) func(*books) {
	st := s.standingOf(sub)
	sub.editedOn = max(sub.editedOn, s.dayOf(sub))
	return func(b *books) {
		if !st.Scheduled {
			b.applyScheduled()
		}
		b.editNow(change, st.Corrects)
	}
}

// set makes an edit in SQL.
func (s *simulation) set(sub *subscription, columns string, again billing.Edit, change func(*terms)) *act {
	model := s.editNow(sub, change)
	change(&sub.terms)
	return s.write(sub, columns, again, model)
}

// setByCommand makes an edit that names no day by a command.
func (s *simulation) setByCommand(sub *subscription, edit, again billing.Edit, change func(*terms)) *act {
	model := s.editNow(sub, change)
	done := s.command(sub, command{edit, again, func(b *books, _ string) { model(b) }})
	if done != nil {
		change(&sub.terms)
	}
	return done
}

// then has the model do something more for an act, unless that was refused.
func (a *act) then(more func(*books)) {
	if a == nil {
		return
	}
	first := a.model
	a.model = func(b *books) {
		first(b)
		more(b)
	}
}

func (s *simulation) changePayer(d dice, sub *subscription) {
	switch n := d.IntN(100); {
	case n < 30:
		s.setPayer(sub, d.customer(), sub.method)
	case n < 50 || mandateOf(sub.method) != "":
		s.changeMethod(sub, d.method())
	default:
		s.setPayer(sub, sub.customer, d.method())
	}
}

func (s *simulation) setPayer(sub *subscription, customer, method string) {
	if customer == sub.customer && method == sub.method {
		return
	}
	s.signMandate(method)
	const payer = "customer = '%s', payment_method = '%s', mandate = '%s'"
	columns := fmt.Sprintf(payer, customer, method, mandateOf(method))
	s.set(sub, columns, nil, func(t *terms) { t.customer, t.method = customer, method })
}
